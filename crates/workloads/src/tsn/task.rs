//! An endpoint on the engine. The cycle's deadline is the send slot; receiving is an alarm.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tactum_core::{Instant, Nanos};
use tactum_rt::{Cycle, Task, Wake};
use tactum_tsn::endpoint::{Endpoint, Pass, Schedule};

use super::recorder::Recorder;
use super::worker::Crew;

pub struct Traffic {
    endpoint: Endpoint,
    schedule: Schedule,
    recorder: Recorder,
    crews: Vec<Crew>,
    echoing: Vec<OwnedFd>,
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
    ) -> Self {
        Self { endpoint, schedule, recorder, crews, echoing, last_look: Instant(i64::MIN) }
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

    fn stop(&mut self) {
        self.endpoint.finish(self.last_look);
        self.recorder.publish_last(&mut self.endpoint);
    }
}
