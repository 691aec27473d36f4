mod ca;

#[global_allocator]
static ALLOCATOR: tactum_sys::allocator::CountingAllocator =
    tactum_sys::allocator::CountingAllocator;
