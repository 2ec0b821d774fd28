//! Which communicator and which peer each call of `mpi_exchanges.c` has, as babeltrace2 reads them.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Event, Trace, only};

fn world_rank(trace: &Trace, event: &Event) -> u64 {
    let starts = trace.named("process_start").into_iter();
    only(starts.filter(|start| start.number("pid") == event.number("pid"))).number("rank")
}

#[track_caller]
pub fn assert_communicators(trace: &Trace) {
    // By a scan's count and its communicator, the world ranks in the order of their ranks there.
    let mut members = BTreeMap::<_, BTreeMap<_, _>>::new();
    for scan in trace.named("MPI_Scan_begin") {
        let key = (scan.number("bytes") / 4, scan.number("communicator"), scan.number("comm_size"));
        members.entry(key).or_default().insert(scan.number("comm_rank"), world_rank(trace, scan));
    }
    let ids = BTreeSet::from_iter(members.keys().map(|key| key.1));
    assert!(ids.len() == 7 && ids.iter().all(|&id| id > 1), "{members:?}");
    assert!(members.iter().all(|(key, ranks)| key.2 == ranks.len() as u64));
    let found =
        members.into_iter().map(|(key, ranks)| (key.0, Vec::from_iter(ranks.into_values())));
    let expected = [
        (1, vec![0, 1, 2]),
        (2, vec![0, 1, 2, 3]),
        (3, vec![2, 0, 3, 1]),
        (4, vec![2, 0]),
        (4, vec![3, 1]),
        (5, vec![0, 1, 2, 3]),
        (6, vec![0, 1, 2, 3]),
    ];
    assert_eq!(BTreeSet::from_iter(found), expected.into());
    for broadcast in trace.named("MPI_Bcast_begin") {
        assert_eq!(broadcast.numbers(["communicator", "sequence", "peer"]), [1, 5, 2]);
    }
}

#[track_caller]
pub fn assert_messages(trace: &Trace) {
    let receive = only(trace.calls("MPI_Recv"));
    assert_eq!((receive.begin.signed("peer"), receive.begin.number("tag")), (-1, 5));
    assert_eq!(receive.end.numbers(["source", "bytes"]), [0, 24]);
    for send in trace.named("MPI_Isend_begin") {
        assert_eq!(send.number("peer"), (world_rank(trace, send) + 1) % 4);
    }
    let mut receives = trace.named("request_complete");
    receives.retain(|it| it.text("operation") == "receive");
    assert_eq!(receives.len(), 4 * 12);
    assert!(receives.iter().all(|it| it.number("peer") == (world_rank(trace, it) + 3) % 4));
}
