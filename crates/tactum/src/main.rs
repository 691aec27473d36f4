//! The `tactum` command.

use std::process::ExitCode;

use tactum::control::{self, CountingAllocator};

/// Counts allocations in the cycle, so that every result shows that there were none.
#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    control::main(&control::registry())
}
