//! The wrappers, as far as the code that installs them has to know them.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::apis::{ApiId, GroupId};
use crate::settings::{Domains, Options, Settings};
use crate::sys::elf::Object;

/// The hooks of all APIs.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub described: &'static [Hook],
    pub observers: &'static [&'static [Observer]],
    pub borrowed: &'static [&'static [Borrowed]],
    /// Is given a slot that has no hook, and its number in the group's table.
    pub wrap_unknown: fn(GroupId, usize, &AtomicUsize, &Settings),
    /// Is shown a library before its symbols are redirected.
    pub prepare: fn(ApiId, &Object, &Settings),
}

impl Hooks {
    pub fn of(self, group: GroupId) -> impl Iterator<Item = &'static Hook> {
        self.described.iter().filter(move |hook| hook.group == group)
    }

    /// Puts all that is wanted of the hook's function before `original`, and returns what is to be
    /// called in its place.
    pub fn chain(self, hook: &Hook, original: usize, settings: &Settings) -> usize {
        let borrowed = self.borrowed.iter().copied().flatten().filter(|one| one.name == hook.name);
        borrowed.for_each(|one| one.address.store(original, Ordering::Release));
        let capturable = hook.capturable.as_ref().filter(|one| one.is_wanted(settings));
        let original = capturable.map_or(original, |one| one.wrap(original));
        let applies = |one: &&Observer| one.name == hook.name && (one.is_wanted)(settings);
        // The further symbols of a function have no slot, and may take other arguments.
        let lists = self.observers.iter().filter(|_| hook.slot.is_some());
        let observers = || lists.clone().copied().flatten().filter(applies);
        let marked = observers().next().map_or(original, |one| one.put_before(original, MARKER));
        let wrapped = if hook.is_wanted(settings) { hook.wrap(marked) } else { marked };
        observers().fold(wrapped, |next, one| one.put_before(next, OBSERVER))
    }

    /// The slots of the newest layout that we know of the group's table.
    pub fn known_slots(self, group: GroupId) -> usize {
        self.of(group).filter_map(|hook| hook.slot).max().map_or(0, |last| usize::from(last) + 1)
    }

    /// Wraps the slots of the group's table that follow the first `known`.
    pub fn wrap_rest(self, group: GroupId, slots: &[AtomicUsize], known: usize, with: &Settings) {
        for (number, slot) in slots.iter().enumerate().skip(known) {
            (self.wrap_unknown)(group, number, slot, with);
        }
    }
}

const OBSERVER: usize = 0;
const MARKER: usize = 1;

/// Code of ours around a function of HIP; see `sources::observer`.
pub struct Observer {
    pub name: &'static str,
    pub is_wanted: fn(&Settings) -> bool,
    /// The observer itself and its marker, and where each keeps the function that it calls.
    pub functions: [*const (); 2],
    pub next: &'static [AtomicUsize; 2],
}

#[expect(unsafe_code)]
// SAFETY: the pointers are the addresses of functions.
unsafe impl Sync for Observer {}

impl Observer {
    fn put_before(&self, next: usize, which: usize) -> usize {
        self.next[which].store(next, Ordering::Release);
        self.functions[which] as usize
    }
}

/// A function of HIP that we call ourselves; see `sources::observer`.
pub struct Borrowed {
    pub name: &'static str,
    pub address: &'static AtomicUsize,
}

/// A second wrapper, next to HIP, of a function whose work can be captured into a graph. It lies
/// below the first, so that it also sees the calls that are not recorded.
pub struct Capturable {
    pub is_copy: bool,
    pub wrapper: *const (),
    pub original: &'static AtomicUsize,
}

impl Capturable {
    /// It gives the node its stacks, and a copy its size.
    fn is_wanted(&self, settings: &Settings) -> bool {
        (self.is_copy && settings.domains.intersects(Domains::COPIES))
            || (settings.options.intersects(Options::STACKS)
                && settings.domains.intersects(Domains::GPU))
    }

    fn wrap(&self, original: usize) -> usize {
        self.original.store(original, Ordering::Release);
        self.wrapper as usize
    }
}

/// A wrapper and where it can be put. A function with several symbols has a hook for each.
pub struct Hook {
    pub name: &'static str,
    pub group: GroupId,
    /// In the newest layout of the table.
    pub slot: Option<u16>,
    /// What a library that has no table exports it as.
    pub symbol: Option<&'static str>,
    pub queues: bool,
    /// It begins or ends a capture, or launches a graph.
    pub concerns_graphs: bool,
    /// The numbers of other calls depend on it, so its wrapper decides itself whether to record.
    pub is_counted: bool,
    pub capturable: Option<Capturable>,
    pub wrapper: *const (),
    pub original: &'static AtomicUsize,
}

#[expect(unsafe_code)]
// SAFETY: the pointer is the address of a function.
unsafe impl Sync for Hook {}

impl Hook {
    /// Even when HIP calls are not recorded, those that queue work say whose it is and how large.
    pub fn is_wanted(&self, settings: &Settings) -> bool {
        let explains_work = self.group == GroupId::HIP_RUNTIME
            && self.queues
            && settings.domains.intersects(Domains::GPU);
        let is_asked = settings.domains.intersects(Domains::of_group(self.group)) || explains_work;
        (is_asked && (self.is_counted || settings.selects(self.name)))
            || (self.concerns_graphs && settings.domains.intersects(Domains::GPU))
    }

    /// Where the next function is kept, if `function` is this wrapper.
    pub fn beneath(&self, function: usize) -> Option<&'static AtomicUsize> {
        (self.wrapper as usize == function).then_some(self.original)
    }

    /// Makes the wrapper call `original`, and returns its address.
    pub fn wrap(&self, original: usize) -> usize {
        self.original.store(original, Ordering::Release);
        self.wrapper as usize
    }

    /// Puts the wrapper in a table's slot. A null slot stays null.
    pub fn wrap_slot(&self, slot: &AtomicUsize) {
        let original = slot.load(Ordering::Acquire);
        if original != 0 && original != self.wrapper as usize {
            slot.store(self.wrap(original), Ordering::Release);
        }
    }
}
