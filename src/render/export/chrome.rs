//! Chrome's trace event format, in JSON.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde_json::json;

use super::canvas::{Canvas, Kind, Link, Site, Span, Track};
use super::{Options, tracks};
use crate::analysis::capture::{Capture, Condition};
use crate::util::format::text;
use crate::util::output;

/// The tree of stacks is kept until the end. Past this size, new stacks end in [`TOO_MANY`].
const MAX_FRAMES: usize = 1 << 19;
const TOO_MANY: &str = "[too many stacks]";

pub fn write(capture: &Capture, options: Options, path: &Path) -> Result<()> {
    output::write_whole(path, |out| tracks::draw(capture, options, Chrome::new(out)?))
}

/// The format counts microseconds. Writing the digits ourselves keeps every nanosecond.
struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

struct Chrome<W> {
    out: W,
    separator: &'static str,
    arrows: u64,
    /// The tree of all stacks: each frame's id, by that of its caller, or 0, and its name.
    frames: FxHashMap<(u64, Rc<str>), u64>,
    frame_names: FxHashSet<Rc<str>>,
}

impl<W: Write> Chrome<W> {
    fn new(mut out: W) -> io::Result<Self> {
        write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self {
            out,
            separator: "\n",
            arrows: 0,
            frames: FxHashMap::default(),
            frame_names: FxHashSet::default(),
        })
    }

    /// Writes the start of an event, and leaves its object open.
    fn open(&mut self, phase: char, track: Track, time: u64, name: &str) -> io::Result<()> {
        let (separator, time) = (std::mem::replace(&mut self.separator, ",\n"), Microseconds(time));
        write!(
            self.out,
            r#"{separator}{{"ph":"{phase}","pid":{},"tid":{},"ts":{time},"name":"#,
            track.pid, track.tid
        )?;
        Ok(serde_json::to_writer(&mut self.out, name)?)
    }

    fn member(
        &mut self,
        index: usize,
        key: impl fmt::Display,
        value: &impl Serialize,
    ) -> io::Result<()> {
        self.out.write_all(if index == 0 { b"" } else { b"," })?;
        serde_json::to_writer(&mut self.out, &format_args!("{key}"))?;
        self.out.write_all(b":")?;
        Ok(serde_json::to_writer(&mut self.out, value)?)
    }

    fn frame(&mut self, caller: u64, name: Rc<str>) -> u64 {
        let name = self.frame_names.get(&name).cloned().unwrap_or(name);
        self.frame_names.insert(Rc::clone(&name));
        let next = self.frames.len() as u64 + 1;
        *self.frames.entry((caller, name)).or_insert(next)
    }

    fn write_frames(&mut self) -> io::Result<()> {
        let mut frames = Vec::from_iter(self.frames.drain());
        frames.sort_unstable_by_key(|(_, id)| *id);
        write!(self.out, r#""stackFrames":{{"#)?;
        for (index, ((caller, name), id)) in frames.into_iter().enumerate() {
            let mut frame = json!({ "name": *name });
            if caller != 0 {
                frame["parent"] = caller.to_string().into();
            }
            self.member(index, id, &frame)?;
        }
        write!(self.out, "}},")
    }
}

impl<W: Write> Canvas for Chrome<W> {
    const IS_SORTED: bool = true;

    fn declare(&mut self, track: Track, kind: Kind, name: &str, _: Track) -> io::Result<()> {
        match kind {
            Kind::Counter | Kind::Bytes => return Ok(()),
            Kind::Process => self.open('M', track, 0, "process_name")?,
            Kind::Thread | Kind::Other => self.open('M', track, 0, "thread_name")?,
        }
        write!(self.out, r#","args":{}}}"#, json!({ "name": name }))
    }

    fn define_stack(&mut self, sites: &[Site]) -> u64 {
        let mut caller = 0;
        for site in sites {
            let key = (caller, Rc::from(site.to_string()));
            if self.frames.len() >= MAX_FRAMES && !self.frames.contains_key(&key) {
                return self.frame(caller, TOO_MANY.into());
            }
            caller = self.frame(caller, key.1);
        }
        caller
    }

    fn span(&mut self, track: Track, span: &Span, link: Link) -> io::Result<()> {
        let name = text(span.name);
        match span.end {
            _ if span.is_instant => self.open('i', track, span.start, &name)?,
            None => self.open('B', track, span.start, &name)?,
            Some(end) => {
                self.open('X', track, span.start, &name)?;
                write!(self.out, r#","dur":{}"#, Microseconds(end.saturating_sub(span.start)))?;
            }
        }
        if let Some(stack) = span.stack {
            write!(self.out, r#","sf":"{stack}""#)?;
        }
        write!(self.out, r#","cat":"{}","args":{{"#, span.category)?;
        let mut count = 0;
        span.details.each(|part, name, value| {
            count += 1;
            self.member(count - 1, format_args!("{}{name}", part.prefix()), value)
        })?;
        for (index, (name, fact)) in (count..).zip(span.origin.known_facts()) {
            self.member(index, name, &fact)?;
        }
        self.out.write_all(b"}}")?;

        // Each arrow has its own id, because all kernels of a graph come from one call.
        if let Link::Work { thread, launched, .. } = link {
            self.arrows += 1;
            for (phase, track, time) in [('s', thread, launched), ('f', track, span.start)] {
                self.open(phase, track, time, "launch")?;
                write!(self.out, r#","cat":"launch","id":{},"bp":"e"}}"#, self.arrows)?;
            }
        }
        Ok(())
    }

    fn counter(&mut self, track: Track, name: &str, time: u64, value: f64) -> io::Result<()> {
        self.open('C', track, time, name)?;
        write!(self.out, r#","args":{}}}"#, json!({ "value": value }))
    }

    fn finish(mut self, condition: &Condition) -> io::Result<()> {
        write!(self.out, "\n],")?;
        if !self.frames.is_empty() {
            self.write_frames()?;
        }
        writeln!(self.out, "\"otherData\":{}}}", json!(condition))
    }
}

#[test]
fn past_the_limit_new_stacks_share_one_frame_and_known_ones_keep_theirs() {
    let mut chrome = Chrome::new(io::sink()).unwrap();
    let site = |line| Site { function: b"f", file: b"a.py", line };
    let known = chrome.define_stack(&[site(1), site(2)]);
    let name = Rc::<str>::from("filler");
    chrome.frames.extend((3..=MAX_FRAMES as u64).map(|id| ((id, Rc::clone(&name)), id)));
    let ids = [3, 4].map(|line| chrome.define_stack(&[site(1), site(line), site(5)]));
    assert_eq!(ids, [chrome.frames[&(1, TOO_MANY.into())]; 2]);
    assert_eq!(chrome.define_stack(&[site(1), site(2)]), known);
    assert_eq!(chrome.frames.len(), MAX_FRAMES + 1);
}
