//! Dispatch tables that are not as we know them.

use crate::support::{Rocprof, Run, only, program};

/// Puts a tool in front of ours that changes how the real table describes itself.
fn with_changed_table(change: &str) -> Run {
    let script = r#"HSA_TOOLS_LIB="$0 $HSA_TOOLS_LIB" exec "$1" 10"#;
    let rocprof = Rocprof::on_virtual_gpu().env("TABLE_CHANGE", change).arg("--sys-trace");
    rocprof
        .args(["sh", "-c", script])
        .args([program("other_tool.c"), program("launches.hip")])
        .run()
}

#[test]
fn a_longer_table_is_hooked_as_far_as_it_is_known_and_reported() {
    let run = with_changed_table("longer");
    let trace = run.trace();
    assert_eq!(trace.kernels().len(), 10);
    let notice = only(trace.missing());
    assert!(notice.contains("127") && notice.contains("125"), "{notice}");
    assert!(run.stderr.contains(notice));
}

#[test]
fn a_table_of_an_unknown_version_is_left_alone_and_reported() {
    let run = with_changed_table("major");
    let trace = run.trace();
    assert_eq!(run.gpu_log().kernels().len(), 10);
    assert_eq!(trace.calls("hipLaunchKernel").len(), 10);
    assert!(trace.calls_of("hsa_amd_").is_empty() && trace.kernels().is_empty());
    let notice = only(trace.missing().into_iter().filter(|notice| notice.contains("99")));
    assert!(run.stderr.contains(notice));
}
