//! The `tactum` command.

mod cli;

use std::ffi::OsString;
use std::process::ExitCode;

use tactum_host::{load, trace};
use tactum_sys::allocator::CountingAllocator;

/// Counts allocations in the cycle, so that every result shows that there were none.
#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    // Child processes are this program again, because a fork would cost the cycle page faults.
    match arguments.get(1).and_then(|first| first.to_str()) {
        Some(load::HELPER_ARGUMENT) => load::helper_main(&arguments[2..]),
        Some(trace::JANITOR_ARGUMENT) => trace::janitor_main(&arguments[2..]),
        Some(tactum_io::GUARDIAN_ARGUMENT) => tactum_io::guardian_main(),
        _ => cli::main(&arguments),
    }
}
