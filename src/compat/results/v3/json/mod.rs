//! rocprofv3's `results.json`, which has an entry for each process.

mod kinds;
mod records;
mod stream;

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use serde_json::{Value, json};

use self::records::Records;
use self::stream::JsonStream;
use super::statistics;
use crate::analysis::capture::Capture;
use crate::compat::results::destination::{Files, processes_with_records};
use crate::render::sdk::Agents;
use crate::trace::Process;
use crate::util::format::text;

pub fn write(files: &mut Files) -> Result<()> {
    let (plan, trace, topology) = (files.plan, files.trace(), files.topology);
    files.write(("", "_results.json"), |out| {
        let mut json = JsonStream::new(out);
        json.object(None, |json| {
            json.list(Some("rocprofiler-sdk-tool"), |json| {
                processes_with_records(trace).try_for_each(|process| {
                    let capture = Capture::of(vec![trace.of_processes(&[process.pid])]);
                    let own = Files::new(plan, &capture, topology);
                    json.object(None, |json| write_process(&own, process, json))
                })
            })
        })?;
        writeln!(out)
    })
}

fn write_process(files: &Files, process: &Process, json: &mut JsonStream) -> io::Result<()> {
    let agents = Agents::of(files.trace(), files.topology);
    json.value(Some("metadata"), &metadata(files, process))?;
    json.value(Some("agents"), &Vec::from_iter(agents.all().map(|agent| agent.json())))?;
    json.value(Some("summary"), &statistics::json(files))?;
    json.value(Some("host_functions"), &json!([]))?;
    Records::new(files, &agents).write(json)
}

fn metadata(files: &Files, process: &Process) -> Value {
    let (host, plan) = (text(files.trace().hostname()), files.plan);
    // The trace has the words with blanks between them. Only ours are known one by one.
    let mut command = Vec::from_iter(plan.command().iter().map(|word| text(word.as_bytes())));
    if command.join(" ") != text(&process.command) {
        command = process.command.split(|&byte| byte == b' ').map(text).collect();
    }
    json!({
        "node": {
            "id": 0, "hash": 0, "machine_id": host, "system_name": "Linux", "hostname": host,
            "release": "", "version": "", "hardware_name": "x86_64", "domain_name": "",
        },
        "pid": process.pid, "init_time": process.life.start, "fini_time": process.life.end,
        "command": command,
        "config": {
            "output_path": plan.folder.to_string_lossy(), "output_file": plan.name.to_string_lossy(),
            "stats": plan.style.statistics,
        },
        "producer": concat!("rocprof-rs ", env!("CARGO_PKG_VERSION")),
        "condition": files.capture.condition(),
    })
}
