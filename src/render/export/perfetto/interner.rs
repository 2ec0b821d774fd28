//! Numbers the texts and stacks that events repeat, so that the file holds each only once.

use rustc_hash::FxHashMap;

use super::messages::{Callstack, Frame, InternedData, InternedString};
use crate::render::export::canvas::Site;
use crate::util::format::text;

/// Of the kinds of text of which a program can make up any number.
const MAX_TEXTS: usize = 16384;

#[derive(Default)]
pub struct Interner {
    event_names: Texts,
    values: Texts,
    functions: Texts,
    files: Texts,
    frames: FxHashMap<(u64, u64, u32), u64>,
    stack_count: u64,
    definitions: Option<Box<InternedData>>,
}

#[derive(Default)]
struct Texts(FxHashMap<Box<[u8]>, u64>);

impl Texts {
    fn number(&mut self, bytes: &[u8], define: impl FnOnce(InternedString)) -> u64 {
        if let Some(&iid) = self.0.get(bytes) {
            return iid;
        }
        let iid = self.0.len() as u64 + 1;
        self.0.insert(bytes.into(), iid);
        define(InternedString { iid, text: text(bytes).into_owned() });
        iid
    }

    fn number_if_room(&mut self, bytes: &[u8], define: impl FnOnce(InternedString)) -> Option<u64> {
        if self.0.len() < MAX_TEXTS {
            Some(self.number(bytes, define))
        } else {
            self.0.get(bytes).copied()
        }
    }
}

impl Interner {
    /// Of the numbers given out since the last call. They must not come after their first use.
    pub fn take_definitions(&mut self) -> Option<Box<InternedData>> {
        self.definitions.take()
    }

    pub fn event_name(&mut self, name: &[u8]) -> Option<u64> {
        let define = |new| self.definitions.get_or_insert_default().event_names.push(new);
        self.event_names.number_if_room(name, define)
    }

    pub fn value(&mut self, value: &str) -> Option<u64> {
        self.values.number_if_room(value.as_bytes(), |new| {
            self.definitions.get_or_insert_default().debug_annotation_string_values.push(new)
        })
    }

    pub fn stack(&mut self, sites: &[Site]) -> u64 {
        let new = self.definitions.get_or_insert_default();
        let frame_ids = sites.iter().map(|site| {
            let function_name_id =
                self.functions.number(site.function, |name| new.function_names.push(name));
            let source_path_iid = match site.file {
                b"" => 0,
                file => self.files.number(file, |path| new.source_paths.push(path)),
            };
            let (iid, line_number) = (self.frames.len() as u64 + 1, site.line);
            *self.frames.entry((function_name_id, source_path_iid, line_number)).or_insert_with(
                || {
                    new.frames.push(Frame { iid, function_name_id, source_path_iid, line_number });
                    iid
                },
            )
        });
        let frame_ids = frame_ids.collect();
        self.stack_count += 1;
        new.callstacks.push(Callstack { iid: self.stack_count, frame_ids });
        self.stack_count
    }
}
