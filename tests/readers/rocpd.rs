//! `export --format rocpd`.

use std::collections::BTreeMap;

use rusqlite::Connection;
use rusqlite::types::FromSql;

use crate::builder::job::Job;
use crate::support::{AWKWARD, Folder, here};

fn export(folder: &Folder, arguments: &str) -> Connection {
    folder.run(&format!("export {arguments} -o out.db")).exits(0);
    Connection::open(folder.path("out.db")).unwrap()
}

fn column<T: FromSql>(database: &Connection, query: &str) -> Vec<T> {
    let mut statement = database.prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Each name's calls and time are those of `stats`. The SDK has other names for copies.
#[track_caller]
fn assert_totals(folder: &Folder, capture: &str) -> Connection {
    let mut expected = BTreeMap::<_, [u64; 2]>::new();
    for row in
        folder.run(&format!("stats {capture} --format json")).json()["rows"].as_array().unwrap()
    {
        let name = if row["domain"] == "copy" { "copy" } else { row["name"].as_str().unwrap() };
        // These stand for the launches of a graph, and are no calls.
        if name.ends_with(" (replayed)") {
            continue;
        }
        let [calls, time] = expected.entry(name.to_owned()).or_default();
        *calls += row["calls"].as_u64().unwrap();
        *time += row["total_ns"].as_u64().unwrap();
    }
    let database = export(folder, capture);
    let query = "SELECT format('%s %d %d', name, count(*), sum(duration)) FROM (
        SELECT name, duration FROM kernels UNION ALL SELECT 'copy', duration FROM memory_copies
        UNION ALL SELECT coalesce(extdata ->> 'message', name), duration FROM regions
    ) GROUP BY name ORDER BY name";
    let expected = expected.iter().map(|(name, [calls, time])| format!("{name} {calls} {time}"));
    assert!(expected.len() > 0);
    assert_eq!(column::<String>(&database, query), Vec::from_iter(expected), "{capture}");
    database
}

#[test]
fn the_stored_traces_have_the_totals_of_stats() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(here("data"), folder.path("data")).unwrap();
    for layout in ["1", "2", "3", "4", "5", "5-mpi", "5-rccl"] {
        let database = assert_totals(&folder, &format!("data/layout-{layout}"));
        assert_eq!(column::<String>(&database, "PRAGMA integrity_check"), ["ok"]);
        assert!(
            !column::<String>(&database, "SELECT name FROM rocpd_info_agent")
                .contains(&String::new())
        );
    }
}

#[test]
fn the_hosts_of_a_job_keep_their_processes_apart() {
    let folder = Folder::new();
    Job::with_late_rank(3, 2, 4, 1).write(&folder.path("out"));
    let database = assert_totals(&folder, "out");
    let query = "SELECT count(*) FROM (SELECT DISTINCT nid, pid FROM regions) JOIN processes USING (nid, pid) GROUP BY hostname";
    assert_eq!(column::<u32>(&database, query), [2; 3]);
    let ranks = "SELECT extdata ->> 'rank' FROM rocpd_info_process ORDER BY 1";
    assert_eq!(column::<u32>(&database, ranks), [0, 1, 2, 3, 4, 5]);
}

