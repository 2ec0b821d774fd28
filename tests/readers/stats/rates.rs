//! Sampled counters as rates.

use serde_json::json;

use crate::builder::Builder;
use crate::support::{Folder, columns};

const MS: u64 = 1_000_000;

fn sampled(trace: &mut Builder) {
    trace.counter_names("sample", &["WAVES", "KILOBYTES", "BUSY"]);
    trace.derived_counter("KILOBYTES", "reduce(READS,sum)/ 16");
    trace.derived_counter("BUSY", "100*ACTIVE/reduce(CYCLES,max)");
    trace.sample(100 * MS, &[1000.0, 0.0, 10.0]);
    trace.sample(200 * MS, &[1100.0, f64::NAN, 20.0]);
    trace.sample(500 * MS, &[2000.0, 8.0, 30.0]);
    // The GPU was reset.
    trace.sample(600 * MS, &[5.0, 9.0, 40.0]);
    trace.start_process(200, -1, "gfx90a");
    trace.sample(700 * MS, &[900_000.0, 0.0, 50.0]);
    trace.sample(800 * MS, &[900_500.0, 0.0, 60.0]);
    trace.end_process(true);
}

#[test]
fn stats_has_the_rate_over_all_intervals_and_its_extremes() {
    let folder = Folder::with(sampled);
    let summary = folder.run("stats out --domain counter --format json").json();
    assert_eq!(
        columns(
            &summary["counters"],
            &["counter", "max", "per_second", "min_per_second", "max_per_second"]
        ),
        json!([
            ["WAVES", 900_500.0, 3000.0, 1000.0, 5000.0],
            ["KILOBYTES", 9.0, 5.0, 0.0, 10.0],
            ["BUSY", 60.0, null, null, null]
        ])
    );
    folder.run("stats out --domain counter").says("Rate/s").says("3000   1000   5000");
    folder.run("stats out --domain counter --format csv").says(",3000,1000,5000\n").says(",,,\n");
    let late =
        folder.run("stats out --domain counter --format json --from 300ms --to 550ms").json();
    assert_eq!(late["counters"][0]["per_second"], 3000.0);
}

#[test]
fn print_has_the_rate_since_the_sample_before() {
    let folder = Folder::with(sampled);
    let rows = folder.run("print out --domain counter --pid 100 --format json").json_lines();
    let rates =
        json!([[null], [{ "WAVES": 1000.0 }], [{ "WAVES": 3000.0 }], [{ "KILOBYTES": 10.0 }]]);
    assert_eq!(columns(&rows, &["rates"]), rates);
    folder.run("print out --domain counter").says("BUSY=30} per second {WAVES=3000}");
}
