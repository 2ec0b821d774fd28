//! job_traces DIR HOSTS RANKS_OF_HOST STEPS: writes the traces of a made-up job for `bench/cluster.sh`.
//! Rank 5 is late in each step, and in `DIR/hung` it never enters the last all-reduce.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/readers/builder.rs"]
mod builder;

use builder::job::{Clock, Job};

fn main() {
    let words = Vec::from_iter(std::env::args());
    let folder = std::path::Path::new(&words[1]);
    let [hosts, ranks, steps] = [2, 3, 4].map(|place| words[place].parse().unwrap());
    for name in ["whole", "hung"] {
        let mut job = Job::with_late_rank(hosts, ranks, steps, 5);
        for (clock, host) in job.clocks.iter_mut().zip(0..) {
            *clock = Clock { offset: host * 100_000, ppm: (host % 20) as f64 };
        }
        if name == "hung" {
            job.hang_without(5);
        }
        job.write(&folder.join(name));
    }
}
