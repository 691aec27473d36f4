//! The code behind sub and aSub records.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tactum_core::{Instant, Nanos};
use tactum_epics::db::{Drivers, NoPlant, Problem, Routine, Signal};

/// What `-x` loads.
pub const EXIT_DATABASE: &str =
    r#"record(sub, "$(IOC):exit") { field(DESC, "Ends the IOC") field(SNAM, "exit") }"#;

/// The routine `exit`, which ends the IOC: in failure if its input A is not zero.
#[derive(Clone, Default)]
pub struct Exit {
    pub asked: Arc<AtomicBool>,
    failed: Arc<AtomicBool>,
}

impl Exit {
    pub fn is_failure(&self) -> bool {
        self.failed.load(Relaxed)
    }
}

impl Routine for Exit {
    fn call(&mut self, _: Instant, inputs: &[Vec<f64>], outputs: &mut [Vec<f64>]) -> bool {
        let is_set = |values: &[Vec<f64>]| values[0].first().is_some_and(|value| *value != 0.0);
        self.failed.store(is_set(inputs) || is_set(outputs), Relaxed);
        self.asked.store(true, Relaxed);
        true
    }
}

#[derive(Default)]
pub struct Routines {
    exit: Exit,
}

impl Routines {
    pub fn exit(&self) -> Exit {
        self.exit.clone()
    }
}

impl Drivers for Routines {
    fn period(&self) -> Option<Nanos> {
        None
    }

    fn signal(&mut self, address: &str, writes: bool) -> Result<Signal, Problem> {
        NoPlant.signal(address, writes)
    }

    fn routine(
        &mut self,
        name: &str,
        _: &[usize],
        _: &[usize],
    ) -> Option<Result<Box<dyn Routine>, Problem>> {
        (name == "exit").then(|| Ok(Box::new(self.exit()) as _))
    }
}
