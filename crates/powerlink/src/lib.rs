//! Ethernet POWERLINK V2. Nothing here does I/O: frames and the time go in, frames come out.

pub mod analyze;
pub mod backup;
pub mod cn;
pub mod dictionary;
pub mod files;
pub mod mn;
pub mod network;
pub mod pdo;
pub mod queue;
pub mod sdo;
pub mod station;
pub mod threshold;
pub mod wire;
