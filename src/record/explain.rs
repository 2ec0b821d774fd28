//! Says why something that was asked for is not in the trace.

use std::ffi::OsStr;
use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;

use rocprof_rs::settings::{Domains, Options};

use super::program;
use super::recording::Recording;
use crate::trace::Process;
use crate::util::path::shown;

/// What keeps programs from the GPU, with the remedy.
pub fn device_problem() -> Option<String> {
    let error = OpenOptions::new().read(true).write(true).open("/dev/kfd").err()?;
    Some(match error.kind() {
        ErrorKind::NotFound => "there is no /dev/kfd, so no AMD GPU can be used. Load the amdgpu driver, give the \
            container --device /dev/kfd --device /dev/dri, or try without a GPU: --virtual-gpu"
            .into(),
        ErrorKind::PermissionDenied => {
            "permission to open /dev/kfd is denied. Join its group (usually `render`) and log in again".into()
        }
        _ => format!("/dev/kfd cannot be opened: {error}"),
    })
}

/// `is_empty` says that no event of any kind was recorded.
pub fn gaps(processes: &[Process], recording: &Recording, is_empty: bool) -> Vec<String> {
    let (program, settings) = (&recording.program.path, &recording.settings);
    if let Some(obstacle) = program::obstacle(program).filter(|_| processes.is_empty()) {
        return vec![format!("nothing was recorded: {} {obstacle}", shown(program))];
    }
    let hooked = |name: &str| {
        processes
            .iter()
            .flat_map(|process| &process.runtimes)
            .any(|runtime| runtime.name == name.as_bytes())
    };
    // What only the default asks for is worth a remark only if nothing else came of the run.
    let asked = recording.chosen.domains.unwrap_or(if is_empty {
        Domains::of_runtime_trace()
    } else {
        Domains::empty()
    });
    let mut gaps = Vec::new();
    if asked.intersects(Domains::HIP) && !hooked("hip") {
        gaps.push("no HIP calls: the HIP runtime was never loaded".into());
    }
    let needs_hsa = asked.intersects(Domains::HSA.union(Domains::GPU))
        || (hooked("hip") && settings.domains.intersects(Domains::GPU));
    if needs_hsa && !hooked("hsa") {
        gaps.push(
            "no HSA calls, kernels or copies: the HSA runtime was never loaded, did not start, or \
             is ROCm 5.2's in a program that overwrites HSA_TOOLS_LIB"
                .into(),
        );
    }
    if !hooked("hsa") && recording.virtual_gpu.is_none() && (needs_hsa || is_empty || hooked("hip"))
    {
        gaps.extend(device_problem());
    }
    if recording.chosen.roctx_by_name
        && processes.iter().all(|process| process.count("roctx_events") == 0)
    {
        gaps.push("no ROCTx events: the program made no ROCTx call while recording, or has ROCTx linked into itself".into());
    }
    if settings.options.contains(Options::NO_INTERCEPT)
        && settings.domains.intersects(Domains::KERNELS)
    {
        gaps.push("no kernels: --no-queue-intercept leaves the queues alone".into());
    }
    if is_empty && processes.is_empty() {
        gaps.push(
            "a program that is started with LD_PRELOAD removed, or in a container, is not traced"
                .into(),
        );
    } else if is_empty && let Some(range) = &settings.range {
        let range = OsStr::from_bytes(range);
        gaps.push(format!("nothing was recorded: no ROCTx range was named {range:?}"));
    } else if is_empty && recording.starts_paused {
        gaps.push(
            "nothing was recorded: the capture started paused, and nothing ran while it was on"
                .into(),
        );
    }
    gaps
}
