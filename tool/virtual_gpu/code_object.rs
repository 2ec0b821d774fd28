//! Finds the name of a kernel. The loader copies a code object to the GPU with its ELF header and
//! dynamic symbols, so the symbol `NAME.kd` of a kernel descriptor can be looked up there.

use super::PAGE;
use super::abi::{ElfHeader, ElfSegment, ElfSymbol};
use super::memory::Memory;
use super::span::Plain;

const PT_DYNAMIC: u32 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;

/// ROCr's own copy and fill shaders have no ELF image around them, and so no name.
pub fn kernel_name(memory: &Memory, descriptor: u64) -> Option<Vec<u8>> {
    let (_, buffer) = memory.find(descriptor)?;
    let base = (buffer.address / PAGE..=descriptor / PAGE)
        .rev()
        .map(|page| page * PAGE)
        .find(|&address| memory.try_read(address) == Some(*b"\x7fELF"))?;
    Image { memory, base }.name_at(descriptor - base)
}

struct Image<'a> {
    memory: &'a Memory,
    base: u64,
}

impl Image<'_> {
    fn table<T: Plain>(&self, start: u64, count: u64) -> Option<impl Iterator<Item = T>> {
        let stride = size_of::<T>() as u64;
        let span =
            self.memory.try_span(self.base.checked_add(start)?, count.checked_mul(stride)?)?;
        Some((0..count).map(move |index| span.read(index * stride)))
    }

    fn dynamic_entry(&self, wanted: u64) -> Option<u64> {
        let header: ElfHeader = self.memory.try_read(self.base)?;
        let mut segments =
            self.table::<ElfSegment>(header.segments, header.segment_count.into())?;
        let dynamic = segments.find(|segment| segment.kind == PT_DYNAMIC)?;
        self.table::<[u64; 2]>(dynamic.address, dynamic.size / 16)?
            .find_map(|[tag, value]| (tag == wanted).then_some(value))
    }

    fn name_at(&self, address: u64) -> Option<Vec<u8>> {
        let symbol_count = self.table::<u32>(self.dynamic_entry(DT_HASH)?, 2)?.last()?;
        let (strings, strings_len) =
            (self.dynamic_entry(DT_STRTAB)?, self.dynamic_entry(DT_STRSZ)?);
        self.table::<ElfSymbol>(self.dynamic_entry(DT_SYMTAB)?, symbol_count.into())?
            .filter(|symbol| symbol.address == address)
            .find_map(|symbol| {
                let start = u64::from(symbol.name);
                let rest =
                    self.table(strings.checked_add(start)?, strings_len.checked_sub(start)?)?;
                let name: Vec<u8> = rest.take_while(|&byte| byte != 0).collect();
                name.strip_suffix(b".kd").map(<[u8]>::to_vec)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: u64 = 0x10000;

    fn image_with_a_descriptor_at(offset: u64) -> Memory {
        let memory = Memory::with_buffer(BASE, 3 * PAGE);
        let image = memory.span(BASE, 3 * PAGE).unwrap();
        image.write(0, ElfHeader { segments: 64, segment_count: 1, ..Default::default() });
        image.write(0, *b"\x7fELF");
        image.write(
            64,
            ElfSegment { kind: PT_DYNAMIC, address: 128, size: 64, ..Default::default() },
        );
        image.write(128, [DT_HASH, 256, DT_SYMTAB, 320, DT_STRTAB, 512, DT_STRSZ, 15]);
        image.write(256, [1u32, 2]);
        image.write(
            320,
            [1, 7].map(|name| ElfSymbol { name, address: offset, ..Default::default() }),
        );
        image.write(512, *b"\0other\0gemm.kd\0");
        memory
    }

    #[test]
    fn the_name_is_that_of_the_descriptor_symbol() {
        let memory = image_with_a_descriptor_at(0x2040);
        assert_eq!(kernel_name(&memory, BASE + 0x2040), Some(b"gemm".to_vec()));
        assert_eq!(kernel_name(&memory, BASE + 0x2080), None);
    }

    #[test]
    fn a_damaged_image_gives_no_name() {
        for field in [32, 64 + 16, 136, 152, 168, 184, 256] {
            let memory = image_with_a_descriptor_at(0x2040);
            memory.fill(BASE + field, 8, &[0xff]).unwrap();
            assert_eq!(kernel_name(&memory, BASE + 0x2040), None, "field at {field}");
        }
    }
}
