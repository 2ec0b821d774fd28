//! What a trace's metadata says: its origin, its clock and the layout of every event.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Trace;
use super::api::{Api, ApiName};
use super::class::Class;
use super::domain::Domain;
use super::layout::{Layout, Slot};
use super::packet::{CUT_HEADER, Framing, MAGIC, Packet};
use super::producer::{self, NOT_OURS};
use super::role::Role;
use super::tsdl::{Block, Parser, SyntaxError};

/// Event ids index a table, so each stream class can cost a megabyte.
const MAX_STREAM_CLASSES: usize = 64;

pub struct EventClass {
    pub name: String,
    pub(super) layout: Layout,
    pub(super) role: Role,
}

pub struct StreamClass {
    pub class: Class,
    pub framing: Framing,
    /// By id, with the size if it is fixed: finding the next event then takes one load.
    pub events: Vec<Option<(Box<EventClass>, Option<u32>)>>,
}

#[derive(Clone, Default)]
pub struct Schema {
    pub hostname: Vec<u8>,
    pub simulated: bool,
    /// The time of day, in nanoseconds since 1970, at which the clock read 0.
    pub epoch: i64,
    pub vocabulary: Rc<Vocabulary>,
}

/// The part that is the same for all hosts.
#[derive(Default)]
pub struct Vocabulary {
    /// By name.
    pub apis: Vec<Api>,
    header: Layout,
    magic: Slot,
    stream_id: Slot,
    pub streams: BTreeMap<u64, StreamClass>,
}

impl Trace {
    /// If not, the tracer that wrote it is older than the class.
    pub fn declares(&self, class: Class) -> bool {
        self.schema.vocabulary.streams.values().any(|stream| stream.class == class)
    }

    /// By the number that other events have for it.
    pub fn function_name(&self, api: ApiName, number: u16) -> &str {
        let find = || {
            let stream = self.schema.vocabulary.streams.get(&self.api(api)?.stream_id.into())?;
            Some(stream.events.get(2 * usize::from(number))?.as_ref()?.0.function())
        };
        find().unwrap_or("(unknown)")
    }
}

impl EventClass {
    /// Of the begin of a call.
    pub(super) fn function(&self) -> &str {
        let suffix =
            if let Role::CallBegin { suffix_length, .. } = self.role { suffix_length } else { 0 };
        &self.name[..self.name.len() - suffix]
    }
}

impl Schema {
    pub fn parse(source: &[u8]) -> Result<Self, SyntaxError> {
        let schema = Self::parse_head(source)?;
        if schema.vocabulary.streams.is_empty() {
            return Err(whole_file("the metadata describes no stream"));
        }
        Ok(schema)
    }

    /// False if a [`super::Library`] has it too.
    pub(super) fn is_alone(&self) -> bool {
        Rc::strong_count(&self.vocabulary) == 1
    }

    /// For a text that may end before the first stream.
    pub(super) fn parse_head(source: &[u8]) -> Result<Self, SyntaxError> {
        // Checked first, because another tracer's metadata would fail on some detail of syntax.
        if !producer::is_ours(source) {
            return Err(whole_file(producer::complaint(source).as_deref().unwrap_or(NOT_OURS)));
        }
        let mut schema = Self::default();
        let mut vocabulary = Vocabulary { apis: Api::undeclared(), ..Vocabulary::default() };
        let mut parser = Parser::new(source)?;
        while let Some(block) = parser.next_block()? {
            match block.keyword {
                "trace" => vocabulary.add_trace(&block)?,
                "env" => {
                    schema.hostname = block.text("hostname").unwrap_or_default().to_vec();
                    schema.simulated = block.number("simulated").is_some_and(|flag| flag != 0);
                    vocabulary.add_env(&block)?
                }
                "clock" => schema.epoch = epoch_of(&block)?,
                "stream" => vocabulary.add_stream(&block)?,
                "event" => vocabulary.add_event(&block)?,
                _ => {}
            }
        }
        Ok(Self { vocabulary: Rc::new(vocabulary), ..schema })
    }
}

fn whole_file(reason: &str) -> SyntaxError {
    SyntaxError { offset: 0, reason: reason.to_owned() }
}

fn epoch_of(clock: &Block) -> Result<i64, SyntaxError> {
    if clock.number("freq").is_some_and(|hertz| hertz != 1_000_000_000) {
        return Err(clock.error("the clock must count nanoseconds"));
    }
    let epoch =
        clock.number("offset_s").unwrap_or(0) * 1_000_000_000 + clock.number("offset").unwrap_or(0);
    epoch.try_into().map_err(|_| clock.error("the clock's offset is out of range"))
}

impl Vocabulary {
    pub(super) fn has_apis_of(&self, other: &Self) -> bool {
        let key = |api: &Api| (api.name, api.stream_id, api.suffixes.clone());
        self.apis.iter().map(key).eq(other.apis.iter().map(key))
    }

    /// Reads the packet that `data` begins with; `data` need not hold its events.
    pub fn packet(&self, data: &[u8]) -> Result<Packet, String> {
        let header_size = self.header.measure(data).ok_or(CUT_HEADER)?;
        if self.header.integer(self.magic, data) != MAGIC {
            return Err("no CTF packet starts here".to_owned());
        }
        let stream_id = self.header.integer(self.stream_id, data);
        let stream = self.streams.get(&stream_id);
        let stream = stream.ok_or_else(|| format!("the metadata has no stream {stream_id}"))?;
        stream.framing.packet(stream_id, header_size, &data[header_size..])
    }

