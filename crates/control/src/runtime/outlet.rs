//! Where a thread's signals go once its outputs are written.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tactum_core::{Instant, Nanos};

use super::crossing::Sender;
use crate::record::Recorder;
use crate::{Input, ScalarType, Signals, Value};

/// How many clients may follow every cycle of one thread.
pub const TAP_LIMIT: usize = 16;

/// The signals at the end of a cycle.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub signals: Signals,
    pub number: u64,
    /// On the monotonic clock. `None` before the first cycle.
    pub due: Option<Instant>,
}

/// The readers' end of the snapshots. Reading writes to it, so it has cache lines of its own.
#[repr(align(128))]
pub struct Latest(pub triple_buffer::Output<Snapshot>);

/// Rows of the time and then the bits of each input's number.
pub struct Tap {
    pub inputs: Vec<Input>,
    pub queue: rtrb::Producer<u64>,
    pub dropped: Arc<AtomicU64>,
}

/// The signals are the recorder's first columns.
pub struct Recorded {
    pub recorder: Recorder,
    pub signals: Vec<Input>,
    /// The points of the parameters that follow them, in rising order.
    pub parameters: Vec<usize>,
}

pub struct Outlet {
    pub snapshots: triple_buffer::Input<Snapshot>,
    pub senders: Vec<Sender>,
    pub taps: Vec<Tap>,
    pub recorded: Option<Recorded>,
}

impl Outlet {
    #[inline]
    pub fn show(&mut self, signals: &Signals, number: u64, due: Instant) {
        self.senders.iter_mut().for_each(|sender| sender.send(signals));
        let snapshot = self.snapshots.input_buffer_mut();
        snapshot.signals.cells.copy_from_slice(&signals.cells);
        snapshot.signals.exact.copy_from_slice(&signals.exact);
        (snapshot.number, snapshot.due) = (number, Some(due));
        self.snapshots.publish();
        for tap in self.taps.iter_mut().filter(|tap| !tap.queue.is_abandoned()) {
            let numbers = tap.inputs.iter().map(|input| signals.number(*input).to_bits());
            match tap.queue.write_chunk_uninit(1 + tap.inputs.len()) {
                Ok(row) => drop(row.fill_from_iter([due.0 as u64].into_iter().chain(numbers))),
                Err(_) => drop(tap.dropped.fetch_add(tap.inputs.len() as u64, Relaxed)),
            }
        }
    }

    #[inline]
    pub fn record(&mut self, signals: &Signals, number: u64, at: Nanos, triggered: bool) {
        let Some(recorded) = self.recorded.as_mut().filter(|it| it.recorder.is_open()) else {
            return;
        };
        for (column, &input) in recorded.signals.iter().enumerate() {
            if input.len() == 1 && input.scalar_type == ScalarType::F64 {
                let number = signals.number(input);
                recorded.recorder.set_bits(column, &[number.to_bits()], !number.is_nan());
            } else {
                let values =
                    (0..input.len()).map_while(|index| signals.value(input.element(index)));
                recorded.recorder.set_array(column, Some(values));
            }
        }
        recorded.recorder.commit(number, at, triggered);
    }

    /// Takes the tap if there is room. What is left in its place is for another thread to drop.
    pub fn attach(&mut self, offered: &mut Option<Tap>) {
        let Some(tap) = offered.take() else { return };
        match self.taps.iter().position(|tap| tap.queue.is_abandoned()) {
            Some(free) => *offered = Some(std::mem::replace(&mut self.taps[free], tap)),
            None if self.taps.len() < TAP_LIMIT => self.taps.push(tap),
            None => *offered = Some(tap),
        }
    }
}

impl Recorded {
    pub fn set_parameter(&mut self, point: usize, numbers: &[f64]) {
        if let Ok(position) = self.parameters.binary_search(&point) {
            let values = numbers.iter().map(|number| Value::F64(*number));
            self.recorder.set_array(self.signals.len() + position, Some(values));
        }
    }
}
