//! The columns of each table, with their values. Their names and types are released: add, but never
//! rename or remove. docs/tables.md describes them.

use std::borrow::Cow;

use super::encoder::Kind;
use super::table::Table;
use crate::analysis::clocks::HostClock;
use crate::render::origin::Origin;
use crate::trace::allocations::Allocation;
use crate::trace::communication::{self, Stage};
use crate::trace::rows::{CallRow, CopyRow, GpuRun, KernelRow, RangeRow};
use crate::trace::{Frame, KernelCode, Trace, Value, pass_of};

/// Declares some columns as `name: type = value`, where `None` is null, and after them the shared
/// groups of columns that follow.
macro_rules! columns {
    (
        $group:ident($($parameter:ident: $type:ty),*) { $($name:ident: $kind:ident = $value:expr,)* }
        $($shared:ident($($argument:expr),*))*
    ) => {
        pub struct $group;

        impl $group {
            pub fn columns() -> Vec<(&'static str, Kind)> {
                [vec![$((stringify!($name), columns!($kind))),*], $($shared::columns()),*].concat()
            }

            #[inline]
            pub fn put(table: &mut Table, $($parameter: $type),*) {
                $(table.$kind($value);)*
                $($shared::put(table, $($argument),*);)*
            }
        }
    };
    (integer) => { Kind::Integer };
    (float) => { Kind::Float };
    (flag) => { Kind::Flag };
    (text) => { Kind::Text };
}

/// One of a host's traces.
pub struct Part<'t> {
    pub trace: &'t Trace,
    index: usize,
    pass: u32,
    start: u64,
    clock: &'t HostClock,
}

impl<'t> Part<'t> {
    pub fn new(index: usize, trace: &'t Trace, clock: &'t HostClock) -> Self {
        Self {
            trace,
            index,
            pass: pass_of(trace.folder()).unwrap_or(1),
            start: trace.start(),
            clock,
        }
    }
}

/// An origin, and the number that its stack has in the table of stacks.
pub struct Place {
    pub origin: Origin,
    pub stack_id: Option<u64>,
}

/// The value of one counter, for a kernel or in a sample.
pub struct Reading<'a> {
    pub counter: &'a str,
    pub value: f64,
    pub per_second: Option<f64>,
    pub kernel: Option<(u64, &'a [u8])>,
    pub gpu: usize,
    pub pid: u32,
    pub times: (u64, Option<u64>),
}

columns! {
    Kernels(part: &Part, id: u64, kernel: &KernelRow, code: Option<KernelCode>, place: &Place) {
        name: text = Some(kernel.name()),
        kernel_id: integer = Some(id),
        grid_x: integer = Some(kernel.grid[0]),
        grid_y: integer = Some(kernel.grid[1]),
        grid_z: integer = Some(kernel.grid[2]),
        workgroup_x: integer = Some(kernel.workgroup[0]),
        workgroup_y: integer = Some(kernel.workgroup[1]),
        workgroup_z: integer = Some(kernel.workgroup[2]),
        lds: integer = Some(kernel.lds),
        scratch: integer = Some(kernel.scratch),
        vgpr: integer = code.map(|code| code.vgpr),
        agpr: integer = code.map(|code| code.agpr),
        sgpr: integer = code.map(|code| code.sgpr),
    }
    Work(part, &kernel.run, place)
}

columns! {
    Copies(part: &Part, copy: &CopyRow, place: &Place) {
        name: text = Some(&copy.name),
        bytes: integer = nonzero(copy.bytes),
        src_gpu: integer = copy.source,
        dst_gpu: integer = copy.destination,
    }
    Work(part, &copy.run, place)
}

columns! {
    Calls(part: &Part, call: &CallRow, place: &Place) {
        name: text = Some(call.function),
        domain: text = Some(call.api.name.as_str()),
        retval: text = call.results().and_then(|results| results.get("retval")).map(as_text),
        abandoned: flag = Some(call.is_abandoned),
        depth: integer = Some(call.depth),
        correlation_id: integer = nonzero(call.correlation_id()),
        range: text = call.range.as_ref().map(|range| range.name()),
        range_id: integer = call.range.as_ref().map(|range| range.id),
        tid: integer = Some(call.tid),
    }
    Line(place) Span(part, call.pid, (call.start, call.end))
}

columns! {
    Exchanges(part: &Part, own: &communication::Part, place: &Place) {
        name: text = Some(own.function),
        domain: text = Some(own.seat.api().as_str()),
        stage: text = Some(match own.stage {
            Stage::Whole => "whole",
            Stage::Started => "started",
            Stage::Completed => "completed",
            Stage::Kernel => "kernel",
        }),
        operation: text = Some(own.exchange.pattern.label()),
        communicator: text = nonzero(own.exchange.communicator).map(|id| format!("{id:#x}")),
        comm_rank: integer = u32::try_from(own.exchange.rank).ok(),
        comm_size: integer = u32::try_from(own.exchange.size).ok(),
        sequence: integer = nonzero(own.exchange.sequence),
        repeat: integer = nonzero(own.repeat),
        bytes: integer = Some(own.bytes()),
        peer: integer = u32::try_from(own.exchange.peer).ok(),
        tid: integer = Some(own.tid),
    }
    Line(place) Span(part, own.seat.pid, (own.time.start, own.has_ended.then_some(own.time.end)))
}

