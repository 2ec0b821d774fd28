//! The rows that records refer to: hosts, processes, threads, agents, queues, streams and symbols.
//! Each is written when it is first needed.

use std::hash::BuildHasher;

use rusqlite::Result;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::json;

use super::rows::row;
use super::tables::{Table, Tables};
use crate::render::sdk::{self, AgentId, Agents, Ids, Numbering};
use crate::trace::rows::{GpuRun, KernelRow};
use crate::trace::{KernelNames, Process, Trace};
use crate::util::format::text;
use crate::util::topology::Node;

/// A program can give every range another text. The database knows the strings that are forgotten.
const MAX_STRING_BYTES: usize = 4 << 20;

/// The keys begin with the number of the trace.
pub struct Catalog<'c> {
    pub tables: Tables<'c>,
    pub dispatches: u64,
    ids: Ids,
    strings: FxHashMap<Box<str>, u64>,
    string_bytes: usize,
    nodes: Numbering<Vec<u8>>,
    processes: Numbering<(usize, u32)>,
    threads: Numbering<(usize, u32, u32)>,
    /// By host and node.
    agents: Numbering<(u64, u32)>,
    queues: Numbering<(usize, u32)>,
    code_objects: Numbering<(usize, u64)>,
}

impl<'c> Catalog<'c> {
    pub fn new(tables: Tables<'c>) -> Self {
        let (ids, strings, nodes, processes, threads, agents, queues, code_objects) =
            Default::default();
        let (dispatches, string_bytes) = (0, 0);
        Self {
            tables,
            dispatches,
            ids,
            strings,
            string_bytes,
            nodes,
            processes,
            threads,
            agents,
            queues,
            code_objects,
        }
    }

    pub fn string(&mut self, string: &str) -> Result<u64> {
        if let Some(&id) = self.strings.get(string) {
            return Ok(id);
        }
        let id = self.tables.string(string)?;
        self.string_bytes += string.len() + size_of::<(Box<str>, u64)>();
        if self.string_bytes > MAX_STRING_BYTES {
            (self.strings, self.string_bytes) = Default::default();
        }
        self.strings.insert(string.into(), id);
        Ok(id)
    }

    /// Goes on to another trace, and writes what it says of its host and its processes.
    pub fn enter<'a>(&'a mut self, trace: &'a Trace, topology: &[Node]) -> Result<Host<'a, 'c>> {
        self.ids.host += 1;
        // Tools that merge databases tell hosts apart by these numbers.
        let (name, hash) = (text(trace.hostname()), FxBuildHasher.hash_one(trace.hostname()) >> 1);
        let (nid, is_new) = self.nodes.id(trace.hostname().into(), Some(hash as u32 >> 1));
        if is_new {
            self.tables.put(Table::Node, nid, row![hash, &*name, "Linux", &*name, "x86_64"])?;
        }
        let agents = Agents::of(trace, topology);
        let mut host = Host { catalog: self, trace, nid, agents, tracks: FxHashMap::default() };
        host.describe()?;
        Ok(host)
    }
}

/// The catalog, while the records of one trace are written. Its functions return the ids of rows.
pub struct Host<'a, 'c> {
    pub catalog: &'a mut Catalog<'c>,
    pub trace: &'a Trace,
    pub nid: u64,
    pub agents: Agents,
    tracks: FxHashMap<u64, u64>,
}

impl Host<'_, '_> {
    fn key(&self) -> usize {
        self.catalog.ids.host
    }

    fn describe(&mut self) -> Result<()> {
        let (trace, nid) = (self.trace, self.nid);
        // A shell that only starts the program is of no interest.
        let mut users = trace.processes().iter().filter(|process| !process.agents.is_empty());
        users.clone().try_for_each(|process| self.process(process.pid).map(drop))?;
        let first = users.next().or(trace.processes().first()).map_or(0, |process| process.pid);
        let owner = self.process(first)?;
        if self.key() == 1 {
            self.catalog.queues.id((0, 0), Some(0));
            self.catalog.tables.put(Table::Queue, 0, row![nid, owner, "Default Queue"])?;
            self.catalog.tables.put(Table::Stream, 0, row![nid, owner, "Default Stream"])?;
        }
        for id in Vec::from_iter(self.agents.all().map(|agent| agent.id)) {
            self.agent(id, owner)?;
        }
        for object in trace.code_objects() {
            let process = self.process(object.pid)?;
            let agent = self.agent(self.agents.gpu_of(trace, Some(object.gpu)), process)?;
            let storage = if object.is_in_file() { "FILE" } else { "MEMORY" };
            let uri = text(&object.uri);
            if let (id, true) = self.catalog.code_objects.id((self.key(), object.id), None) {
                let cells = row![nid, process, agent, &*uri, object.base, object.size, storage];
                self.catalog.tables.put(Table::CodeObject, id, cells)?;
            }
        }
        Ok(())
    }

