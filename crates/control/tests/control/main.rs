//! The control crate, from outside.

mod blocks;
mod loops;
mod marte;
mod plugins;

use tactum_sys::allocator::{CountingAllocator, allocations_in};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn allocations(work: impl FnOnce()) -> u64 {
    allocations_in(work).expect("the allocator counts")
}
