//! Copies between GPUs name both of them.

use super::Csv;
use crate::support::{Rocprof, program};

#[test]
fn a_peer_copy_has_the_host_s_numbers_whichever_gpus_are_visible() {
    for variable in ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"] {
        let rocprof =
            Rocprof::bare().env(variable, "3,1").words("--virtual-gpu --virtual-gpus 4 -d out");
        let run = rocprof
            .words("--kernel-trace --memory-copy-trace -f csv -o a --")
            .arg(program("gpus.hip"))
            .run();
        // The virtual host has one CPU, which is agent 0.
        let table = Csv::read(&run, "out/a_memory_copy_trace.csv");
        assert_eq!(
            table.column("Source_Agent_Id"),
            ["Agent 0", "Agent 0", "Agent 4"],
            "{variable}"
        );
        assert_eq!(table.column("Destination_Agent_Id"), ["Agent 4", "Agent 2", "Agent 2"]);
        assert_eq!(
            Csv::read(&run, "out/a_kernel_trace.csv").column("Agent_Id"),
            ["Agent 4", "Agent 2"].repeat(20)
        );

        assert!(
            run.then()
                .words("print out --domain copy")
                .run()
                .stdout
                .contains("src_gpu=3, dst_gpu=1")
        );
        run.then().words("export out -o kernels.csv").run();
        let table = Csv::read(&run, "kernels.csv");
        let mut places = table.numbers("Grid_Size_X").into_iter().zip(table.numbers("Host_GPU"));
        assert!(table.rows.len() == 40 && places.all(|place| matches!(place, (1, 3) | (2, 1))));
    }
}
