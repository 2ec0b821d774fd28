//! `--kokkos-trace` with Debian's Kokkos.

use crate::support::{Rocprof, Run, program};

fn record(rocprof: Rocprof) -> Run {
    let run = rocprof.words("--kokkos-trace -d out").arg(program("kokkos.cpp")).run();
    let trace = run.trace();
    let ranges = trace.events.iter().filter_map(|event| match event.name.as_str() {
        "roctx_begin" => Some(event.text("message")),
        "roctx_end" => Some("end"),
        _ => None,
    });
    assert_eq!(Vec::from_iter(ranges).join(" "), "solve fill end add end end prefix end");
    run
}

#[test]
fn regions_and_kernels_are_nested_ranges() {
    record(Rocprof::bare());
    let plain = Rocprof::bare().words("--marker-trace -d out").arg(program("kokkos.cpp")).run();
    assert!(plain.trace().named("roctx_begin").is_empty());
}

#[test]
fn the_user_s_tool_is_told_what_it_is_told_without_us() {
    let tool = program("kokkos_tool.c");
    let alone = Rocprof::other(program("kokkos.cpp")).env("KOKKOS_PROFILE_LIBRARY", &tool).run();
    assert!(alone.stdout.contains("end id=77") && alone.stdout.contains("space=Host label=values"));
    for variable in ["KOKKOS_PROFILE_LIBRARY", "KOKKOS_TOOLS_LIBS"] {
        assert_eq!(record(Rocprof::bare().env(variable, &tool)).stdout, alone.stdout);
    }
}

#[test]
fn a_tool_that_cannot_be_loaded_is_named() {
    record(Rocprof::bare().env("KOKKOS_TOOLS_LIBS", "./gone.so")).assert_says("./gone.so");
}

#[test]
fn a_tool_that_chains_others_finds_them_in_their_place() {
    let rocprof = Rocprof::bare().env("KOKKOS_TOOLS_LIBS", "sampler.so;timer.so");
    let run = rocprof.words("--kokkos-trace -d out printenv KOKKOS_TOOLS_LIBS").run();
    assert_eq!(run.stdout.split_once(';').unwrap().1, "timer.so\n");
}
