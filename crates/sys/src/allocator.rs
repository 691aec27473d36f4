//! Counting each thread's calls of the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

/// The system's allocator, counting. It neither aborts nor prints, so it is fit for production.
pub struct CountingAllocator;

/// How often `work` allocated or freed on this thread. `None` unless [`CountingAllocator`] is the
/// program's allocator.
pub fn allocations_in(work: impl FnOnce()) -> Option<u64> {
    let at_first = CALLS.get();
    drop(std::hint::black_box(Box::new(0)));
    let before = CALLS.get();
    work();
    (before != at_first).then(|| CALLS.get() - before)
}

fn count() {
    CALLS.set(CALLS.get() + 1);
}

// SAFETY: every call is passed on unchanged to `System`, which keeps the contract. The counter
// has no destructor and needs no allocation.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count();
        // SAFETY: the caller's guarantees are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count();
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count();
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count();
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
