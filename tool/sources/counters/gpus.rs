//! The GPUs that a process sees, numbered as in the trace, and their counters.

use std::env;
use std::fmt::Write;

use super::name::{self, CounterName};
use super::sdk::{Agent, Counter, Result, Sdk};
use crate::sys::wsl;

#[derive(Clone, Debug)]
pub struct Gpu {
    pub index: u32,
    pub agent: Agent,
}

impl Gpu {
    /// The GPUs in the HSA runtime's order. The SDK lists them in the machine's order, and has to
    /// be told its GPUs before that runtime can be asked.
    pub fn all(sdk: &Sdk) -> Result<Vec<Self>> {
        let order = env::var("ROCR_VISIBLE_DEVICES").unwrap_or_default();
        let mut agents = sdk.gpus()?;
        agents.retain(|agent| agent.visible);
        agents.sort_by_key(|agent| (position_in(&order, agent), agent.ordinal));
        Ok((0..).zip(agents).map(|(index, agent)| Self { index, agent }).collect())
    }

    /// Those that exist of the GPUs with these indexes, or all if none is given. At least one.
    pub fn select(sdk: &Sdk, indexes: &[u32]) -> Result<Vec<Self>> {
        let mut gpus = Self::all(sdk)?;
        let Some(last) = gpus.last().map(|gpu| gpu.index) else {
            let message = "rocprofiler-sdk finds no GPU: check /dev/kfd and ROCR_VISIBLE_DEVICES, \
                           or try --virtual-gpu";
            let message = if wsl::is_driver() { wsl::NO_COUNTERS } else { message };
            return Err(message.to_owned().into());
        };
        if let Some(index) = indexes.iter().min().filter(|&&index| index > last) {
            return Err(no_such_gpu(*index, last).into());
        }
        gpus.retain(|gpu| indexes.is_empty() || indexes.contains(&gpu.index));
        Ok(gpus)
    }

    /// The SDK's description of each name, in the same order.
    pub fn resolve(&self, sdk: &Sdk, names: &[CounterName]) -> Result<Vec<Counter>> {
        let known = sdk.counters(&self.agent)?;
        let resolve = |name: &CounterName| {
            let wanted = name.in_sdk();
            known.iter().find(|counter| counter.name == wanted).cloned().ok_or_else(|| {
                let nearest = name::nearest(&wanted, known.iter().map(|c| c.name.as_str()), 3);
                let (index, gfx, nearest) = (self.index, &self.agent.gfx, nearest.join(", "));
                format!(
                    "GPU {index} ({gfx}) has no counter {name}: the nearest are {nearest} \
                     (--list-counters shows all)"
                )
                .into()
            })
        };
        names.iter().map(resolve).collect()
    }
}

pub fn no_such_gpu(index: u32, last: u32) -> String {
    format!("there is no GPU {index}: the last one is GPU {last}")
}

fn position_in(visible_devices: &str, agent: &Agent) -> Option<usize> {
    visible_devices.split(',').map(str::trim).position(|item| match item.strip_prefix("GPU-") {
        Some(uuid) => u64::from_str_radix(uuid, 16) == Ok(agent.uuid),
        None => item.parse() == Ok(agent.ordinal),
    })
}

/// Teaches the SDK the events that are given by number. Call it before any use of a counter.
pub fn define_events(sdk: &Sdk, gpus: &[Gpu], names: &[CounterName]) -> Result<()> {
    let mut targets: Vec<_> = gpus.iter().map(|gpu| gpu.agent.gfx.as_str()).collect();
    targets.sort_unstable();
    targets.dedup();
    let mut definitions = String::new();
    for (position, name) in names.iter().enumerate() {
        if let CounterName::Event(block, event) = name
            && !names[..position].contains(name)
        {
            let _ = writeln!(
                definitions,
                "  - {{name: {}, description: Event {event} of {block}, definitions: \
                 [{{architectures: [{}], block: {block}, event: {event}}}]}}",
                name.in_sdk(),
                targets.join(", ")
            );
        }
    }
    if definitions.is_empty() {
        return Ok(());
    }
    sdk.add_definitions(&format!("rocprofiler-sdk:\n  counters:\n{definitions}"))
}
