//! Perfetto's protobuf format: track events, with the few messages that they need.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use prost::Message;
use rustc_hash::FxHashMap;

use super::Options;
use super::tracks::{self, Canvas, Kind, Link, Span, Track};
use crate::analysis::capture::{Capture, Condition};
use crate::trace::Value;
use crate::util::format::text;
use crate::util::output;

const SLICE_BEGIN: u32 = 1;
const SLICE_END: u32 = 2;
const INSTANT: u32 = 3;
const COUNTER: u32 = 4;
const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;
const MAX_INTERNED: usize = 16384;
/// Beyond the ids of all other tracks.
const REMARKS_TRACK: u64 = 1 << 32;

pub fn write(capture: &Capture, options: Options, path: &Path) -> Result<()> {
    output::write_whole(path, |out| tracks::draw(capture, options, Perfetto::new(out)))
}

#[derive(Message)]
struct Packet {
    #[prost(uint64, optional, tag = "8")]
    timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = "12")]
    interned_data: Option<InternedData>,
    #[prost(uint32, tag = "13")]
    sequence_flags: u32,
    #[prost(message, optional, tag = "60")]
    track_descriptor: Option<TrackDescriptor>,
}

#[derive(Message)]
struct TrackEvent {
    #[prost(message, repeated, tag = "4")]
    debug_annotations: Vec<DebugAnnotation>,
    #[prost(uint32, tag = "9")]
    r#type: u32,
    #[prost(uint64, tag = "10")]
    name_iid: u64,
    #[prost(uint64, tag = "11")]
    track_uuid: u64,
    #[prost(string, repeated, tag = "22")]
    categories: Vec<String>,
    #[prost(string, optional, tag = "23")]
    name: Option<String>,
    #[prost(double, optional, tag = "44")]
    double_counter_value: Option<f64>,
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    flow_ids: Vec<u64>,
}

#[derive(Message)]
struct DebugAnnotation {
    #[prost(uint64, optional, tag = "3")]
    uint_value: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    int_value: Option<i64>,
    #[prost(double, optional, tag = "5")]
    double_value: Option<f64>,
    #[prost(string, optional, tag = "6")]
    string_value: Option<String>,
    #[prost(uint64, optional, tag = "7")]
    pointer_value: Option<u64>,
    #[prost(string, tag = "10")]
    name: String,
}

#[derive(Message)]
struct InternedData {
    #[prost(message, repeated, tag = "2")]
    event_names: Vec<EventName>,
}

#[derive(Message)]
struct EventName {
    #[prost(uint64, tag = "1")]
    iid: u64,
    #[prost(string, required, tag = "2")]
    name: String,
}

#[derive(Message)]
struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, optional, tag = "3")]
    process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    thread: Option<ThreadDescriptor>,
    #[prost(uint64, tag = "5")]
    parent_uuid: u64,
    #[prost(message, optional, tag = "8")]
    counter: Option<()>,
}

#[derive(Message)]
struct ProcessDescriptor {
    #[prost(uint32, tag = "1")]
    pid: u32,
    #[prost(string, tag = "6")]
    process_name: String,
}

#[derive(Message)]
struct ThreadDescriptor {
    #[prost(uint32, tag = "1")]
    pid: u32,
    #[prost(uint32, tag = "2")]
    tid: u32,
    #[prost(string, tag = "5")]
    thread_name: String,
}

struct Perfetto<W> {
    out: W,
    buffer: Vec<u8>,
    names: FxHashMap<Box<str>, u64>,
    sequence_flags: u32,
}

impl<W: Write> Perfetto<W> {
    fn new(out: W) -> Self {
        Self { out, buffer: Vec::new(), names: FxHashMap::default(), sequence_flags: STATE_CLEARED }
    }

    /// A trace is a message whose only field is its packets, so they can be written one by one.
    fn write(&mut self, mut packet: Packet) -> io::Result<()> {
        packet.trusted_packet_sequence_id = 1;
        packet.sequence_flags = std::mem::replace(&mut self.sequence_flags, NEEDS_STATE);
        self.buffer.clear();
        prost::encoding::message::encode(1, &packet, &mut self.buffer);
        self.out.write_all(&self.buffer)
    }

