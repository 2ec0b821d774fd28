//! What the launcher says when the program has ended.

use crate::support::{Rocprof, code_object, program};

#[test]
fn the_summary_names_the_five_longest_kernels_and_how_to_view_the_trace() {
    let mut rocprof = Rocprof::on_virtual_gpu().arg(program("hsa_loads.c"));
    // The more often a kernel runs, the longer it runs in all.
    let kernels = ["rank_1", "rank_2", "rank_3", "rank_4", "rank_5", "rank_6"];
    for (rank, name) in kernels.iter().enumerate().rev() {
        for _ in rank..kernels.len() {
            rocprof = rocprof.arg("file").arg(code_object(name)).arg(format!("{name}.kd"));
        }
    }
    let run = rocprof.run();
    let places = kernels.map(|name| run.stderr.find(name));
    assert!(places[0].is_some() && places[..5].is_sorted() && places[5].is_none(), "{places:?}");
    for part in ["21 kernels", "0 lost", "simulated", "babeltrace2 "] {
        assert!(run.stderr.contains(part), "the summary lacks {part:?}");
    }
    assert!(run.trace().metadata().contains("simulated = 1;"));
}

#[test]
fn quiet_drops_the_summary() {
    let run = Rocprof::bare()
        .args(["--quiet", "-d", "out"])
        .arg(program("markers.c"))
        .arg("balanced")
        .run();
    assert_eq!(run.stderr, "");
    assert!(run.trace().metadata().contains("simulated = 0;"));
}
