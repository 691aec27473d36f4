//! Every system call and all unsafe code, behind safe types.

#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("tactum runs on Linux only");
pub mod mapping;
pub mod namespace;
pub mod process;
pub mod socket;
pub mod storage;
pub mod clock;
pub mod lock;
pub mod memory;
pub mod poll;
pub mod sched;
pub mod signal;
pub mod tracefs;
pub mod ethtool;
pub mod kernel_log;
pub mod batch;
pub mod bpf;
pub mod device;
pub mod packet;
pub mod sockopt;
pub mod xdp;
pub mod allocator;
