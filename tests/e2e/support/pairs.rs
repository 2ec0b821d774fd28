//! Joins begin and end events into calls and GPU operations, as docs/trace-format.md says.

use std::collections::HashMap;

use super::{Event, Trace};

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Without `Begin` or `_begin`.
    pub name: &'a str,
    pub begin: &'a Event,
    pub end: &'a Event,
}

impl Call<'_> {
    pub fn thread(&self) -> u64 {
        self.begin.number("thread_id")
    }

    pub fn correlation_id(&self) -> u64 {
        self.begin.number("correlation_id")
    }

    pub fn encloses(&self, inner: &Call) -> bool {
        self.thread() == inner.thread()
            && self.begin.time <= inner.begin.time
            && inner.end.time <= self.end.time
    }
}

/// A kernel, a copy or a fill.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    pub begin: &'a Event,
    pub end: &'a Event,
}

impl<'a> Operation<'a> {
    pub fn name(&self) -> &'a str {
        self.begin.text("kernel_name")
    }

    pub fn correlation_id(&self) -> u64 {
        self.begin.number("correlation_id")
    }

    pub fn is_kernel(&self) -> bool {
        self.begin.get("bytes").is_none()
    }
}

impl Trace {
    /// The finished calls of one function, in the order of their begin events.
    pub fn calls(&self, name: &str) -> Vec<Call<'_>> {
        self.pair_calls(|function| function == name).0
    }

    /// The finished calls of all functions with a prefix: `hip`, `hsa_`, `hsaKmt`, `__hip`.
    pub fn calls_of(&self, prefix: &str) -> Vec<Call<'_>> {
        self.pair_calls(|function| function.starts_with(prefix)).0
    }

    /// The begin events that have no end.
    pub fn unfinished_calls(&self) -> Vec<&Event> {
        self.pair_calls(|_| true).1
    }

    fn pair_calls(&self, wanted: impl Fn(&str) -> bool) -> (Vec<Call<'_>>, Vec<&Event>) {
        let mut calls = Vec::new();
        let mut stacks: HashMap<_, Vec<(&str, &Event)>> = HashMap::new();
        for event in &self.events {
            let Some((name, begins)) = call_edge(&event.name).filter(|(name, _)| wanted(name))
            else {
                continue;
            };
            let stack = stacks.entry((event.number("pid"), event.number("thread_id"))).or_default();
            if begins {
                stack.push((name, event));
            } else {
                let (open, begin) = stack.pop().unwrap_or_else(|| panic!("no begin: {event:?}"));
                assert_eq!(open, name, "calls do not nest: {begin:?} and {event:?}");
                calls.push(Call { name, begin, end: event });
            }
        }
        calls.sort_by_key(|call| call.begin.time);
        (calls, stacks.into_values().flatten().map(|(_, begin)| begin).collect())
    }

    /// In the order of their begin events. Every one must have both ends.
    pub fn operations(&self) -> Vec<Operation<'_>> {
        let key =
            |event: &Event| event.numbers(["pid", "agent_id", "queue_id", "correlation_id", "op"]);
        let mut operations = Vec::new();
        let mut open: HashMap<_, Vec<&Event>> = HashMap::new();
        for event in &self.events {
            if event.name == "hip_op_begin" {
                open.entry(key(event)).or_default().push(event);
            } else if event.name == "hip_op_end" {
                let begin = open.get_mut(&key(event)).and_then(Vec::pop);
                let begin = begin.unwrap_or_else(|| panic!("no begin: {event:?}"));
                operations.push(Operation { begin, end: event });
            }
        }
        if let Some(begin) = open.values().flatten().next() {
            panic!("no end: {begin:?}");
        }
        operations.sort_by_key(|operation| operation.begin.time);
        operations
    }

    pub fn kernels(&self) -> Vec<Operation<'_>> {
        self.operations().into_iter().filter(Operation::is_kernel).collect()
    }

    /// Copies and fills.
    pub fn copies(&self) -> Vec<Operation<'_>> {
        self.operations().into_iter().filter(|operation| !operation.is_kernel()).collect()
    }
}

/// The function that an event belongs to, and whether the event begins a call of it.
fn call_edge(event: &str) -> Option<(&str, bool)> {
    let (begin, end) = match event {
        _ if ["hsa", "MPI_", "nccl"].iter().any(|api| event.starts_with(api)) => ("_begin", "_end"),
        _ if event.starts_with("hipMemcpy_LaneLabel") => return None,
        _ => ("Begin", "End"),
    };
    let begun = event.strip_suffix(begin).map(|name| (name, true));
    begun.or_else(|| Some((event.strip_suffix(end)?, false)))
}
