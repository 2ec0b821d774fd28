//! Later runtimes wait for their own threads, and do so without a limit.

use crate::support::{Rocprof, program};

#[test]
fn a_stuck_server_of_shared_buffers_does_not_keep_the_process_from_ending() {
    let run = Rocprof::on_virtual_gpu().arg(program("guest/late_ipc_server.c")).arg("600000").run();
    assert_eq!(run.stdout, "server has_woken=0\n");
    run.trace().assert_complete();
}
