//! Every system call and all unsafe code, behind safe types.

#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("tactum runs on Linux only");
