//! Any item of a trace in one form that outlives the walk, for listing and exporting.

use std::fmt;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::kernel_names::{KernelNames, Namer};
use crate::trace::Domain;
use crate::trace::{Item, Operation, Record, Trace, Value, Work};
use crate::util::format::text;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Datum {
    Unsigned(u64),
    Signed(i64),
    /// Text in JSON, whose numbers lose the low bits of an address.
    #[serde(serialize_with = "hexadecimal")]
    Address(u64),
    Float(f64),
    Text(String),
    Label(String),
    List(Vec<Datum>),
}

fn hexadecimal<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}

impl From<Value<'_>> for Datum {
    fn from(value: Value) -> Self {
        match value {
            Value::Unsigned(number) => Self::Unsigned(number),
            Value::Signed(number) => Self::Signed(number),
            Value::Address(address) => Self::Address(address),
            Value::Float(number) => Self::Float(number),
            Value::Text(bytes) => Self::Text(text(bytes).into_owned()),
            Value::Label(_, name) => Self::Label(text(name).into_owned()),
            Value::List(values) => Self::List(values.into_iter().map(Self::from).collect()),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unsigned(number) => write!(out, "{number}"),
            Self::Signed(number) => write!(out, "{number}"),
            Self::Address(address) => write!(out, "{address:#x}"),
            Self::Float(number) => write!(out, "{number}"),
            Self::Text(text) => write!(out, "{text:?}"),
            Self::Label(name) => out.write_str(name),
            Self::List(values) => write!(
                out,
                "[{}]",
                values.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
            ),
        }
    }
}

/// Named values, in order; an object in JSON.
#[derive(Default)]
pub struct Fields(pub Vec<(Rc<str>, Datum)>);

impl Fields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn of(record: Option<Record>) -> Self {
        Self(
            record
                .into_iter()
                .flat_map(Record::fields)
                .map(|(name, value)| (Rc::clone(name), value.into()))
                .collect(),
        )
    }

    fn counters(names: &[Rc<str>], values: &[f64]) -> Self {
        let name =
            |index| names.get(index).cloned().unwrap_or_else(|| format!("counter {index}").into());
        Self(
            values
                .iter()
                .enumerate()
                .map(|(index, &value)| (name(index), Datum::Float(value)))
                .collect(),
        )
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (&**name, value)))
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = self.0.iter().enumerate();
        fields.try_for_each(|(index, (name, value))| {
            write!(out, "{}{name}={value}", if index == 0 { "" } else { ", " })
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Lies wholly inside or outside every other of its kind on its thread.
    Nested,
    Overlapping,
    Instant,
}

pub struct Span {
    pub domain: Domain,
    pub shape: Shape,
    pub name: Rc<str>,
    pub pid: u32,
    pub tid: Option<u32>,
    pub gpu: Option<usize>,
    pub queue: Option<u32>,
    pub start: u64,
    /// `None` if it never ended.
    pub end: Option<u64>,
    /// 0 if there is none.
    pub correlation_id: u64,
    /// When the call began that queued this GPU work.
    pub launched: Option<u64>,
    pub arguments: Fields,
    pub results: Fields,
    pub counters: Fields,
}

impl Span {
    /// All fields in one list, each with a prefix: an out value has the name of its parameter.
    pub fn details(&self) -> impl Iterator<Item = (&'static str, &str, &Datum)> {
        let parts =
            [("", &self.arguments), ("result.", &self.results), ("counter.", &self.counters)];
        parts.into_iter().flat_map(|(prefix, fields)| {
            fields.0.iter().map(move |(name, value)| (prefix, &**name, value))
        })
    }
}

/// Makes the spans of one trace.
pub struct Spans<'t> {
    namer: Namer<'t>,
    dispatch_counters: Vec<Rc<str>>,
    sample_counters: Vec<Rc<str>>,
    /// Shared between spans: a kernel's name can have tens of thousands of characters.
    names: FxHashMap<Vec<u8>, Rc<str>>,
}

const MAX_SHARED_NAMES: usize = 16384;

