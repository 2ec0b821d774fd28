//! The GPU's address space.
//!
//! User memory that is pinned as a buffer has a GPU address that differs from its CPU address, and
//! VRAM may be `PROT_NONE` at its GPU address, so the device never uses a GPU address directly.

use std::collections::BTreeMap;

use super::Fault;
use super::span::{Mapping, Plain, Span};
use super::svm::Svm;

pub enum Backing {
    /// A range of the device file, which starts at `offset`.
    File { mapping: Mapping, offset: u64 },
    /// A further address for a range of the device file that another buffer owns.
    Alias(Mapping),
    /// Pinned user memory, or doorbells.
    Host(Span),
    /// Only the host writes here.
    Registers,
}

pub struct Buffer {
    /// Zero if it has none yet.
    pub address: u64,
    pub size: u64,
    pub backing: Backing,
    /// The GPU in whose VRAM it lies.
    pub vram_of: Option<u32>,
}

#[derive(Default)]
pub struct Memory {
    /// By address, then handle: of two buffers at one address, the later one counts.
    buffers: BTreeMap<(u64, u64), Buffer>,
    addresses: BTreeMap<u64, u64>,
    last_handle: u64,
    /// A buffer hides these, as it may lie where the pages of a range once were.
    pub svm: Svm,
}

impl Memory {
    /// One zeroed buffer, for a test.
    #[cfg(test)]
    pub fn with_buffer(address: u64, size: u64) -> Self {
        let mut memory = Self::default();
        let backing = Backing::Host(Span::leak(size));
        memory.insert(Buffer { address, size, backing, vram_of: None });
        memory
    }

    /// Returns the buffer's handle.
    pub fn insert(&mut self, buffer: Buffer) -> u64 {
        self.last_handle += 1;
        self.addresses.insert(self.last_handle, buffer.address);
        self.buffers.insert((buffer.address, self.last_handle), buffer);
        self.last_handle
    }

    pub fn get(&self, handle: u64) -> Option<&Buffer> {
        self.buffers.get(&(*self.addresses.get(&handle)?, handle))
    }

    pub fn remove(&mut self, handle: u64) -> Option<Buffer> {
        self.buffers.remove(&(self.addresses.remove(&handle)?, handle))
    }

    /// The buffer that holds `address`, after its handle.
    pub fn find(&self, address: u64) -> Option<(u64, &Buffer)> {
        let (&(start, handle), buffer) = self.buffers.range(..=(address, u64::MAX)).next_back()?;
        (start != 0 && address - start < buffer.size).then_some((handle, buffer))
    }

    /// The GPU in whose VRAM this part of the device file lies.
    pub fn vram_at(&self, file_offset: u64) -> Option<u32> {
        let holds = |buffer: &&Buffer| {
            matches!(buffer.backing, Backing::File { offset, .. }
                if file_offset.wrapping_sub(offset) < buffer.size)
        };
        self.buffers.values().find(holds)?.vram_of
    }

    pub fn try_span(&self, address: u64, len: u64) -> Option<Span> {
        let Some((_, buffer)) = self.find(address) else { return self.svm.span(address, len) };
        let whole = match &buffer.backing {
            Backing::File { mapping, .. } | Backing::Alias(mapping) => mapping.span(),
            Backing::Host(span) => *span,
            Backing::Registers => return None,
        };
        whole.part(address - buffer.address, len)
    }

    pub fn span(&self, address: u64, len: u64) -> Result<Span, Fault> {
        self.try_span(address, len)
            .ok_or_else(|| Fault(format!("GPU memory fault: {len} bytes at {address:#x}")))
    }

    pub fn try_read<T: Plain>(&self, address: u64) -> Option<T> {
        Some(self.try_span(address, size_of::<T>() as u64)?.read(0))
    }

    pub fn read<T: Plain>(&self, address: u64) -> Result<T, Fault> {
        Ok(self.span(address, size_of::<T>() as u64)?.read(0))
    }

    pub fn copy(&self, destination: u64, source: u64, len: u64) -> Result<(), Fault> {
        if len > 0 {
            self.span(destination, len)?.copy_from(self.span(source, len)?);
        }
        Ok(())
    }

    pub fn fill(&self, destination: u64, len: u64, pattern: &[u8]) -> Result<(), Fault> {
        if len > 0 {
            self.span(destination, len)?.fill(pattern);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_access_outside_a_buffer_faults() {
        let memory = Memory::with_buffer(0x1000, 0x100);
        assert!(memory.span(0x10f8, 8).is_ok());
        assert!(memory.span(0xfff, 1).is_err());
        assert_eq!(
            memory.copy(0x10f9, 0x1000, 8),
            Err(Fault("GPU memory fault: 8 bytes at 0x10f9".into()))
        );
    }

    #[test]
    fn a_later_buffer_hides_an_earlier_one_until_it_is_freed() {
        let mut memory = Memory::with_buffer(0x1000, 8);
        memory.fill(0x1000, 8, &[7]).unwrap();
        let backing = Backing::Host(Span::leak(8));
        let handle = memory.insert(Buffer { address: 0x1000, size: 8, backing, vram_of: None });
        assert_eq!(memory.read::<u8>(0x1000), Ok(0));
        assert!(memory.remove(handle).is_some());
        assert!(memory.remove(handle).is_none());
        assert_eq!(memory.read::<u8>(0x1000), Ok(7));
    }

    #[test]
    fn a_buffer_without_an_address_does_not_make_null_valid() {
        assert!(Memory::with_buffer(0, 0x100).span(8, 8).is_err());
    }
}
