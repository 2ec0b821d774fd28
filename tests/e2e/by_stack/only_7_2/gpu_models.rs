//! Programs for GPUs that only a recent compiler knows.

mod advice;
mod libraries;
mod occupancy;
mod rccl;
mod resources;

use std::path::PathBuf;

use crate::support::{
    Rocprof, assert_every_copy_matches, assert_launched_by, assert_steps_match, program_with,
};

const GFX942: &str = "--offload-arch=gfx942";
const GFX1100: &str = "--offload-arch=gfx1100";
const WAVES_OF_64: &str = "-mwavefrontsize64";
/// In `resources.hip`.
const KERNELS: usize = 7;

fn on(model: &str, gpus: usize) -> Rocprof {
    Rocprof::on_virtual_gpu().words(&format!("--virtual-gpu-model {model} --virtual-gpus {gpus}"))
}

/// Runs `resources.hip`, and checks its kernels on each GPU. HIP must describe every GPU like this.
#[track_caller]
fn assert_traced(model: &str, gpus: usize, flags: &[&str], description: &str) {
    let built = program_with("resources.hip", flags);
    let run = on(model, gpus).arg(built).run();
    assert_eq!(run.stdout, format!("gpu {description}\n").repeat(gpus));
    assert!(!run.stderr.contains("--offload-arch"), "the code fits, so there is nothing to advise");

    let trace = run.trace_with_kernels(KERNELS * gpus);
    assert_launched_by(&trace.kernels(), &trace.calls("hipLaunchKernel"));
    let gpu = &run.printed("gpu")[0];
    let agents = trace.named("agent");
    assert_eq!(agents.len(), gpus);
    for (index, agent) in (0..).zip(agents) {
        assert_eq!(agent.numbers(["agent_id", "host_gpu"]), [index; 2]);
        assert_eq!(agent.text("name"), gpu.tail("name"));
        assert_eq!(Some(agent.text("gfx")), gpu.text("target").split(':').next());
    }
    for kernel in trace.kernels() {
        assert_eq!((kernel.begin.number("agent_id") + 1) * 64, kernel.begin.number("grid_x"));
    }
    let wave_size = if flags.contains(&WAVES_OF_64) { 64 } else { gpu.number("wave") };
    resources::assert_are_the_compilers(&trace, flags, wave_size);
}

const RADEON: &str = "target=gfx1100 wave=32 processors=48 mib=24576";

#[test]
fn a_program_for_gfx942_is_traced_on_eight_mi300x() {
    let description = "target=gfx942:sramecc+:xnack- wave=64 processors=304 mib=196592 link=4 \
                       name=AMD Instinct MI300X";
    assert_traced("mi300x", 8, &[GFX942], description);
}

#[test]
fn a_program_for_gfx1100_is_traced_on_two_radeons() {
    assert_traced(
        "rx7900xtx",
        2,
        &[GFX1100],
        &format!("{RADEON} link=2 name=AMD Radeon RX 7900 XTX"),
    );
}

#[test]
fn waves_of_64_on_a_radeon_have_their_own_register_counts() {
    let description = format!("{RADEON} link=0 name=AMD Radeon RX 7900 XTX");
    assert_traced("rx7900xtx", 1, &[GFX1100, WAVES_OF_64], &description);
}

#[test]
fn the_mi210_has_the_compilers_register_counts_too() {
    let description = "target=gfx90a:sramecc-:xnack- wave=64 processors=104 mib=16384 link=0 \
                       name=AMD Instinct MI210";
    assert_traced("mi210", 1, &[], description);
}

fn for_both(name: &str) -> PathBuf {
    program_with(name, &[GFX942, GFX1100])
}

#[test]
fn bytes_arrive_and_are_traced_on_every_gpu_of_a_node() {
    for (model, gpus) in [("mi300x", 8), ("rx7900xtx", 2)] {
        let run = on(model, gpus).arg(for_both("virtual_gpu/bytes.hip")).run();
        assert_eq!(run.printed_once("checked").number("gpus"), gpus as u64);
        let trace = run.trace_with_kernels(25 * gpus);
        assert_every_copy_matches(&trace, &run.gpu_log());
        let copies = trace.copies();
        for gpu in 0..gpus as i128 {
            for name in ["CopyHostToDevice", "CopyDeviceToDevice", "FillBuffer"] {
                let mut found = copies.iter().filter(|copy| copy.name() == name);
                assert!(found.any(|copy| copy.begin.signed("dst_gpu") == gpu), "{name} to {gpu}");
            }
        }
    }
}

#[test]
fn each_way_of_copying_has_its_true_size_and_ends_on_each_model() {
    // An MI300X has no image instructions, and so no arrays.
    for (model, sdma, arrays) in
        [("mi300x", "1", ""), ("rx7900xtx", "1", "arrays"), ("rx7900xtx", "0", "")]
    {
        let rocprof = on(model, 2).env("HSA_ENABLE_SDMA", sdma).arg(for_both("hip_transfers.hip"));
        let run = rocprof.words("linear symbols boxes graphs peers").words(arrays).run();
        assert_every_copy_matches(&run.trace(), &run.gpu_log());
        assert!(2 * assert_steps_match(&run, &[0, 1]) > run.printed("step").len());
    }
}
