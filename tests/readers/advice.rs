//! `analyze` on traces whose times are known.

use serde_json::{Value, json};

use crate::builder::Builder;
use crate::support::{AWKWARD, Folder, columns};

const US: u64 = 1000;
const MS: u64 = 1000 * US;

fn analyzed(fill: impl FnOnce(&mut Builder)) -> Value {
    Folder::with(fill).run("analyze out --format json").exits(0).json()
}

fn rules(fill: impl FnOnce(&mut Builder)) -> Vec<String> {
    let advice = analyzed(fill);
    let rule = |finding: &Value| finding["rule"].as_str().unwrap().to_owned();
    advice["findings"].as_array().unwrap().iter().map(rule).collect()
}

fn wait(trace: &mut Builder, start: u64, end: u64) {
    trace.call("hipDeviceSynchronize", start, Some(end));
}

/// Kernels of one length, each launched 5 us before it starts.
fn kernels(trace: &mut Builder, from: u64, count: u64, [length, period]: [u64; 2]) {
    for start in (0..count).map(|step| from + 10 * US + step * period) {
        trace.kernel("step", start - 5 * US, start, start + length);
    }
}

/// The host waits after every `batch` kernels, and the GPU restarts 20 us later.
fn waiting_loop(trace: &mut Builder, rounds: u64, batch: u64, length: u64) {
    for start in (1..=rounds).map(|round| round * (batch * length + 20 * US)) {
        for index in 0..batch {
            let begin = start + index * length;
            trace.kernel("step", start - 9 * US + 20 * index, begin, begin + length);
        }
        wait(trace, start - 8 * US, start + batch * length + 10 * US);
    }
}

fn three_gaps(trace: &mut Builder) {
    trace.kernel("first", 900, 1000, 2000);
    trace.kernel("queued long before", 950, 2100, 3000);
    wait(trace, 1000, 3200);
    // The launch returns after 10 ns.
    trace.kernel("late", 3600, 3700, 4000);
    trace.queue = 2;
    trace.copy(64, 3900, 4500);
    trace.copy(64, 4700, 5000);
}

#[test]
fn a_gpus_time_is_split_by_what_ran_and_by_the_cause_of_each_gap() {
    let idle = json!({
        "host_late_ns": 410, "host_waiting_ns": 200, "work_waiting_ns": 100 + 90, "unknown_ns": 200,
    });
    let keys = ["name", "span_ns", "kernels_ns", "copies_ns", "idle_ns", "idle"];
    assert_eq!(
        columns(&analyzed(three_gaps)["gpus"], &keys),
        json!([["GPU 0", 4000, 2200, 800, 1000, idle]])
    );
    let folder = Folder::with(three_gaps);
    folder.run("analyze out").exits(0).says("No findings.").says(
        "4.00 us    55.0%   20.0%  25.0%      10.2%          5.0%          4.8%     5.0%  GPU 0",
    );
    let part = folder.run("analyze out --format json --from 2500ns --to 3500ns").json();
    assert_eq!(columns(&part["gpus"], &keys[1..5]), json!([[1000, 500, 0, 500]]));
    assert_eq!(part["gpus"][0]["idle"]["host_late_ns"], 300);
}

#[test]
fn a_gap_is_explained_by_a_launch_that_returns_after_its_work_has_ended() {
    let advice = analyzed(|trace| {
        let id = trace.call("hipLaunchKernel", 100, Some(5000));
        trace.kernel_of_call(id, "a", [1000, 2000], 1, &[]);
        trace.kernel_of_call(id, "b", [3000, 4000], 1, &[]);
        let id = trace.call("hipLaunchKernel", 6000, None);
        trace.kernel_of_call(id, "c", [7000, 8000], 1, &[]);
    });
    let idle = &advice["gpus"][0]["idle"];
    assert_eq!([&idle["host_late_ns"], &idle["unknown_ns"]], [1000, 3000]);
}

#[test]
fn the_part_of_a_gap_whose_calls_are_forgotten_has_no_cause() {
    let advice = analyzed(|trace| {
        trace.kernel("before", 0, 100, 1000);
        (1..=70_000).for_each(|step| wait(trace, step * US, step * US + 500));
        trace.kernel("after", 70_001 * US - 10, 70_001 * US, 70_002 * US);
    });
    let [late, waiting, unknown] = ["host_late_ns", "host_waiting_ns", "unknown_ns"]
        .map(|cause| advice["gpus"][0]["idle"][cause].as_u64().unwrap());
    assert_eq!((late + waiting + unknown, late), (70_000 * US, waiting + 500));
    assert!(unknown > 0 && waiting > 0);
}

