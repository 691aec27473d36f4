//! Reading and writing through links.

use tactum_core::signal::{ScalarType, Value};

use super::Pass;
use super::process::{changing, hand_on};
use crate::ca::Scalar;
use crate::db::link::{Inherit, Link, Process, Route};
use crate::db::record::Record;
use crate::db::remote::Port;
use crate::db::schema::menus::{INVALID, Status};
use crate::db::schema::slots::*;
use crate::db::schema::{Field, Type};
use crate::db::values::Data;

/// A change that another thread is making is over long before so many looks, unless that thread
/// has been preempted.
const LOOKS: usize = 200;

type Take<'a> = &'a mut dyn FnMut(Data<'_>) -> Option<()>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fetched {
    Value,
    /// The link is constant, or its target is in the middle of a change. The last value stands.
    Nothing,
    /// The holder has an alarm for it.
    Failed,
}

impl Record {
    fn inherit(&self, link: Link, status: i64, severity: i64, message: u64) {
        match link.inherit {
            Inherit::Nothing => false,
            Inherit::Invalid if severity < INVALID => false,
            Inherit::Invalid | Inherit::Severity => self.raise(Status::Link, severity),
            Inherit::Everything => self.raise_with(status, severity, message),
        };
    }

    #[cold]
    fn fail_link(&self, slot: Slot) {
        let mut name = [0; 8];
        name.iter_mut().zip(self.schema.at(slot).name.bytes()).for_each(|(to, byte)| *to = byte);
        self.raise_with(Status::Link as i64, INVALID, u64::from_le_bytes(name));
    }
}

impl<'a> Pass<'a> {
    /// Reads the link in `slot` into the holder's field `into`.
    #[inline]
    pub fn fetch(&mut self, holder: &'a Record, slot: Slot, into: Slot) -> Fetched {
        if !holder.is(slot) {
            return Fetched::Nothing;
        }
        self.fetch_field(holder, slot, holder.schema.at(into))
    }

    /// The same for a field of type double, and quicker.
    #[inline(always)]
    pub fn fetch_double(&mut self, holder: &'a Record, slot: Slot, into: Slot) -> Fetched {
        let link = holder.link(slot);
        if link.plain {
            holder.set_bits(into, self.record(link.target).bits(VAL));
            return Fetched::Value;
        }
        self.fetch(holder, slot, into)
    }

    #[inline(never)]
    fn fetch_field(&mut self, holder: &'a Record, slot: Slot, field: &Field) -> Fetched {
        let is_array = matches!(field.kind, Type::Array { .. });
        let Some(number) = holder.number_type(field).filter(|_| !is_array) else {
            return self.read(holder, slot, &mut |data| holder.store(field, data));
        };
        let (fetched, value) = self.fetch_number(holder, slot, number);
        if let Some(value) = value {
            holder.set_bits(field.slot, value.to_bits());
        }
        fetched
    }

    /// There is a value only with [`Fetched::Value`].
    pub fn fetch_number(
        &mut self,
        holder: &'a Record,
        slot: Slot,
        to: ScalarType,
    ) -> (Fetched, Option<Value>) {
        let mut value = None;
        let fetched = self.read(holder, slot, &mut |data| {
            value = data.number(0, to);
            value.map(drop)
        });
        (fetched, value.filter(|_| fetched == Fetched::Value))
    }

    fn read(&mut self, holder: &'a Record, slot: Slot, take: Take<'_>) -> Fetched {
        if self.process_source(holder, slot) {
            self.look(holder, slot, take)
        } else {
            Fetched::Failed
        }
    }

    /// What PP on an input link asks for. False if that fails.
    pub fn process_source(&mut self, holder: &'a Record, slot: Slot) -> bool {
        let link = holder.link(slot);
        if link.process != Process::Passive || !matches!(link.route, Route::Near | Route::Far) {
            return true;
        }
        let source = self.record(link.target);
        let succeeded = !source.is_passive() || self.process_target(holder, source);
        if !succeeded {
            holder.fail_link(slot);
        }
        succeeded
    }

    /// Shows `take` what the link's target holds; more than once if another thread interferes.
    #[inline(never)]
    pub fn look(&mut self, holder: &'a Record, slot: Slot, take: Take<'_>) -> Fetched {
        let link = holder.link(slot);
        let fetched = match link.route {
            Route::Nowhere | Route::Relay => Some(Fetched::Nothing),
            Route::Near | Route::Far => self.look_at_record(holder, link, take),
            Route::Remote => self.port(link).and_then(Port::latest).and_then(|latest| {
                take(Data::Many(&latest.values))?;
                holder.inherit(link, latest.alarm.status.into(), latest.alarm.severity as i64, 0);
                Some(Fetched::Value)
            }),
            Route::Signal => {
                self.state.doubles.clear();
                if !self.plant.read(link.target, &mut self.state.doubles) {
                    holder.raise(Status::Read, INVALID);
                    return Fetched::Failed;
                }
                take(Data::Doubles(&self.state.doubles)).map(|()| Fetched::Value)
            }
        };
        fetched.unwrap_or_else(|| {
            holder.fail_link(slot);
            Fetched::Failed
        })
    }

