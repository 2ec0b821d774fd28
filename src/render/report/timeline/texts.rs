//! The names and details of blocks, each stored once, up to a limit.

use std::hash::BuildHasher;

use rocprof_rs::text::printable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::details::Details;
use crate::render::report::json::script_json;
use crate::util::format::clipped;

const WIDTH: usize = 160;
/// Longer texts are known by their hash, so that they take no memory.
const LONGEST_KEY: usize = 1024;
/// The index of a text or of details that did not fit. Both lists start with an empty item.
pub const MISSING: usize = 0;

/// What room is wanted for, as the bytes of the page that may be in use by then.
#[derive(Clone, Copy)]
pub enum Claim {
    Details = 350_000,
    Name = 550_000,
    /// Either, for a span of a stretch.
    Kept = 800_000,
}

pub struct Texts {
    /// Something did not fit.
    pub is_short: bool,
    pub has_clipped: bool,
    texts: Vec<String>,
    /// Each has the indexes of a label and its value, in turn.
    lists: Vec<Vec<usize>>,
    text_indexes: FxHashMap<Vec<u8>, usize>,
    list_indexes: FxHashMap<Vec<usize>, usize>,
    bytes: usize,
}

impl Default for Texts {
    fn default() -> Self {
        Self {
            is_short: false,
            has_clipped: false,
            texts: vec![String::new()],
            lists: vec![Vec::new()],
            text_indexes: FxHashMap::default(),
            list_indexes: FxHashMap::default(),
            bytes: 0,
        }
    }
}

impl Texts {
    pub fn text(&mut self, text: &[u8], claim: Claim) -> usize {
        let hash = (text.len() > LONGEST_KEY).then(|| FxBuildHasher.hash_one(text).to_le_bytes());
        let key = hash.as_ref().map_or(text, |hash| hash);
        if let Some(&known) = self.text_indexes.get(key) {
            return known;
        }
        if !self.has_room(claim) {
            return MISSING;
        }
        let whole = printable(text);
        let shown = clipped(&whole, WIDTH).into_owned();
        self.has_clipped |= shown != whole;
        self.bytes += script_json(&shown).len() + 1;
        self.text_indexes.insert(key.to_vec(), self.texts.len());
        self.texts.push(shown);
        self.texts.len() - 1
    }

    pub fn details(&mut self, details: &Details, claim: Claim) -> usize {
        let texts = details.iter().flat_map(|(label, value)| [label, value.as_str()]);
        let list = Vec::from_iter(texts.map(|text| self.text(text.as_bytes(), claim)));
        if let Some(&known) = self.list_indexes.get(&list) {
            return known;
        }
        if !self.has_room(claim) {
            return MISSING;
        }
        self.bytes += script_json(&list).len() + 1;
        self.list_indexes.insert(list.clone(), self.lists.len());
        self.lists.push(list);
        self.lists.len() - 1
    }

    fn has_room(&mut self, claim: Claim) -> bool {
        let has_room = self.bytes < claim as usize;
        self.is_short |= !has_room;
        has_room
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    pub fn lists(&self) -> &[Vec<usize>] {
        &self.lists
    }
}
