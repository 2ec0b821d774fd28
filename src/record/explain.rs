//! Says why something that was asked for is not in the trace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rocprof_rs::apis::ApiId;
use rocprof_rs::settings::{Domains, Options, Settings};
use rocprof_rs::sources::kfd::STAND_IN_NOTICE;

use super::recording::Recording;
use super::{device, functions, program};
use crate::trace::Process;
use crate::util::path::shown;
use crate::util::prose::series;

/// `is_empty` says that no event of any kind was recorded.
pub fn gaps(processes: &[Process], recording: &Recording, is_empty: bool) -> Vec<String> {
    let (program, settings) = (&recording.program.path, &recording.settings);
    if processes.is_empty()
        && let Some(reason) = program::why_untraceable(program)
    {
        return vec![format!("nothing was recorded: {} {reason}", shown(program))];
    }
    let is_hooked = |api: ApiId| {
        let mut runtimes = processes.iter().flat_map(|process| &process.runtimes);
        runtimes.any(|runtime| runtime.name == api.row().name.as_bytes())
    };
    let recorded = recorded_domains(settings);
    // What only the default asks for is worth a remark only if nothing else came of the run.
    let by_default = if is_empty { recorded } else { Domains::empty() };
    let mut expected = recording.chosen.domains.unwrap_or(by_default) & recorded;
    if is_hooked(ApiId::HIP) {
        expected |= recorded & Domains::GPU;
    }
    // Most programs have no RCCL, and the flags for all sources include it.
    if recording.chosen.domains.is_none_or(|chosen| chosen.contains(Domains::HIP_RUNTIME)) {
        expected -= Domains::of_api(ApiId::RCCL);
    }
    let unhooked = ApiId::all().filter(|&api| !is_hooked(api));
    let mut gaps = Vec::from_iter(unhooked.filter_map(|api| never_loaded(api, expected)));
    let needs_gpu =
        expected.intersects(Domains::HSA | Domains::GPU) || is_empty || is_hooked(ApiId::HIP);
    if needs_gpu && !is_hooked(ApiId::HSA) && !may_have_own_driver(processes, recording) {
        gaps.extend(
            device::problem().or_else(|| device::is_wsl().then(|| device::WSL_NEEDS.into())),
        );
    }
    if recording.chosen.roctx_by_name
        && recorded.contains(Domains::ROCTX)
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

/// Whether the program may have a driver that the launcher cannot see.
fn may_have_own_driver(processes: &[Process], recording: &Recording) -> bool {
    let mut notices = processes.iter().flat_map(|process| &process.notices);
    recording.virtual_gpu.is_some()
        || !recording.preload.is_empty()
        || notices.any(|notice| notice.source == STAND_IN_NOTICE.as_bytes())
}

/// Without the APIs of which `--include` and `--exclude` leave no function.
fn recorded_domains(settings: &Settings) -> Domains {
    let selected = functions::all().filter(|(name, _)| settings.selects(name));
    let possible = selected.map(|(_, domains)| domains).chain([Domains::GPU, Domains::ROCTX]);
    settings.domains & possible.collect()
}

/// Names those of the `expected` sources that would have come through the runtime of `api`.
fn never_loaded(api: ApiId, expected: Domains) -> Option<String> {
    let title = api.row().title;
    let mut sources = vec![(Domains::of_api(api), format!("{title} calls"))];
    let mut cause = format!("the {title} runtime was never loaded");
    if api == ApiId::HSA {
        sources.extend([(Domains::KERNELS, "kernels".into()), (Domains::COPIES, "copies".into())]);
        cause += ", did not start, or is ROCm 5.2's in a program that overwrites HSA_TOOLS_LIB";
    }
    sources.retain(|(domains, _)| expected.intersects(*domains));
    let missing = Vec::from_iter(sources.into_iter().map(|(_, noun)| noun));
    (!missing.is_empty()).then(|| format!("no {}: {cause}", series(&missing, "or")))
}