columns! {
    Ranges(part: &Part, range: &RangeRow) {
        name: text = Some(range.name()),
        message: text = Some(&range.message),
        range_id: integer = Some(range.id),
        nested: flag = Some(range.nested),
        depth: integer = Some(range.depth),
        tid: integer = Some(range.tid),
    }
    Span(part, range.pid, (range.start, range.end))
}

columns! {
    Allocations(part: &Part, block: &Allocation, place: &Place) {
        function: text = Some(&block.function),
        kind: text = Some(&block.kind),
        bytes: integer = Some(block.bytes),
        address: integer = Some(block.address),
        tid: integer = Some(block.tid),
    }
    Gpu(part, block.gpu) Line(place) Span(part, block.pid, (block.start, block.end))
}

columns! {
    Counters(part: &Part, reading: &Reading) {
        counter: text = Some(reading.counter),
        value: float = Some(reading.value),
        sampled: flag = Some(reading.kernel.is_none()),
        per_second: float = reading.per_second,
        name: text = reading.kernel.map(|(_, name)| name),
        kernel_id: integer = reading.kernel.map(|(id, _)| id),
    }
    Gpu(part, Some(reading.gpu)) Span(part, reading.pid, reading.times)
}

columns! {
    Stacks(part: &Part, id: u64, depth: usize, frame: &Frame, is_users: bool, is_cut: bool) {
        stack_id: integer = Some(id),
        depth: integer = Some(depth),
        function: text = Some(&frame.function),
        file: text = Some(&frame.file).filter(|file| !file.is_empty()),
        line: integer = nonzero(frame.line.into()),
        module: text = Some(&frame.module).filter(|module| !module.is_empty()),
        language: text = Some(if frame.is_python { "python" } else { "native" }),
        user: flag = Some(is_users),
        stack_truncated: flag = Some(is_cut),
    }
    Key(part)
}

columns! {
    Work(part: &Part, run: &GpuRun, place: &Place) {
        queue: integer = Some(run.queue),
        stream: text = run.context.stream.map(|stream| stream.to_string()),
        graph: integer = run.context.graph.map(|it| it.graph),
        replay: integer = run.context.graph.map(|it| it.replay),
        node: integer = run.context.graph.and_then(|it| it.node.exactly()),
        operator: text = place.origin.operator.as_ref().map(|operator| operator.name()),
        backward_of: text = place.origin.operator.as_ref().and_then(|it| it.backward_of()),
        correlation_id: integer = nonzero(run.correlation_id),
        launch_start_ns: integer = run.launched,
        range: text = run.range.as_ref().map(|range| range.name()),
        range_id: integer = run.range.as_ref().map(|range| range.id),
        tid: integer = Some(run.tid),
    }
    Gpu(part, Some(run.gpu)) Line(place) Span(part, run.pid, (run.start, Some(run.end)))
}

columns! {
    Gpu(part: &Part, gpu: Option<usize>) {
        gpu: integer = gpu,
        host_gpu: integer = gpu.and_then(|gpu| part.trace.host_gpu(gpu)),
    }
}

columns! {
    Line(place: &Place) {
        line: text = place.origin.line(),
        stack_id: integer = place.stack_id,
    }
}

columns! {
    Span(part: &Part, pid: u32, times: (u64, Option<u64>)) {
        time_ns: integer = Some(times.0.saturating_sub(part.start)),
        start_ns: integer = Some(times.0),
        unix_ns: integer = Some(i128::from(times.0) + i128::from(part.trace.epoch())),
        aligned_ns: integer = Some(part.clock.aligned(times.0)),
        duration_ns: integer = times.1.map(|end| end.saturating_sub(times.0)),
        pid: integer = Some(pid),
        rank: integer = part.trace.rank_of(pid),
    }
    Key(part)
}

columns! {
    Key(part: &Part) {
        pass: integer = Some(part.pass),
        trace: integer = Some(part.index),
    }
}

fn nonzero(number: u64) -> Option<u64> {
    (number != 0).then_some(number)
}

fn as_text(value: Value<'_>) -> Cow<'_, [u8]> {
    match value {
        // Nearly every call returns this, so it is not formatted each time.
        Value::Signed(0) | Value::Unsigned(0) => b"0".into(),
        _ => value.text().map_or_else(|| value.to_string().into_bytes().into(), Cow::Borrowed),
    }
}
