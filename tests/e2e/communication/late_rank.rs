//! The example whose rank 2 can take twice as long as the others in each of 20 steps.

use serde_json::json;

use super::record;
use crate::support::{Mpi, Run, only};

fn relax(mpi: Mpi, words: &str) -> Run {
    record(mpi, "--stacks native", mpi.program("../../examples/relax.c", &["-g"]))
        .words(words)
        .run()
}

#[test]
fn the_late_rank_is_named_although_its_neighbour_arrives_as_late() {
    for mpi in Mpi::BOTH {
        let run = relax(mpi, "slow 2");
        let result = run.json("analyze out");
        let finding = only(result["findings"].as_array().unwrap());
        assert_eq!((&finding["rule"], &finding["rank"]), (&json!("straggler"), &json!(2)));
        assert!(finding["places"][0]["line"].as_str().unwrap().ends_with("relax.c:25"));
        assert_eq!(finding["doing"], "its own code on the host");
        assert!(finding["cost_to_others_ns"].as_u64() > finding["at_stake_ns"].as_u64());

        let summary = run.json("stats out --domain mpi --by rank");
        let ranks = summary["ranks"].as_array().unwrap();
        let slowest = ranks.iter().max_by_key(|rank| rank["times_slowest"].as_u64()).unwrap();
        let awaited = ranks.iter().min_by_key(|rank| rank["wait_ns"].as_u64()).unwrap();
        assert_eq!(json!([ranks.len(), slowest["rank"], awaited["rank"]]), json!([4, 2, 2]));
    }
}

#[test]
fn a_balanced_job_has_no_finding() {
    for mpi in Mpi::BOTH {
        assert_eq!(relax(mpi, "").json("analyze out")["findings"], json!([]), "{mpi:?}");
    }
}
