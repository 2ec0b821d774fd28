//! Counter columns, with the SDK's double.

use std::fs;

use super::files::{V1_KERNELS, V1_TIMES, V2_KERNELS};
use super::{Csv, old_in, results};
use crate::counters::{sq_waves, with_double};
use crate::support::{Rocprof, Run};

const TWO_PASSES: &str = "pmc : SQ_WAVES\npmc : FETCH_SIZE SQ_WAVES\nrange: 1:\n";

fn with_input((name, content): (&str, &str), line: &str) -> Run {
    let rocprof = with_double(Rocprof::bare());
    fs::write(rocprof.path(name), content).unwrap();
    old_in(rocprof, line).run()
}

fn values(table: &Csv, column: &str) -> Vec<f64> {
    table.column(column).iter().map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn rocprof_joins_the_passes_in_a_file_named_after_the_input() {
    let run = with_input(("in.txt", TWO_PASSES), "-i in.txt --stats");
    assert_eq!(results(&run), ["in.csv", "in.stats.csv", "in.txt"]);
    let table = Csv::read(&run, "in.csv");
    assert_eq!(table.header, format!(r#"{V1_KERNELS},"SQ_WAVES","FETCH_SIZE",{V1_TIMES}"#));
    assert_eq!(table.numbers("Index"), [1, 2]);
    assert_eq!(values(&table, "SQ_WAVES"), [128, 192].map(sq_waves));
    assert_eq!(values(&table, "FETCH_SIZE"), [32.0, 48.0]);
    assert_eq!(Csv::read(&run, "in.stats.csv").numbers("Calls"), [3]);

    let run = with_input(("a.xml", "<metric name=SQ_WAVES></metric>"), "-i a.xml");
    assert_eq!(Csv::read(&run, "a.csv").header, V1_KERNELS.replace('"', "") + ",SQ_WAVES");
}

#[test]
fn rocprofv2_has_a_folder_for_each_pass() {
    let run = with_input(("in.txt", TWO_PASSES), "--input in.txt --plugin file -d out -o a");
    let [first, second] =
        [1, 2].map(|pass| Csv::read(&run, &format!("out/pmc_{pass}/results_a.csv")));
    assert_eq!(first.header, format!("{V2_KERNELS},SQ_WAVES"));
    assert_eq!(values(&first, "SQ_WAVES"), [128, 192].map(sq_waves));
    assert_eq!(values(&second, "FETCH_SIZE"), [32.0, 48.0]);
}

#[test]
fn rocprofv3_has_a_row_for_each_value() {
    let job = r#"{"jobs": [{"pmc": ["FETCH_SIZE"], "output_format": ["csv"], "output_file": "r%rank%",
        "output_directory": "out", "truncate_kernels": true, "kernel_trace": true, "stats": true}]}"#;
    let run = with_input(("in.json", job), "-i in.json --");
    let table = Csv::read(&run, "out/pass_1/r0_counter_collection.csv");
    assert_eq!(table.column("Kernel_Name"), ["step"; 3]);
    assert_eq!(values(&table, "Counter_Value"), [16.0, 32.0, 48.0]);
    assert_eq!(Csv::read(&run, "out/pass_1/r0_kernel_stats.csv").numbers("Calls"), [3]);

    let run =
        old_in(with_double(Rocprof::bare()), "--pmc SQ_WAVES FETCH_SIZE -f csv -o a --").run();
    let table = Csv::read(&run, "a_counter_collection.csv");
    assert_eq!(table.column("Counter_Name"), ["SQ_WAVES", "FETCH_SIZE"].repeat(3));
}

#[test]
fn an_empty_list_of_counters_means_times_only() {
    let run = with_input(("in.txt", "# times only\npmc:\n"), "-i in.txt");
    let table = Csv::read(&run, "in.csv");
    assert!(
        table.header.ends_with("obj,DispatchNs,BeginNs,EndNs,CompleteNs") && table.rows.len() == 3
    );
}

#[test]
fn a_file_may_name_gpus_that_the_machine_lacks() {
    let run = with_input(("in.txt", "pmc: SQ_WAVES\npmc: FETCH_SIZE\ngpu: 0 1 2 3"), "-i in.txt");
    assert_eq!(run.stderr.matches("there is no GPU 1, 2 or 3 here").count(), 1);
    assert_eq!(values(&Csv::read(&run, "in.csv"), "SQ_WAVES"), [64, 128, 192].map(sq_waves));

    let run = with_input(("in.txt", "pmc: SQ_WAVES\ngpu: 4"), "-i in.txt");
    run.assert_says("there is no GPU 4 here, so there are times and no counters");
    assert_eq!(Csv::read(&run, "in.csv").numbers("BeginNs").len(), 3);
}
