//! Which flags record what.

use crate::support::{Rocprof, program};

/// Runs a program that makes HIP calls, kernels and copies, and one that makes ROCTx calls.
fn recorded(flags: &[&str]) -> String {
    let rocprof =
        Rocprof::on_virtual_gpu().args(flags).args(["sh", "-c", "\"$0\" && \"$1\" balanced"]);
    let run = rocprof.args([program("calls.hip"), program("markers.c")]).run();
    let trace = run.trace();
    let sources = [
        ("hip", !trace.calls_of("hip").is_empty()),
        ("hsa", !trace.calls_of("hsa_").is_empty()),
        ("kfd", !trace.calls_of("hsaKmt").is_empty()),
        ("roctx", !trace.named("roctx_mark").is_empty()),
        ("kernels", !trace.kernels().is_empty()),
        ("copies", !trace.copies().is_empty()),
    ];
    sources
        .iter()
        .filter(|(_, present)| *present)
        .map(|(name, _)| *name)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn the_default_is_hip_roctx_kernels_and_copies() {
    for format in [&[][..], &["--ctf"], &["--ctf-format"]] {
        assert_eq!(recorded(format), "hip roctx kernels copies");
    }
}

#[test]
fn an_api_flag_brings_kernels_and_copies() {
    assert_eq!(recorded(&["--hip-trace"]), "hip kernels copies");
    assert_eq!(recorded(&["--hsa-trace"]), "hsa kernels copies");
    assert_eq!(recorded(&["--sys-trace"]), "hip hsa roctx kernels copies");
}

#[test]
fn the_other_flags_record_one_source_each() {
    assert_eq!(recorded(&["--kernel-trace"]), "kernels");
    assert_eq!(recorded(&["--memory-copy-trace"]), "copies");
    assert_eq!(recorded(&["--roctx-trace"]), "roctx");
    assert_eq!(recorded(&["--kfd-trace"]), "kfd");
    assert_eq!(recorded(&["--kernel-trace", "--roctx-trace"]), "roctx kernels");
}
