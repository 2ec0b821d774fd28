//! The calls of four real ranks under both MPIs, and what `stats` and `analyze` make of them.

mod identities;
mod late_rank;

use std::collections::BTreeMap;
use std::ffi::OsStr;

use serde_json::Value;

use crate::support::{BINARY, Mpi, Rocprof, Run, program, source};

fn record(mpi: Mpi, options: &str, program: impl AsRef<OsStr>) -> Rocprof {
    mpi.run().args(["-n", "4", BINARY]).words("--mpi-trace -d out").words(options).arg(program)
}

/// The calls and bytes of each function.
fn totals(run: &Run) -> BTreeMap<String, [u64; 2]> {
    let total = |row: &Value| {
        let name = row["name"].as_str().unwrap().strip_prefix("MPI_").unwrap();
        (name.to_owned(), ["calls", "bytes"].map(|key| row[key].as_u64().unwrap_or(0)))
    };
    run.json("stats out --domain mpi")["rows"].as_array().unwrap().iter().map(total).collect()
}

fn table(rows: &[(&str, u64, u64)]) -> BTreeMap<String, [u64; 2]> {
    rows.iter().map(|&(name, calls, bytes)| (name.to_owned(), [calls, bytes])).collect()
}

#[test]
fn every_kind_of_exchange_has_its_exact_calls_and_bytes() {
    let expected = table(&[
        ("Init", 4, 0),
        ("Finalize", 4, 0),
        ("Allreduce", 12, 12 * 800),
        ("Barrier", 4, 0),
        ("Bcast", 4, 4 * 28),
        ("Allgather", 4, 4 * 20),
        ("Gather", 4, 4 * 12),
        ("Scatterv", 4, 40),
        ("Alltoallv", 4, 4 * 80),
        ("Ireduce", 4, 4 * 48),
        ("Send", 5, 24),
        ("Recv", 1, 24),
        ("Sendrecv", 4, 4 * 32),
        ("Irecv", 40, 4 * 440),
        ("Isend", 40, 4 * 440),
        ("Wait", 8, 0),
        ("Waitany", 4, 0),
        ("Waitsome", 4, 0),
        ("Waitall", 16, 0),
        ("Recv_init", 4, 0),
        ("Send_init", 4, 0),
        ("Startall", 8, 8 * 72),
        ("Request_free", 8, 0),
        ("Comm_split", 8, 0),
        ("Comm_idup", 4, 0),
        ("Comm_dup", 4, 0),
        ("Comm_free", 23, 0),
        ("Cart_create", 4, 0),
        ("Intercomm_create", 4, 0),
        ("Intercomm_merge", 4, 0),
        ("Scatter", 4, 16),
        ("Neighbor_alltoallv", 4, 4 * 24),
        ("Scan", 23, 3 * 4 + 4 * 4 * (2 + 3 + 4 + 5 + 6)),
        ("Ssend", 4, 0),
    ]);
    for mpi in Mpi::BOTH {
        let run = record(mpi, "", mpi.program("mpi_exchanges.c", &[])).run();
        let trace = run.trace();
        trace.assert_complete();
        let mut totals = totals(&run);
        assert_eq!(totals.remove("Test"), Some([trace.calls("MPI_Test").len() as u64, 0]));
        assert_eq!(totals, expected, "{mpi:?}");
        identities::assert_communicators(&trace);
        identities::assert_messages(&trace);
        run.then().words("check out").run();
        assert_eq!(run.json("hang out")["verdict"], "not_stuck");
    }
}

