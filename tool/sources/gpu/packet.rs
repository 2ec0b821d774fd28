//! AQL packets, as a queue's ring holds them.

use std::mem::offset_of;

use crate::format::operation::Geometry;

const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
const KERNEL: u8 = 2;
const BARRIER_AND: u8 = 3;
const AGENT_DISPATCH: u8 = 4;
const BARRIER_OR: u8 = 5;
/// The packet waits for all before it.
const BARRIER_BIT: u16 = 1 << 8;
const RELEASE_TO_SYSTEM: u16 = 2 << 11;

// AMD's formats of a vendor packet.
const PM4: u8 = 1;
const BARRIER_VALUE: u8 = 2;
const CLUSTER_DISPATCH: u8 = 3;
const INTERCEPT_MARKER: u8 = 0xfe;

/// Under the names of a kernel dispatch. Every type has its header and signal in these places.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Packet {
    pub header: u16,
    /// In a vendor's packet, the low byte is its format.
    setup: u16,
    workgroup: [u16; 3],
    reserved: u16,
    grid: [u32; 3],
    scratch: u32,
    lds: u32,
    pub kernel_object: u64,
    pub arguments: u64,
    /// Of a cluster dispatch.
    dependency: u64,
    pub signal: u64,
}

const _: () = assert!(size_of::<Packet>() == 64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    /// How gfx1250 launches.
    ClusterKernel,
    /// Commands for the packet processor, which may launch kernels that we cannot see.
    Pm4,
    /// Understood, and no kernel.
    Other,
    /// Also a dispatch that names no kernel: its error is the device's to report.
    Unknown,
}

impl Kind {
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::ClusterKernel)
    }
}

impl Packet {
    /// Completes `signal` once `dependency` is 0.
    pub fn relay(dependency: u64, signal: u64) -> Self {
        let (workgroup, reserved) = ([0, 0, dependency as u16], (dependency >> 16) as u16);
        let (header, grid) =
            (u16::from(BARRIER_AND) | RELEASE_TO_SYSTEM, [(dependency >> 32) as u32, 0, 0]);
        Self { header, workgroup, reserved, grid, signal, ..Self::default() }
    }

    /// Completes `signal` after all packets before it.
    pub fn marker(signal: u64) -> Self {
        Self { header: u16::from(BARRIER_AND) | BARRIER_BIT, signal, ..Self::default() }
    }

    pub fn kind(&self) -> Kind {
        match (self.header as u8, self.setup as u8) {
            (KERNEL, _) if self.kernel_object != 0 => Kind::Kernel,
            (VENDOR, CLUSTER_DISPATCH) if self.kernel_object != 0 => Kind::ClusterKernel,
            (VENDOR, PM4) => Kind::Pm4,
            (BARRIER_AND | AGENT_DISPATCH | BARRIER_OR, _)
            | (VENDOR, BARRIER_VALUE | INTERCEPT_MARKER) => Kind::Other,
            _ => Kind::Unknown,
        }
    }

    /// A dispatch that has no signal, as nearly all of HIP's are.
    #[inline(always)]
    pub fn is_bare_kernel(&self) -> bool {
        self.header as u8 == KERNEL && self.signal == 0
    }

    #[inline(always)]
    pub fn waits_its_turn(&self) -> bool {
        self.header & BARRIER_BIT != 0
    }

    /// Of a [`Kind::Kernel`]. A reference, since a copy would not fit into a launch's registers.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn geometry(&self) -> &Geometry {
        const {
            assert!(
                offset_of!(Packet, workgroup) + size_of::<Geometry>()
                    == offset_of!(Packet, kernel_object)
            )
        };
        // SAFETY: the two have the same fields in the same places.
        unsafe { &*std::ptr::from_ref(self).byte_add(offset_of!(Packet, workgroup)).cast() }
    }

    /// Of a [`Kind::ClusterKernel`], which has the counts and sizes of its clusters for a grid.
    pub fn cluster_geometry(&self) -> Geometry {
        let counts = [self.grid[0], self.grid[1] & 0xffff, self.grid[1] >> 16];
        let sizes = self.grid[2].to_le_bytes();
        let side = |axis: usize| {
            counts[axis].saturating_mul(u32::from(sizes[axis]) * u32::from(self.workgroup[axis]))
        };
        Geometry { grid: std::array::from_fn(side), ..*self.geometry() }
    }

    /// The signals that the GPU waits for before it goes on; 0 stands for none.
    pub fn dependencies(&self) -> [u64; 5] {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let first =
            pair(u32::from(self.reserved) << 16 | u32::from(self.workgroup[2]), self.grid[0]);
        match (self.header as u8, self.setup as u8) {
            (BARRIER_AND | BARRIER_OR, _) => [
                first,
                pair(self.grid[1], self.grid[2]),
                pair(self.scratch, self.lds),
                self.kernel_object,
                self.arguments,
            ],
            (VENDOR, BARRIER_VALUE) => [first, 0, 0, 0, 0],
            (VENDOR, CLUSTER_DISPATCH) => [self.dependency, 0, 0, 0, 0],
            _ => [0; 5],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[expect(unsafe_code)]
    fn from_words(words: [u64; 8]) -> Packet {
        // SAFETY: a packet is 64 bytes of integers.
        unsafe { std::mem::transmute(words) }
    }

    #[test]
    fn a_barrier_has_its_dependencies_in_words_one_to_five() {
        let handles = [1, 2, 3, 4, 5].map(|n| 0x7f12_3456_7800 + n * 64);
        let [a, b, c, d, e] = handles;
        assert_eq!(from_words([BARRIER_OR.into(), a, b, c, d, e, 0, 9]).dependencies(), handles);
        assert_eq!(Packet::relay(a, 9).dependencies(), [a, 0, 0, 0, 0]);
    }

    #[test]
    fn a_cluster_grid_is_count_times_cluster_size_times_workgroup() {
        let packet = from_words([
            0x0002_0040_0003_0000,
            0x0000_000a_0000_0003,
            0xff07_0504_000c_000b,
            0,
            0x1000,
            0,
            0,
            0,
        ]);
        assert_eq!(packet.kind(), Kind::ClusterKernel);
        assert_eq!(packet.cluster_geometry().grid, [10 * 4 * 64, 11 * 5 * 2, 12 * 7 * 3]);
    }
}
