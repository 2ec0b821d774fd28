//! `results.json`: Chrome's trace format, with the sections and the fields that rocprof gives it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::json;

use super::kernel_table;
use super::names::Names;
use crate::render::sdk::{self, Ids};
use crate::trace::rows::{GpuRun, Query, Row};
use crate::trace::{ApiName, Trace};
use crate::util::format::text;
use crate::util::output::Output;

/// What the format takes for a process is a section of the timeline.
const MARKERS: u32 = 0;
const COPIES: u32 = 1;
const HIP: u32 = 2;
const HSA: u32 = 3;
/// rocprof has nothing here.
const OTHER_CALLS: u32 = 4;
const FIRST_GPU: u32 = 6;

/// All values are strings, and in order.
#[derive(Default)]
struct Fields(Vec<(String, String)>);

impl Fields {
    fn add(&mut self, name: &str, value: impl Display) {
        self.0.push((name.into(), value.to_string()));
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

#[derive(Serialize)]
struct Slice<'a> {
    ph: &'a str,
    name: &'a str,
    pid: u32,
    tid: u64,
    ts: String,
    dur: String,
    args: Fields,
}

struct Timeline<'a> {
    out: &'a mut Output,
    names: &'a Names,
    ids: Ids,
    /// The section of the calls that launch.
    launches: u32,
    arrows: u64,
    sections: BTreeMap<u32, String>,
}

pub fn write(trace: &Trace, query: &Query, names: &Names, out: &mut Output) -> io::Result<()> {
    let launches = if trace.has_calls(ApiName::HIP) { HIP } else { HSA };
    let (ids, sections) = Default::default();
    let mut timeline = Timeline { out, names, ids, launches, arrows: 0, sections };
    // Readers count on this empty first entry.
    timeline.out.write_all(b"{ \"traceEvents\":[{}\n")?;
    query.by_start(trace, |row| timeline.add(&row))?;
    for (index, (pid, name)) in std::mem::take(&mut timeline.sections).into_iter().enumerate() {
        let args = json!({ "name": name });
        timeline.event(&json!({ "args": args, "ph": "M", "pid": pid, "name": "process_name", "sort_index": index }))?;
    }
    let about = json!({
        "version": concat!("rocprof-rs ", env!("CARGO_PKG_VERSION")),
        "hostname": text(trace.hostname()),
        "simulated": trace.simulated().to_string(),
    });
    writeln!(out, "],\n\"otherData\": {about}}}")
}

impl Timeline<'_> {
    /// Scripts that read the file by lines find each event on its own, behind a comma.
    fn event(&mut self, event: &impl Serialize) -> io::Result<()> {
        self.out.write_all(b",")?;
        serde_json::to_writer(&mut *self.out, event)?;
        self.out.write_all(b"\n")
    }

    fn add(&mut self, row: &Row) -> io::Result<()> {
        let ((start, Some(end)), Some(tid)) = (row.times(), row.tid()) else { return Ok(()) };
        let (section, title, lane) = match row {
            Row::Kernel(kernel) => {
                let gpu = kernel.run.agent;
                (FIRST_GPU.saturating_add(gpu), format!("GPU{gpu}"), self.ids.stream(&kernel.run).0)
            }
            Row::Copy(copy) => (COPIES, "COPY".into(), self.ids.stream(&copy.run).0),
            Row::Call(call) => match call.api.name {
                ApiName::HIP => (HIP, "CPU HIP API".into(), tid.into()),
                ApiName::HSA => (HSA, "CPU HSA API".into(), tid.into()),
                _ => (OTHER_CALLS, "CPU other APIs".into(), tid.into()),
            },
            Row::Range(range) if !range.nested => (MARKERS, "Markers and Ranges".into(), 0),
            _ => (MARKERS, "Markers and Ranges".into(), tid.into()),
        };
        self.sections.entry(section).or_insert(title);
        let name = match row {
            Row::Kernel(kernel) => self.names.shown(kernel.name()),
            _ => text(row.name()),
        };
        let mut args = Fields::default();
        for (field, value) in
            [("BeginNs", start), ("EndNs", end), ("pid", row.pid().into()), ("tid", tid.into())]
        {
            args.add(field, value);
        }
        args.add("Name", &name);
        add_details(row, &name, lane, &mut args);
        let duration = end.saturating_sub(start);
        if section != MARKERS {
            args.add("Data", "");
            args.add("DurationNs", duration);
        }
        let [ts, dur] = [start / 1000, (duration / 1000).max(1)].map(|time| time.to_string());
        self.event(&Slice { ph: "X", name: &name, pid: section, tid: lane, ts, dur, args })?;
        row.run().map_or(Ok(()), |run| self.arrow(run, section, lane))
    }

    fn arrow(&mut self, run: &GpuRun, section: u32, lane: u64) -> io::Result<()> {
        let Some(launched) = run.launched else { return Ok(()) };
        let ends = [
            ("s", launched.min(run.start), self.launches, run.tid.into()),
            ("t", run.start, section, lane),
        ];
        for (phase, time, pid, tid) in ends {
            let (ts, id) = (time / 1000, self.arrows);
            self.event(&json!({ "ts": ts, "ph": phase, "cat": "DataFlow", "id": id, "pid": pid, "tid": tid, "name": "dep" }))?;
        }
        self.arrows += 1;
        Ok(())
    }
}

fn add_details(row: &Row, name: &str, lane: u64, args: &mut Fields) {
    if let Some(run) = row.run() {
        args.add("dev-id", run.agent);
        args.add("queue-id", run.queue);
        args.add("stream-id", lane);
    }
    match row {
        Row::Call(call) => {
            let all = sdk::arguments(call).map(|it| format!(" {}({})", it.name, it.value));
            args.add("args", format_args!("({})", all.collect::<String>()));
        }
        Row::Kernel(kernel) => {
            args.add("KernelName", name);
            args.add("gpu-id", kernel.run.agent);
            kernel_table::resources(kernel)
                .into_iter()
                .for_each(|(name, value)| args.add(name, value));
            args.add("DispatchNs", kernel_table::times(&kernel.run)[0]);
            args.add("CompleteNs", kernel.run.end);
            kernel.counters.named().for_each(|(name, value)| args.add(&name, value));
        }
        _ => {}
    }
}
