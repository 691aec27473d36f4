//! Controlled nodes and SDO, against a scripted managing node and against recorded ones.

mod bench;
mod chaining;
mod cycle;
mod recorded;
mod replay;
mod services;
mod transfers;

#[global_allocator]
static ALLOCATOR: tactum_sys::allocator::CountingAllocator =
    tactum_sys::allocator::CountingAllocator;
