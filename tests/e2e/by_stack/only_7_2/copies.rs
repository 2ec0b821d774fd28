use std::path::PathBuf;

use crate::support::{
    Rocprof, assert_every_copy_matches, assert_kernels_match, assert_steps_match, program,
    program_by,
};

fn assert_offload_is_whole(built: PathBuf) {
    let run = Rocprof::on_virtual_gpu().arg("--virtual-gpus=2").arg(built).run();
    let (trace, log) = (run.trace(), run.gpu_log());
    trace.assert_complete();
    assert!(assert_kernels_match(&trace, &log) >= 10);
    assert_every_copy_matches(&trace, &log);
    assert_eq!(assert_steps_match(&run, &[0, 1]), 15);
}

#[test]
fn gccs_openmp_offload_has_the_copies_of_the_devices_log() {
    let flags = ["-fopenmp", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=gfx90a"];
    assert_offload_is_whole(program_by("gcc", "openmp.c", &flags));
}

#[test]
fn clangs_openmp_offload_has_the_copies_of_the_devices_log() {
    let flags = ["-fopenmp", "--offload-arch=gfx90a", "-nogpulib"];
    assert_offload_is_whole(program_by("clang-22", "openmp.c", &flags));
}

#[test]
fn the_copies_of_batches_and_of_pooled_memory_have_their_direction_and_size() {
    let run = Rocprof::on_virtual_gpu().arg(program("hip_transfers.hip")).arg("batches").run();
    assert_every_copy_matches(&run.trace(), &run.gpu_log());
    assert_eq!(assert_steps_match(&run, &[0]), 5);
}
