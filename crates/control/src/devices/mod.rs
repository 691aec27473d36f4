//! The devices that need no driver.

mod replay;
mod simulated;
mod sysfs;

pub(crate) use replay::supply;

use crate::Registry;

pub(crate) fn register(registry: &mut Registry) {
    for device in [simulated::adc(), simulated::dac(), replay::device_type(), sysfs::device_type()]
    {
        registry.add_device(device);
    }
}
