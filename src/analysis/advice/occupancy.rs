//! How many waves of a kernel a GPU can hold at once. The figures are those of LLVM's `AMDGPUBaseInfo.cpp`.
//!
//! Scalar registers and barriers are left out, because they always allow seven waves on a SIMD.

use crate::trace::{Agent, ComputeUnits, KernelCode};

/// What the runtime does not report of a GPU.
#[derive(Clone, Copy)]
pub struct Model {
    units: ComputeUnits,
    /// Of one SIMD, for each work-item of a wave of 64. A wave of 32 has twice of this and the next.
    registers: u64,
    register_granule: u64,
    lds_granule: u64,
    /// Whether the accumulators take their room from the vector registers.
    shares_registers: bool,
}

/// How a kernel's workgroups fit a *unit*: the compute unit, or the pair of them, that one must stay in.
#[derive(Clone, Copy)]
pub struct Fit {
    pub units: u64,
    pub simds: u64,
    pub max_waves: u64,
    pub waves_per_group: u64,
    pub registers: u64,
    /// How many workgroups each resource allows on a unit.
    pub by_registers: u64,
    pub by_lds: u64,
    by_slots: u64,
    register_file: u64,
    register_granule: u64,
    lds_size: u64,
}

impl Model {
    /// `None` if we do not have its figures.
    pub fn of(agent: &Agent) -> Option<Self> {
        Self::new(str::from_utf8(&agent.gfx).ok()?, agent.units)
    }

    fn new(gfx: &str, units: ComputeUnits) -> Option<Self> {
        let (registers, register_granule, lds_granule) = match gfx.strip_prefix("gfx")? {
            "900" | "902" | "904" | "906" | "908" | "909" | "90c" => (256, 4, 512),
            "90a" | "940" | "941" | "942" => (512, 8, 512),
            "950" => (512, 8, 1280),
            "1010" | "1011" | "1012" | "1013" => (512, 4, 1024),
            "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => (512, 8, 1024),
            "1102" | "1103" | "1150" | "1152" | "1153" => (512, 8, 1024),
            "1100" | "1101" | "1151" | "1200" | "1201" => (768, 12, 1024),
            _ => return None,
        };
        // gfx908 has a second file, of the same size, for its accumulators.
        let shares_registers = gfx != "gfx908";
        let is_known = [units.count, units.simds, units.waves, units.lds].iter().all(|&it| it > 0);
        is_known.then_some(Self {
            units,
            registers,
            register_granule,
            lds_granule,
            shares_registers,
        })
    }

    /// `None` for what no GPU could run, as in a damaged trace.
    pub fn fit(&self, code: &KernelCode, group_items: u64, lds: u64) -> Option<Fit> {
        let scale = match code.wave_size {
            32 => 2,
            64 => 1,
            _ => return None,
        };
        let (register_file, register_granule) =
            (self.registers * scale, self.register_granule * scale);
        let registers = code.vgpr.saturating_add(if self.shares_registers { code.agpr } else { 0 });
        let allocated = registers.checked_next_multiple_of(register_granule)?;
        let joined = if code.wgp_mode { 2 } else { 1 };
        let ComputeUnits { count, simds, waves, lds: lds_size } = self.units;
        let [simds, max_waves, lds_size] =
            [simds, waves, lds_size].map(|it| u64::from(it) * joined);
        let waves_per_group = group_items.div_ceil(code.wave_size);
        let fit = Fit {
            units: u64::from(count) / joined,
            simds,
            max_waves,
            waves_per_group,
            registers,
            by_slots: max_waves.checked_div(waves_per_group)?,
            by_registers: register_file.checked_div(allocated)? * simds / waves_per_group,
            by_lds: lds_size
                .checked_div(lds.next_multiple_of(self.lds_granule))
                .unwrap_or(u64::MAX),
            register_file,
            register_granule,
            lds_size,
        };
        (fit.groups() > 0).then_some(fit)
    }
}