    /// `None` if that fails.
    fn look_at_record(&self, holder: &Record, link: Link, take: Take<'_>) -> Option<Fetched> {
        let (source, field) = self.shared.target(link);
        let data = Data::Fetched(source, field, &self.shared.scan_names);
        let mut look = || take(data).map(|()| [STAT, SEVR, AMSG].map(|slot| source.int(slot)));
        let seen = match source.owner == self.state.number {
            true => Some(look()),
            false => (0..LOOKS).find_map(|_| source.consistent(&mut look)),
        };
        let Some(taken) = seen else {
            // What was taken of more than a number may be a mixture.
            source.number_type(field).filter(|_| source.capacity(field) == 1)?;
            holder.inherit(link, source.int(STAT), source.int(SEVR), 0);
            return Some(Fetched::Nothing);
        };
        let [status, severity, message] = taken?;
        if source.id != holder.id || link.route == Route::Far {
            holder.inherit(link, status, severity, message as u64);
        }
        Some(Fetched::Value)
    }

    pub fn port(&mut self, link: Link) -> Option<&mut Port> {
        self.state.ports.get_mut(link.target as usize)?.as_mut()
    }

    /// Gives the holder the time stamp of its link's target.
    pub fn fetch_time(&mut self, holder: &Record, slot: Slot) {
        let link = holder.link(slot);
        let time = match link.route {
            Route::Near | Route::Far => Some(self.record(link.target).bits(TIME)),
            Route::Remote => self.port(link).and_then(Port::latest).map(|it| it.time.as_nanos()),
            Route::Signal => Some(self.stamp),
            Route::Nowhere | Route::Relay => None,
        };
        if let Some(time) = time {
            holder.set_bits(TIME, time);
        }
    }

    fn process_target(&mut self, holder: &Record, target: &'a Record) -> bool {
        if target.owner != self.state.number {
            self.trigger(target);
            return true;
        }
        hand_on(holder, target);
        self.process(target)
    }

    /// Writes the holder's field `from` through the link in `slot`. False if that fails.
    #[inline]
    pub fn send(&mut self, holder: &'a Record, slot: Slot, from: Slot) -> bool {
        !holder.is(slot) || self.write(holder, slot, Data::Sent(holder, holder.schema.at(from)))
    }

    pub fn write(&mut self, holder: &'a Record, slot: Slot, data: Data<'_>) -> bool {
        let link = holder.link(slot);
        let written = match link.route {
            Route::Nowhere | Route::Far => true,
            Route::Near => {
                let (target, field) = self.shared.target(link);
                let processes =
                    field.slot == PROC || link.process == Process::Passive && target.is_passive();
                changing(target, || {
                    let stored = self.put(target, field, data);
                    target.inherit(link, holder.int(NSTA), holder.int(NSEV), holder.bits(NAMSG));
                    stored && (!processes || self.process_target(holder, target))
                })
            }
            Route::Relay => self.relay(self.record(link.target), data),
            Route::Remote => self.port(link).is_some_and(|port| port.put(data)),
            Route::Signal => {
                let doubles = &mut self.state.doubles;
                let numbers = (0..data.len()).map_while(|at| data.number(at, ScalarType::F64));
                doubles.clear();
                doubles.extend(numbers.map(Value::as_f64).take(doubles.capacity()));
                let is_taken = self.plant.write(link.target, doubles);
                if !is_taken {
                    holder.raise(Status::Write, INVALID);
                }
                is_taken
            }
        };
        if !written {
            holder.fail_link(slot);
        }
        written
    }

    pub(super) fn process_remote(&mut self, link: Link) {
        if let Some(port) = self.port(link) {
            port.put(Data::One(&Scalar::Number(Value::I16(1))));
        }
    }

    /// Leaves the data for the target's thread, in place of any that it has not yet taken.
    fn relay(&mut self, relay: &Record, data: Data<'_>) -> bool {
        let stored = changing(relay, || {
            if relay.count(NELM) == 1 {
                relay.set_int(
                    FTVL,
                    match data.get(0)? {
                        Scalar::Number(number) => number.scalar_type() as i64,
                        Scalar::Text(_) => 0,
                    },
                );
            }
            relay.store(relay.schema.value(), data)
        });
        let owner = self.record(relay.link(OUT).target).owner;
        self.shared.trigger(relay, owner, Some(self.state.number));
        stored.is_some()
    }

    /// If the relay is being written, it will be triggered again.
    pub(super) fn deliver(&mut self, relay: &Record) {
        let (link, value) = (relay.link(OUT), relay.schema.value());
        let (target, field) = self.shared.target(link);
        let Some(copy) = self.state.relayed.take() else { return };
        let copied = relay.consistent(|| {
            [FTVL, NELM].into_iter().for_each(|slot| copy.set_bits(slot, relay.bits(slot)));
            copy.store(value, Data::Sent(relay, value))
        });
        if target.owner != self.state.number {
            // A client has turned the link to another target since.
            self.shared.trigger(relay, target.owner, Some(self.state.number));
        } else if copied.is_some() {
            let data = Data::Sent(&copy, value);
            match link.process {
                Process::No if field.slot != PROC => {
                    changing(target, || self.put(target, field, data))
                }
                process => self.put_as_client(target, field, data, process == Process::Passive),
            };
        }
        self.state.relayed = Some(copy);
    }
}
