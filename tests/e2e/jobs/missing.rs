//! Jobs on several hosts, of which a folder is gone or was never meant to be there.

use std::fs;

use super::assert_check;
use crate::support::Rocprof;

/// The variables of rank `$r` of three, each on a host of its own.
const STARTERS: [&str; 4] = [
    "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=$r SLURM_NTASKS=3 SLURM_STEP_NUM_NODES=3",
    "PMIX_NAMESPACE=9 OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_SIZE=1",
    "PMI_RANK=$r PMI_SIZE=3 MPI_LOCALNRANKS=1",
    "TORCHELASTIC_RUN_ID=none RANK=$r WORLD_SIZE=3 LOCAL_WORLD_SIZE=1",
];

/// Those of rank `$r` of `$SIZE`, on one host.
const TORCHRUN: &str = "TORCHELASTIC_RUN_ID=none RANK=$r WORLD_SIZE=$SIZE LOCAL_WORLD_SIZE=$SIZE";

/// Runs the ranks in turn, each under a parent of its own. `options` can use `$r` and `$host`.
fn job(variables: &str, ranks: &str, options: &str) -> Rocprof {
    let script = format!(
        r#"cd "${{FOLDER:-.}}"
        for r in {ranks}; do (
            host=${{HOST:-node}}$r; echo "$host" >/proc/sys/kernel/hostname
            {variables} "$ROCPROF" -q {options} "$@"; true
        ) done"#
    );
    Rocprof::in_namespace(&script)
}

#[test]
fn any_host_s_folder_is_missed_whatever_started_the_job() {
    for variables in STARTERS {
        let run = job(variables, "1 0 2", "-d out").steps("marks 1").run();
        Rocprof::other("find").arg(run.path("out")).words("-name .* -delete").run();
        assert_check(&run, "out", 0, "is whole");
        for rank in 0..3 {
            let (host, away) = (run.path(&format!("out/node{rank}")), run.path("away"));
            fs::rename(&host, &away).unwrap();
            assert_check(&run, "out", 1, &format!("no trace of rank {rank}\n"));
            assert_check(&run, "away", 0, "a part of a job");
            fs::rename(&away, &host).unwrap();
        }
        ["out/node0", "out/node2"]
            .iter()
            .for_each(|host| fs::remove_dir_all(run.path(host)).unwrap());
        assert_check(&run, "out", 1, "no trace of ranks 0,2\n");
        assert!(run.then().words("stats out").run().stdout.contains("no trace of ranks 0,2"));
    }
}

#[test]
fn a_rank_s_own_folder_is_missed() {
    let variables = "PMIX_NAMESPACE=9 OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=3";
    let run = job(variables, "0 1 2", "-d out/%rank%").steps("marks 1").run();
    assert_check(&run, "out", 0, "is whole");
    fs::remove_dir_all(run.path("out/2")).unwrap();
    assert_check(&run, "out", 1, "no trace of rank 2");
    assert_check(&run, "out/1", 0, "is whole");
}

#[test]
fn a_folder_is_missed_wherever_its_path_names_the_rank_or_the_host() {
    let one_host = "PMIX_NAMESPACE=9 OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=3";
    for (variables, folder, gone) in [
        (one_host, "out/%rank%/profile", "out/1"),
        (one_host, "out/rank$r", "out/rank1"),
        (STARTERS[0], "out/%hostname%/%rank%", "out/node1"),
    ] {
        let run = job(variables, "0 1 2", &format!("-d {folder}")).steps("marks 1").run();
        assert_check(&run, "out", 0, "is whole");
        assert_check(&run, gone, 0, "is whole");
        fs::remove_dir_all(run.path(gone)).unwrap();
        assert_check(&run, "out", 1, "no trace of rank 1");
        let some = job(variables, "0 2", &format!("-d {folder}")).steps("marks 1").run();
        assert_check(&some, "out", 0, "a part of a job");
    }
}

#[test]
fn overwrite_takes_the_folders_of_ranks_that_the_new_job_lacks_but_no_copy() {
    for name in ["9", "$SIZE"] {
        let variables =
            format!("PMIX_NAMESPACE={name} OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=$SIZE");
        let run = job(&variables, "0 1 2", "-d out/%rank%").env("SIZE", "3").steps("marks 1").run();
        Rocprof::other("cp").arg("-r").args([run.path("out/2"), run.path("out/20")]).run();
        let again = job(&variables, "1 0", "-d out/%rank% --overwrite").env("SIZE", "2");
        again.env("FOLDER", run.path("")).steps("marks 1").run();
        let left = ["0", "1", "2", "20"].map(|rank| run.path("out").join(rank).exists());
        assert_eq!(left, [true, true, false, true]);
    }
}

