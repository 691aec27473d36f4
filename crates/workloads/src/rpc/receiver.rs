//! From a call to an output.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tactum_corba::benchmark::Put;
use tactum_corba::exception::{Completed, ExceptionKind, SystemException};
use tactum_corba::server::{Servant, Upcall};
use tactum_core::Nanos;
use tactum_core::sync::lock;
use tactum_results::Limitation;
use tactum_sys::bell::Bell;
use tactum_sys::clock::Clock;
use tactum_sys::stream;

use super::cannot;
use crate::pins::{Driven, Pin};

/// The port of an edge's call. One to any other port sets no output.
pub(super) const EDGE_PORT: i16 = 1;

/// Only one thread writes it, so its lock never waits. It ends at its safe level.
struct Output(Mutex<Driven>);

impl Output {
    fn set(&self, active: bool) -> io::Result<()> {
        lock(&self.0).set(active)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = self.set(false);
    }
}

/// A `benchmark::Put` for one thread, whose pin is active while the latest value is not 0.
pub fn follower(pin: &Pin) -> Result<Arc<dyn Servant>, Limitation> {
    Ok(Arc::new(Follower(Output(pin.drive()?.into()))))
}

struct Follower(Output);

impl Servant for Follower {
    fn type_id(&self) -> &str {
        tactum_corba::benchmark::TYPE_ID
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        let written = OnceLock::new();
        Put(|_, value| _ = written.set(self.0.set(value != 0).is_ok())).dispatch(call)?;
        let failed = SystemException::new(ExceptionKind::Internal, Completed::Maybe);
        if written.get() == Some(&true) { Ok(()) } else { Err(failed) }
    }
}

/// Answers each edge's call with a pulse, and tells a supplier in this process when it began.
pub(super) struct Receiver {
    output: Output,
    pub written_at: Arc<AtomicI64>,
    /// The number of the edge that is on its way, or 0.
    pub awaited: AtomicU64,
    failure: OnceLock<io::ErrorKind>,
    arrived: Bell,
}

impl Receiver {
    pub fn new(pin: &Pin) -> Result<Self, Limitation> {
        Ok(Self {
            output: Output(pin.drive()?.into()),
            written_at: Arc::default(),
            awaited: AtomicU64::new(0),
            failure: OnceLock::new(),
            arrived: Bell::new().map_err(|error| cannot("start a receiver", error))?,
        })
    }

    pub fn deliver(&self, port: i16) {
        if port != EDGE_PORT {
            return;
        }
        let written = self.output.set(true);
        self.written_at.store(Clock::Monotonic.now().0, Relaxed);
        if let Err(error) = written.and(self.output.set(false)) {
            let _ = self.failure.set(error.kind());
        }
        self.awaited.store(0, Release);
        self.arrived.ring();
    }

    /// Until the awaited edge has been answered, which after a two-way call it has.
    pub fn wait(&self, timeout: Duration) -> io::Result<()> {
        let deadline = Clock::Monotonic.now() + Nanos::from(timeout);
        while self.awaited.load(Acquire) != 0 {
            let left = deadline - Clock::Monotonic.now();
            if left <= Nanos::ZERO {
                return Err(io::ErrorKind::TimedOut.into());
            }
            stream::wait(self.arrived.as_fd(), false, left);
            self.arrived.answer();
        }
        self.failure.get().map_or(Ok(()), |kind| Err((*kind).into()))
    }
}
