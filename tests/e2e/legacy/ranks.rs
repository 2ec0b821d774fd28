//! The files of ranks that share a trace, or have one each.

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
    let files = results(&run);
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
