//! Kernels that leave most of the GPU's waves or compute units unused.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::analysis::advice::inputs::Input;
use crate::analysis::advice::occupancy::{Fit, Model};
use crate::analysis::advice::suspects::Suspects;
use crate::analysis::advice::watcher::{Rule, Verdict, Watcher};
use crate::trace::{KernelCode, Operation, Process, Trace, Work};
use crate::util::format::{bytes, counted};

pub const RULE: Rule = Rule {
    name: "low-occupancy",
    needs: &[Input::Kernels],
    watch: |trace, process| Box::new(LowOccupancy::new(trace, process)),
};

/// Three waves of 64. A SIMD that has fewer has little to run while they wait for memory.
const ENOUGH_ITEMS_PER_SIMD: u64 = 192;
/// A kernel that is shorter gains little from a larger launch.
const LONG_NS: u64 = 100_000;
/// A kernel that only waits for a flag or stores a value needs fewer.
const WORKING_REGISTERS: u64 = 32;
const OLD_TRACE: &str = "the trace is too old to have the GPU's compute units; record it again";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Limit {
    Registers,
    Lds,
    Workgroup,
    Grid,
}

#[derive(Clone, Copy)]
struct Launch {
    code: KernelCode,
    fit: Fit,
    groups: u64,
    group_items: u64,
    lds: u64,
}

struct LowOccupancy<'t> {
    suspects: Suspects<'t, Limit, (Limit, Launch)>,
    process: &'t Process,
    is_simulated: bool,
    /// By agent.
    gpus: FxHashMap<u32, Gpu>,
}

struct Gpu {
    model: Option<Model>,
    /// Of the process's last kernel there.
    last_end: u64,
}

impl<'t> LowOccupancy<'t> {
    fn new(trace: &'t Trace, process: &'t Process) -> Self {
        let (suspects, is_simulated) = (Suspects::new(trace), trace.simulated());
        Self { suspects, process, is_simulated, gpus: FxHashMap::default() }
    }
}

impl<'t> Watcher<'t> for LowOccupancy<'t> {
    fn operation(&mut self, operation: &Operation<'t>) {
        let Operation { work, agent, start, end, kernels_since, .. } = *operation;
        let Work::Kernel { grid, workgroup, lds, .. } = work else { return };
        let gpu = self.gpus.entry(agent).or_insert_with(|| Gpu {
            model: self.process.agent(agent).and_then(Model::of),
            last_end: 0,
        });
        let is_alone = kernels_since == Some(start) && gpu.last_end <= start;
        gpu.last_end = end;
        self.suspects.examine(operation, |code| {
            let (workgroup, lds) = (workgroup.map(u64::from), lds.into());
            let group_items = workgroup.into_iter().try_fold(1, u64::checked_mul)?;
            let fit = gpu.model?.fit(&code, group_items, lds)?;
            let along = [0, 1, 2].map(|axis| grid[axis].div_ceil(workgroup[axis]));
            let groups = along.into_iter().try_fold(1, u64::checked_mul)?;
            let launch = Launch { code, fit, groups, group_items, lds };
            // On hardware the time shows the work, unless it is that of one wave, which may only wait.
            let shows_work = fit.registers >= WORKING_REGISTERS
                || (!self.is_simulated && (groups > 1 || fit.waves_per_group > 1));
            let limit = launch.limit(end - start >= LONG_NS && shows_work)?;
            // Small grids that run side by side fill the GPU together.
            (is_alone || !launch.fits_at_once()).then_some((limit, (limit, launch)))
        });
    }

    fn conclude(self: Box<Self>, verdict: &mut Verdict<'t>) {
        let unknown = self.gpus.iter().filter(|(_, gpu)| gpu.model.is_none());
        let reason = |(&id, _)| match self.process.agent(id) {
            Some(agent) if self.process.asked.is_some() => {
                format!("the limits of {} are not known", rocprof_rs::text::printable(&agent.gfx))
            }
            _ => OLD_TRACE.to_owned(),
        };
        verdict.unchecked.extend(BTreeSet::from_iter(unknown.map(reason)));
        self.suspects.conclude(verdict, |(limit, launch)| launch.explain(limit));
    }
}

impl Launch {
    /// A launch's shape alone is a fault only if the kernel `works`: trivial ones are small by right.
    fn limit(&self, works: bool) -> Option<Limit> {
        let Self { fit, code, .. } = self;
        let is_low = |items: u64| fit.groups() * items < ENOUGH_ITEMS_PER_SIMD * fit.simds;
        if is_low(fit.waves_per_group * code.wave_size) {
            // The compiler hands out spare registers when the LDS limits the waves anyway.
            Some(if fit.by_lds <= fit.by_registers { Limit::Lds } else { Limit::Registers })
        } else if works && self.groups <= fit.units / 2 {
            Some(Limit::Grid)
        } else {
            (works && is_low(self.group_items) && self.group_items <= code.wave_size / 2)
                .then_some(Limit::Workgroup)
        }
    }

    /// If so, room for more waves would stay empty.
    fn fits_at_once(&self) -> bool {
        self.groups <= self.fit.groups().saturating_mul(self.fit.units)
    }

    fn explain(&self, limit: Limit) -> (String, String) {
        let Self { code, fit, groups, group_items, lds } = *self;
        let unit = if code.wgp_mode { "workgroup processor" } else { "compute unit" };
        let held = format!("so a {unit} holds only {} of its {} waves", fit.waves(), fit.max_waves);
        let grid = format!(
            "The longest launch had only {} for the GPU's {}.",
            counted(groups, "workgroup"),
            counted(fit.units, unit)
        );
        let (mut seen, mut advice) = match limit {
            Limit::Registers => (
                format!("It is limited by registers: a work-item has {}, {held}.", fit.registers),
                format!(
                    "Twice the waves need {} registers or fewer. Unroll less, keep fewer values \
                     alive, or split the kernel. __launch_bounds__ can force the count down, but \
                     check that the kernel does not spill then.",
                    fit.registers_for_twice()
                ),
            ),
            Limit::Lds => (
                format!(
                    "It is limited by LDS: a workgroup of {group_items} has {}, {held}.",
                    bytes(lds as f64)
                ),
                format!(
                    "Twice the waves need {} of __shared__ memory or less in a workgroup. Use \
                     smaller tiles, or let a larger workgroup share them.",
                    bytes(fit.lds_for_twice() as f64)
                ),
            ),
            Limit::Workgroup => (
                format!(
                    "It is limited by its workgroup size: that is {group_items}, and a wave has room \
                     for {} work-items.",
                    code.wave_size
                ),
                format!("Launch workgroups of a multiple of {}, such as 256.", code.wave_size),
            ),
            Limit::Grid => (
                format!("{grid} No other kernel ran beside it."),
                "Split the work into more workgroups, join several launches into one, or run \
                 independent kernels on several streams."
                    .to_owned(),
            ),
        };
        if limit != Limit::Grid && self.fits_at_once() {
            seen += &format!(" {grid}");
            advice += " The grid must grow too, or the room that this makes stays empty.";
        }
        (seen, advice)
    }
}
