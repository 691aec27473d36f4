//! Every system call and all unsafe code, behind safe types.

#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("tactum runs on Linux only");

pub mod allocator;
pub mod ascii;
pub mod batch;
pub mod bell;
pub mod bpf;
mod cache;
pub mod card;
pub mod card_clock;
pub mod clock;
pub mod device;
pub mod ethtool;
pub mod fuzzing;
pub mod handover;
pub mod inet;
pub mod kernel_log;
pub mod library;
pub mod lock;
pub mod mapping;
pub mod memory;
pub mod namespace;
pub mod packet;
pub mod partition;
pub mod pins;
pub mod plugin;
pub mod poll;
pub mod process;
pub mod reactor;
mod residence;
pub mod ring;
pub mod sched;
pub mod signal;
pub mod socket;
pub mod sockopt;
pub mod storage;
pub mod stream;
pub mod tap;
pub mod tracefs;
pub mod xdp;

/// Turns the -1 of a system call into its error.
#[inline]
fn checked(result: impl TryInto<usize>) -> std::io::Result<usize> {
    result.try_into().map_err(|_| std::io::Error::last_os_error())
}