    pub fn process(&mut self, pid: u32) -> Result<u64> {
        let (id, is_new) = self.catalog.processes.id((self.key(), pid), Some(pid));
        if is_new {
            let unknown = Process::default();
            let Process { ppid, life, command, rank, .. } =
                self.trace.process(pid).unwrap_or(&unknown);
            let more = rank.map_or_else(|| json!({}), |rank| json!({ "rank": rank })).to_string();
            let (start, end, command) = (life.start, life.end, text(command));
            let cells = row![self.nid, *ppid, pid, start, end, start, end, &*command, &*more];
            self.catalog.tables.put(Table::Process, id, cells)?;
        }
        Ok(id)
    }

    /// Those of the process and the thread.
    pub fn thread(&mut self, pid: u32, tid: u32) -> Result<[u64; 2]> {
        let process = self.process(pid)?;
        let (id, is_new) = self.catalog.threads.id((self.key(), pid, tid), Some(tid));
        if is_new {
            let described = self.trace.process(pid);
            let name = described.and_then(|process| process.thread_names.get(&tid));
            let name = name.map(|name| text(name)).unwrap_or_default();
            let cells = row![self.nid, described.map_or(0, |it| it.ppid), process, tid, &*name];
            self.catalog.tables.put(Table::Thread, id, cells)?;
        }
        Ok([process, id])
    }

    /// The track of a thread's marks.
    pub fn track(&mut self, [process, thread]: [u64; 2], kind: &str) -> Result<u64> {
        if let Some(&id) = self.tracks.get(&thread) {
            return Ok(id);
        }
        let name = self.catalog.string(kind)?;
        let id = self.catalog.tables.add(Table::Track, row![self.nid, process, thread, name])?;
        self.tracks.insert(thread, id);
        Ok(id)
    }

    pub fn agent(&mut self, agent: AgentId, process: u64) -> Result<u64> {
        let (id, is_new) = self.catalog.agents.id((self.nid, agent.node), Some(agent.node));
        if is_new {
            let it = self.agents.describe(agent);
            let more = it.json().to_string();
            let cells = row![
                self.nid,
                process,
                agent.type_name(),
                agent.node,
                agent.logical,
                agent.of_type,
                it.property("device_id"),
                &*it.name,
                &*it.model,
                it.vendor,
                &*it.product,
                &*it.product,
                &*more,
            ];
            self.catalog.tables.put(Table::Agent, id, cells)?;
        }
        Ok(id)
    }

    /// Those of the queue and the stream.
    pub fn lanes(&mut self, run: &GpuRun, process: u64) -> Result<[u64; 2]> {
        let queue = self.catalog.queues.id((self.key(), run.queue), Some(sdk::queue_id(run)));
        let stream = self.catalog.ids.stream(run);
        for (table, noun, (id, is_new)) in
            [(Table::Queue, "Queue", queue), (Table::Stream, "Stream", stream)]
        {
            if is_new {
                self.catalog.tables.put(
                    table,
                    id,
                    row![self.nid, process, &*format!("{noun} {id}")],
                )?;
            }
        }
        Ok([queue.0, stream.0])
    }

    pub fn symbol(&mut self, kernel: &KernelRow, style: KernelNames, process: u64) -> Result<u64> {
        let (id, is_new) = self.catalog.ids.kernel(kernel);
        if is_new {
            let (code, descriptor) = (kernel.code().unwrap_or_default(), sdk::descriptor(kernel));
            let (name, shown) =
                (|style| text(kernel.name_as(style)), sdk::formatted_name(kernel, style));
            let shown = text(&shown);
            let more = json!({
                "kernel_id": id,
                "formatted_kernel_name": shown,
                "demangled_kernel_name": name(KernelNames::Full),
                "truncated_kernel_name": name(KernelNames::Short),
            });
            let (code_object, _) =
                self.catalog.code_objects.id((self.key(), code.code_object), None);
            let (descriptor, more) = (text(&descriptor), more.to_string());
            let cells = row![
                self.nid,
                process,
                code_object,
                &*descriptor,
                &*shown,
                code.address,
                code.kernarg,
                code.lds,
                code.scratch,
                code.sgpr,
                code.vgpr,
                code.agpr,
                &*more,
            ];
            self.catalog.tables.put(Table::Symbol, id, cells)?;
        }
        Ok(id)
    }
}
