//! What is due when: the scan lists, and the delays of records.

use tactum_core::{Instant, Nanos};

use super::{BATCH, Pass};
use crate::ca::Text;
use crate::db::link::Route;
use crate::db::record::Record;
use crate::db::schema::menus::{ON_EVENT, ON_INTERRUPT, PASSIVE};
use crate::db::schema::slots::*;

/// How often the link states of calcout records are brought up to date.
const CONNECTION_CHECK: Nanos = Nanos::from_millis(500);

/// In the order of scanning.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    scan: u16,
    phase: i16,
    rank: u64,
    record: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timer {
    /// The record's processing goes on.
    Resume,
    /// A bo's HIGH is over.
    Pulse,
}

pub struct Lists {
    entries: Vec<Entry>,
    next_rank: u64,
    /// For each scan: when it is due, if it has records here and the cycle does not stand for it.
    due: Vec<Instant>,
    earliest: Instant,
    /// The earliest last.
    timers: Vec<(Instant, u32, Timer)>,
    next_check: Instant,
}

impl Lists {
    pub fn new(records: usize, scans: usize, timers: usize) -> Self {
        Self {
            entries: Vec::with_capacity(records),
            next_rank: 0,
            due: vec![Instant::NEVER; scans],
            earliest: Instant::NEVER,
            timers: Vec::with_capacity(timers),
            next_check: Instant::NEVER,
        }
    }

    pub fn next_due(&self) -> Instant {
        let timer = self.timers.last().map_or(Instant::NEVER, |(due, ..)| *due);
        timer.min(self.earliest).min(self.next_check)
    }

    fn entry(record: &Record) -> Entry {
        let (scan, phase) = (record.int(SCAN) as u16, record.int(PHAS) as i16);
        Entry { scan, phase, rank: record.bits(RANK), record: record.id }
    }

    fn first_of(&self, scan: usize) -> usize {
        self.entries.partition_point(|entry| usize::from(entry.scan) < scan)
    }
}

impl Pass<'_> {
    pub fn leave_scan(&mut self, record: &Record) {
        let entries = &mut self.state.lists.entries;
        if let Ok(at) = entries.binary_search(&Lists::entry(record)) {
            entries.remove(at);
        }
    }

    /// Puts it behind the others of its phase. A scan that it cannot have makes it passive.
    pub fn join_scan(&mut self, record: &Record) {
        let has_signal = [INP, OUT].iter().any(|slot| record.link(*slot).route == Route::Signal);
        match record.int(SCAN) {
            PASSIVE => return,
            ON_EVENT => return self.shared.event_records.add(record),
            ON_INTERRUPT if has_signal => {}
            scan if self.shared.periods.get(scan as usize).is_some_and(Option::is_some) => {}
            _ => return record.set_int(SCAN, PASSIVE),
        }
        let (lists, scan) = (&mut self.state.lists, record.count(SCAN));
        lists.next_rank += 1;
        record.set_bits(RANK, lists.next_rank);
        let entry = Lists::entry(record);
        lists.entries.insert(lists.entries.partition_point(|other| *other < entry), entry);
        if self.shared.periods[scan].is_some()
            && self.state.scan != Some(scan)
            && lists.due[scan] == Instant::NEVER
        {
            (lists.due[scan], lists.earliest) = (self.now, self.now);
        }
    }

    /// False if the list is empty. Processing may change it.
    pub(super) fn scan_list(&mut self, scan: usize) -> bool {
        let first = self.state.lists.first_of(scan);
        let (mut at, newest) = (first, self.state.lists.next_rank);
        let is_in_scan = |entry: &Entry| usize::from(entry.scan) == scan;
        while let Some(entry) = self.state.lists.entries.get(at).copied().filter(is_in_scan) {
            // A record that rejoins the list in this pass would make it endless.
            if entry.rank <= newest {
                self.process(self.record(entry.record));
            }
            let entries = &self.state.lists.entries;
            let has_stayed = entries.get(at) == Some(&entry);
            at = if has_stayed { at + 1 } else { entries.partition_point(|other| *other <= entry) };
        }
        self.state.lists.entries.get(self.state.lists.first_of(scan)).is_some_and(is_in_scan)
    }

    pub(super) fn scan_other_periods(&mut self) {
        if self.state.lists.earliest > self.now {
            return;
        }
        for (scan, period) in self.shared.periods.iter().enumerate().rev() {
            let due = self.state.lists.due[scan];
            if let Some(period) = period.filter(|_| due <= self.now) {
                let next = due + period * ((self.now - due).0 / period.0 + 1);
                self.state.lists.due[scan] =
                    if self.scan_list(scan) { next } else { Instant::NEVER };
            }
        }
        let lists = &mut self.state.lists;
        lists.earliest = lists.due.iter().copied().min().unwrap_or(Instant::NEVER);
    }

    pub fn post_event(&self, name: &Text) {
        for record in self.shared.event_records.iter().map(|id| &self.shared.records[id]) {
            if record.int(SCAN) == ON_EVENT && is_same_event(&record.text(EVNT, Text::SIZE), name) {
                self.trigger(record);
            }
        }
    }

    /// Replaces the record's timer of that kind.
    pub fn start_timer(&mut self, record: &Record, timer: Timer, seconds: f64) {
        let due = self.now + Nanos((seconds.clamp(0.0, 1e9) * 1e9) as i64);
        let timers = &mut self.state.lists.timers;
        if timer == Timer::Pulse {
            timers.retain(|(_, id, kind)| (*id, *kind) != (record.id, timer));
        }
        timers.insert(timers.partition_point(|(other, ..)| *other > due), (due, record.id, timer));
    }

    pub(super) fn run_timers(&mut self) {
        for _ in 0..BATCH {
            let now = self.now;
            match self.state.lists.timers.pop_if(|(due, ..)| *due <= now) {
                Some((_, id, Timer::Resume)) => self.resume(self.record(id)),
                Some((_, id, Timer::Pulse)) => self.end_pulse(self.record(id)),
                None => return,
            }
        }
    }

    /// For a calcout with a link to another IOC.
    pub fn watch_connections(&mut self, record: &Record) {
        let watched = &mut self.state.connected_links;
        if let Err(at) = watched.binary_search(&record.id) {
            watched.insert(at, record.id);
        }
        self.state.lists.next_check = self.now;
    }

    pub(super) fn follow_connections(&mut self) {
        if self.state.lists.next_check <= self.now {
            self.state.lists.next_check = self.now + CONNECTION_CHECK;
            for at in 0..self.state.connected_links.len() {
                self.update_link_states(self.record(self.state.connected_links[at]));
            }
        }
    }
}

/// Events have names, or numbers in any spelling. Number 0 is no event.
fn is_same_event(one: &Text, other: &Text) -> bool {
    let (one, other) = (one.as_bytes().trim_ascii(), other.as_bytes().trim_ascii());
    let number = |name| str::from_utf8(name).ok()?.parse::<f64>().ok().map(|number| number as i64);
    match (number(one), number(other)) {
        (Some(one), Some(other)) => one == other && one != 0,
        _ => one == other && !one.is_empty(),
    }
}
