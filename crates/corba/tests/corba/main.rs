mod calls;
mod captures;
mod events;
mod idl;
mod lanes;
mod misuse;
mod naming;
mod probe;
mod properties;
mod references;
mod stage;
mod tao;

#[global_allocator]
static ALLOCATOR: tactum_sys::allocator::CountingAllocator =
    tactum_sys::allocator::CountingAllocator;
