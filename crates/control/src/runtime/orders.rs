//! Changes on their way to a real-time thread, and back to be dropped.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::{Duration, Instant};

use tactum_core::Nanos;

use super::outlet::Tap;
use crate::block::AnyTuning;

/// Room for some orders that were withdrawn from a thread that does not run.
const QUEUED: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commands {
    pub acknowledge: bool,
    pub state: Option<usize>,
    pub arm: Option<bool>,
    pub trigger: bool,
    pub fault: Option<&'static str>,
}

/// All that one thread does between the same two cycles.
#[derive(Default)]
pub struct Order {
    /// Each with its part.
    pub tunings: Vec<(usize, AnyTuning)>,
    /// New values of parameters, each with its point.
    pub recorded: Vec<(usize, Vec<f64>)>,
    pub commands: Commands,
    pub tap: Option<Tap>,
    /// When it was carried out, since the start of the run.
    pub at: Nanos,
    claim: Arc<AtomicU8>,
}

const PENDING: u8 = 0;
const TAKEN: u8 = 1;
const WITHDRAWN: u8 = 2;

pub struct Outbox {
    sent: rtrb::Producer<Order>,
    returned: rtrb::Consumer<Order>,
}

pub struct Inbox {
    sent: rtrb::Consumer<Order>,
    returned: rtrb::Producer<Order>,
}

pub fn channel() -> (Outbox, Inbox) {
    // The way back has room for all that can be under way, so the real-time thread drops none.
    let (there, back) = (rtrb::RingBuffer::new(QUEUED), rtrb::RingBuffer::new(2 * QUEUED + 2));
    (Outbox { sent: there.0, returned: back.1 }, Inbox { sent: there.1, returned: back.0 })
}

fn settle(claim: &AtomicU8, outcome: u8) -> u8 {
    claim
        .compare_exchange(PENDING, outcome, AcqRel, Acquire)
        .map_or_else(|earlier| earlier, |_| outcome)
}

impl Outbox {
    pub fn is_connected(&self) -> bool {
        !self.sent.is_abandoned()
    }
}

impl Inbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.sent.is_empty()
    }

    /// Takes one order at most, which bounds the work of a cycle.
    pub fn serve(&mut self, carry_out: impl FnOnce(&mut Order)) {
        if let Ok(mut order) = self.sent.pop() {
            if settle(&order.claim, TAKEN) == TAKEN {
                carry_out(&mut order);
            }
            let _ = self.returned.push(order);
        }
    }
}

/// Hands each order to its thread and waits for them. The first thread to take its order decides
/// for all; if none has in time, all are withdrawn and the result is `None`.
pub fn deliver(
    outboxes: &mut [Outbox],
    orders: Vec<(usize, Order)>,
    patience: Duration,
) -> Option<Vec<Order>> {
    for outbox in outboxes.iter_mut() {
        while outbox.returned.pop().is_ok() {}
    }
    let has_room = |outbox: &Outbox| !outbox.sent.is_full() && outbox.is_connected();
    if !orders.iter().all(|(thread, _)| outboxes.get(*thread).is_some_and(has_room)) {
        return None;
    }
    let (claim, count, began) = (Arc::<AtomicU8>::default(), orders.len(), Instant::now());
    for (thread, order) in orders {
        let _ = outboxes[thread].sent.push(Order { claim: Arc::clone(&claim), ..order });
    }
    let mut done = Vec::new();
    loop {
        let returned = outboxes.iter_mut().filter_map(|outbox| outbox.returned.pop().ok());
        done.extend(returned.filter(|order| Arc::ptr_eq(&order.claim, &claim)));
        if done.len() == count || began.elapsed() > patience {
            return (count == 0 || settle(&claim, WITHDRAWN) == TAKEN).then_some(done);
        }
        std::thread::sleep(
            (began.elapsed() / 4).clamp(Duration::from_micros(100), Duration::from_millis(5)),
        );
    }
}

impl Order {
    pub fn with_commands(commands: Commands) -> Self {
        Self { commands, ..Self::default() }
    }

    pub fn with_tap(tap: Tap) -> Self {
        Self { tap: Some(tap), ..Self::default() }
    }
}
