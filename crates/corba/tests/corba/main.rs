mod calls;
mod captures;
mod events;
mod lanes;
mod misuse;
mod properties;
mod references;
mod stage;
mod tao;

#[global_allocator]
static ALLOCATOR: tactum_sys::allocator::CountingAllocator =
    tactum_sys::allocator::CountingAllocator;
