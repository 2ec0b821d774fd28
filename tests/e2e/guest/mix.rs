//! Whatever threads, signals, jumps and forks a program mixes, each event is recorded or counted.

use std::cell::Cell;

use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{roctx_events, with_losses};
use crate::support::{Rocprof, program};

/// Returns the events that were lost.
fn check(seed: u64, flags: &str) -> u64 {
    let rocprof = Rocprof::on_virtual_gpu().words("--ctf --hsa-trace --roctx-trace").words(flags);
    let rocprof = rocprof.words("--include hsa_iterate_agents").arg(program("guest/mix.c"));
    let run = rocprof.arg(seed.to_string()).run();
    let (made, (trace, lost)) = (run.printed_once("made"), with_losses(&run));
    let ends = ["begin", "end"].map(|end| trace.named(&format!("hsa_iterate_agents_{end}")).len());
    let recorded = roctx_events(&trace) + (ends[0] + ends[1]) as u64;
    assert_eq!(recorded + lost, made.number("events"), "{recorded} recorded, {lost} lost");
    assert_eq!(trace.count("abandoned_calls"), made.number("abandoned"));
    if lost == 0 {
        assert_eq!(trace.calls("hsa_iterate_agents").len(), ends[1]);
        assert_eq!((ends[0], trace.count("unbalanced_ranges")), (ends[1], 0));
        assert_eq!(trace.named("call_abandoned").len() as u64, made.number("abandoned"));
    }
    lost
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more seeds, or for others.
fn for_seeds(test: impl Fn(u64)) {
    let is_set = |name| std::env::var_os(name).is_some();
    let mut config = Config { max_shrink_iters: 0, failure_persistence: None, ..Config::default() };
    if !is_set("PROPTEST_CASES") {
        config.cases = 3;
    }
    if !is_set("PROPTEST_RNG_SEED") {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let result = TestRunner::new(config).run(&any::<u64>(), |seed| {
        test(seed);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn nothing_is_lost_while_there_is_room() {
    for_seeds(|seed| {
        assert_eq!(check(seed, ["", "--flush-rate 5ms"][seed as usize % 2]), 0);
    });
}

#[test]
fn recorded_and_lost_add_up_to_what_was_made_when_room_runs_out() {
    // The mix of some seeds is small enough to fit.
    let lost = Cell::new(0);
    for_seeds(|seed| lost.set(lost.get() + check(seed, "--max-size 1M")));
    assert!(lost.get() > 0);
}
