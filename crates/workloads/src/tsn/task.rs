//! An endpoint on the engine. The cycle's deadline is the send slot; receiving is an alarm.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tactum_core::{Instant, Nanos};
use tactum_rt::{Cycle, Task, Wake};
use tactum_tsn::endpoint::{Endpoint, Pass, Schedule};

use super::recorder::Recorder;
use super::worker::Crew;

/// How long a reference waits for the mirror beside it, beyond two cycles.
const PATIENCE: Nanos = Nanos::from_secs(1);

/// Keeps a pair's reference from sending before the mirror has planned its first receive pass.
pub enum Handshake {
    Done,
    Announce,
    Await { until: Option<Instant> },
}

pub struct Traffic {
    endpoint: Endpoint,
    schedule: Schedule,
    recorder: Recorder,
    crews: Vec<Crew>,
    echoing: Vec<OwnedFd>,
    handshake: Handshake,
    mirror_listens: Arc<AtomicBool>,
    /// Frames cannot count as overdue for a time in which nobody looked.
    last_look: Instant,
}

impl Traffic {
    pub fn new(
        endpoint: Endpoint,
        schedule: Schedule,
        recorder: Recorder,
        crews: Vec<Crew>,
        echoing: Vec<OwnedFd>,
        (handshake, mirror_listens): (Handshake, Arc<AtomicBool>),
    ) -> Self {
        Self {
            endpoint,
            schedule,
            recorder,
            crews,
            echoing,
            handshake,
            mirror_listens,
            last_look: Instant(i64::MIN),
        }
    }

    /// Whether this cycle may carry traffic.
    #[inline]
    fn shake_hands(&mut self, now: Instant) -> bool {
        let was_waiting = self.is_warming_up();
        match &mut self.handshake {
            Handshake::Done => return true,
            Handshake::Announce => self.mirror_listens.store(true, Relaxed),
            Handshake::Await { until } => {
                let until = *until.get_or_insert(now + self.schedule.cycle * 2 + PATIENCE);
                if !self.mirror_listens.load(Relaxed) && now < until {
                    return false;
                }
            }
        }
        self.handshake = Handshake::Done;
        !was_waiting
    }

    fn receive(&mut self, planned: Instant, now: Instant) {
        let Schedule { cycle, lead, .. } = self.schedule;
        let passed = if now - planned < cycle { 0 } else { (now - planned).0 / cycle.0 };
        let pass = Pass { slot: planned + cycle * passed, now };
        self.endpoint.receive(pass, &mut self.recorder);
        self.last_look = now;
        for crew in &mut self.crews {
            crew.call(self.endpoint.counts(crew.class).received, now, pass.slot + lead);
        }
        self.recorder.publish_if_due(&mut self.endpoint);
    }
}

impl Task for Traffic {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        let Schedule { cycle: period, lead, .. } = self.schedule;
        if matches!(wake, Wake::Cycle) && !self.shake_hands(cycle.woke) {
            return;
        }
        self.recorder.set_time(cycle.woke);
        match wake {
            Wake::Cycle => {
                let (slot, mut now) = (cycle.next - period, cycle.woke);
                if lead == Nanos::ZERO {
                    self.receive(slot, now);
                    now = cycle.now();
                } else {
                    cycle.wake_at(cycle.next - lead);
                }
                self.endpoint.send(Pass { slot, now }, &mut self.recorder);
            }
            Wake::Alarm => self.receive(cycle.next - lead, cycle.woke),
            Wake::Descriptor(_) | Wake::Polled => {
                self.endpoint.echo(Pass { slot: cycle.woke, now: cycle.woke }, &mut self.recorder);
            }
        }
        if self.recorder.has_tripped() {
            cycle.finish();
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.echoing.iter().map(AsFd::as_fd).collect()
    }

    fn is_warming_up(&self) -> bool {
        matches!(self.handshake, Handshake::Await { .. })
    }

    fn stop(&mut self) {
        self.endpoint.finish(self.last_look);
        self.recorder.publish_last(&mut self.endpoint);
    }
}
