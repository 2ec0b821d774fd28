//! Events that signal handlers make.

use std::collections::BTreeSet;

use super::{assert_has_all_events, without_gpu};
use crate::support::{Rocprof, Trace, program};

#[test]
fn a_handler_that_interrupts_malloc_is_recorded_without_it() {
    for (flags, kind) in [("", ""), ("--flush-rate 10ms", ""), ("--flush-rate 10ms", "nodefer")] {
        let rocprof = without_gpu().words(flags).arg(program("guest/handlers.c"));
        assert_has_all_events(&rocprof.arg("in-malloc").words(kind).run());
    }
}

#[test]
fn a_handler_needs_two_kib_of_stack_at_most() {
    for flags in ["", "--flush-rate 10ms"] {
        let rocprof = without_gpu().words(flags).arg(program("guest/handlers.c"));
        assert_has_all_events(&rocprof.arg("small-stack").run());
    }
}

/// Returns the trace and the number of interruptions, having checked the interrupted calls.
fn interrupt(action: &str) -> (Trace, usize) {
    let rocprof = Rocprof::on_virtual_gpu().words("--ctf --hsa-trace --roctx-trace");
    let run = rocprof.arg(program("guest/stepped.c")).arg(action).run();
    let trace = run.trace();
    trace.assert_complete();
    assert!(trace.unfinished_calls().is_empty());
    let parent = trace.named("process_start")[0].number("pid");
    let mut calls = trace.calls("hsa_isa_from_name");
    calls.retain(|call| call.begin.number("pid") == parent);
    assert_eq!(trace.named("hsa_isa_from_name_end").len(), trace.calls("hsa_isa_from_name").len());
    let number = |text: &str| text.trim().parse::<u64>().unwrap();
    let recorded = BTreeSet::from_iter(calls.iter().map(|call| number(call.begin.text("name"))));
    let returned =
        BTreeSet::from_iter(run.printed("returned").iter().map(|it| it.number("number")));
    assert_eq!(recorded.len(), calls.len());
    assert!(returned.is_subset(&recorded), "{:?}", returned.difference(&recorded));
    let interruptions = run.printed_once("made").number("interruptions") as usize;
    assert!(interruptions > 100, "{interruptions}");
    (trace, interruptions)
}

#[test]
fn a_handler_is_recorded_whichever_instruction_of_ours_it_interrupts() {
    let (trace, interruptions) = interrupt("record");
    assert_eq!(trace.marks().len(), interruptions);
    assert_eq!(trace.calls("hsa_system_get_info").len(), interruptions);
    assert_eq!(trace.count("abandoned_calls"), 0);
}

#[test]
fn a_handler_can_jump_or_end_its_thread_at_any_instruction_of_ours() {
    for action in ["jump", "exit"] {
        let (trace, interruptions) = interrupt(action);
        let abandoned = trace.named("call_abandoned").len();
        assert!((1..interruptions).contains(&abandoned), "{abandoned} of {interruptions}");
        assert_eq!(trace.count("abandoned_calls"), abandoned as u64);
    }
}

#[test]
fn the_child_of_a_handler_can_go_on_with_any_instruction_of_ours() {
    let (trace, _) = interrupt("fork");
    assert_eq!(trace.count("abandoned_calls"), 0);
}
