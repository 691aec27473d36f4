//! Ethernet POWERLINK V2. Nothing here does I/O: frames and the time go in, frames come out.

pub mod wire;
