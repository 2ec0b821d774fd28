//! The records of one process, and the tables that they refer to.

use std::io;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::kinds::{KERNEL_ENDED, Kinds};
use super::stream::JsonStream;
use crate::compat::results::destination::Files;
use crate::compat::results::v3::sources;
use crate::render::sdk::{self, Agents, Detail, HostRecord, Ids, Numbering, SIZE, kinds};
use crate::trace::rows::{GpuRun, KernelRow, Numbered, Row};
use crate::trace::{Domain, KernelNames};
use crate::util::format::text;

/// Readers index these without asking, so they are there even if they are empty.
const LISTS: &str = "kernel_dispatch hip_api hsa_api marker_api rccl_api memory_copy \
    memory_allocation scratch_memory rocdecode_api rocjpeg_api pc_sample_host_trap pc_sample_stochastic";

pub struct Records<'a> {
    files: &'a Files<'a>,
    agents: &'a Agents,
    ids: Ids,
    kinds: Kinds,
    /// By `kernel_id`, which counts from 1.
    symbols: Vec<Value>,
    /// From 1, in the order of loading.
    code_objects: Numbering<u64>,
    /// By correlation id. The work is written before the calls that launched it.
    streams: FxHashMap<u64, u64>,
    /// The external correlation ids, by the ranges that name kernels.
    renamings: FxHashMap<String, usize>,
}

fn handle(id: impl Into<u64>) -> Value {
    json!({ "handle": id.into() })
}

fn sides<T: Into<u64>>(sides: [T; 3]) -> Value {
    let [x, y, z] = sides.map(Into::into);
    json!({ "x": x, "y": y, "z": z })
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(all), Value::Object(more)) = (first.as_object_mut(), second) {
        all.extend(more);
    }
    first
}

impl<'a> Records<'a> {
    pub fn new(files: &'a Files<'a>, agents: &'a Agents) -> Self {
        let (ids, code_objects, streams, renamings) = Default::default();
        let symbols = vec![symbol(0, 0, None, KernelNames::Full)];
        Self { files, agents, ids, kinds: Kinds::new(), symbols, code_objects, streams, renamings }
    }

    pub fn write(mut self, json: &mut JsonStream) -> io::Result<()> {
        let domains = self.files.domains();
        json.value(Some("code_objects"), &self.code_objects())?;
        json.value(Some("counters"), &self.counters())?;
        json.object(Some("buffer_records"), |json| {
            let name = |domain| sources::title(domain).to_lowercase();
            let mut others =
                LISTS.split(' ').filter(|list| domains.iter().all(|&it| name(it) != *list));
            others.try_for_each(|list| json.value(Some(list), &json!([])))?;
            domains
                .iter()
                .try_for_each(|&it| json.list(Some(&name(it)), |json| self.list(it, json)))
        })?;
        json.object(Some("callback_records"), |json| {
            json.list(Some("counter_collection"), |json| self.counter_values(json))
        })?;
        json.value(Some("kernel_symbols"), &self.symbols)?;
        json.object(Some("strings"), |json| self.strings(json))
    }

    /// Like the symbols, they are indexed by their ids.
    fn code_objects(&mut self) -> Vec<Value> {
        let blank = json!({ "size": 0, "code_object_id": 0, "agent_id": handle(0_u64), "uri": "" });
        let trace = self.files.trace();
        let describe = trace.code_objects().into_iter().map(|object| json!({
            "size": SIZE, "code_object_id": self.code_objects.id(object.id, None).0,
            "agent_id": self.agents.gpu_of(trace, Some(object.gpu)).handle(), "uri": text(&object.uri),
            "load_base": object.base, "load_size": object.size, "load_delta": 0,
            "storage_type": if object.is_in_file() { 1 } else { 2 },
        }));
        [blank].into_iter().chain(describe).collect()
    }