#[test]
fn no_request_is_lost_or_mistaken_when_handles_are_shared_or_a_wait_fails() {
    for mpi in Mpi::BOTH {
        let job = mpi.run().args(["-n", "1", BINARY]).words("--mpi-trace -d out");
        let run = job.arg(mpi.program("mpi_requests.c", &[])).run();
        let (trace, mut found) = (run.trace(), BTreeMap::new());
        for event in trace.named("request_complete") {
            *found.entry((event.text("operation"), event.number("bytes"))).or_insert(0) += 1;
        }
        // The libraries differ in what has arrived of a message that was too long.
        found.retain(|key, _| key.0 != "receive" || key.1 >= 12);
        let expected = [(("barrier", 0), 3), (("receive", 12), 4 * 3000), (("receive", 20), 1)];
        assert_eq!(found, expected.into(), "{mpi:?}");
        let totals = totals(&run);
        assert_eq!(totals["File_write_ordered"], [1, 0]);
        assert!(!totals.contains_key("Bcast") && !totals.contains_key("Send"), "{totals:?}");
    }
}

#[test]
fn both_bindings_of_fortran_count_each_call_once() {
    let expected = table(&[
        ("Init", 4, 0),
        ("Allreduce", 8, 8 * 80),
        ("Irecv", 4, 4 * 12),
        ("Isend", 4, 4 * 12),
        ("Waitall", 4, 0),
        ("Barrier", 4, 0),
        ("Finalize", 4, 0),
    ]);
    for mpi in Mpi::BOTH {
        for binding in ["-DF90", "-DF08"] {
            let run = record(mpi, "", mpi.program("mpi_fortran.F90", &[binding])).run();
            assert_eq!(totals(&run), expected, "{mpi:?} {binding}");
        }
    }
}

#[test]
fn mpi4py_has_its_buffers_its_pickles_and_its_lines() {
    let python = record(Mpi::Open, "--stacks python", "/usr/bin/python3");
    let run = python.arg(source("python/mpi_exchanges.py")).run();
    let (totals, pickled) = (totals(&run), run.printed_once("pickled").number("bytes"));
    let found = ["Allreduce", "Send", "Mrecv", "Finalize"].map(|name| totals[name]);
    assert_eq!(found, [[4, 320], [1, pickled], [1, pickled], [4, 0]]);
    let printed = run.then().words("print out --name MPI_Allreduce").run().stdout;
    assert_eq!(printed.matches("mpi_exchanges.py:10").count(), 4, "{printed}");
}

#[test]
fn ranks_without_a_tracer_do_not_hold_up_those_with_one() {
    for mpi in Mpi::BOTH {
        let run = record(mpi, "--profile-mpi-ranks 1-2", mpi.program("mpi_exchanges.c", &[])).run();
        assert_eq!(totals(&run)["Allreduce"], [6, 6 * 800]);
        assert!(run.then().words("stats out").run().stdout.contains("only 2 of 4 ranks"));
    }
}

#[test]
fn nothing_of_mpi_is_recorded_unless_it_is_asked_for() {
    let job = Mpi::Open.run().args(["-n", "4", BINARY]).words("--sys-trace -d out");
    let run = job.arg(Mpi::Open.program("mpi_exchanges.c", &[])).run();
    assert!(run.trace().calls_of("MPI_").is_empty());
    assert!(run.path("results.hip_stats.csv").exists());
    assert!(!run.path("results.rccl_stats.csv").exists());
}

#[test]
fn a_program_without_them_finds_no_symbol_of_mpi_rccl_or_kokkos() {
    let rocprof = Rocprof::bare().words("--mpi-trace --rccl-trace --kokkos-trace -d out");
    let names = "MPI_Init PMPI_Init MPI_Get_version MPI_Allreduce_c ncclAllReduce \
        kokkosp_init_library roctxMarkA";
    let run = rocprof.arg(program("symbols.c")).words(names).run();
    assert_eq!(run.stdout, "roctxMarkA\n");
}

#[test]
fn overwrite_leaves_no_communicator_of_the_job_before() {
    let run = record(Mpi::Open, "", Mpi::Open.program("mpi_exchanges.c", &[])).run();
    assert!(!run.trace().named("communicator_create").is_empty());
    run.then().words("--overwrite -d out").steps("marks 2").run();
    let trace = run.trace();
    trace.assert_numbered_marks(2);
    assert!(trace.named("communicator_create").is_empty(), "{:?}", trace.files());
}
