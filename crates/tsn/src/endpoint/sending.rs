//! A class's part of a send pass.

use tactum_core::port::{SendOptions, StampKind, Timestamp};
use tactum_core::{Instant, Nanos};

use super::link::Attached;
use super::stream::{Held, Stream};
use super::window::Burst;
use super::{Common, Measure, Observer, Pass, Schedule};
use crate::frame::Meta;
use crate::scenario::Role;

#[derive(Clone, Copy)]
pub(super) struct Launch {
    /// From the start of the next cycle to the first frame.
    pub offset: Nanos,
    pub spacing: Nanos,
}

/// The card's stamps of the latest pass. Cards keep few, so only a pass's first frame asks for
/// one and, at a mirror, its last.
#[derive(Default)]
pub(super) struct Stamping {
    /// The tokens that are awaited. They are the same if one frame was sent.
    first: Option<u64>,
    last: Option<u64>,
    sent: Instant,
    /// When the first of the frames that were sent had arrived.
    arrived: Option<Instant>,
    /// The same for the frames that are held now.
    pub next_arrived: Option<Instant>,
}

impl Stream {
    pub fn send(
        &mut self,
        link: &mut Attached,
        pass: Pass,
        common: &mut Common,
        observer: &mut impl Observer,
    ) {
        let burst = self.window.next() as u32;
        let count = match common.role {
            Role::Reference => self.begin_burst(pass, common),
            Role::Mirror => self.held.len() as u32,
        };
        if count == 0 {
            return;
        }
        let [first, last] = self.ask_for_stamps(count, pass, common.role);
        let launch = self.launch.map(|launch| {
            let Schedule { cycle, base, .. } = common.schedule;
            let cycle_start = pass.now - Nanos((pass.now - base).0.rem_euclid(cycle.0));
            (cycle_start + cycle + launch.offset, launch.spacing)
        });
        for index in 0..count {
            let Held { mut meta, addresses, damaged } = self.held.pop_front().unwrap_or(Held {
                meta: Meta { index, burst, stamp: pass.now },
                addresses: self.trigger.filter(|_| index == 0).map(|to| [to, self.address]),
                damaged: false,
            });
            if !self.ethercat {
                meta.stamp = pass.now;
            }
            let options = SendOptions {
                priority: self.priority,
                launch: launch.map(|(first, spacing)| first + spacing * index.into()),
                stamp: if index == 0 { first } else { last.filter(|_| index == count - 1) },
            };
            let write = |frame: &mut [u8]| {
                self.format.write(frame, meta, addresses);
                if damaged {
                    self.format.spoil(frame);
                }
            };
            link.send((self.format.length(), options), write, &mut common.totals, observer);
        }
        self.counts.sent += u64::from(count);
    }

    /// How many frames are due.
    fn begin_burst(&mut self, pass: Pass, common: &Common) -> u32 {
        if self.kind.is_burst() {
            if pass.slot < self.next_burst {
                return 0;
            }
            let planned = self.next_burst + self.period;
            self.next_burst = if planned > pass.slot { planned } else { pass.slot + self.period };
        }
        let Schedule { cycle, lead, .. } = common.schedule;
        let due = pass.slot + cycle * if self.ethercat { 1 } else { 2 } - lead;
        self.open(Burst { opened: pass.now, due, ..Burst::default() }, common);
        self.frames
    }

    fn ask_for_stamps(&mut self, count: u32, pass: Pass, role: Role) -> [Option<u64>; 2] {
        let Some(stamping) = &mut self.stamping else { return [None; 2] };
        self.counts.tx_stamps_missing += u64::from(stamping.first.is_some());
        let token = |index: u32| (self.counts.sent + u64::from(index)) << 16 | self.class as u64;
        *stamping = Stamping {
            first: Some(token(0)),
            last: (role == Role::Mirror).then(|| token(count - 1)),
            sent: pass.now,
            arrived: stamping.next_arrived,
            next_arrived: None,
        };
        [stamping.first, stamping.last]
    }

    pub fn awaits_stamps(&self) -> bool {
        self.stamping.as_ref().is_some_and(|stamping| stamping.first.or(stamping.last).is_some())
    }

    pub fn stamped(&mut self, token: u64, stamp: Timestamp, observer: &mut impl Observer) {
        let by_card = stamp.kind == StampKind::Hardware;
        let Some(stamping) = self.stamping.as_mut().filter(|_| by_card) else { return };
        let mut since = |measure, start: Option<Instant>| {
            if let Some(start) = start {
                observer.sample(self.class, measure, stamp.at - start, token >> 16);
            }
        };
        if stamping.first.take_if(|first| *first == token).is_some() {
            since(Measure::Tx, Some(stamping.sent));
            since(Measure::ProcFirst, stamping.arrived);
        }
        if stamping.last.take_if(|last| *last == token).is_some() {
            since(Measure::ProcBatch, stamping.arrived);
        }
    }
}
