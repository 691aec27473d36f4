//! A managing node and real controlled nodes on the simulated wire.

mod asynchronous;
mod boot;
mod data;
mod faults;
mod rig;
mod safety;

#[global_allocator]
static ALLOCATOR: tactum_sys::allocator::CountingAllocator =
    tactum_sys::allocator::CountingAllocator;