    fn event(
        &mut self,
        time: u64,
        event: TrackEvent,
        interned_data: Option<InternedData>,
    ) -> io::Result<()> {
        self.write(Packet {
            timestamp: Some(time),
            track_event: Some(event),
            interned_data,
            ..Packet::default()
        })
    }

    fn describe(&mut self, descriptor: TrackDescriptor) -> io::Result<()> {
        self.write(Packet { track_descriptor: Some(descriptor), ..Packet::default() })
    }

    /// Names the event by number where it can, and returns the definition of a new number.
    fn name(&mut self, event: &mut TrackEvent, name: &str) -> Option<InternedData> {
        if let Some(&iid) = self.names.get(name) {
            event.name_iid = iid;
        } else if self.names.len() == MAX_INTERNED {
            event.name = Some(name.to_string());
        } else {
            event.name_iid = self.names.len() as u64 + 1;
            self.names.insert(name.into(), event.name_iid);
            return Some(InternedData {
                event_names: vec![EventName { iid: event.name_iid, name: name.to_string() }],
            });
        }
        None
    }
}

fn annotation((prefix, name, value): (&str, &str, &Value)) -> DebugAnnotation {
    let mut annotation =
        DebugAnnotation { name: [prefix, name].concat(), ..DebugAnnotation::default() };
    match value {
        Value::Unsigned(number) => annotation.uint_value = Some(*number),
        Value::Signed(number) => annotation.int_value = Some(*number),
        Value::Address(address) => annotation.pointer_value = Some(*address),
        Value::Float(number) => annotation.double_value = Some(*number),
        Value::Text(bytes) | Value::Label(_, bytes) => {
            annotation.string_value = Some(text(bytes).into_owned())
        }
        Value::List(_) => annotation.string_value = Some(value.to_string()),
    }
    annotation
}

impl<W: Write> Canvas for Perfetto<W> {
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
            Kind::Other | Kind::Counter => {
                (descriptor.name, descriptor.parent_uuid) = (name.to_owned(), process.id.into());
                descriptor.counter = (kind == Kind::Counter).then_some(());
            }
        }
        self.describe(descriptor)
    }

    fn span(&mut self, track: Track, span: &Span, link: Link) -> io::Result<()> {
        let of_type =
            |r#type| TrackEvent { r#type, track_uuid: track.id.into(), ..TrackEvent::default() };
        let mut begin = of_type(if span.is_instant { INSTANT } else { SLICE_BEGIN });
        begin.categories.push(span.category.to_owned());
        begin.debug_annotations.extend(span.details.prefixed().map(annotation));
        // No flow is ended, so that one id leads from a graph's launch through all its kernels.
        if let Link::Launch { id } | Link::Work { id, .. } = link {
            begin.flow_ids.push(id);
        }
        let definition = self.name(&mut begin, &text(span.name));
        self.event(span.start, begin, definition)?;
        match span.end {
            Some(end) if !span.is_instant => self.event(end, of_type(SLICE_END), None),
            _ => Ok(()),
        }
    }

    fn counter(&mut self, track: Track, _: &str, time: u64, value: f64) -> io::Result<()> {
        let (track_uuid, double_counter_value) = (track.id.into(), Some(value));
        self.event(
            time,
            TrackEvent {
                r#type: COUNTER,
                track_uuid,
                double_counter_value,
                ..TrackEvent::default()
            },
            None,
        )
    }

    fn finish(mut self, condition: &Condition) -> io::Result<()> {
        let sentences = condition.sentences();
        if !sentences.is_empty() {
            let name = if condition.partial {
                "rocprof-rs: partial trace"
            } else {
                "rocprof-rs: simulated GPU"
            };
            self.describe(TrackDescriptor {
                uuid: REMARKS_TRACK,
                name: name.to_owned(),
                ..TrackDescriptor::default()
            })?;
        }
        sentences.into_iter().try_for_each(|sentence| {
            let remark = TrackEvent {
                r#type: INSTANT,
                track_uuid: REMARKS_TRACK,
                name: Some(sentence),
                ..TrackEvent::default()
            };
            self.event(0, remark, None)
        })
    }
}
