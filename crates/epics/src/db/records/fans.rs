//! fanout, dfanout and seq.

use super::{CHANGE, Constants, alarms};
use crate::db::record::Record;
use crate::db::scan::{Fetched, Outcome, Pass};
use crate::db::schema::RecordType::*;
use crate::db::schema::menus::{INVALID, MAJOR, Status};
use crate::db::schema::slots::*;

const GROUPS: usize = 16;
const DATA_LINKS: usize = 8;

pub fn start(record: &Record, constant: Constants<'_>) {
    constant(SELL, SELN);
    if record.kind == Dfanout && constant(DOL, VAL) {
        record.set_int(UDF, record.float(VAL).is_nan());
    }
    if record.kind == Seq {
        (0..GROUPS).for_each(|group| _ = constant(SOURCES + group, STEP_VALUES + group));
        record.follow(OLDN, SELN);
    }
}

/// One bit for each link that SELM and SELN choose. A choice that does not exist raises an alarm.
fn chosen(record: &Record) -> u16 {
    let (number, shift) = (record.int(SELN), record.int(SHFT));
    let bits = match (record.int(SELM), record.kind, number + record.int(OFFS)) {
        (0, ..) => -1,
        (1, Dfanout, 0..=8) => (1 << number) >> 1,
        (1, Fanout | Seq, link @ 0..16) => 1 << link,
        (2, ..) if (0..16).contains(&shift) => number >> shift,
        (2, ..) if (-15..0).contains(&shift) => number << -shift,
        _ => {
            record.raise(Status::Soft, INVALID);
            0
        }
    };
    bits as u16
}

fn each(bits: u16) -> impl Iterator<Item = usize> {
    (0..GROUPS).filter(move |link| bits >> link & 1 == 1)
}

impl<'a> Pass<'a> {
    pub(super) fn fanout(&mut self, record: &'a Record) -> Outcome {
        record.follow(OLDN, SELN);
        self.fetch(record, SELL, SELN);
        for link in each(chosen(record)) {
            if let Some(target) = self.forward_target(record, LINKS + link) {
                self.process(target);
            }
        }
        self.finish_fan(record)
    }

    fn finish_fan(&mut self, record: &'a Record) -> Outcome {
        record.set_int(UDF, false);
        self.stamp(record);
        let mask = self.commit_alarm(record);
        self.post(record, VAL, mask);
        self.post_change(record, SELN, OLDN, mask | CHANGE);
        Outcome::Done
    }

    pub(super) fn dfanout(&mut self, record: &'a Record) -> Outcome {
        let fetched =
            if record.is_closed_loop() { self.fetch(record, DOL, VAL) } else { Fetched::Nothing };
        if fetched == Fetched::Value {
            record.set_int(UDF, record.float(VAL).is_nan());
        }
        self.stamp(record);
        self.fetch(record, SELL, SELN);
        alarms::check_limits::<f64>(record, 0);
        for link in each(chosen(record)).take_while(|link| *link < DATA_LINKS) {
            if !self.send(record, LINKS + link, VAL) {
                record.raise(Status::Link, MAJOR);
            }
        }
        self.post_value::<f64>(record);
        Outcome::of(fetched != Fetched::Failed)
    }

    /// Every step waits for a timer, even with no delay: whatever processed the record goes first.
    pub(super) fn seq(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let mut steps = record.int(STEPS) as u16;
        if resumed {
            self.step(record, steps.trailing_zeros() as usize);
            steps &= steps - 1;
        } else {
            if record.is(SELM) {
                self.fetch(record, SELL, SELN);
            }
            let has_links = |group: &usize| record.is(LINKS + group) || record.is(SOURCES + group);
            steps =
                each(chosen(record)).filter(has_links).fold(0, |steps, group| steps | 1 << group);
        }
        record.set_int(STEPS, steps);
        match each(steps).next() {
            Some(group) => self.wait(record, record.float(DELAYS + group)),
            None => self.finish_fan(record),
        }
    }

    fn step(&mut self, record: &'a Record, group: usize) {
        let value = STEP_VALUES + group;
        let before = record.float(value);
        self.fetch(record, SOURCES + group, value);
        self.stamp(record);
        self.send(record, LINKS + group, value);
        if record.float(value) != before {
            self.post(record, value, CHANGE);
        }
    }
}
