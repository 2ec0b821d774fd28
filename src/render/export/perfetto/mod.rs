//! Perfetto's protobuf format: track events.

mod interner;
mod messages;
mod repeats;
mod wire;

use std::convert::Infallible;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use prost::Message;

use self::interner::Interner;
use self::messages::{
    BOOTTIME, COUNTER, Clock, ClockSnapshot, CounterDescriptor, INSTANT, NEEDS_STATE, PACKET,
    ProcessDescriptor, REALTIME, SLICE_BEGIN, SLICE_END, STATE_CLEARED, ThreadDescriptor,
    TracingServiceEvent, TrackDescriptor, UNIT_SIZE_BYTES, annotation, event, packet,
};
use self::repeats::Repeats;
use self::wire::Wire;
use super::canvas::{Canvas, Details, Kind, Link, Site, Span, Track};
use super::{Options, tracks};
use crate::analysis::axis::Axis;
use crate::analysis::capture::{Capture, Condition};
use crate::render::origin::Fact;
use crate::trace::operators::Label;
use crate::trace::rows::Row;
use crate::trace::{Domain, Trace, Value, pass_of};
use crate::util::format::text;
use crate::util::output;

/// Beyond the ids of all other tracks.
const REMARKS_TRACK: u64 = 1 << 32;
const STARTS_TRACK: u64 = REMARKS_TRACK + 1;
/// Larger than the output's own buffer, which then copies nothing.
const BATCH: usize = 1 << 17;

pub fn write(capture: &Capture, options: Options, path: &Path) -> Result<()> {
    output::write_whole(path, |out| tracks::draw(capture, options, Perfetto::new(out)))
}

struct Perfetto<W> {
    out: W,
    wire: Wire,
    interner: Interner,
    repeats: Repeats,
    sequence_flags: u64,
}

impl<W: Write> Perfetto<W> {
    fn new(out: W) -> Self {
        Self {
            out,
            wire: Wire::default(),
            interner: Interner::default(),
            repeats: Repeats::default(),
            sequence_flags: STATE_CLEARED,
        }
    }

    #[inline]
    fn packet(&mut self, fill: impl FnOnce(&mut Wire, &mut Interner)) -> io::Result<()> {
        self.wire.nested(PACKET, |wire| {
            fill(wire, &mut self.interner);
            wire.number(packet::TRUSTED_PACKET_SEQUENCE_ID, 1);
            wire.number(packet::SEQUENCE_FLAGS, self.sequence_flags);
        });
        self.sequence_flags = NEEDS_STATE;
        self.wire.flush_past(BATCH, &mut self.out)
    }

    #[inline]
    fn event(
        &mut self,
        r#type: u64,
        track: impl Into<u64>,
        time: u64,
        fill: impl FnOnce(&mut Wire, &mut Interner),
    ) -> io::Result<()> {
        self.packet(|wire, interner| {
            wire.number(packet::TIMESTAMP, time);
            wire.nested(packet::TRACK_EVENT, |wire| {
                wire.number(event::TYPE, r#type);
                wire.number(event::TRACK_UUID, track.into());
                fill(wire, interner);
            });
            if let Some(definitions) = interner.take_definitions() {
                wire.message(packet::INTERNED_DATA, &*definitions);
            }
        })
    }

    fn message(&mut self, field: u32, message: &impl Message) -> io::Result<()> {
        self.packet(|wire, _| wire.message(field, message))
    }

    fn declare_own(&mut self, uuid: u64, name: &str) -> io::Result<()> {
        let name = format!("rocprof-rs: {name}");
        self.message(
            packet::TRACK_DESCRIPTOR,
            &TrackDescriptor { uuid, name, ..TrackDescriptor::default() },
        )
    }
}

#[inline]
fn annotate(wire: &mut Wire, prefix: &str, name: &str, value: &Value) {
    wire.nested(event::DEBUG_ANNOTATIONS, |wire| {
        wire.nested(annotation::NAME, |wire| {
            if !prefix.is_empty() {
                wire.append(prefix);
            }
            wire.append(name);
        });
        match value {
            Value::Unsigned(number) => wire.number(annotation::UINT_VALUE, *number),
            Value::Signed(number) => wire.number(annotation::INT_VALUE, number.cast_unsigned()),
            Value::Address(address) => wire.number(annotation::POINTER_VALUE, *address),
            Value::Float(number) => wire.fixed(annotation::DOUBLE_VALUE, number.to_bits()),
            Value::Text(bytes) | Value::Label(_, bytes) => {
                wire.text(annotation::STRING_VALUE, &text(bytes))
            }
            Value::List(_) => wire.shown(annotation::STRING_VALUE, value),
        }
    });
}

fn describe(span: &Span, wire: &mut Wire, interner: &mut Interner) {
    // PyTorch numbers each of its ranges, which would leave no room for names that do repeat.
    let repeats = span.category != Domain::Roctx.name() || Label::parse(span.name).is_none();
    match repeats.then(|| interner.event_name(span.name)).flatten() {
        Some(iid) => wire.number(event::NAME_IID, iid),
        None => wire.text(event::NAME, &text(span.name)),
    }
    wire.text(event::CATEGORIES, span.category);
    let Ok(()) = span.details.each(|part, name, value| {
        annotate(wire, part.prefix(), name, value);
        Ok::<_, Infallible>(())
    });
}

fn add_origin(span: &Span, link: Link, wire: &mut Wire, interner: &mut Interner) {
    for (name, fact) in span.origin.known_facts() {
        wire.nested(event::DEBUG_ANNOTATIONS, |wire| {
            wire.text(annotation::NAME, name);
            match fact {
                Fact::Number(number) => wire.number(annotation::UINT_VALUE, number),
                Fact::Text(text) => match interner.value(&text) {
                    Some(iid) => wire.number(annotation::STRING_VALUE_IID, iid),
                    None => wire.text(annotation::STRING_VALUE, &text),
                },
            }
        });
    }
    if let Some(stack) = span.stack {
        wire.number(event::CALLSTACK_IID, stack);
        if let Some(time) = span.gpu_time {
            wire.fixed(event::CALLSTACK_WEIGHT, (time as f64).to_bits());
        }
    }
    // No flow is ended, so that one id leads from a graph's launch through all its kernels.
    if let Link::Launch { id } | Link::Work { id, .. } = link {
        wire.fixed(event::FLOW_IDS, id);
    }
}

impl<W: Write> Canvas for Perfetto<W> {
    /// Perfetto sorts by time, and no two calls of a thread begin at the same time.
    const IS_SORTED: bool = false;

