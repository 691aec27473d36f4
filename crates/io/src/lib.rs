//! Pins, interrupts and converters: GPIO, the parallel port, UIO, IIO and a software loopback.
//!
//! [`Devices`] opens what a [`Name`] names. Opening may allocate and take its time; afterwards
//! no method allocates or waits for an event. Transfers to a chip on I²C or SPI do take their time.
//!
//! An output is at its safe value when it has been opened and when it has been dropped. Not to
//! move it before the user has armed it is up to its owner.

mod devices;
mod error;
mod failsafe;
mod files;
mod gpio;
mod iio;
mod loopback;
mod name;
mod parport;
mod uio;

use std::io;
use std::os::fd::BorrowedFd;

use tactum_core::{Instant, Nanos};

pub use devices::{Device, Devices, Point};
pub use error::{Error, ErrorKind};
pub use failsafe::{Failsafe, GUARDIAN_ARGUMENT, Guardian, guardian_main};
pub use name::Name;

/// A pin is *active* when it is high, or low if its name says `+active-low`.
pub trait DigitalOutput: Send {
    fn set(&mut self, active: bool) -> io::Result<()>;

    /// `None` for the loopback, which ends with its process. Not for the cycle.
    fn failsafe(&self) -> io::Result<Option<Failsafe>>;
}

pub trait DigitalInput: Send {
    fn is_active(&mut self) -> io::Result<bool>;
}

/// The edges of a pin, or the interrupts of a device.
pub trait Interrupts: Send {
    /// The oldest event that has not been taken. It can be polled.
    fn next(&mut self) -> io::Result<Option<Event>>;

    /// Lets the device interrupt again. It is a step of its own so that an answer can go first.
    /// Call it before waiting on the descriptor, or else call `next` until it returns `None`.
    fn rearm(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Readable while there is an event. One that is only polled need not ask for it.
    fn descriptor(&self) -> BorrowedFd<'_>;

    /// The kernel's number for the interrupt, as in `/proc/interrupts`. Not for the cycle.
    fn irq(&self) -> Option<u32> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// When the kernel's handler ran, on the monotonic clock. UIO and the parallel port do not say.
    pub at: Option<Instant>,
    /// False for an edge that made the pin inactive.
    pub active: bool,
    /// Events since the previous one that will never be returned.
    pub lost: u64,
}

/// Some channels of one converter, in the order in which they were named.
pub trait AnalogInput: Send {
    /// Puts the oldest scan that has not been taken into `values`, one for each channel.
    /// A converter without a descriptor converts now, and always has a scan.
    fn next(&mut self, values: &mut [f64]) -> io::Result<Option<Scan>>;

    /// Readable while there is a scan.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;

    /// The time between scans, if the converter or its trigger states one.
    fn period(&self) -> Option<Nanos>;

    /// Of the channel with this index: `V`, `A`, `°C`, or empty.
    fn unit(&self, channel: usize) -> &'static str;

    /// The newest scan, and how many older ones were passed over for it.
    fn latest(&mut self, values: &mut [f64]) -> io::Result<Option<(Scan, u64)>> {
        let Some(mut newest) = self.next(values)? else { return Ok(None) };
        let mut passed = 0;
        // Bounded, because a converter may be faster than its reader.
        while passed < iio::BUFFERED_SCANS && self.descriptor().is_some() {
            let Some(scan) = self.next(values)? else { break };
            (newest, passed) = (Scan { lost: newest.lost + scan.lost, ..scan }, passed + 1);
        }
        Ok(Some((newest, passed)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scan {
    /// The driver's timestamp, on the monotonic clock, if it gives one.
    pub at: Option<Instant>,
    /// Scans that were dropped since the previous one, by the gap in the timestamps. Without
    /// timestamps or a period it is 1 whenever the kernel's buffer was full.
    pub lost: u64,
}

pub trait AnalogOutput: Send {
    /// A value beyond the range that the driver states is held at its end. One that is not
    /// finite, or that the driver refuses, is an error and changes nothing.
    fn set(&mut self, value: f64) -> io::Result<()>;

    fn unit(&self) -> &'static str;

    /// `None` for the loopback, which ends with its process. Not for the cycle.
    fn failsafe(&self) -> io::Result<Option<Failsafe>>;
}

/// Turns "nothing to read" into `None`.
fn unless_empty<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        read => read.map(Some),
    }
}