    fn counters(&self) -> Vec<Value> {
        let names = &self.files.trace().names().dispatch_counters;
        let gpus = self.agents.all().filter(|agent| agent.id.is_gpu);
        let of_gpu = |agent: Value| {
            (1_u64..).zip(names).map(move |(id, name)| json!({
                "agent_id": agent, "id": handle(id), "name": text(name), "is_constant": 0,
                "is_derived": 0, "description": "", "block": "", "expression": "", "dimensions": [],
                "instances": [],
            }))
        };
        gpus.flat_map(|agent| of_gpu(agent.id.handle())).collect()
    }

    fn list(&mut self, domain: Domain, json: &mut JsonStream) -> io::Result<()> {
        let (trace, query) = (self.files.trace(), self.files.query(&[domain]));
        match domain {
            Domain::Kernel => query.launches(trace, |Numbered { index, kernel, .. }| {
                let head = self.work(kinds::KERNEL, KERNEL_ENDED, &kernel.run);
                json.value(None, &joined(head, self.dispatch(&kernel, index)))
            }),
            Domain::Copy => query.by_start(trace, |row| {
                let Row::Copy(copy) = row else { return Ok(()) };
                let [from, to] = self.agents.ends(&copy).map(|agent| agent.handle());
                let head = self.work(kinds::COPY, sdk::copy_name(&copy.name), &copy.run);
                let rest = json!({ "src_agent_id": from, "dst_agent_id": to, "bytes": copy.bytes });
                json.value(None, &joined(head, rest))
            }),
            _ => sdk::host_records(trace, query, |record| {
                json.value(None, &self.host_record(record))
            }),
        }
    }

    fn work(&mut self, kind: &str, operation: &str, run: &GpuRun) -> Value {
        let ([kind, operation], stream) =
            (self.kinds.numbers(kind, operation), self.ids.stream(run).0);
        self.streams.extend((stream != 0).then_some((run.correlation_id, stream)));
        json!({
            "size": SIZE, "kind": kind, "operation": operation, "thread_id": run.tid,
            "correlation_id": { "internal": run.correlation_id, "external": 0 },
            "start_timestamp": run.start, "end_timestamp": run.end,
            "stream_id": handle(stream),
        })
    }

    fn dispatch(&mut self, kernel: &KernelRow, index: u64) -> Value {
        let (run, style) = (&kernel.run, self.files.plan.kernel_names);
        let (id, is_new) = self.ids.kernel(kernel);
        if is_new {
            let object =
                kernel.code().map_or(0, |code| self.code_objects.id(code.code_object, None).0);
            self.symbols.push(symbol(id, object, Some(kernel), style));
        }
        let external =
            run.range.as_deref().filter(|_| style == KernelNames::Range).map_or(0, |range| {
                let unused = self.renamings.len() + 1;
                *self.renamings.entry(text(range).into()).or_insert(unused)
            });
        json!({
            "size": SIZE, "correlation_id": { "internal": run.correlation_id, "external": external },
            "start_timestamp": run.start, "end_timestamp": run.end,
            "dispatch_info": {
                "size": SIZE, "agent_id": self.agents.running(run).handle(), "queue_id": handle(sdk::queue_id(run)),
                "kernel_id": id, "dispatch_id": index + 1, "private_segment_size": kernel.scratch,
                "group_segment_size": kernel.lds, "workgroup_size": sides(kernel.workgroup),
                "grid_size": sides(kernel.grid),
            },
        })
    }

    fn host_record(&mut self, record: &HostRecord) -> Value {
        let [kind, operation] = self.kinds.numbers(record.kind, record.operation);
        let head = json!({
            "size": SIZE, "kind": kind, "operation": operation, "thread_id": record.tid,
            "correlation_id": { "internal": record.id, "external": 0, "ancestor": record.parent },
            "start_timestamp": record.start, "end_timestamp": record.end,
        });
        let rest = match record.detail {
            Detail::Call(call) if Domain::Api(call.api.name) == Domain::HIP => {
                let result = call.results().map_or(0, |results| results.unsigned("retval"));
                json!({
                    "args": Vec::from_iter(sdk::arguments(call)),
                    "stream_id": handle(self.streams.get(&record.id).copied().unwrap_or(0)),
                    "retval": { "uint64_t_retval": result },
                })
            }
            Detail::Allocation(it) => {
                let agent = self.agents.gpu_of(self.files.trace(), it.gpu).handle();
                json!({
                    "agent_id": if it.is_free { handle(0_u64) } else { agent }, "stream_id": handle(0_u64),
                    "address": format!("{:#018x}", it.address), "allocation_size": it.bytes,
                })
            }
            _ => Value::Null,
        };
        joined(head, rest)
    }