/// torchrun gives every run of one command the same name.
#[test]
fn overwrite_leaves_the_folders_of_a_run_with_the_same_name_and_another_d() {
    for (pattern, folder) in [
        ("${NAME}_%rank%", "NAME_RANK"),
        ("$NAME/%rank%", "NAME/RANK"),
        ("%env{NAME}%_%hostname%", "NAME_nodeRANK"),
    ] {
        let folder = |name, rank| folder.replace("NAME", name).replace("RANK", rank);
        let record = |name, ranks, size| {
            let job = job(TORCHRUN, ranks, &format!("--overwrite -d {pattern}"));
            job.env("NAME", name).env("SIZE", size).steps("marks 1")
        };
        // The 0 in these names could be a rank.
        let run = record("lr0.1", "0 1", "2").run();
        record("lr0.2", "0 1", "2").env("FOLDER", run.path("")).run();
        record("lr0.1", "0", "1").env("FOLDER", run.path("")).run();
        let left = |name| ["0", "1"].map(|rank| run.path(&folder(name, rank)).exists());
        assert_eq!(["lr0.1", "lr0.2"].map(left), [[true, false], [true, true]], "{pattern}");
    }
}

#[test]
fn a_larger_torchrun_job_does_not_join_a_smaller_one() {
    let run = job(TORCHRUN, "0 1", "-d out").env("SIZE", "2").steps("marks 1").run();
    let again = job(TORCHRUN, "3 2 1 0", "-d out --overwrite").env("SIZE", "4");
    again.env("FOLDER", run.path("")).steps("marks 1").run();
    assert_eq!(run.trace().marks().len(), 4);
}

#[test]
fn folders_that_are_gathered_from_the_hosts_own_disks_are_counted() {
    let run = job(STARTERS[0], "0 1 2", "-d disk$r").steps("marks 1").run();
    fs::create_dir(run.path("out")).unwrap();
    let gather =
        |r| fs::rename(run.path(&format!("disk{r}/node{r}")), run.path(&format!("out/node{r}")));
    gather(0).and_then(|()| gather(2)).unwrap();
    assert_check(&run, "out", 1, "no trace of rank 1");
    gather(1).unwrap();
    assert_check(&run, "out", 0, "is whole");
}

#[test]
fn ranks_that_record_nothing_are_not_missed() {
    let some_launchers = job(STARTERS[0], "0 2", "-d out").steps("marks 1").run();
    assert_check(&some_launchers, "out", 0, "without rank 1");

    let chosen = job(STARTERS[0], "0 1 2", "-d out --profile-mpi-ranks 1").steps("marks 1").run();
    assert_check(&chosen, "out", 0, "is whole");

    let only_the_first = ["sh", "-c", r#"[ "$SLURM_PROCID" != 0 ] || exec "$@""#, "sh"];
    let idle = job(STARTERS[0], "0 1 2", "-d out").args(only_the_first).steps("marks 1").run();
    assert_check(&idle, "out", 0, "is whole");
}

#[test]
fn a_job_that_is_appended_on_fewer_hosts_hides_none_of_the_first() {
    let run = job(STARTERS[0], "0 1 2", "-d out").steps("marks 1").run();
    let second =
        "SLURM_JOB_ID=8 SLURM_STEP_ID=0 SLURM_PROCID=$r SLURM_NTASKS=2 SLURM_STEP_NUM_NODES=2";
    job(second, "0 1", "-d out --append").env("FOLDER", run.path("")).steps("marks 1").run();
    assert_check(&run, "out", 0, "is whole");
    fs::remove_dir_all(run.path("out/node2")).unwrap();
    assert_check(&run, "out", 1, "no trace of rank 2");
}

/// The second job has the same variables, as one that is requeued or has no name.
#[test]
fn overwrite_takes_the_earlier_job_s_hosts_and_none_of_its_own() {
    for variables in STARTERS {
        let run = job(variables, "0 1 2", "-d out").steps("marks 1").run();
        let again = job(variables, "0 1 2", "-d out --overwrite").env("FOLDER", run.path(""));
        again.env("HOST", "other").steps("marks 1").run();
        let entries = fs::read_dir(run.path("out")).unwrap();
        let mut hosts = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name()));
        hosts.sort();
        assert_eq!(hosts, ["other0", "other1", "other2"]);
        assert_check(&run, "out", 0, "is whole");
    }
}
