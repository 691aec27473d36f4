//! What records reach outside the database: signals, and the user's routines.

use tactum_core::{Instant, Nanos, Refused};

/// Answers while a database is loaded.
pub trait Drivers {
    /// The period of the thread that has the plant. `None` without a plant.
    fn period(&self) -> Option<Nanos>;

    /// The signal that a record with DTYP `Signal` names after `@`.
    fn signal(&mut self, address: &str, writes: bool) -> Result<Signal, Refused>;

    /// A fresh instance of a routine, or `None` if there is none of that name.
    fn routine(&mut self, wanted: &Wanted<'_>) -> Option<Result<Box<dyn Routine>, Refused>>;
}

/// What a sub or aSub record asks for.
pub struct Wanted<'a> {
    /// SNAM
    pub name: &'a str,
    /// What `info(block, …)` says.
    pub settings: &'a str,
    /// Of the record's SCAN.
    pub period: Option<Nanos>,
    /// The most elements that each of A, B, … can hold.
    pub inputs: &'a [usize],
    /// The same for VAL, or for VALA, VALB, …
    pub outputs: &'a [usize],
}

#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub number: u32,
    pub length: usize,
}

/// The signals, in the cycle.
pub trait Plant {
    /// Appends the signal's elements, for which there is room. False if it is invalid.
    fn read(&mut self, signal: u32, values: &mut Vec<f64>) -> bool;

    /// False if the values are refused.
    fn write(&mut self, signal: u32, values: &[f64]) -> bool;
}

/// The code behind a sub or aSub record. It runs in the cycle.
pub trait Routine: Send {
    /// Each output holds its last values, and may change its length within its capacity. False
    /// raises the record's BRSV, and nothing is written.
    fn call(&mut self, now: Instant, inputs: &[Vec<f64>], outputs: &mut [Vec<f64>]) -> bool;
}

/// For a database with neither signals nor routines.
pub struct NoPlant;

impl Drivers for NoPlant {
    fn period(&self) -> Option<Nanos> {
        None
    }

    fn signal(&mut self, _: &str, _: bool) -> Result<Signal, Refused> {
        Err(Refused::new("there are no signals", "name the file that has them with --loop"))
    }

    fn routine(&mut self, _: &Wanted<'_>) -> Option<Result<Box<dyn Routine>, Refused>> {
        None
    }
}

impl Plant for NoPlant {
    fn read(&mut self, _: u32, _: &mut Vec<f64>) -> bool {
        false
    }

    fn write(&mut self, _: u32, _: &[f64]) -> bool {
        false
    }
}