    fn counter_values(&mut self, json: &mut JsonStream) -> io::Result<()> {
        let trace = self.files.trace();
        if trace.names().dispatch_counters.is_empty() {
            return Ok(());
        }
        self.files.query(&[Domain::Kernel]).launches(trace, |Numbered { index, kernel, .. }| {
            // Each kernel takes its id, as it does in the other formats.
            let dispatch = self.dispatch(&kernel, index);
            if kernel.counters.values.is_empty() {
                return Ok(());
            }
            let values = (1_u64..).zip(&kernel.counters.values);
            let values = values.map(|(id, value)| json!({ "counter_id": handle(id), "value": value }));
            json.value(None, &json!({
                "thread_id": kernel.run.tid, "dispatch_data": dispatch, "records": Vec::from_iter(values),
                "stream_id": handle(self.ids.stream(&kernel.run).0),
            }))
        })
    }

    fn strings(&self, json: &mut JsonStream) -> io::Result<()> {
        json.value(Some("buffer_records"), &self.kinds)?;
        json.list(Some("marker_api"), |json| {
            sdk::host_records(self.files.trace(), self.files.query(&[Domain::Roctx]), |record| {
                let (Detail::Range { message, .. } | Detail::Mark { message }) = record.detail
                else {
                    return Ok(());
                };
                json.value(None, &json!({ "key": record.id, "value": text(message) }))
            })
        })?;
        let mut external = Vec::from_iter(self.renamings.iter().map(|(name, id)| (id, name)));
        external.sort();
        let external = external.into_iter().map(|(id, name)| json!({ "key": id, "value": name }));
        json.value(Some("correlation_id"), &json!({ "external": Vec::from_iter(external) }))?;
        json.value(Some("counters"), &json!({ "dimension_ids": [] }))?;
        [
            "callback_records",
            "pc_sample_instructions",
            "pc_sample_comments",
            "att_filenames",
            "code_object_snapshot_filenames",
        ]
        .into_iter()
        .try_for_each(|list| json.value(Some(list), &json!([])))
    }
}

/// Without a kernel, it is the blank entry that has the id 0.
fn symbol(id: u64, code_object: u64, kernel: Option<&KernelRow>, style: KernelNames) -> Value {
    let code = kernel.and_then(KernelRow::code).unwrap_or_default();
    let name = |style| text(kernel.map_or(&[], |kernel| kernel.name_as(style)));
    let descriptor = kernel.map(sdk::descriptor).unwrap_or_default();
    let formatted = kernel.map(|kernel| sdk::formatted_name(kernel, style)).unwrap_or_default();
    json!({
        "size": kernel.map_or(0, |_| SIZE), "kernel_id": id, "code_object_id": code_object, "kernel_name": text(&descriptor),
        "kernel_object": code.address, "kernarg_segment_size": code.kernarg,
        "kernarg_segment_alignment": 0, "group_segment_size": code.lds,
        "private_segment_size": code.scratch, "sgpr_count": code.sgpr, "arch_vgpr_count": code.vgpr,
        "accum_vgpr_count": code.agpr, "kernel_code_entry_byte_offset": 0,
        "kernel_address": handle(0_u64), "formatted_kernel_name": text(&formatted),
        "demangled_kernel_name": name(KernelNames::Full), "truncated_kernel_name": name(KernelNames::Short),
    })
}
