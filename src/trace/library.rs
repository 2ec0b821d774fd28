//! Lets the traces of many hosts share one parsed copy of what their metadata has in common.

use std::rc::Rc;

use memchr::memmem;

use super::schema::{Schema, Vocabulary};
use super::tsdl::SyntaxError;

/// With more traces than this, each keeps as little as it can.
pub const FEW_TRACES: usize = 8;
const LABELS: [&[u8]; 2] = [b"/* kernel labels */\n", b"} := label_t;\n"];
const PLAIN_LABELS: &[u8] = b"typealias u32 := label_t;\n";

/// Each vocabulary with the text that it was parsed from. A release has one.
#[derive(Default)]
pub struct Library(Vec<(Vec<u8>, Rc<Vocabulary>)>);

impl Library {
    /// The kernels' names differ between hosts, and are left out: the table of names has them too.
    pub(super) fn parse(&mut self, source: &[u8]) -> Result<Schema, SyntaxError> {
        // An error must name its place in the file as it is.
        self.share(source).map_or_else(|| Schema::parse(source), Ok)
    }

    fn share(&mut self, source: &[u8]) -> Option<Schema> {
        let start = memmem::find(source, LABELS[0])?;
        let end = start + memmem::find(&source[start..], LABELS[1])? + LABELS[1].len();
        let (head, rest) = (&source[..start], &source[end..]);
        let mut own = Schema::parse_head(head).ok()?;
        let is_same = |(text, known): &&(Vec<u8>, Rc<Vocabulary>)| {
            text == rest && known.has_apis_of(&own.vocabulary)
        };
        match self.0.iter().find(is_same) {
            Some((_, known)) => own.vocabulary = Rc::clone(known),
            None => {
                own = Schema::parse(&[head, PLAIN_LABELS, rest].concat()).ok()?;
                self.0.push((rest.to_vec(), Rc::clone(&own.vocabulary)));
            }
        }
        Some(own)
    }
}
