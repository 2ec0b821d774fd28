//! Kernels of one name from different code objects keep their own registers and ids.

use super::Csv;
use crate::counters::with_double;
use crate::support::{Rocprof, Run, code_object, program, program_with, source};

/// Runs a shell line. `$SMALL` and `$LARGE` have 8 and 200 registers, and `$TWIN` has 8 and other code.
fn tune(rocprof: Rocprof, options: &str, line: &str) -> Run {
    let variant = |last: u32, word: u32| {
        program_with("variant.hip", &[&format!("-DLAST=\"v{last}\""), &format!("-DWORD={word}")])
    };
    let rocprof = rocprof.env("SMALL", variant(7, 0)).env("LARGE", variant(199, 0));
    let rocprof = rocprof.env("TWIN", variant(7, 1)).env("TUNER", program("tuner.hip"));
    let rocprof = rocprof.words("--virtual-gpu --virtual-gpus 2 --virtual-gpu-log gpu -d out");
    rocprof.words(options).args(["sh", "-c", line]).run()
}

#[track_caller]
fn assert_launches(line: &str, registers: &[u64], ids: &[u64]) -> Run {
    let run = tune(Rocprof::bare(), "--kernel-trace -f csv -o a --", line);
    let table = Csv::read(&run, "out/a_kernel_trace.csv");
    assert_eq!(table.numbers("VGPR_Count"), registers);
    assert_eq!(table.numbers("Kernel_Id"), ids);
    run
}

#[test]
fn variants_that_are_loaded_together_alternate() {
    let line = "$TUNER $SMALL $LARGE $TWIN run:0 run:1 run:2 run:0 run:1";
    let (registers, ids) = ([8, 200, 8, 8, 200], [1, 2, 3, 1, 2]);
    let run = assert_launches(line, &registers, &ids);
    assert!(run.trace_with_kernels(5).kernels().iter().all(|kernel| kernel.name() == "matmul"));
    run.then().words("export out -o kernels.csv").run();
    assert_eq!(Csv::read(&run, "kernels.csv").numbers("VGPR_Count"), registers);

    let run = tune(Rocprof::bare(), "--stats", line);
    let table = Csv::read(&run, "results.csv");
    assert_eq!(table.numbers("arch_vgpr"), registers);
    assert!(
        table.column("obj").into_iter().eq(run
            .gpu_log()
            .kernels()
            .iter()
            .map(|it| it.text("kernel_object")))
    );
    assert_eq!(Csv::read(&run, "results.stats.csv").numbers("Calls"), [5]);

    let run = tune(Rocprof::bare(), "--plugin file --kernel-trace -o a", line);
    assert_eq!(Csv::read(&run, "out/results_a.csv").numbers("Arch_VGPR"), registers);

    let run = tune(with_double(Rocprof::bare()), "--pmc SQ_WAVES -f csv -o a --", line);
    let table = Csv::read(&run, "out/a_counter_collection.csv");
    assert_eq!([table.numbers("VGPR_Count"), table.numbers("Kernel_Id")], [registers, ids]);
}

#[test]
fn a_variant_that_is_loaded_again_is_the_same_kernel() {
    let line =
        "$TUNER $SMALL run:0 unload:0 $LARGE run:1 unload:1 $TWIN run:2 unload:2 $SMALL run:3";
    assert_launches(line, &[8, 200, 8, 8], &[1, 2, 3, 1]);
}

#[test]
fn so_is_one_on_another_gpu_or_in_another_process() {
    let line = "$TUNER $SMALL run:0 gpu:1 $LARGE $SMALL run:1 run:2; $TUNER $LARGE run:0; $TUNER $TWIN run:0";
    assert_launches(line, &[8, 200, 8, 200, 8], &[1, 2, 1, 2, 3]);
}

#[test]
fn variants_past_the_declared_names_are_told_apart_too() {
    const OTHERS: usize = 4000;
    let rocprof = Rocprof::bare().env("NAMED", program("named_kernels.c"));
    let line = format!(
        "seq -f k%g {OTHERS} | tr '\\n' '\\0' | $NAMED $OBJECT kkkkk.kd; $TUNER $SMALL $LARGE run:0 run:1 run:0"
    );
    let run =
        tune(rocprof.env("OBJECT", code_object("kkkkk")), "--kernel-trace -f csv -o a --", &line);
    let table = Csv::read(&run, "out/a_kernel_trace.csv");
    assert_eq!(table.numbers("VGPR_Count")[OTHERS..], [8, 200, 8]);
    assert_eq!(table.numbers("Kernel_Id")[OTHERS..], [4001, 4002, 4001]);
}

#[test]
fn each_file_s_own_kernels_have_their_own_ids() {
    let both = program_with("own_kernels.hip", &[source("own_kernel.hip").to_str().unwrap()]);
    let run = Rocprof::bare().words("--virtual-gpu --kernel-trace -f csv -o a --").arg(both).run();
    let ids = Csv::read(&run, "a_kernel_trace.csv").numbers("Kernel_Id");
    assert_eq!(ids, [[1, 2].repeat(10), [3, 4].repeat(10)].concat());
}
