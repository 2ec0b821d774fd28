//! The files of ranks that share a trace, or have one each.

use rusqlite::Connection;

use super::{Csv, results};
use crate::support::{BINARY, Mpi, Run, program};

/// Rank N launches one kernel of N + 1 workgroups. The shell expands `$rank` in `flags`.
fn three_ranks(flags: &str) -> Run {
    let script = format!(
        r#"rank=$OMPI_COMM_WORLD_RANK; exec "$0" --virtual-gpu {flags} "$1" $((rank + 1))"#
    );
    let mpirun = Mpi::Open.run().words("-n 3");
    mpirun.args(["sh", "-c", &script, BINARY]).arg(program("steps.hip")).run()
}

fn grids(run: &Run, file: &str, column: &str) -> Vec<u64> {
    let mut grids = Csv::read(run, file).numbers(column);
    grids.sort();
    grids
}

#[test]
fn ranks_with_one_name_share_its_files() {
    let run = three_ranks("--stats");
    assert_eq!(grids(&run, "results.csv", "grd"), [64, 128, 192]);
    assert_eq!(Csv::read(&run, "results.stats.csv").numbers("Calls"), [3]);
}

#[test]
fn a_rank_with_its_own_name_gets_only_its_own_work() {
    for flags in ["-o r%rank%.csv", "-o r$rank.csv", "-d out%rank% -o r%rank%.csv"] {
        let run = three_ranks(flags);
        for rank in 0..3 {
            assert_eq!(grids(&run, &format!("r{rank}.csv"), "grd"), [64 * (rank + 1)], "{flags}");
        }
    }
    let run = three_ranks("--kernel-trace -f csv --");
    let mut files = results(&run);
    files.retain(|file| file.ends_with("_kernel_trace.csv"));
    assert!(files.iter().all(|file| file.starts_with("localhost")));
    let mut all = Vec::from_iter(files.iter().map(|file| grids(&run, file, "Grid_Size_X")));
    all.sort();
    assert_eq!(all, [[64], [128], [192]]);
}

#[test]
fn only_the_chosen_ranks_are_traced() {
    let run = three_ranks("--stats --profile-mpi-ranks 0,2");
    assert_eq!(grids(&run, "results.csv", "grd"), [64, 192]);
}

#[test]
fn a_rank_s_statistics_and_database_count_that_rank_alone() {
    let run = three_ranks("--stats --hip-trace --hsa-trace -o r%rank% --");
    for rank in 0..3 {
        for file in
            [format!("r{rank}.hip_stats.csv"), format!("rocprof-out/r{rank}_hip_api_stats.csv")]
        {
            assert_eq!(Csv::read(&run, &file).calls_of("hipLaunchKernel"), 1, "{file}");
        }
        assert_eq!(
            Csv::read(&run, &format!("r{rank}.hsa_stats.csv")).calls_of("hsa_queue_create"),
            1
        );
        let database =
            Connection::open(run.path(&format!("rocprof-out/r{rank}_results.db"))).unwrap();
        let grid = database.query_one("SELECT grid_x FROM kernels", [], |row| row.get(0));
        assert_eq!(grid, Ok(64 * (rank + 1)));
    }
}

#[test]
fn a_notice_about_the_command_line_is_given_once_for_the_job() {
    let run = three_ranks("--kernel-trace --scratch-memory-trace --kernel-include-regex a --");
    for notice in ["--scratch-memory-trace", "the filters for kernels and GPUs have no effect"] {
        assert_eq!(run.stderr.matches(notice).count(), 1, "{notice}");
    }
}
