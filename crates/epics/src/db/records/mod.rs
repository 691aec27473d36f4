//! What each record type does when it is started, processed and written.

mod alarms;
mod analog;
mod arrays;
mod binary;
mod computing;
mod device;
mod fans;
mod integer;
mod routines;
mod text;

use super::record::Record;
use super::scan::{Outcome, Pass};
use super::schema::Field;
use super::schema::RecordType::*;
use super::schema::slots::*;
use crate::ca::Mask;
pub(super) use arrays::reset;
pub(super) use computing::compile;

const CHANGE: Mask = Mask::CHANGE;

/// Stores the constant that a link holds in a field. False if it holds none.
pub(super) type Constants<'a> = &'a dyn Fn(Slot, Slot) -> bool;

impl<'a> Pass<'a> {
    pub fn initialise(&mut self, record: &'a Record, constant: Constants<'_>) {
        if record.is(UDF) {
            record.follow(SEVR, UDFS);
        }
        if record.schema.named("SIMM").is_some() {
            self.start_device(record, constant);
        }
        match record.kind {
            Ai | Ao => analog::start(record),
            Bi | Bo | Mbbi | Mbbo | MbbiDirect | MbboDirect => binary::start(record),
            Longin | Longout | Int64in | Int64out => integer::start(record),
            Stringin | Stringout | Lsi | Lso => text::start(record),
            Calc | Calcout | Sel | Sub => self.start_computing(record, constant),
            Fanout | Dfanout | Seq => fans::start(record, constant),
            ASub => routines::start(record, constant),
            Waveform | Compress => {}
        }
    }

    /// `resumed` if it goes on after a wait.
    #[inline]
    pub fn run(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        match record.kind {
            Calc => self.calc(record),
            _ => self.run_other(record, resumed),
        }
    }

    /// A table, so that the frames of records that process each other stay small.
    #[inline(never)]
    fn run_other(&mut self, record: &'a Record, resumed: bool) -> Outcome {
        let run: fn(&mut Self, &'a Record, bool) -> Outcome = match record.kind {
            Ai => Self::ai,
            Ao => Self::ao,
            Bi | Mbbi | MbbiDirect => Self::binary_input,
            Bo | Mbbo | MbboDirect => Self::binary_output,
            Longin | Int64in => Self::integer_input,
            Longout | Int64out => Self::integer_output,
            Stringin | Lsi => Self::text_input,
            Stringout | Lso => Self::text_output,
            Calc => |pass, record, _| pass.calc(record),
            Calcout => Self::calcout,
            Sel => |pass, record, _| pass.sel(record),
            Sub => |pass, record, _| pass.sub(record),
            ASub => |pass, record, _| pass.array_sub(record),
            Fanout => |pass, record, _| pass.fanout(record),
            Dfanout => |pass, record, _| pass.dfanout(record),
            Seq => Self::seq,
            Waveform => Self::waveform,
            Compress => |pass, record, _| pass.compress(record),
        };
        run(self, record, resumed)
    }

    pub fn may_write(&self, record: &Record, field: &Field) -> bool {
        match record.kind {
            MbboDirect => field.slot < BITS || !record.is(OMSL),
            Compress => field.slot != VAL || !record.is(BALG),
            _ => true,
        }
    }

    /// `length` is what an array had before. False if the new value is refused.
    pub fn after_write(&mut self, record: &'a Record, field: &Field, length: usize) -> bool {
        match (record.kind, field.slot) {
            (Ai | Ao, LINR | EGUF | EGUL) => record.set_int(INIT, true),
            (Mbbi | Mbbo, STATE_NAMES..STATE_SEVERITIES) => self.states_changed(record, field.slot),
            (MbboDirect, BITS..) => binary::bit_written(record, field.slot - BITS),
            (Lsi | Lso, VAL) => {
                text::measure(record);
                self.post(record, LEN, CHANGE);
            }
            (Calc | Calcout | Sel | Sub, ARGUMENTS..LAST_ARGUMENTS) => {
                computing::use_argument(record, field.slot - ARGUMENTS);
            }
            (Calc, CALC) => return compile(record, CALC).is_ok(),
            (Calcout, CALC | OCAL) => self.recompile(record, field.slot),
            (Waveform, VAL) if record.count(NORD) != length => self.post(record, NORD, CHANGE),
            (Compress, VAL) if record.count(NUSE) != length => self.post(record, NUSE, CHANGE),
            (Compress, RES | ALG | PBUF | BALG | N) => {
                arrays::reset(record);
                self.post_buffer(record);
            }
            _ => {}
        }
        true
    }

    pub fn after_relink(&mut self, record: &'a Record, slot: Slot, constant: Option<f64>) {
        if let (Calc | Calcout | Sel | Sub, INPUTS..ARGUMENTS) = (record.kind, slot) {
            computing::use_argument(record, slot - INPUTS);
        }
        match (record.kind, slot) {
            (Longout, OUT) if record.is(OOCH) => record.set_int(PRIMED, false),
            (Calcout, OUT | INPUTS..ARGUMENTS) => {
                if let Some(constant) = constant.filter(|_| slot != OUT) {
                    record.set_float(slot - INPUTS + ARGUMENTS, constant);
                    self.post(record, slot - INPUTS + ARGUMENTS, Mask::VALUE);
                }
                self.watch_links(record);
            }
            _ => {}
        }
    }

    /// Posts a field that differs from the copy that is kept of it.
    fn post_change(&self, record: &Record, slot: Slot, kept: Slot, mask: Mask) {
        if record.follow(kept, slot) {
            self.post(record, slot, mask);
        }
    }
}
