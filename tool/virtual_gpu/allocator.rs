//! The layout of the device file, and the requests that hand out its pages.
//!
//! The file holds each GPU's doorbells, one page of registers, then buffers, whose offsets are never
//! reused. Requests work through the descriptor that they came on, which is known to be open.

use std::fs::File;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::fs::FileExt;

use super::abi::{AllocMemory, GemVa};
use super::memory::{Backing, Buffer, Memory};
use super::span::{Argument, Mapping, Span};
use super::topology::{MAX_GPUS, VRAM_BYTES};
use super::{Errno, PAGE, errno_of, os};

pub const FILE_BYTES: u64 = 1 << 56;
const REGISTERS_OFFSET: u64 = doorbell_offset(MAX_GPUS);
const FIRST_BUFFER_OFFSET: u64 = REGISTERS_OFFSET + (2 << 20);

const VRAM: u32 = 1 << 0;
const USER_POINTER: u32 = 1 << 2;
const DOORBELLS: u32 = 1 << 3;
const REGISTERS: u32 = 1 << 4;

/// A multiple of 4 GiB: for a GPU's first queue, libhsakmt 5.2 takes all of the low 32 bits of the
/// offset as the position within the doorbell page.
pub const fn doorbell_offset(gpu: u32) -> u64 {
    (gpu as u64) << 32
}

#[derive(Default)]
pub struct Allocator {
    pub memory: Memory,
    file_bytes_used: u64,
    vram_used: [u64; MAX_GPUS as usize],
}

impl Allocator {
    pub fn free_vram(&self, gpu: u32) -> u64 {
        VRAM_BYTES - self.vram_used[gpu as usize]
    }

    pub fn allocate(
        &mut self,
        file: RawFd,
        (gpu, doorbells): (u32, Span),
        argument: Argument,
        request: &mut AllocMemory,
    ) -> Result<(), Errno> {
        let AllocMemory { address, size, flags, .. } = *request;
        let vram_of = (flags & VRAM != 0).then_some(gpu);
        if size == 0 {
            return Err(libc::EINVAL);
        }
        if vram_of.is_some() && size > self.free_vram(gpu) {
            return Err(libc::ENOMEM);
        }
        let backing = if flags & USER_POINTER != 0 {
            // On input, the offset is the CPU address.
            Backing::Host(argument.follow(request.mmap_offset, size)?)
        } else if flags & DOORBELLS != 0 {
            Backing::Host(doorbells)
        } else if flags & REGISTERS != 0 {
            request.mmap_offset = REGISTERS_OFFSET;
            Backing::Registers
        } else {
            let offset = FIRST_BUFFER_OFFSET + self.file_bytes_used;
            let mapping = Mapping::new(file, offset, size).map_err(|_| libc::ENOMEM)?;
            self.file_bytes_used += size.next_multiple_of(PAGE);
            request.mmap_offset = offset;
            Backing::File { mapping, offset }
        };
        if vram_of.is_some() {
            self.vram_used[gpu as usize] += size;
        }
        request.handle = self.memory.insert(Buffer { address, size, backing, vram_of });
        Ok(())
    }

    pub fn free(&mut self, file: RawFd, handle: u64) -> Result<(), Errno> {
        let buffer = self.memory.remove(handle).ok_or(libc::EINVAL)?;
        if let Backing::File { offset, .. } = buffer.backing {
            os::punch_hole(file, offset, buffer.size);
        }
        if let Some(gpu) = buffer.vram_of.filter(|_| !matches!(buffer.backing, Backing::Alias(_))) {
            self.vram_used[gpu as usize] -= buffer.size;
        }
        Ok(())
    }

    /// ROCr's virtual-memory API, which `hipMallocAsync` uses in ROCm 7, exports a buffer from KFD as
    /// a dma-buf, imports it into DRM and gives it an address there. Here a dma-buf is a memfd of the
    /// buffer's size that starts with the device's inode and the buffer's DRM handle, which is its
    /// page number in the device file.
    pub fn export(&self, device_inode: u64, handle: u64) -> Result<RawFd, Errno> {
        let Some(&Buffer { size, backing: Backing::File { offset, .. }, .. }) =
            self.memory.get(handle)
        else {
            return Err(libc::EINVAL);
        };
        let page = u32::try_from(offset / PAGE).map_err(|_| libc::EINVAL)?;
        let dmabuf = os::memfd(c"virtual-gpu-dmabuf", size).map_err(errno_of)?;
        let ticket = [&device_inode.to_ne_bytes()[..], &page.to_ne_bytes()].concat();
        dmabuf.write_all_at(&ticket, 0).map_err(errno_of)?;
        Ok(dmabuf.into_raw_fd())
    }

    pub fn change_alias(&mut self, file: RawFd, request: GemVa) -> Result<(), Errno> {
        const MAP: u32 = 1;
        const UNMAP: u32 = 2;
        let GemVa { operation, address, size, .. } = request;
        match (operation, self.memory.find(address)) {
            (MAP, _) => {
                let offset = import_offset(request.handle).wrapping_add(request.offset);
                let backing = Backing::Alias(Mapping::new(file, offset, size).map_err(errno_of)?);
                let vram_of = self.memory.vram_at(offset);
                self.memory.insert(Buffer { address, size, backing, vram_of });
                Ok(())
            }
            (UNMAP, Some((handle, Buffer { backing: Backing::Alias(_), .. }))) => {
                self.free(file, handle)
            }
            _ => Err(libc::EINVAL),
        }
    }
}

/// The DRM handle of an exported buffer. Those of other processes are refused.
pub fn import(device_inode: u64, dmabuf: RawFd) -> Result<u32, Errno> {
    let dmabuf = File::from(os::duplicate(dmabuf, 3).map_err(errno_of)?);
    let (mut inode, mut page) = ([0; 8], [0; 4]);
    let read = dmabuf.read_exact_at(&mut inode, 0).and(dmabuf.read_exact_at(&mut page, 8));
    if read.is_err() || u64::from_ne_bytes(inode) != device_inode {
        return Err(libc::EINVAL);
    }
    Ok(u32::from_ne_bytes(page))
}

/// Where an imported buffer lies in the device file.
pub fn import_offset(handle: u32) -> u64 {
    u64::from(handle) * PAGE
}
