//! Gives each record what it needs from outside the files: its signal, its memory and its routine.

use std::collections::HashMap;

use tactum_config::Diagnostic;
use tactum_core::text::excerpt;
use tactum_core::{Nanos, Refused};

use super::draft::{Draft, Entry, Lacking, Pending};
use super::room::make_room;
use crate::ca::Text;
use crate::calc::INPUTS as SCALARS;
use crate::db::link::Written;
use crate::db::plant::{Drivers, Signal, Wanted};
use crate::db::scan::Subroutine;
use crate::db::schema::RecordType::*;
use crate::db::schema::Type;
use crate::db::schema::menus::ON_INTERRUPT;
use crate::db::schema::slots::*;

/// What records have of the plant, by their number.
#[derive(Default)]
pub struct Bindings {
    pub signals: HashMap<u32, Signal>,
    pub routines: HashMap<u32, Subroutine>,
}

struct Binder<'a> {
    drivers: &'a mut dyn Drivers,
    bindings: Bindings,
    found: Vec<Diagnostic>,
}

/// The draft's links must be in the order of their holders.
pub fn bind(draft: &mut Draft, drivers: &mut dyn Drivers) -> Bindings {
    let mut binder = Binder { drivers, bindings: Bindings::default(), found: Vec::new() };
    let (mut links, mut array_bytes) = (&draft.links[..], 0);
    for (id, entry) in (0..).zip(&mut draft.entries).filter(|(_, entry)| !entry.is_deleted) {
        let own;
        (own, links) = links.split_at(links.iter().take_while(|link| link.holder == id).count());
        binder.device(id, entry, own);
        if let Err(cause) = make_room(&mut entry.record, &mut array_bytes) {
            binder.found.push(entry.spot.place("").error(cause, "give its arrays fewer elements"));
            continue;
        }
        let settings = draft.block_settings.get(&id).map_or("", String::as_str);
        let period = draft.periods.get(entry.record.count(SCAN)).copied().flatten();
        binder.routine(id, entry, settings, period);
    }
    binder.found.into_iter().for_each(|diagnostic| draft.report(diagnostic));
    binder.bindings
}

impl Binder<'_> {
    fn device(&mut self, id: u32, entry: &mut Entry, links: &[Pending]) {
        let record = &entry.record;
        let device = match record.schema.at(DTYP).kind {
            Type::Menu(devices) => devices.get(record.count(DTYP)).copied().unwrap_or_default(),
            _ => "",
        };
        let is_foreign = entry.lacks.iter().any(|lack| lack.slot == DTYP);
        if device.starts_with("Raw") {
            record.set_int(RAW, true);
        }
        let mut wants_signal = device.ends_with("Signal");
        for link in links {
            let (slot, name) = (link.field.slot, &link.field.name);
            match link.written() {
                Written::Json(kind) => {
                    let what = format!("this kind of `{}` link", excerpt(kind));
                    entry.lacks.push(Lacking { slot, spot: link.spot.clone(), what });
                }
                Written::Address(_) if matches!(slot, INP | OUT) && is_foreign => {}
                Written::Address(address) if matches!(slot, INP | OUT) && wants_signal => {
                    wants_signal = false;
                    match self.drivers.signal(address, slot == OUT) {
                        Ok(signal) => _ = self.bindings.signals.insert(id, signal),
                        Err(Refused { cause, fix }) => self.found.push(link.error(cause, fix)),
                    }
                }
                Written::Address(_) => self.found.push(link.error(
                    format!("{name} holds an address, which only a driver understands"),
                    "add field(DTYP, \"Signal\") for a signal in INP or OUT, or name a record",
                )),
                Written::Constant(_) | Written::Channel(_) => {}
            }
        }
        let place = || entry.spot.place(&record.name);
        if wants_signal {
            let fix = "write `@NAME` in its INP or OUT";
            self.found.push(place().error("this record names no signal", fix));
        } else if record.int(SCAN) == ON_INTERRUPT && !device.ends_with("Signal") && !is_foreign {
            self.found.push(place().warning(
                "only a record with a signal can have the scan I/O Intr, so this one is passive",
                "choose another SCAN, or use a CP link",
            ));
        }
    }

    fn routine(&mut self, id: u32, entry: &mut Entry, settings: &str, period: Option<Nanos>) {
        let record = &entry.record;
        let sizes = |first| (first..first + ARRAY_COUNT).map(|slot| record.count(slot)).collect();
        let (inputs, outputs) = match record.kind {
            Sub => (vec![1; SCALARS], vec![1]),
            ASub => (sizes(NO), sizes(NOV)),
            _ => return,
        };
        let text = |slot| String::from_utf8_lossy(record.text(slot, Text::SIZE).as_bytes()).into();
        let (name, starter): (String, String) = (text(SNAM), text(INAM));
        let mut lack =
            |what| entry.lacks.push(Lacking { slot: SNAM, spot: entry.spot.clone(), what });
        if record.kind == ASub && record.is(LFLG) {
            return lack("the choice of a routine through SUBL".into());
        } else if !starter.is_empty() {
            return lack(format!("the start-up routine `{starter}`"));
        } else if name.is_empty() {
            return;
        }
        let wanted = Wanted { name: &name, settings, period, inputs: &inputs, outputs: &outputs };
        match self.drivers.routine(&wanted) {
            Some(Ok(code)) => {
                let [inputs, outputs] = [inputs, outputs]
                    .map(|sizes| sizes.into_iter().map(Vec::with_capacity).collect());
                self.bindings.routines.insert(id, Subroutine { code, inputs, outputs });
            }
            Some(Err(Refused { cause, fix })) => {
                self.found.push(entry.spot.place(&record.name).error(cause, fix));
            }
            None => lack(format!("the routine `{name}`")),
        }
    }
}