    fn add_trace(&mut self, block: &Block) -> Result<(), SyntaxError> {
        self.header = block.layout(&["packet.header"]);
        (self.magic, self.stream_id) = (self.header.slot("magic"), self.header.slot("stream_id"));
        if block.text("byte_order") != Some(b"le") {
            return Err(block.error("only little-endian traces are supported"));
        }
        if !self.magic.exists() || !self.stream_id.exists() || self.header.fixed_size().is_none() {
            return Err(
                block.error("the packet header needs `magic`, `stream_id` and a fixed size")
            );
        }
        Ok(())
    }

    fn add_env(&mut self, block: &Block) -> Result<(), SyntaxError> {
        if block.text("producer") != Some(producer::OURS.as_bytes()) {
            return Err(block.error(NOT_OURS));
        }
        // A stream's class is settled when the stream is described.
        if self.streams.is_empty() {
            self.apis = Api::all_of(block)?;
        }
        let clashes = |api: &&Api| {
            Class::with_fixed_id(api.stream_id).is_some()
                || Domain::named(api.name.as_str()) != Some(Domain::Api(api.name))
        };
        match self.apis.iter().find(clashes) {
            Some(api) => Err(block.error(format!(
                "the API {:?} takes a name or a stream class that has another meaning",
                api.name
            ))),
            None => Ok(()),
        }
    }

    fn add_stream(&mut self, block: &Block) -> Result<(), SyntaxError> {
        let id = id_of(block, "id")?;
        if self.streams.len() == MAX_STREAM_CLASSES {
            return Err(block.error(format!("there are over {MAX_STREAM_CLASSES} stream classes")));
        }
        let header = block.layout(&["event.header"]);
        let usual_header = header.position("id") == Some(0)
            && (header.slot("id").bytes(), header.slot("timestamp").bytes()) == (2, 4)
            && header.fixed_size() == Some(6);
        if !usual_header || !block.layout(&["event.context"]).fields.is_empty() {
            return Err(block.error(
                "an event must begin with a 16-bit `id` and a 32-bit `timestamp`, and no more",
            ));
        }
        let framing = Framing::new(block.layout(&["packet.context"])).ok_or_else(|| {
            block.error("the packet context lacks its sizes or times, or varies in size")
        })?;
        let api = self.apis.iter().find(|api| api.stream_id == id);
        let class = api.map(|api| Class::Calls(api.name)).or(Class::with_fixed_id(id));
        let class = class.unwrap_or(Class::Unknown);
        match self.streams.insert(id.into(), StreamClass { class, framing, events: Vec::new() }) {
            Some(_) => Err(block.error(format!("stream {id} is described twice"))),
            None => Ok(()),
        }
    }

    fn add_event(&mut self, block: &Block) -> Result<(), SyntaxError> {
        let id = id_of(block, "id")?;
        let stream_id = id_of(block, "stream_id")?;
        let stream = self.streams.get_mut(&stream_id.into());
        let stream =
            stream.ok_or_else(|| block.error("the event's stream is not described before it"))?;
        let name = block.text("name").ok_or_else(|| block.error("the event has no name"))?;
        let name = rocprof_rs::text::printable(name);
        let layout = block.layout(&["context", "fields"]);
        if layout.is_too_complex() {
            return Err(block.error("the event has too many strings and sequences"));
        }
        let role = match self.apis.iter_mut().find(|api| api.stream_id == stream_id) {
            Some(api) => {
                let role = Role::in_api(api, &name, &layout);
                api.launches |= role.launches();
                role
            }
            None => Role::of(stream.class, &name, &layout),
        };
        let id = usize::from(id);
        if stream.events.len() <= id {
            stream.events.resize_with(id + 1, || None);
        }
        let size = layout.fixed_size().and_then(|size| size.try_into().ok());
        match stream.events[id].replace((Box::new(EventClass { name, layout, role }), size)) {
            Some(_) => Err(block.error(format!("event {id} is described twice"))),
            None => Ok(()),
        }
    }
}

/// We write each event on a line of its own. Spaces keep the offsets that errors name.
pub fn blank_out_calls(source: &mut [u8]) {
    let apis = declared_apis(source).unwrap_or_default();
    let starts: Vec<_> =
        apis.iter().map(|api| format!("event {{ stream_id = {};", api.stream_id)).collect();
    for line in source.split_mut(|&byte| byte == b'\n') {
        if starts.iter().any(|start| line.starts_with(start.as_bytes())) {
            line.fill(b' ');
        }
    }
}

/// Reads no further than the `env` block. Parsing the whole text reports whatever is wrong there.
fn declared_apis(source: &[u8]) -> Option<Vec<Api>> {
    let mut parser = Parser::new(source).ok()?;
    let mut blocks = std::iter::from_fn(|| parser.next_block().ok()?);
    Api::all_of(&blocks.find(|block| block.keyword == "env")?).ok()
}

fn id_of(block: &Block, key: &str) -> Result<u16, SyntaxError> {
    let id = block.number(key).and_then(|id| id.try_into().ok());
    id.ok_or_else(|| block.error(format!("`{key}` is missing or not between 0 and 65535")))
}