impl<'t> Spans<'t> {
    pub fn new(trace: &'t Trace, style: KernelNames) -> Self {
        let table = |names: &[Vec<u8>]| names.iter().map(|name| text(name).into()).collect();
        Self {
            namer: Namer::new(trace, style),
            dispatch_counters: table(&trace.names().dispatch_counters),
            sample_counters: table(&trace.names().sample_counters),
            names: FxHashMap::default(),
        }
    }

    pub fn make(&mut self, item: Item) -> Span {
        let (start, end) = item.times();
        let mut span = Span {
            domain: item.domain(),
            shape: Shape::Instant,
            name: shared(&mut self.names, name_of(item, &self.namer)),
            pid: item.pid(),
            tid: thread_of(item),
            gpu: None,
            queue: None,
            start,
            end,
            correlation_id: 0,
            launched: None,
            arguments: Fields::default(),
            results: Fields::default(),
            counters: Fields::default(),
        };
        match item {
            Item::Call(call) => {
                span.shape = Shape::Nested;
                span.correlation_id =
                    call.arguments.map_or(0, |arguments| arguments.unsigned("correlation_id"));
                (span.arguments, span.results) =
                    (Fields::of(call.arguments), Fields::of(call.results.copied()));
            }
            Item::Operation(operation) => {
                span.shape = Shape::Overlapping;
                (span.gpu, span.queue) = (Some(operation.gpu), Some(operation.queue));
                (span.correlation_id, span.launched) =
                    (operation.correlation_id, operation.launched);
                span.arguments = self.describe(operation);
                span.counters = Fields::counters(&self.dispatch_counters, &operation.counters);
            }
            Item::Range(range) => {
                span.shape = if range.nested { Shape::Nested } else { Shape::Overlapping }
            }
            Item::Mark(_) => {}
            Item::Sample(sample) => {
                span.gpu = Some(sample.gpu);
                span.counters = Fields::counters(&self.sample_counters, &sample.values);
            }
            Item::Other(_, event) => span.arguments = Fields::of(Some(event.fields)),
        }
        span
    }

    fn describe(&mut self, operation: &Operation) -> Fields {
        let mut fields = Vec::with_capacity(6);
        let mut add =
            |name: &str, value| fields.push((shared(&mut self.names, name.as_bytes()), value));
        add("correlation_id", Datum::Unsigned(operation.correlation_id));
        match operation.work {
            Work::Copy { bytes } => add("bytes", Datum::Unsigned(bytes)),
            Work::Kernel { grid, workgroup, lds, scratch } => {
                add("grid", Datum::List(grid.map(Datum::Unsigned).into()));
                add(
                    "workgroup",
                    Datum::List(workgroup.map(|size| Datum::Unsigned(size.into())).into()),
                );
                add("lds", Datum::Unsigned(lds.into()));
                add("scratch", Datum::Unsigned(scratch.into()));
            }
        }
        if let Some(range) = &operation.range {
            add("range", Datum::Text(text(range).into_owned()));
        }
        Fields(fields)
    }
}

fn shared(names: &mut FxHashMap<Vec<u8>, Rc<str>>, name: &[u8]) -> Rc<str> {
    if let Some(known) = names.get(name) {
        return Rc::clone(known);
    }
    if names.len() == MAX_SHARED_NAMES {
        names.clear();
    }
    Rc::clone(names.entry(name.to_vec()).or_insert_with(|| text(name).into()))
}

pub fn name_of<'a>(item: Item<'a>, namer: &'a Namer) -> &'a [u8] {
    match item {
        Item::Call(call) => call.name().as_bytes(),
        Item::Operation(operation) => namer.name(operation),
        Item::Range(range) => &range.message,
        Item::Mark(event) => event.fields.text("message"),
        Item::Sample(_) => b"sample",
        Item::Other(_, event) => event.class.name.as_bytes(),
    }
}

/// For GPU work, the thread that launched it.
pub fn thread_of(item: Item) -> Option<u32> {
    match item {
        Item::Call(call) => Some(call.tid),
        Item::Operation(operation) => Some(operation.tid),
        Item::Range(range) => Some(range.tid),
        Item::Mark(event) => Some(event.packet.tid),
        Item::Sample(_) | Item::Other(..) => None,
    }
}
