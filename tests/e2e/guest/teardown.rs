//! What the runtimes' destructors find at exit.

use crate::support::{Rocprof, program};

#[test]
fn signal_handlers_that_are_due_finish_before_the_destructors_run() {
    for options in ["", "--kernel-trace", "--hip-api", "--hsa-api", "--marker-trace", "--kfd-trace"]
    {
        let rocprof = Rocprof::on_virtual_gpu().words(options);
        let run = rocprof.arg(program("guest/late_handlers.c")).run();
        assert_eq!(run.stdout, "handlers begun=4 finished=4\n", "with {options:?}");
    }
}

#[test]
fn handlers_that_keep_coming_do_not_keep_the_process_from_ending() {
    let run = Rocprof::on_virtual_gpu().arg(program("guest/late_handlers.c")).arg("endless").run();
    assert!(run.printed_once("handlers").number("finished") >= 4);
}
