//! What the readers need and print for a job on 320 hosts. `bench/cluster.sh` has their times.

use crate::builder::job::Job;
use crate::support::Folder;

#[test]
fn each_answer_fits_in_128_mib_and_on_a_screen() {
    let (folder, mut job) = (Folder::new(), Job::with_late_rank(320, 2, 10, 77));
    job.hang_without(77);
    job.write(&folder.path("out"));
    for (command, answer) in [
        ("stats", "MPI_Allreduce"),
        ("stats --domain mpi --by rank", "10  rank 77"),
        ("check", "640 processes on 320 hosts"),
        ("analyze", "In       rank 77"),
        ("hang", "Rank 77 (process 1077 on node038) never entered MPI_Allreduce #11"),
    ] {
        let line = format!("/usr/bin/time --quiet -o peak -f %M \"$R\" {command} out 2>&1");
        let text = folder.shell(&line).says(answer).stdout;
        assert!(text.lines().count() <= 40, "{text}");
        let peak = std::fs::read_to_string(folder.path("peak")).unwrap();
        assert!(peak.trim().parse::<u64>().unwrap() < 128 << 10, "{command}: {peak} KiB");
    }
}
