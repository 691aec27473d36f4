//! Answering each edge or interrupt with a pulse.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tactum_core::{Instant, Nanos};
use tactum_io::{Event, Interrupts};
use tactum_rt::{Cycle, Task, Timing, Wait, Wake};
use tactum_sys::clock::Clock;

use super::stimulus::Unanswered;
use super::{Driven, Fault, Lent, Recorded, Shown};

/// An edge that is younger than this when the run ends was on its way, and is not lost.
const IN_FLIGHT: Nanos = Nanos::from_millis(50);

#[derive(Default)]
pub(super) struct Tally {
    pub answered: AtomicU64,
    pub lost: AtomicU64,
    /// Interrupts that no stimulus had asked for.
    pub stray: AtomicU64,
    pub fault: Fault,
}

pub(super) struct Responder {
    source: Lent<dyn Interrupts>,
    pin: Driven,
    width: Nanos,
    unanswered: Option<Unanswered>,
    polls: bool,
    polled: Option<io::Result<Event>>,
    /// Whether the pin is still active from the previous answer.
    active: bool,
    start: Option<Instant>,
    counting: bool,
    series: Recorded<4>,
    tally: Arc<Tally>,
}

impl Responder {
    pub fn new(
        source: Lent<dyn Interrupts>,
        (pin, width): (Driven, Nanos),
        unanswered: Option<Unanswered>,
        timing: &Timing,
    ) -> (Self, Shown, Arc<Tally>) {
        let names = ["edge_to_handler", "handler_to_thread", "thread_to_output", "response"];
        let ((series, shown), tally) = (Recorded::new(names, timing), Arc::<Tally>::default());
        let responder = Self {
            source,
            pin,
            width,
            unanswered,
            polls: timing.wait == Wait::Spin,
            polled: None,
            active: false,
            start: None,
            counting: false,
            series,
            tally: Arc::clone(&tally),
        };
        (responder, shown, tally)
    }

    fn respond(&mut self, cycle: &mut Cycle<'_>) -> Result<(), (&'static str, io::Error)> {
        let reading = |error| ("the input could not be read", error);
        let writing = |error| ("the pin could not be written", error);
        let start = *self.start.get_or_insert(cycle.deadline);
        let event = self.polled.take().map_or_else(|| self.source.next(), |event| event.map(Some));
        let Some(event) = event.map_err(reading)? else { return Ok(()) };
        if event.at.is_some_and(|at| at < start) {
            return self.source.rearm().map_err(reading);
        }
        self.end_pulse().map_err(writing)?;
        self.pin.set(true).map_err(writing)?;
        let answered = self.pin.written_at().unwrap_or_else(|| cycle.now());

        self.active = true;
        match self.width {
            Nanos::ZERO => self.end_pulse().map_err(writing)?,
            width => cycle.wake_at(answered + width),
        }
        self.source.rearm().map_err(reading)?;
        self.measure(event, start, answered, cycle);
        Ok(())
    }

    #[inline]
    fn end_pulse(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.active) { self.pin.set(false) } else { Ok(()) }
    }

    fn measure(&mut self, event: Event, start: Instant, answered: Instant, cycle: &mut Cycle<'_>) {
        let (edge, lost) = match (&mut self.unanswered, event.at) {
            (Some(edges), Some(handled)) => edges.answer(handled, event.lost),
            // Such a device keeps a count and no queue, so the oldest edge is still waiting.
            (Some(edges), None) => edges.answer(answered, 0),
            // What was lost before the first event was lost before the run.
            (None, _) => (None, if self.counting { event.lost } else { 0 }),
        };
        self.counting = true;
        if self.unanswered.is_some() && edge.is_none() {
            return add(&self.tally.stray, 1);
        }
        // An event may arrive between a wake-up for nothing and the read.
        let known = edge.or(event.at);
        let woke = cycle.woke.max(event.at.or(edge).unwrap_or(start)).min(answered);
        let samples = [
            edge.zip(event.at).map(|(edge, handled)| handled - edge),
            event.at.map(|handled| woke - handled),
            Some(answered - woke),
            known.map(|known| answered - known),
        ];
        self.series.record(answered - start, samples);
        cycle.count_event(known.map_or(cycle.woke, |known| known.min(cycle.woke)), lost);
        add(&self.tally.answered, 1);
        add(&self.tally.lost, lost);
    }
}

/// Each counter has one writer.
fn add(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Relaxed) + amount, Relaxed);
}

impl Task for Responder {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        let done = match wake {
            Wake::Alarm => {
                self.unanswered.iter().for_each(Unanswered::ask_for_edges);
                self.end_pulse().map_err(|error| ("the pin could not be written", error))
            }
            _ => self.respond(cycle),
        };
        if let Err((doing, error)) = done {
            self.tally.fault.note(doing, error);
            cycle.finish();
        }
    }

    fn wakes_at_start(&self) -> bool {
        self.unanswered.is_some()
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        if self.polls { Vec::new() } else { vec![self.source.descriptor()] }
    }

    fn poll_interval(&self) -> Option<Nanos> {
        self.polls.then_some(Nanos::ZERO)
    }

    /// An event is announced one turn after it was found, so that the engine's time follows it.
    fn poll(&mut self, _now: Instant) -> bool {
        let found = self.polled.is_some();
        if !found {
            self.polled = self.source.next().transpose();
        }
        found
    }

    fn stop(&mut self) {
        if let Err(error) = self.pin.set(false) {
            self.tally.fault.note("the pin could not be made safe", error);
        }
        if let Some(edges) = &mut self.unanswered {
            add(&self.tally.lost, edges.abandon(Clock::Monotonic.now() - IN_FLIGHT));
        }
    }
}
