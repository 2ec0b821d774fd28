//! `Index` and `Dispatch_Id` follow the order of launch, whenever the kernels ran.

use super::Csv;
use crate::counters::{sq_waves, with_double};
use crate::support::{Rocprof, Run, program};

const LAUNCHES: u64 = 22;

fn record(rocprof: Rocprof, line: &str, mode: &str) -> Run {
    let rocprof = rocprof.words("--virtual-gpu --virtual-kernel-time 20ms").words(line);
    rocprof.arg(program("launch_order.hip")).arg(mode).run()
}

#[test]
fn threads_queues_and_graphs_are_numbered_as_they_launched() {
    let v3 = ("a_kernel_trace.csv", ["Dispatch_Id", "Grid_Size_X", "Start_Timestamp"], 1);
    for (line, (file, [index, grid, start], first)) in [
        ("--stats", ("results.csv", ["Index", "grd", "BeginNs"], 0)),
        (
            "--plugin file --kernel-trace -o a",
            ("results_a.csv", ["Dispatch_ID", "Grid_Size", "Start_Timestamp"], 0),
        ),
        ("--kernel-trace -f csv -o a --", v3),
        ("--sys-trace -f csv -o a --", v3),
    ] {
        let table = Csv::read(&record(Rocprof::bare(), line, "turns"), file);
        assert!(
            !table.numbers(start).is_sorted(),
            "no kernel overtook another, so this shows nothing"
        );
        assert_eq!(table.numbers(index), Vec::from_iter(first..first + LAUNCHES), "{line}");
        assert_eq!(table.numbers(grid), Vec::from_iter((1..=LAUNCHES).map(|n| 64 * n)), "{line}");
    }
}

#[test]
fn a_range_filter_picks_the_rows_that_have_its_numbers() {
    for mode in ["turns", "race"] {
        let line = "--pmc SQ_WAVES --dispatch-range 4:20 -f csv -o a --";
        let table = Csv::read(
            &record(with_double(Rocprof::bare()), line, mode),
            "a_counter_collection.csv",
        );
        assert_eq!(table.numbers("Dispatch_Id"), Vec::from_iter(5..=20), "{mode}");
    }
}

#[test]
fn passes_are_joined_launch_by_launch() {
    let rocprof = with_double(Rocprof::bare());
    std::fs::write(rocprof.path("in.txt"), "pmc: FETCH_SIZE\npmc: SQ_WAVES\nrange: 3:6\n").unwrap();
    let table = Csv::read(&record(rocprof, "-i in.txt", "turns"), "in.csv");
    assert_eq!(table.numbers("Index"), [3, 4, 5]);
    assert_eq!(table.numbers("queue-index"), [3, 0, 0]);
    assert_eq!(table.numbers("SQ_WAVES"), [256, 320, 384].map(|grid| sq_waves(grid) as u64));
}
