//! Chooses rows, and reads them.

use std::convert::Infallible;

use wildmatch::WildMatch;

use super::{KernelRow, Row, order};
use crate::trace::{Domain, Extras, Item, KernelNames, Trace, Walk, Window};
use crate::util::format::text;

#[derive(Default)]
pub struct Query {
    pub domains: Vec<Domain>,
    /// Also take the events of unknown kinds that share a file with the things of those domains.
    pub takes_unknown_events: bool,
    pub window: Window,
    pub kernel_names: KernelNames,
    /// An empty list lets everything pass, here and in the next two.
    pub pids: Vec<u32>,
    pub tids: Vec<u32>,
    pub names: Vec<WildMatch>,
}

impl Query {
    pub fn of(domains: &[Domain]) -> Self {
        Self { domains: domains.to_vec(), ..Self::default() }
    }

    /// Visits the rows in the order of their starts, until `visit` fails. It takes two passes.
    pub fn by_start<'t, E>(
        &self,
        trace: &'t Trace,
        visit: impl FnMut(Row<'t>) -> Result<(), E>,
    ) -> Result<(), E> {
        let walk = Walk::of_domains(&self.domains).with(Extras::ARGUMENTS | Extras::CONTEXTS);
        let make = |item: Item<'t, '_>| Row::new(trace, self.kernel_names, item);
        order::by_start(trace, walk, self.filter(trace), make, visit)
    }

    /// The same rows in the order of their ends, which takes one pass.
    pub fn by_end<'t, E>(
        &self,
        trace: &'t Trace,
        mut visit: impl FnMut(&Row<'t>) -> Result<(), E>,
    ) -> Result<(), E> {
        let extras = Extras::ARGUMENTS | Extras::CONTEXTS | Extras::IN_STEP;
        self.walk(trace, extras, |item| visit(&Row::new(trace, self.kernel_names, item)))
    }

    /// Visits the kernels in the order of their starts.
    pub fn kernels<'t, E>(
        &self,
        trace: &'t Trace,
        mut visit: impl FnMut(KernelRow<'t>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.by_start(
            trace,
            |row| if let Row::Kernel(kernel) = row { visit(kernel) } else { Ok(()) },
        )
    }

    /// Faster than [`Self::by_end`], by what `extras` leaves out.
    pub fn skim_with<'t>(&self, trace: &'t Trace, extras: Extras, mut visit: impl FnMut(Row<'t>)) {
        let Ok(()) = self.walk(trace, extras, |item| {
            visit(Row::new(trace, self.kernel_names, item));
            Ok::<_, Infallible>(())
        });
    }

    fn walk<'t, E>(
        &self,
        trace: &'t Trace,
        extras: Extras,
        mut visit: impl FnMut(Item<'t, '_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut walk = Walk::of_domains(&self.domains);
        walk.extras.set(Extras::IN_STEP, self.kernel_names == KernelNames::Range);
        let is_chosen = self.filter(trace);
        trace.walk(&walk.with(extras), |item| if is_chosen(item) { visit(item) } else { Ok(()) })
    }

    fn filter<'t>(&self, trace: &'t Trace) -> impl Fn(Item<'t, '_>) -> bool {
        let window = self.window.within(trace);
        let is_narrowed = !(self.pids.is_empty() && self.tids.is_empty() && self.names.is_empty());
        move |item| {
            // A walk visits only the calls that it was asked for.
            (matches!(item, Item::Call(_))
                || self.domains.contains(&item.domain())
                || self.takes_unknown_events && matches!(item, Item::Other(..)))
                && window.contains(&item.times().0)
                && (!is_narrowed || self.matches(&Row::new(trace, self.kernel_names, item)))
        }
    }

    fn matches(&self, row: &Row) -> bool {
        (self.pids.is_empty() || self.pids.contains(&row.pid()))
            && (self.tids.is_empty() || row.tid().is_some_and(|tid| self.tids.contains(&tid)))
            && (self.names.is_empty()
                || self.names.iter().any(|pattern| pattern.matches(&text(row.name()))))
    }
}