/// AMD's readers find the tables by their suffix, and unite them by the position of their columns.
#[test]
fn tables_and_views_have_rocprofv3_s_names_and_columns() {
    let folder = Folder::with(|trace| trace.kernel("k", 10, 20, 30));
    let database = export(&folder, "out");
    let tag = |tag| {
        column::<String>(
            &database,
            &format!("SELECT value FROM rocpd_metadata WHERE tag = '{tag}'"),
        )
        .remove(0)
    };
    let (suffix, guid) = (tag("uuid"), tag("guid"));
    assert_eq!(
        (&suffix, &guid[14..15], &*tag("schema_version")),
        (&format!("_{guid}").replace('-', "_"), "7", "3.0.1")
    );
    let tables = column::<String>(&database, "SELECT name FROM sqlite_schema WHERE type = 'table'");
    assert!(
        tables.len() == 20
            && tables.iter().all(|name| name.starts_with("rocpd_") && name.ends_with(&suffix))
    );
    assert_eq!(column::<String>(&database, "SELECT guid FROM kernels"), [guid]);
    let columns = |view: &str| {
        database
            .prepare(&format!("SELECT * FROM {view}"))
            .unwrap()
            .column_names()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let ids = "stack_id parent_stack_id corr_id";
    for (view, expected) in [
        ("rocpd_region", "id guid nid pid tid start end name_id event_id extdata".to_owned()),
        ("top_kernels", "name total_calls total_duration average percentage".into()),
        (
            "regions",
            format!(
                "id guid category name nid pid tid start end duration event_id {ids} extdata call_stack line_info"
            ),
        ),
        (
            "kernels",
            format!(
                "id guid tid category region name nid pid agent_abs_index agent_log_index agent_type_index \
             agent_type code_object_id kernel_id dispatch_id stream_id queue_id queue stream start end \
             duration grid_x grid_y grid_z workgroup_x workgroup_y workgroup_z lds_size scratch_size \
             vgpr_count accum_vgpr_count sgpr_count static_lds_size static_scratch_size {ids}"
            ),
        ),
    ] {
        assert_eq!(columns(view), expected);
    }
    for view in column::<String>(&database, "SELECT name FROM sqlite_schema WHERE type = 'view'") {
        column::<u32>(&database, &format!("SELECT count(*) FROM {view}"));
    }
    assert_eq!(column::<f64>(&database, "SELECT total_duration FROM top_kernels"), [0.01]);
    assert_eq!(column::<f64>(&database, "SELECT Busy FROM busy"), [1.0]);
}

#[test]
fn the_user_s_text_stays_text() {
    let text = format!("{AWKWARD}'); DROP TABLE rocpd_string; --");
    let folder = Folder::with(|trace| {
        let range = trace.begin_range(&text, 5, true);
        trace.kernel(&text, 10, 20, 30);
        trace.mark(b"caf\xe9", 35);
        trace.end_range(range, 40);
    });
    let database = export(&folder, "out --kernel-names range");
    let query = "SELECT name FROM kernels UNION ALL SELECT region FROM kernels UNION ALL
        SELECT extdata ->> 'message' FROM regions_and_samples WHERE category LIKE 'MARKER%'";
    assert_eq!(column::<String>(&database, query), [&text, &text, &text, "caf\\xe9"]);
}

#[test]
fn kernels_are_numbered_by_their_launches_past_the_window_that_holds_them() {
    const KERNELS: u64 = 40_000;
    let folder = Folder::with(|trace| {
        (0..KERNELS)
            .for_each(|index| trace.kernel("k", 10 * index, 10 * index + 2, 10 * index + 5));
    });
    let misplaced = "SELECT total(dispatch_id != place) + count(*) FROM (
        SELECT dispatch_id, row_number() OVER (ORDER BY start) AS place FROM rocpd_kernel_dispatch)";
    assert_eq!(column::<f64>(&export(&folder, "out"), misplaced), [KERNELS as f64]);
}

#[test]
fn of_several_passes_the_first_is_written_and_the_others_are_named() {
    let folder = Folder::new();
    for (pass, name) in [(1, "A"), (2, "B")] {
        folder.capture(&format!("out/pass_{pass}"), |trace| {
            trace.counter_names("dispatch", &[name]);
            trace.counted_kernel("k", [10, 20, 30], 64, &[7.0]);
        });
    }
    folder.run("export out -o out.db").exits(0).says("such as out/pass_2/CTF_trace");
    let query = "SELECT counter_name || value FROM counters_collection";
    assert_eq!(column::<String>(&assert_totals(&folder, "out"), query), ["A7.0"]);
    assert_eq!(column::<String>(&export(&folder, "out/pass_2"), query), ["B7.0"]);
}

#[test]
fn only_a_plain_file_is_replaced_and_only_by_a_whole_database() {
    let folder = Folder::with(|trace| trace.kernel("k", 10, 20, 30));
    folder.run("export out --format rocpd").exits(2).says("name a file with -o");
    folder
        .shell("mkfifo pipe && $R export out --format rocpd -o pipe")
        .exits(2)
        .says("a plain file");
    folder.write("out.db", "earlier");
    folder
        .shell("trap '' XFSZ; ulimit -f 8; $R export out -o out.db")
        .exits(2)
        .says("cannot write out.db");
    assert_eq!(folder.shell("cat out.db; ls -A").stdout, "earlierout\nout.db\npipe\n");
}