    fn begin(&mut self, starts: &[(&Trace, Axis)], first: u64) -> io::Result<()> {
        if let Some(timestamp) = starts.first().map(|(_, axis)| axis.zero.max(0) as u64) {
            // Perfetto takes the times of packets for those of the boot clock.
            let clocks = vec![
                Clock { clock_id: BOOTTIME, timestamp: 0 },
                Clock { clock_id: REALTIME, timestamp },
            ];
            self.message(packet::CLOCK_SNAPSHOT, &ClockSnapshot { clocks })?;
        }
        // The view opens here.
        self.packet(|wire, _| {
            wire.number(packet::TIMESTAMP, first);
            wire.message(packet::SERVICE_EVENT, &TracingServiceEvent { tracing_started: true });
        })?;
        // Perfetto's ruler counts from the earliest slice, whatever its timestamp.
        self.declare_own(STARTS_TRACK, "start")?;
        starts.iter().try_for_each(|&(trace, axis)| {
            self.event(INSTANT, STARTS_TRACK, axis.at(trace.start()), |wire, _| {
                wire.text(event::NAME, "Start of the trace");
                annotate(wire, "", "host", &Value::Text(trace.hostname()));
                if let Some(pass) = pass_of(trace.folder()) {
                    annotate(wire, "", "pass", &Value::Unsigned(pass.into()));
                }
                annotate(wire, "", "boot_clock_ns", &Value::Unsigned(trace.start()));
                let time_of_day = trace.start().saturating_add_signed(trace.epoch());
                annotate(wire, "", "time_of_day_ns", &Value::Unsigned(time_of_day));
                if let Some(error) = axis.clock.error_ns {
                    annotate(wire, "", "clock_offset_ns", &Value::Signed(axis.clock.offset_ns));
                    annotate(wire, "", "clock_drift_ppm", &Value::Float(axis.clock.drift_ppm));
                    annotate(wire, "", "clock_error_ns", &Value::Unsigned(error));
                }
            })
        })
    }

    fn declare(
        &mut self,
        Track { id, pid, tid }: Track,
        kind: Kind,
        name: &str,
        process: Track,
    ) -> io::Result<()> {
        let mut descriptor = TrackDescriptor { uuid: id.into(), ..TrackDescriptor::default() };
        match kind {
            Kind::Process => {
                descriptor.process = Some(ProcessDescriptor { pid, process_name: name.to_owned() })
            }
            Kind::Thread => {
                descriptor.thread =
                    Some(ThreadDescriptor { pid, tid, thread_name: name.to_owned() })
            }
            Kind::Other | Kind::Counter | Kind::Bytes => {
                (descriptor.name, descriptor.parent_uuid) = (name.to_owned(), process.id.into());
                let unit = if kind == Kind::Bytes { UNIT_SIZE_BYTES } else { 0 };
                descriptor.counter = (kind != Kind::Other).then_some(CounterDescriptor { unit });
            }
        }
        self.message(packet::TRACK_DESCRIPTOR, &descriptor)
    }

    fn define_stack(&mut self, sites: &[Site]) -> u64 {
        self.interner.stack(sites)
    }

    fn span(&mut self, track: Track, span: &Span, link: Link) -> io::Result<()> {
        let r#type = if span.is_instant { INSTANT } else { SLICE_BEGIN };
        let mut repeats = std::mem::take(&mut self.repeats);
        self.event(r#type, track.id, span.start, |wire, interner| {
            match span.details {
                Details::Of(Row::Call(call)) if !call.is_abandoned => {
                    repeats.write(call, wire, |wire| describe(span, wire, interner))
                }
                _ => describe(span, wire, interner),
            }
            add_origin(span, link, wire, interner);
        })?;
        self.repeats = repeats;
        match span.end {
            Some(end) if !span.is_instant => self.event(SLICE_END, track.id, end, |_, _| ()),
            _ => Ok(()),
        }
    }

    fn counter(&mut self, track: Track, _: &str, time: u64, value: f64) -> io::Result<()> {
        self.event(COUNTER, track.id, time, |wire, _| {
            wire.fixed(event::DOUBLE_COUNTER_VALUE, value.to_bits())
        })
    }

    fn finish(mut self, condition: &Condition) -> io::Result<()> {
        let sentences = condition.sentences();
        if !sentences.is_empty() {
            let name = if condition.partial {
                "partial trace"
            } else if condition.simulated {
                "simulated GPU"
            } else {
                "notes"
            };
            self.declare_own(REMARKS_TRACK, name)?;
        }
        for sentence in sentences {
            self.event(INSTANT, REMARKS_TRACK, 0, |wire, _| wire.text(event::NAME, &sentence))?;
        }
        self.wire.flush_past(0, &mut self.out)
    }
}
