//! The registers that a kernel is given, from its descriptor, counted as rocprofiler-sdk counts them.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub vgpr: u32,
    pub agpr: u32,
    pub sgpr: u32,
    pub wave_size: u32,
    /// A workgroup may spread over the two compute units of a workgroup processor.
    pub wgp_mode: bool,
}

impl Registers {
    /// `gfx` is the agent's name, such as `gfx90a`.
    pub fn of(descriptor: &[u8; 64], gfx: &str) -> Self {
        const WAVE_32: u32 = 1 << 10;
        const WGP_MODE: u32 = 1 << 29;
        let word =
            |offset: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| descriptor[offset + byte]));
        let (resources_3, resources_1, properties) = (word(44), word(48), word(56));
        let (vector_blocks, scalar_blocks) = ((resources_1 & 0x3f) + 1, (resources_1 >> 6) & 0xf);
        let wave_size = if properties & WAVE_32 == 0 { 64 } else { 32 };
        let (vgpr, agpr) =
            if ["gfx90a", "gfx94", "gfx95"].iter().any(|family| gfx.starts_with(family)) {
                // One file, split at the accumulators' offset.
                let vgpr = ((resources_3 & 0x3f) + 1) * 4;
                (vgpr, (vector_blocks * 8).saturating_sub(vgpr))
            } else {
                let vgpr = vector_blocks * if wave_size == 32 { 8 } else { 4 };
                (vgpr, if gfx == "gfx908" { vgpr } else { 0 })
            };
        let sgpr = if gfx.starts_with("gfx1") { 128 } else { (scalar_blocks / 2 + 1) * 16 };
        Self { vgpr, agpr, sgpr, wave_size, wgp_mode: resources_1 & WGP_MODE != 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_counts_its_own_way() {
        let mut descriptor = [0; 64];
        (descriptor[44], descriptor[48]) = (2, 3 | 2 << 6);
        assert_eq!(
            Registers::of(&descriptor, "gfx90a"),
            Registers { vgpr: 12, agpr: 20, sgpr: 32, wave_size: 64, wgp_mode: false }
        );
        assert_eq!(
            Registers::of(&descriptor, "gfx908"),
            Registers { vgpr: 16, agpr: 16, sgpr: 32, wave_size: 64, wgp_mode: false }
        );
        (descriptor[51], descriptor[57]) = (0x20, 4);
        assert_eq!(
            Registers::of(&descriptor, "gfx1100"),
            Registers { vgpr: 32, agpr: 0, sgpr: 128, wave_size: 32, wgp_mode: true }
        );
    }
}
