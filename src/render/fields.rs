//! The details of a row as named values, for the formats that have no fixed columns.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::trace::rows::Row;
use crate::trace::{Domain, Record, Value};
use crate::util::format::text;

/// Named values, in order; an object in JSON.
#[derive(Default)]
pub struct Fields<'a>(pub Vec<(Cow<'a, str>, Value<'a>)>);

#[derive(Default)]
pub struct Details<'a> {
    pub arguments: Fields<'a>,
    pub results: Fields<'a>,
    pub counters: Fields<'a>,
    /// Of sampled counters, per second.
    pub rates: Fields<'a>,
}

/// One of the lists of [`Details`].
#[derive(Clone, Copy)]
pub enum Part {
    Argument,
    Result,
    Counter,
    Rate,
}

impl Part {
    /// For one list of all fields, since an out value has the name of its parameter.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Argument => "",
            Self::Result => "result.",
            Self::Counter => "counter.",
            Self::Rate => "rate.",
        }
    }
}

impl<'a> Details<'a> {
    pub fn of(row: &'a Row) -> Self {
        let mut details = Self::default();
        let Ok(()) = each(row, |part, name, value| {
            let fields = match part {
                Part::Argument => &mut details.arguments,
                Part::Result => &mut details.results,
                Part::Counter => &mut details.counters,
                Part::Rate => &mut details.rates,
            };
            fields.0.push((name, value));
            Ok::<_, Infallible>(())
        });
        details
    }
}

/// Visits the details of a row without collecting them.
#[inline]
pub fn each<'a, E>(
    row: &'a Row,
    mut visit: impl FnMut(Part, Cow<'a, str>, Value<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let mut argument = |name: &'a str, value| visit(Part::Argument, name.into(), value);
    if let Some(run) = row.run() {
        argument("correlation_id", Value::Unsigned(run.correlation_id))?;
    }
    match row {
        Row::Call(call) => {
            let mut all = |part, record: Option<Record<'a>>| {
                let Some(record) = record else { return Ok(()) };
                record.fields().try_for_each(|(name, value)| visit(part, name.into(), value))
            };
            all(Part::Argument, call.arguments())?;
            all(Part::Result, call.results())?;
            if call.is_abandoned {
                visit(Part::Result, "abandoned".into(), Value::Unsigned(1))?;
            }
            return Ok(());
        }
        Row::Kernel(kernel) => {
            let list = |sides: [u64; 3]| Value::List(sides.map(Value::Unsigned).into());
            argument("grid", list(kernel.grid))?;
            argument("workgroup", list(kernel.workgroup.map(u64::from)))?;
            argument("lds", Value::Unsigned(kernel.lds.into()))?;
            argument("scratch", Value::Unsigned(kernel.scratch.into()))?;
        }
        Row::Copy(copy) => {
            argument("bytes", Value::Unsigned(copy.bytes))?;
            for (name, gpu) in [("src_gpu", copy.source), ("dst_gpu", copy.destination)] {
                gpu.map_or(Ok(()), |gpu| argument(name, Value::Unsigned(gpu.into())))?;
            }
        }
        Row::Event(event) => {
            // The stack itself is shown in place of its ids.
            let is_id = |name: &str| event.domain == Domain::Memory && name.ends_with("_stack");
            let mut fields = event.fields().fields().filter(|(name, _)| !is_id(name));
            fields.try_for_each(|(name, value)| argument(name, value))?;
        }
        Row::Range(_) | Row::Mark(_) | Row::Sample(_) => {}
    }
    if let Some(range) = row.run().and_then(|run| run.range.as_deref()) {
        argument("range", Value::Text(range))?;
    }
    for (name, value) in row.counters().into_iter().flat_map(|counters| counters.named()) {
        visit(Part::Counter, name, Value::Float(value))?;
    }
    if let Row::Sample(sample) = row {
        for (name, rate) in sample.rates.named().filter(|(_, rate)| rate.is_finite()) {
            visit(Part::Rate, name, Value::Float((rate * 1e3).round() / 1e3))?;
        }
    }
    Ok(())
}

impl Fields<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl fmt::Display for Fields<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = self.0.iter().enumerate();
        fields.try_for_each(|(index, (name, value))| {
            write!(out, "{}{name}={value}", if index == 0 { "" } else { ", " })
        })
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Unsigned(number) => number.serialize(serializer),
            Self::Signed(number) => number.serialize(serializer),
            // As text, because the numbers of JSON lose the low bits of an address.
            Self::Address(_) => serializer.collect_str(self),
            Self::Float(number) => number.serialize(serializer),
            Self::Text(bytes) | Self::Label(_, bytes) => text(bytes).serialize(serializer),
            Self::List(values) => values.serialize(serializer),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unsigned(number) => number.fmt(out),
            Self::Signed(number) => number.fmt(out),
            Self::Address(address) => write!(out, "{address:#x}"),
            Self::Float(number) => write!(out, "{number}"),
            Self::Text(bytes) => write!(out, "{:?}", text(bytes)),
            Self::Label(_, name) => out.write_str(&text(name)),
            Self::List(values) => {
                out.write_str("[")?;
                for (index, value) in values.iter().enumerate() {
                    out.write_str(if index == 0 { "" } else { ", " })?;
                    value.fmt(out)?;
                }
                out.write_str("]")
            }
        }
    }
}
