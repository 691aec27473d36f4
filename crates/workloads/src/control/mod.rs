//! The control workload: a loop file's threads on the engine, with a supervisor and a socket.

pub(crate) mod devices;
mod job;
pub mod operate;
pub mod paper;
mod probe;
mod simulation;
mod supervisor;

pub use job::ControlJob;
pub use simulation::Simulation;
pub use supervisor::{SUPERVISOR_ARGUMENT, supervisor_main};
use tactum_control::Registry;

/// Every built-in block and device.
pub fn registry() -> Registry {
    let mut registry = Registry::basic();
    registry.add_device(crate::epics_device());
    registry.add_device(crate::events::device());
    registry.add_block(crate::ioc::Dock::block_type(None));
    devices::register(&mut registry);
    registry.add_device(crate::powerlink::device::managing());
    registry.add_device(crate::powerlink::device::controlled());
    registry
}
