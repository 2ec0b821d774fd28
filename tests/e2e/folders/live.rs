//! Reading a trace while `--flush-rate` adds to it.

use crate::support::{Rocprof, Trace, wait_until};

#[test]
fn new_kernels_have_their_names_as_soon_as_they_show() {
    let steps = "launch tick sync say first await go launch tock sync say second await end";
    let mut running = Rocprof::on_virtual_gpu().words("--flush-rate 5ms").steps(steps).spawn();
    let folder = running.path("out/CTF_trace");
    for (word, names, next) in
        [("first", &["tick"][..], "go"), ("second", &["tick", "tock"], "end")]
    {
        running.wait_until_said(word);
        // No reader of ours runs here, since that would publish the names itself.
        wait_until(|| {
            let (trace, _) = Trace::read_with_warnings(&folder);
            trace.named("hip_op_end").len() == names.len()
        });
        let trace = Trace::read(&folder);
        assert_eq!(Vec::from_iter(trace.kernels().iter().map(|kernel| kernel.name())), names);
        running.release(next);
    }
    running.finish().trace_with_kernels(2);
}

#[test]
fn readers_find_no_damage_in_files_that_grow_under_them() {
    const ROUNDS: usize = 6;
    let burst = "marks 7 kernels 1 idle 2 ".repeat(60);
    let steps: String = (0..ROUNDS).map(|n| format!("say round{n} {burst} await go{n} ")).collect();
    let mut running =
        Rocprof::on_virtual_gpu().words("--flush-rate 1ms").steps("calls 1").words(&steps).spawn();
    for round in 0..ROUNDS {
        running.wait_until_said(&format!("round{round}"));
        let reader = ["stats", "print", "check"][round % 3];
        let ours = Rocprof::bare().arg(reader).arg(running.path("out")).spawn();
        let (trace, warnings) = Trace::read_with_warnings(&running.path("out/CTF_trace"));
        trace.assert_numbered_marks(trace.marks().len());
        let ours = ours.finish();
        let text = ours.stdout + &ours.stderr;
        let mut problems = text.lines().filter(|line| line.contains("partial: "));
        assert!(problems.next().is_some_and(|line| line.contains("has not ended")));
        assert_eq!((problems.next(), warnings.as_str()), (None, ""));
        running.release(&format!("go{round}"));
    }
    let run = running.finish();
    run.trace_with_kernels(60 * ROUNDS).assert_numbered_marks(7 * 60 * ROUNDS);
    run.then().words("check out").run();
}
