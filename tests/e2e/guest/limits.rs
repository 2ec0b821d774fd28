//! Our threads and our writes.

use super::{roctx_events, with_losses, without_gpu};
use crate::support::{Rocprof, program};

#[test]
fn a_program_whose_main_thread_ends_first_still_exits_after_its_last() {
    for (when, first) in [("early", None), ("late", Some("main")), ("child", Some("main"))] {
        let rocprof = without_gpu().words("--flush-rate 10ms").arg(program("guest/last_thread.c"));
        let run = rocprof.arg(when).run();
        assert_eq!(run.stdout, "worked\ngoodbye\n");
        let trace = run.trace();
        assert_eq!(
            trace.marks(),
            Vec::from_iter(first.into_iter().chain(["worker", "exit handler"]))
        );
        assert!(trace.endings().iter().all(|&clean| clean == 1));
    }
}

#[test]
fn no_limit_on_files_or_memory_gets_the_program_a_signal() {
    for limit in ["file 0", "file 40", "file 5000", "file 300000", "memory 0"] {
        for when in ["first", "later"] {
            let rocprof = without_gpu().words("--flush-rate 10ms").arg(program("guest/limited.c"));
            let run = rocprof.words(limit).arg(when).run();
            let (made, (trace, lost)) =
                (run.printed_once("made").number("events"), with_losses(&run));
            if trace.named("process_end").is_empty() {
                // With its `process_start`.
                run.assert_says(&format!("lost {} events", made + 1));
                run.assert_says("1 process could make no staging file");
            } else {
                assert_eq!(roctx_events(&trace) + lost, made);
            }
        }
    }
}

#[test]
fn the_virtual_gpu_says_that_it_cannot_start_under_a_file_limit() {
    let limited = ["sh", "-c", r#"ulimit -f 100; exec "$@""#, "sh"];
    let run = Rocprof::on_virtual_gpu().args(limited).steps("kernels 1").finish();
    assert_eq!(run.status.code(), Some(1));
    run.assert_says("ulimit -f unlimited");
}
