//! The side of a database that runs in the cycle. Nothing here allocates, locks or waits.

mod clients;
mod links;
mod lists;
mod process;
mod put;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;

use tactum_core::{Instant, Nanos};

use super::plant::{Plant, Routine};
use super::record::Record;
use super::remote::Port;
use super::requests::Receiver;
use super::schema::menus::ON_INTERRUPT;
use super::schema::slots::*;
use super::shared::Shared;
use crate::ca::Timestamp;
use crate::calc::Machine;
pub(super) use clients::Completions;
pub(super) use links::Fetched;
pub(super) use lists::{Lists, Timer};
pub(super) use process::Outcome;

/// Of each kind of work that is not the scan itself, at most so much is done in one call.
const BATCH: usize = 256;
/// As in EPICS, a record that falls behind the updates that trigger it skips all but these.
const TRIGGERS_KEPT: u64 = 5;
/// What each level of records that process each other takes of the stack, with a margin.
const STACK_PER_LEVEL: usize = if cfg!(debug_assertions) { 8 << 10 } else { 2 << 10 };

/// When something happens, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// On the clock of the cycle.
    pub now: Instant,
    /// Since 1970, for time stamps.
    pub wall: Instant,
}

/// One thread's share of the records.
pub struct Scanner {
    pub(super) shared: Arc<Shared>,
    pub(super) state: State,
}

pub(super) struct State {
    pub number: u16,
    /// The periodic scan that its cycle stands for.
    pub scan: Option<usize>,
    pub period: Option<Nanos>,
    pub has_plant: bool,
    pub records: usize,
    pub lists: Lists,
    pub requests: Receiver,
    pub completions: Completions,
    pub ports: Vec<Option<Port>>,
    /// The calcout records whose link states follow connections.
    pub connected_links: Vec<u32>,
    pub routines: Vec<Subroutine>,
    pub machine: Machine,
    /// Records whose forward links are being followed.
    pub chain: Vec<u32>,
    /// What is left of the mail, as [`Shared::take_mail`] returns it.
    pub mail: u64,
    pub depth: usize,
    pub depth_limit: usize,
    /// With room for the longest signal, and the longest input of a compress record.
    pub doubles: Vec<f64>,
    /// With room for what any relay holds.
    pub relayed: Option<Record>,
    pub processed: u64,
}

pub(super) struct Subroutine {
    pub code: Box<dyn Routine>,
    pub inputs: Vec<Vec<f64>>,
    pub outputs: Vec<Vec<f64>>,
}

/// A scanner at work.
pub(super) struct Pass<'a> {
    pub shared: &'a Shared,
    pub state: &'a mut State,
    pub plant: &'a mut dyn Plant,
    pub now: Instant,
    /// As TIME holds it.
    pub stamp: u64,
}

impl Scanner {
    /// The period of its cycle. `None` for the scanner of the records that no scan reaches.
    pub fn period(&self) -> Option<Nanos> {
        self.state.period
    }

    /// Whether it is the one that reads and writes the plant's signals.
    pub fn has_plant(&self) -> bool {
        self.state.has_plant
    }

    pub fn records(&self) -> usize {
        self.state.records
    }

    /// How many times it has processed a record.
    pub fn processed(&self) -> u64 {
        self.state.processed
    }

    /// What its thread's stack must hold.
    pub fn stack_size(&self) -> usize {
        self.state.depth_limit * STACK_PER_LEVEL
    }

    /// When this is ready, call [`answer`](Self::answer) and then [`serve`](Self::serve).
    pub fn bell(&self) -> Option<BorrowedFd<'_>> {
        self.shared.doors[usize::from(self.state.number)].bell.as_ref().map(AsFd::as_fd)
    }

    pub fn answer(&self) {
        self.shared.doors[usize::from(self.state.number)].bell.as_ref().map(|bell| bell.answer());
    }

    /// Processes the records of its period and, with a plant, those that wait for `I/O Intr`.
    pub fn scan(&mut self, moment: Moment, plant: &mut dyn Plant) {
        let mut pass = self.pass(moment, plant);
        if pass.state.has_plant {
            pass.scan_list(ON_INTERRUPT as usize);
        }
        if let Some(scan) = pass.state.scan {
            pass.scan_list(scan);
        }
    }

    /// Does what else is due: clients' writes, delays, CP links, events and the slower scans of its
    /// records. Says when to call it again at the latest.
    pub fn serve(&mut self, moment: Moment, plant: &mut dyn Plant) -> Instant {
        let mut pass = self.pass(moment, plant);
        pass.scan_other_periods();
        pass.run_timers();
        pass.open_mail();
        pass.serve_clients();
        pass.follow_connections();
        let door = &pass.shared.doors[usize::from(pass.state.number)];
        let is_behind =
            pass.state.mail != 0 || door.has_mail() || !pass.state.requests.fresh.is_empty();
        if is_behind { moment.now } else { pass.state.lists.next_due() }
    }

    pub(super) fn pass<'a>(&'a mut self, moment: Moment, plant: &'a mut dyn Plant) -> Pass<'a> {
        let stamp = (moment.wall.0 - Timestamp::EPOCH.as_nanos() as i64).max(0) as u64;
        Pass { shared: &self.shared, state: &mut self.state, plant, now: moment.now, stamp }
    }
}

impl<'a> Pass<'a> {
    #[inline]
    pub fn record(&self, id: u32) -> &'a Record {
        &self.shared.records[id as usize]
    }

    pub fn trigger(&self, record: &Record) {
        self.shared.trigger(record, record.owner, Some(self.state.number));
    }

    fn open_mail(&mut self) {
        if self.state.mail == 0 {
            if !self.shared.doors[usize::from(self.state.number)].has_mail() {
                return;
            }
            self.state.mail = self.shared.take_mail(self.state.number);
        }
        for _ in 0..BATCH {
            let Some(id) = self.state.mail.checked_sub(1) else { return };
            let record = self.record(id as u32);
            // From the swap on, the record may be put into an inbox again.
            self.state.mail = record.bits(NEXT);
            let triggers = record.cell(TRIGGERS).swap(0, AcqRel);
            if record.name.is_empty() {
                self.deliver(record);
            } else {
                for _ in 0..triggers.min(TRIGGERS_KEPT) {
                    self.process(record);
                }
            }
        }
    }
}