#[test]
fn a_host_that_is_late_again_and_again_or_for_seconds_is_found() {
    assert_eq!(rules(|trace| kernels(trace, 0, 20, [MS, 2 * MS])), ["host-bound"]);
    let two_phases = |pause| {
        rules(|trace| {
            kernels(trace, 0, 20, [MS, MS]);
            kernels(trace, pause, 20, [MS, MS]);
        })
    };
    assert_eq!(two_phases(2000 * MS), ["host-bound"]);
    assert_eq!(two_phases(500 * MS), [""; 0]);
    assert_eq!(rules(|trace| kernels(trace, 0, 20, [MS, MS + 100 * US])), [""; 0]);
}

#[test]
fn preparing_the_input_and_checking_the_results_is_not_being_late() {
    let found = rules(|trace| {
        for step in (0..10).chain(11..20) {
            let id = trace.call("hipLaunchKernel", step * 10 * MS, Some(step * 10 * MS + 10));
            trace.copy_of_call(id, 1 << 20, step * 10 * MS + US, step * 10 * MS + MS);
        }
        kernels(trace, 100 * MS, 5, [MS, MS]);
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn time_in_a_call_for_an_event_is_not_the_hosts_own_work() {
    let found = rules(|trace| {
        kernels(trace, 0, 20, [MS, 2 * MS]);
        for start in (0..20).map(|step| (2 * step + 1) * MS + 10 * US) {
            trace.call("hipEventElapsedTime", start, Some(start + 990 * US));
        }
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_host_that_polls_is_waiting() {
    const NOT_READY: u32 = 600;
    let asking = |status| {
        analyzed(|trace| {
            kernels(trace, 0, 20, [MS, 2 * MS]);
            for time in
                (0..20).flat_map(|step| (1..20).map(move |poll| step * 2 * MS + poll * 100 * US))
            {
                trace.call_returning(status, "hipStreamQuery", time, Some(time + US));
            }
        })
    };
    let polling = asking(NOT_READY);
    assert_eq!(polling["gpus"][0]["idle"]["host_waiting_ns"], 19 * 891 * US);
    assert_eq!([&polling["findings"], &polling["blocking_calls"]], [&json!([]), &json!({})]);
    assert_eq!(asking(0)["findings"][0]["rule"], "host-bound");
}

#[test]
fn short_kernels_beside_or_between_another_streams_work_cost_nothing() {
    let beside = rules(|trace| {
        kernels(trace, 0, 300, [2 * US, 4 * US]);
        (trace.queue, trace.stream) = (2, Some(0));
        trace.kernel("long", US, 2 * US, 2 * MS);
    });
    let between = rules(|trace| {
        for (step, start) in (1..=300).map(|step| (step, step * 2 * MS)) {
            (trace.queue, trace.stream) = (1, None);
            trace.kernel("long", step * 2 * US, start, start + 1700 * US);
            (trace.queue, trace.stream) = (2, Some(0));
            trace.kernel("short", step * 2 * US + US, start + 1850 * US, start + 1852 * US);
        }
    });
    assert_eq!([beside, between], [[""; 0]; 2]);
}

#[test]
fn a_wait_that_finds_the_gpu_idle_is_not_blamed() {
    let found = rules(|trace| {
        for start in (1..=31).map(|round| round * 200 * US) {
            wait(trace, start - 95 * US, start - 92 * US);
            trace.kernel("step", start - 90 * US, start, start + 100 * US);
        }
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn traces_that_share_a_host_are_said_to_be_added_up() {
    let folder = Folder::new();
    ["out/0", "out/1"].into_iter().for_each(|name| folder.capture(name, three_gaps));
    folder.run("analyze out").exits(0).says("several traces of one host");
    assert!(!folder.run("analyze out/0").stdout.contains("several traces"));
}

#[test]
fn each_short_kernel_of_a_run_counts_for_its_own_place() {
    let advice = analyzed(|trace| {
        for step in 1..=300 {
            let (name, start) = (if step % 3 == 0 { "third" } else { "other" }, step * 4 * US);
            trace.kernel(name, start - US, start, start + 2 * US);
        }
    });
    assert_eq!(
        columns(&advice["findings"][0]["places"], &["name", "count", "at_stake_ns"]),
        json!([["other", 200, 798 * US], ["third", 100, 400 * US]])
    );
}

#[test]
fn only_many_short_kernels_in_quick_succession_are_a_finding() {
    let advice = analyzed(|trace| kernels(trace, 0, 300, [2 * US, 4 * US]));
    let keys = ["rule", "count", "at_stake_ns"];
    assert_eq!(columns(&advice["findings"], &keys), json!([["short-kernels", 300, 1198 * US]]));
    assert_eq!(rules(|trace| kernels(trace, 0, 100, [2 * US, 4 * US])), [""; 0]);
    assert_eq!(rules(|trace| kernels(trace, 0, 300, [20 * US, 22 * US])), [""; 0]);
    assert_eq!(rules(|trace| kernels(trace, 0, 300, [2 * US, MS])), ["host-bound"]);
    let beside_long_work = |trace: &mut Builder| {
        kernels(trace, 0, 300, [2 * US, 4 * US]);
        kernels(trace, 2 * MS, 1, [100 * MS, 0]);
    };
    assert_eq!(rules(beside_long_work), [""; 0]);
}

#[test]
fn waits_are_frequent_if_they_follow_little_work_and_cost_something() {
    let advice = analyzed(|trace| waiting_loop(trace, 31, 1, 100 * US));
    let keys = ["rule", "count", "at_stake_ns"];
    assert_eq!(columns(&advice["findings"], &keys), json!([["frequent-sync", 30, 600 * US]]));
    assert_eq!(rules(|trace| waiting_loop(trace, 300, 1, 2 * US)), ["frequent-sync"]);
    assert_eq!(rules(|trace| waiting_loop(trace, 10, 1, 100 * US)), [""; 0]);
    assert_eq!(rules(|trace| waiting_loop(trace, 31, 8, 20 * US)), [""; 0]);
    assert_eq!(rules(|trace| waiting_loop(trace, 31, 1, 4 * MS)), [""; 0]);
}

#[test]
fn findings_come_costliest_first_and_once_for_all_ranks() {
    let mut trace = Builder::empty();
    for (rank, period) in [(0, 2 * MS), (1, 3 * MS), (2, MS), (3, 2 * MS)] {
        trace.start_confined_process(100 + rank, rank.cast_signed(), &[rank]);
        if rank == 2 {
            waiting_loop(&mut trace, 31, 1, 100 * US);
        } else {
            kernels(&mut trace, 0, 21, [MS, period]);
        }
        trace.end_process(true);
    }
    let folder = Folder::new();
    trace.write(&folder.path("out"));
    let findings = &folder.run("analyze out --format json").json()["findings"];
    assert_eq!(
        columns(findings, &["rule", "rank", "also_in"]),
        json!([["host-bound", 1, ["rank 0", "rank 3"]], ["frequent-sync", 2, []]])
    );
    folder.run("analyze out").says("rank 1, and also rank 0 and rank 3");
}

#[test]
fn a_place_has_its_line_and_the_range_and_stream_with_most_of_the_time() {
    let advice = analyzed(|trace| {
        trace.stream = Some(0);
        trace.stack = trace.python_stack(&[("step", "/app/train.py", 7)]);
        trace.range("warm-up", 1, 5 * MS);
        kernels(trace, 0, 2, [MS, 4 * MS]);
        // The same line, called from elsewhere.
        trace.stack = trace.python_stack(&[("step", "/app/train.py", 7), ("f", "/app/a.py", 1)]);
        trace.range("late", 5 * MS + 1, 6 * MS + 500 * US);
        trace.range("train", 7 * MS, 100 * MS);
        kernels(trace, 6 * MS, 21, [MS, 2 * MS]);
    });
    let keys = ["name", "line", "range", "stream", "gpu", "count", "time_ns"];
    assert_eq!(
        columns(&advice["findings"][0]["places"], &keys),
        json!([["step", "/app/train.py:7", "train", "null stream", "GPU 0", 22, 9010 * US]])
    );
}

#[test]
fn simulated_times_are_marked_and_the_programs_text_stays_text() {
    let folder = Folder::with(|trace| {
        trace.simulated = true;
        trace.range(AWKWARD, 1, 100 * MS);
        (1..20)
            .for_each(|at| trace.kernel(AWKWARD, 2 * at * MS, 2 * at * MS + US, (2 * at + 1) * MS));
    });
    let advice = folder.run("analyze out --format json").json();
    assert_eq!(advice["simulated"], true);
    assert_eq!(advice["findings"][0]["places"][0]["name"], AWKWARD);
    for format in ["text", "markdown"] {
        let output = folder.run(&format!("analyze out --format {format}")).exits(0);
        let output = output.says("idle (simulated)").says("of the span (simulated)");
        assert!(!output.stdout.contains('\u{1b}'));
        let quote = if format == "text" { "" } else { "`` " };
        output.says(&format!("in range {quote}=1+1,\"q\" </script>")).says("--stacks=native");
    }
}

#[test]
fn a_rule_without_its_input_names_the_option_that_records_it() {
    let folder = Folder::with(|trace| trace.kernel_of_call(1, "alone", [10, 20], 1, &[]));
    let unchecked = folder.run("analyze out --format json").json()["unchecked"].clone();
    let of_rule = unchecked.as_array().unwrap().iter().find(|it| it["rule"] == "host-bound");
    assert!(of_rule.unwrap()["reason"].as_str().unwrap().contains("--hip-trace"), "{unchecked}");
    folder.run("analyze out").says("Not checked for ").says("--hip-trace");
    folder.run("analyze absent").exits(2).says("absent");
}
