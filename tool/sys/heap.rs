//! The tracer's own heap.
//!
//! The program's `malloc` is no use to us: a signal handler that has interrupted it would deadlock,
//! and a sanitizer would report our blocks as the program's. This one takes no lock. A small block
//! has a power of two for its size and is kept for reuse; a large one is a mapping of its own.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::free_list::FreeList;
use super::memory::fresh_pages;
use super::{PAGE, sanitizer};

const SMALLEST: usize = 16;
const LARGEST: usize = 64 << 10;
/// Small blocks are cut from chunks of this many pages.
const CHUNK_PAGES: usize = 256;
/// Rust ends the process if an allocation fails, so this much is set aside for when `ulimit -v` is
/// reached. It takes no memory until then.
const RESERVE_PAGES: usize = 512;

#[repr(align(4096))]
struct Reserve(#[expect(dead_code, reason = "used by its address")] [u8; RESERVE_PAGES * PAGE]);

static mut RESERVE: Reserve = Reserve([0; _]);
static RESERVE_USED: AtomicUsize = AtomicUsize::new(0);
/// The address of the present chunk's first unused page, plus the number of such pages.
static UNUSED: AtomicUsize = AtomicUsize::new(0);
static FREE: [FreeList; LARGEST.ilog2() as usize + 1] = [const { FreeList::new() }; _];

pub struct Heap;

// SAFETY: a block has its layout's size and alignment, and is in one list or with one owner.
unsafe impl GlobalAlloc for Heap {
    // Tests count allocations by a breakpoint here.
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = block_size(layout);
        let block = match size {
            _ if layout.align() > PAGE => None,
            ..=LARGEST => FREE[size.ilog2() as usize].pop().or_else(|| cut_blocks(size)),
            _ => map(size / PAGE).or_else(|| from_reserve(size / PAGE)),
        };
        block.unwrap_or(ptr::null_mut())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let size = block_size(layout);
        let is_reserve = (block as usize).wrapping_sub(reserve() as usize) < RESERVE_PAGES * PAGE;
        // SAFETY: the caller got the block from `alloc` with this layout, and is done with it.
        unsafe {
            if size <= LARGEST {
                FREE[size.ilog2() as usize].push(block);
            } else if !is_reserve {
                libc::munmap(block.cast(), size);
            }
        }
    }
}

fn block_size(layout: Layout) -> usize {
    match layout.size().max(layout.align()).max(SMALLEST) {
        size @ ..=LARGEST => size.next_power_of_two(),
        size => size.next_multiple_of(PAGE),
    }
}

/// Returns one new block, and lists the others of its page as free.
#[cold]
fn cut_blocks(size: usize) -> Option<*mut u8> {
    let pages = size.div_ceil(PAGE);
    let first = from_chunk(pages).or_else(|| from_reserve(pages))?;
    for offset in (size..PAGE).step_by(size) {
        // SAFETY: the page is new, and chunks are never unmapped.
        unsafe { FREE[size.ilog2() as usize].push(first.add(offset)) };
    }
    Some(first)
}

fn from_chunk(pages: usize) -> Option<*mut u8> {
    let take = |unused: usize| (unused % PAGE >= pages).then(|| unused + pages * PAGE - pages);
    if let Ok(unused) = UNUSED.fetch_update(Relaxed, Relaxed, take) {
        return Some((unused / PAGE * PAGE) as *mut u8);
    }
    // What is left of the chunk before, or of another thread's new one, is never touched.
    let chunk = map(CHUNK_PAGES)?;
    sanitizer::add_roots(chunk, CHUNK_PAGES * PAGE);
    UNUSED.store(take(chunk as usize + CHUNK_PAGES)?, Relaxed);
    Some(chunk)
}

fn map(pages: usize) -> Option<*mut u8> {
    fresh_pages(pages * PAGE)
}

fn reserve() -> *mut u8 {
    (&raw mut RESERVE).cast()
}

fn from_reserve(pages: usize) -> Option<*mut u8> {
    let take = |used: usize| Some(used + pages).filter(|&used| used <= RESERVE_PAGES);
    let used = RESERVE_USED.fetch_update(Relaxed, Relaxed, take).ok()?;
    Some(reserve().wrapping_add(used * PAGE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_block_is_given_to_two_threads_or_misaligned() {
        let churn = |mark: u8| {
            let mut held = std::collections::VecDeque::new();
            for round in 0..20_000usize {
                let size = if round % 500 == 0 { 50 * round + 1 } else { round % 300 + 1 };
                let layout = Layout::from_size_align(size, 1 << (round % 8)).unwrap();
                // SAFETY: each block is used within its layout, and freed once.
                unsafe {
                    let block = Heap.alloc(layout);
                    assert!(!block.is_null() && (block as usize).is_multiple_of(layout.align()));
                    block.write_bytes(mark, size);
                    held.push_back((block, layout));
                    if let Some((block, layout)) = held.remove(round % 64) {
                        let content = std::slice::from_raw_parts(block, layout.size());
                        assert!(content.iter().all(|&byte| byte == mark));
                        Heap.dealloc(block, layout);
                    }
                }
            }
        };
        std::thread::scope(|scope| (1..=4).for_each(|mark| _ = scope.spawn(move || churn(mark))));
    }
}
