//! Adds the calls of MPI and RCCL to the totals, with their bytes and their kernels. They have a walk
//! of their own, since only they need their arguments.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::Collector;
use crate::analysis::stats::summary::Grouping;
use crate::analysis::stats::tally::{Durations, Group};
use crate::analysis::waits::REPLAYED;
use crate::trace::communication::{Part, Service, Stage, Step, Steps};
use crate::trace::{ApiName, Class, Domain, Extras, Item, Operation, Walk};

impl Collector<'_, '_> {
    pub(super) fn read_communication(&mut self, domains: &[Domain], extras: Extras) {
        let (trace, mut steps) = (self.trace, Steps::new(self.trace));
        let is_chosen =
            |api: &ApiName| domains.contains(&Domain::Api(*api)) && trace.has_calls(*api);
        let apis = Vec::from_iter(ApiName::COMMUNICATING.into_iter().filter(is_chosen));
        if apis.is_empty() {
            return;
        }
        let mut walk = Walk::of_communication(trace, apis).with(extras - Extras::LAUNCHES);
        if matches!(self.selection.by, Some(Grouping::Range | Grouping::Operator)) {
            walk.classes.push(Class::Roctx);
            walk.extras |= Extras::LAUNCHES;
        }
        // The events of requests follow their calls, and have no range or line of their own.
        let mut last_groups = FxHashMap::<(u32, u32), Group>::default();
        trace.for_each(&walk, |item| {
            if let Item::Call(call) = item {
                self.add_call(call);
                if let Some(grouper) = &mut self.grouper {
                    last_groups.insert((call.pid, call.tid), grouper.of_call(call, self.gpus));
                }
            }
            steps.add(item, |step| match step {
                Step::Part(part) if part.stage != Stage::Kernel => self.add_part(
                    part,
                    last_groups.get(&(part.seat.pid, part.tid)).copied().unwrap_or(0),
                ),
                Step::Kernel(kernel) => self.add_service(kernel),
                _ => {}
            });
        });
    }

    fn durations_of(
        &mut self,
        api: ApiName,
        start: u64,
        group: Group,
        name: &str,
    ) -> Option<&mut Durations> {
        let table = self.in_window(self.tables.calls[self.trace.api(api)?.index], start)?;
        let rows = &mut self.totals.durations[table].rows;
        let row = rows.index_of(group, name.as_bytes());
        Some(rows.at(row))
    }

    fn add_part(&mut self, part: &Part, group: Group) {
        let Some(row) = self.durations_of(part.seat.api(), part.time.start, group, part.function)
        else {
            return;
        };
        row.traffic.bytes = row.traffic.bytes.saturating_add(part.bytes());
        // What a call receives beside its send comes over the other direction of the link.
        if part.stage == Stage::Whole && !part.is_further && part.bytes() > 0 {
            row.traffic.add_size(&part.exchange);
            row.traffic.add_time(part.time.end - part.time.start);
        }
    }

    fn add_service(&mut self, kernel: &Operation) {
        let (trace, Some(Service { calls, is_continued })) = (self.trace, &kernel.context.service)
        else {
            return;
        };
        let group = match self.selection.by {
            Some(Grouping::Gpu | Grouping::Stream | Grouping::Graph) | None => 0,
            _ => self.grouper.as_mut().map_or(0, |it| it.of_operation(kernel, self.gpus)),
        };
        let (is_replayed, mut timed) = (kernel.context.graph.is_some(), Vec::new());
        for served in &**calls {
            let name = trace.function_name(ApiName::RCCL, served.function);
            let name =
                if is_replayed { Cow::Owned(name.to_owned() + REPLAYED) } else { name.into() };
            let Some(row) = self.durations_of(ApiName::RCCL, kernel.start, group, &name) else {
                return;
            };
            if is_replayed {
                row.sketch.add(0);
                row.traffic.bytes = row.traffic.bytes.saturating_add(served.exchange.bytes);
            }
            if !is_continued {
                row.traffic.add_size(&served.exchange);
            }
            if !timed.contains(&served.function) {
                timed.push(served.function);
                row.traffic.add_time(kernel.end - kernel.start);
                row.traffic.kernels += 1;
            }
        }
    }
}
