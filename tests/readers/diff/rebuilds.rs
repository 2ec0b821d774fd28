//! `diff` between builds that have different symbols for their kernels.

use serde_json::{Value, json};

use crate::support::{Folder, columns};

/// A name, how often it runs, and for how long.
type Kernel<'a> = (&'a str, u64, u64);

fn builds(base: &[Kernel], new: &[Kernel]) -> Folder {
    let folder = Folder::new();
    for (capture, kernels) in [("base", base), ("new", new)] {
        folder.capture(capture, |trace| {
            let launches = kernels.iter().flat_map(|kernel| (0..kernel.1).map(move |_| kernel));
            for (time, (name, _, duration)) in (0..).step_by(10_000).zip(launches) {
                trace.kernel(name, time, time, time + duration);
            }
        });
    }
    folder
}

fn verdicts(folder: &Folder, arguments: &str) -> Value {
    let mut changes =
        folder.run(&format!("diff {arguments} --format json")).json()["changes"].take();
    changes.as_array_mut().unwrap().retain(|change| change["metric"] == "kernel");
    columns(&changes, &["name", "status"])
}

#[test]
fn a_kernel_is_matched_whatever_its_build_adds_to_its_name() {
    for (base, new, shown) in [
        ("f(int) [clone .intern] [clone .af3a]", "f(int) [clone .intern.8f3a]", "f(int)"),
        // The release that made a baseline left these two mangled.
        ("_ZL1fi.intern.8f3a", "f(int) [clone .intern] [clone .af3a]", "f(int)"),
        ("_Z1fITk5SmalliEvT_", "void f<int>(int)", "void f<int>(int)"),
        ("f(int) [clone .static.12]", "f(int) [clone .intern.fe00_98e8_1f]", "f(int)"),
        ("f(int) [clone .__uniq.1234] [clone .llvm.55]", "f(int)", "f(int)"),
        (
            "(anonymous namespace)::f() [clone .anon.1a]",
            "_ZN12_GLOBAL__N_11fEv.anon.2b",
            "(anonymous namespace)::f()",
        ),
        ("plain.llvm.1", "plain.llvm.2", "plain"),
        ("main$_omp_fn$0$lto_priv$0", "main$_omp_fn$0", "main$_omp_fn$0"),
        (
            "__omp_offloading_fe00_98e8ea_main_l7",
            "__omp_offloading_801_3c_main_l7",
            "__omp_offloading_main_l7",
        ),
        (
            "__omp_offloading_fe00_1__Z1fv_l7",
            "__omp_offloading_fe00_1__Z1fv_l9",
            "__omp_offloading__Z1fv_l7",
        ),
    ] {
        let folder = builds(&[(base, 20, 1000)], &[(new, 20, 1500)]);
        folder.run("stats base --format json -o base.json").exits(0);
        for arguments in ["base new", "base.json new"] {
            assert_eq!(verdicts(&folder, arguments), json!([[shown, "regression"]]), "{base}");
        }
        assert_eq!(
            verdicts(&folder, "base new --kernel-names short")[0][1],
            "regression",
            "{base}"
        );
        assert_eq!(
            verdicts(&folder, "base new --kernel-names mangled")[0][1],
            "regression",
            "{base}"
        );
    }
}

#[test]
fn kernels_that_differ_stay_apart() {
    for (base, new) in [
        ("f(int) [clone .intern.1]", "f(long) [clone .intern.1]"),
        ("f(int) [clone .intern.1]", "(anonymous namespace)::f(int) [clone .intern.1]"),
        ("main._omp_fn.0", "main._omp_fn.1"),
        ("f() [clone .constprop.0]", "f() [clone .constprop.1]"),
        ("layer.static.dense", "layer.static.deep"),
        ("gemm_0a1b2c3d", "gemm_4e5f6a7b"),
        ("__omp_offloading_1_2_solve_l7", "__omp_offloading_1_2_setup_l7"),
    ] {
        let folder = builds(&[(base, 20, 1000)], &[(new, 20, 1500)]);
        assert_eq!(verdicts(&folder, "base new"), json!([[new, "new"], [base, "vanished"]]));
    }
}

#[test]
fn namesakes_from_several_files_are_never_added_up() {
    let base = [("f.intern.a1", 20, 100), ("f.intern.a2", 20, 5000), ("f.intern.a3", 30, 120)];
    let slower =
        json!([["f.intern.a1", "regression"], ["f.intern.a2", "same"], ["f.intern.a3", "same"]]);
    let folder = builds(
        &base,
        &[("f.intern.b3", 20, 150), ("f.intern.b2", 20, 5000), ("f.intern.b1", 30, 120)],
    );
    assert_eq!(verdicts(&folder, "base new"), slower);
    folder.run("diff base new").exits(1).says("several kernels are named `f`");

    // Only one file was compiled again.
    let folder = builds(&base, &[("f.intern.b1", 20, 9000), base[1], base[2]]);
    assert_eq!(verdicts(&folder, "base new"), slower);
    assert!(!folder.run("diff base new").stdout.contains("several"));

    let folder = builds(&base, &[("f.intern.b1", 20, 5000)]);
    folder.run("diff base new").exits(0).says("vanished").says("several kernels");
}

#[test]
fn target_regions_keep_their_order_when_lines_move() {
    let base =
        [("__omp_offloading_1_a_main_l9", 20, 900), ("__omp_offloading_1_a_main_l20", 20, 100)];
    let moved =
        [("__omp_offloading_1_b_main_l20", 20, 900), ("__omp_offloading_1_b_main_l31", 20, 150)];
    let expected = json!([[base[1].0, "regression"], [base[0].0, "same"]]);
    assert_eq!(verdicts(&builds(&base, &moved), "base new"), expected);

    let added = [
        ("__omp_offloading_1_b_main_l9", 20, 900),
        moved[1],
        ("__omp_offloading_1_b_main_l20", 20, 150),
    ];
    let expected = json!([[base[1].0, "regression"], [moved[1].0, "new"], [base[0].0, "same"]]);
    assert_eq!(verdicts(&builds(&base, &added), "base new"), expected);
}

#[test]
fn patterns_need_not_know_the_marks() {
    let folder = builds(&[("f.intern.a1", 20, 100)], &[("f.intern.a1", 20, 200)]);
    assert!(!folder.run("diff base new --ignore f").exits(0).stdout.contains("pattern"));
}