impl Fit {
    pub fn groups(&self) -> u64 {
        self.by_slots.min(self.by_registers).min(self.by_lds)
    }

    pub fn waves(&self) -> u64 {
        self.groups() * self.waves_per_group
    }

    /// The most registers of a work-item with which a unit could hold twice the workgroups.
    pub fn registers_for_twice(&self) -> u64 {
        let most = self.register_file / (2 * self.waves()).div_ceil(self.simds);
        most - most % self.register_granule
    }

    /// The same for the LDS of a workgroup, in bytes.
    pub fn lds_for_twice(&self) -> u64 {
        self.lds_size / (2 * self.groups())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waves on a unit's fullest SIMD.
    fn waves_per_simd(
        gfx: &str,
        [wave_size, wgp, vgpr, agpr, items, lds]: [u64; 6],
    ) -> Option<u64> {
        let (simds, waves, unit_lds) = match gfx {
            "gfx950" => (4, 32, 160 << 10),
            "gfx90a" | "gfx942" => (4, 32, 64 << 10),
            _ if gfx.starts_with("gfx9") => (4, 40, 64 << 10),
            _ if gfx.starts_with("gfx101") => (2, 40, 64 << 10),
            _ => (2, 32, 64 << 10),
        };
        let model = Model::new(gfx, ComputeUnits { count: 60, simds, waves, lds: unit_lds })?;
        let code = KernelCode { vgpr, agpr, wave_size, wgp_mode: wgp == 1, ..Default::default() };
        model.fit(&code, items, lds).map(|fit| fit.waves().div_ceil(fit.simds))
    }

    /// The waves are what clang 22 prints as the occupancy of such a kernel.
    #[test]
    fn each_family_agrees_with_the_compiler() {
        for (gfx, launch, waves) in [
            ("gfx906", [64, 0, 8, 0, 256, 0], 10),
            ("gfx906", [64, 0, 72, 0, 256, 0], 3),
            ("gfx908", [64, 0, 100, 100, 256, 0], 2),
            ("gfx90a", [64, 0, 8, 0, 64, 40_000], 1),
            ("gfx90a", [64, 0, 8, 0, 256, 12_000], 5),
            ("gfx90a", [64, 0, 72, 0, 256, 0], 7),
            ("gfx90a", [64, 0, 72, 100, 256, 0], 2),
            ("gfx942", [64, 0, 252, 100, 256, 0], 1),
            ("gfx950", [64, 0, 8, 0, 256, 40_000], 4),
            ("gfx1010", [32, 1, 72, 0, 64, 0], 14),
            ("gfx1030", [32, 1, 132, 0, 64, 0], 7),
            ("gfx1030", [64, 1, 132, 0, 64, 0], 3),
            ("gfx1100", [32, 1, 8, 0, 256, 40_000], 6),
            ("gfx1100", [32, 1, 132, 0, 64, 0], 10),
            ("gfx1100", [64, 0, 8, 0, 256, 40_000], 2),
            ("gfx1100", [64, 0, 132, 0, 64, 0], 5),
            ("gfx1102", [32, 1, 132, 0, 64, 0], 7),
            ("gfx1201", [32, 1, 100, 0, 256, 0], 12),
        ] {
            assert_eq!(waves_per_simd(gfx, launch), Some(waves), "{gfx}: {launch:?}");
        }
    }

    #[test]
    fn an_unknown_model_and_an_impossible_launch_have_no_figure() {
        assert_eq!(waves_per_simd("gfx1250", [32, 0, 8, 0, 64, 0]), None);
        for launch in [[0, 0, 8, 0, 64, 0], [64, 0, 0, 0, 64, 0], [64, 0, 8, 0, 0, 0]] {
            assert_eq!(waves_per_simd("gfx90a", launch), None);
        }
        assert_eq!(waves_per_simd("gfx90a", [64, 0, 256, 0, 1024, 0]), None);
    }
}
