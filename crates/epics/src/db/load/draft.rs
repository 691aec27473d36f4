//! The records, while their files are being read.

use std::collections::{HashMap, HashSet};

use tactum_config::{Diagnostic, closest};
use tactum_core::Nanos;
use tactum_core::signal::ScalarType;
use tactum_core::text::excerpt;

use super::{Findings, Lack};
use crate::ca::convert::parse_state;
use crate::db::files::{Macros, Spot, Word};
use crate::db::record::Record;
use crate::db::schema::menus::{Menu, NO_SCAN, SCANS};
use crate::db::schema::slots::*;
use crate::db::schema::{Field, RecordType, Type};
use crate::db::{number, period, records};

const LONGEST_NAME: usize = 60;
const RECORD_LIMIT: usize = 5_000_000;
/// Each may need a thread.
const SCAN_LIMIT: usize = 64;

pub struct Entry {
    pub record: Record,
    pub spot: Spot,
    pub lacks: Vec<Lacking>,
    pub is_deleted: bool,
}

/// A field that names something which we lack. It may yet be set anew.
pub struct Lacking {
    pub slot: Slot,
    pub spot: Spot,
    pub what: String,
}

/// Until links are resolved, a link's cell holds its number among these, from 1.
pub struct Pending {
    pub holder: u32,
    pub field: &'static Field,
    pub text: Box<str>,
    pub spot: Spot,
}

pub struct Draft {
    pub entries: Vec<Entry>,
    pub names: HashMap<Box<str>, u32>,
    pub links: Vec<Pending>,
    pub scan_names: Vec<String>,
    pub periods: Vec<Option<Nanos>>,
    /// The names of records that are not loaded, for what we lack.
    pub left_out: HashSet<Box<str>>,
    pub block_settings: HashMap<u32, String>,
    pub found: Findings,
    /// The row or command that has the present file loaded.
    pub origin: Option<Spot>,
    /// The record whose body is being read. `None` if that is to be ignored.
    current: Option<u32>,
    /// A template's fault is told once, however many rows load it.
    told: HashSet<String>,
}

impl Default for Draft {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            names: HashMap::new(),
            links: Vec::new(),
            scan_names: SCANS.iter().map(ToString::to_string).collect(),
            periods: SCANS.iter().map(|name| period(name)).collect(),
            left_out: HashSet::new(),
            block_settings: HashMap::new(),
            found: Findings::default(),
            origin: None,
            current: None,
            told: HashSet::new(),
        }
    }
}

type Checked<T> = Result<T, Diagnostic>;

impl Word {
    fn error(&self, cause: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
        self.spot.place(&self.text).error(cause, fix)
    }

    fn defined(&self) -> Checked<&str> {
        Macros::undefined(&self.text)
            .map_or(Ok(&self.text), |name| Err(self.spot.undefined_macro(name)))
    }

    fn as_name(&self) -> Checked<&str> {
        let (name, shown) = (self.defined()?, || excerpt(&self.text));
        match name.chars().find(|c| c.is_whitespace() || c.is_control() || "\"'.$".contains(*c)) {
            Some(c) => Err(self.error(
                format!("the name `{}` holds {c:?}", shown()),
                "use no blank, quote, `.` or `$`",
            )),
            None if (1..=LONGEST_NAME).contains(&name.len()) => Ok(name),
            None => Err(self.error(
                format!("the name `{}` has {} characters", shown(), name.len()),
                format!("give it from 1 to {LONGEST_NAME}"),
            )),
        }
    }

    fn not_among<'a>(
        &self,
        what: &str,
        choices: impl Iterator<Item = &'a str> + Clone,
    ) -> Diagnostic {
        let fix = match closest(&self.text, choices.clone()) {
            Some(meant) => format!("write `{meant}`"),
            None if choices.clone().count() > 25 => "remove it, or check the record's type".into(),
            None => format!("write one of: {}", choices.collect::<Vec<_>>().join(", ")),
        };
        self.error(format!("`{}` is no {what}", excerpt(&self.text)), fix)
    }
}

impl Draft {
    pub fn report(&mut self, mut diagnostic: Diagnostic) {
        if self.told.insert(format!("{} {}", diagnostic.place, diagnostic.cause)) {
            if let Some(origin) = self.origin.as_ref().filter(|_| diagnostic.other.is_none()) {
                diagnostic = diagnostic.against(&origin.place(""));
            }
            self.found.diagnostics.push(diagnostic);
        }
    }

    pub fn lack(&mut self, spot: &Spot, what: String, record: Option<&str>) {
        self.left_out.extend(record.map(Box::from));
        self.found.lacks.push(Lack {
            place: spot.place(""),
            what,
            record: record.map(String::from),
        });
    }

    pub fn begin_record(&mut self, kind: &Word, name: &Word) -> Checked<()> {
        self.current = None;
        let text = name.as_name()?;
        let known =
            self.names.get(text).copied().filter(|id| !self.entries[*id as usize].is_deleted);
        let record_type = RecordType::ALL.iter().find(|known| known.name() == kind.text);
        match (kind.defined()?, known, record_type) {
            ("*" | "#", None, _) if self.left_out.contains(text) => {}
            ("*" | "#", None, _) => {
                return Err(name.error(
                    format!("there is no record `{text}` to change"),
                    "load it first, or give its type",
                ));
            }
            ("*", Some(id), _) => self.current = Some(id),
            ("#", Some(id), _) => self.entries[id as usize].is_deleted = true,
            (_, Some(id), _) => {
                let Entry { record, spot, .. } = &self.entries[id as usize];
                if record_type != Some(&record.kind) {
                    let cause =
                        format!("`{text}` is already a record of type {}", record.kind.name());
                    return Err(kind
                        .error(cause, "give one of them another name")
                        .against(&spot.place("")));
                }
                self.current = Some(id);
            }
            (_, None, Some(_)) if self.entries.len() >= RECORD_LIMIT => {
                let cause = format!("there are more than {RECORD_LIMIT} records");
                return Err(name.error(cause, "divide them among several IOCs"));
            }
            (_, None, Some(record_type)) => {
                let (id, record) = (self.entries.len() as u32, Record::new(*record_type, text));
                self.entries.push(Entry {
                    record,
                    spot: name.spot.clone(),
                    lacks: Vec::new(),
                    is_deleted: false,
                });
                self.names.insert(text.into(), id);
                self.current = Some(id);
            }
            (written, None, None) => {
                let names = RecordType::ALL.iter().map(|known| known.name());
                if names.clone().any(|known| known.eq_ignore_ascii_case(written)) {
                    return Err(kind.not_among("record type", names));
                }
                self.lack(
                    &kind.spot,
                    format!("the record type `{}`", excerpt(written)),
                    Some(text),
                );
            }
        }
        Ok(())
    }

    pub fn add_alias(&mut self, record: Option<&Word>, alias: &Word) -> Checked<()> {
        let text = alias.as_name()?;
        let id = match record {
            Some(name) if !self.left_out.contains(name.as_name()?) => {
                let cause = || format!("there is no record `{}`", name.text);
                Some(
                    *self
                        .names
                        .get(&*name.text)
                        .ok_or_else(|| name.error(cause(), "define it before its alias"))?,
                )
            }
            Some(_) => None,
            None => self.current,
        };
        match (id, self.names.get(text).filter(|other| !self.entries[**other as usize].is_deleted))
        {
            (None, _) => _ = self.left_out.insert(text.into()),
            (Some(id), Some(other)) if *other != id => {
                let error = alias.error(format!("the name `{text}` is taken"), "choose another");
                return Err(error.against(&self.entries[*other as usize].spot.place("")));
            }
            (Some(id), _) => _ = self.names.insert(text.into(), id),
        }
        Ok(())
    }

    /// All other items are for other programs.
    pub fn set_info(&mut self, name: &Word, value: &Word) -> Checked<()> {
        if let Some(id) = self.current.filter(|_| name.text == "block") {
            self.block_settings.insert(id, value.defined()?.into());
        }
        Ok(())
    }

    pub fn set_field(&mut self, name: &Word, value: Word) -> Checked<()> {
        let Some(id) = self.current else { return Ok(()) };
        let entry = &mut self.entries[id as usize];
        let (record, schema) = (&entry.record, entry.record.schema);
        let field = schema.named(&name.text).ok_or_else(|| {
            let what = format!("field of the record type {}", record.kind.name());
            name.not_among(&what, schema.fields.iter().map(|field| field.name.as_str()))
        })?;
        // A description with a gap does no harm, and EPICS loads it.
        let text = if field.slot == DESC { &value.text } else { value.defined()? };
        entry.lacks.retain(|lack| lack.slot != field.slot);
        match field.kind {
            Type::Menu(choices) => set_choice(entry, field, choices, &value)?,
            Type::Scan => {
                let scan = self.scan(&value, field.slot)?;
                self.entries[id as usize].record.set_int(field.slot, scan);
            }
            Type::Number(_) | Type::State => set_number(record, field, &value)?,
            Type::Text(size) => set_text(record, field, size, &value)?,
            Type::Link(_) => {
                self.links.push(Pending {
                    holder: id,
                    field,
                    text: text.into(),
                    spot: value.spot.clone(),
                });
                record.set_bits(field.slot, self.links.len() as u64);
            }
            Type::Array { .. } | Type::LongText => {
                let fix = "give a constant to its input link, as in field(INP, {const: [1, 2]})";
                return Err(
                    name.error(format!("a file cannot set this record's {}", field.name), fix)
                );
            }
            Type::Message | Type::Name | Type::Rtyp => {
                return Err(
                    name.error(format!("{} cannot be set", field.name), "remove this field")
                );
            }
        }
        if field.index == 0 {
            self.entries[id as usize].record.set_int(UDF, false);
        }
        Ok(())
    }

    fn scan(&mut self, value: &Word, slot: Slot) -> Checked<i64> {
        match (parse_state(value.text.as_bytes(), SCANS), period(&value.text)) {
            (Some(choice), _) => Ok(choice.into()),
            (None, None) if slot == SSCN && matches!(&*value.text, "" | "65535") => Ok(NO_SCAN),
            (None, None) if value.text.is_empty() => Ok(0),
            (None, None) => {
                let mut error = value.not_among("scan", SCANS[..3].iter().copied());
                error.fix +=
                    "; or a period from 1us to 24 hours, such as `.1 second`, `250us` or `50 Hz`";
                Err(error)
            }
            (None, period) => {
                if !self.periods.contains(&period) {
                    if self.periods.len() >= SCAN_LIMIT {
                        return Err(value.error(
                            format!("there are more than {SCAN_LIMIT} scans"),
                            "use fewer periods",
                        ));
                    }
                    self.periods.push(period);
                    self.scan_names.push(value.text.trim().into());
                }
                Ok(self.periods.iter().take_while(|known| **known != period).count() as i64)
            }
        }
    }
}

fn set_choice(entry: &mut Entry, field: &Field, choices: Menu, value: &Word) -> Checked<()> {
    let (slot, text) = (field.slot, &value.text);
    let choice = parse_state(text.as_bytes(), choices).or(text.is_empty().then_some(0));
    if let Some(choice) = choice {
        entry.record.set_int(slot, choice);
        return Ok(());
    }
    let lacked = match &*field.name {
        "DTYP" => "driver",
        "LINR" if closest(text, choices.iter().copied()).is_none() => "breakpoint table",
        name => return Err(value.not_among(&format!("choice of {name}"), choices.iter().copied())),
    };
    let what = format!("the {lacked} `{}`", excerpt(text));
    entry.lacks.push(Lacking { slot, spot: value.spot.clone(), what });
    Ok(())
}

fn set_number(record: &Record, field: &Field, value: &Word) -> Checked<()> {
    let kind = record.number_type(field).unwrap_or(ScalarType::U16);
    let number = number::exact(&value.text, kind).ok_or_else(|| {
        let fix = match kind.integer_range() {
            Some(range) => {
                format!("write a whole number from {} to {}", range.start(), range.end())
            }
            None => "write a number such as 1.5, with a point and no unit".into(),
        };
        value.error(format!("{} cannot be `{}`", field.name, excerpt(&value.text)), fix)
    })?;
    record.set_bits(field.slot, number.to_bits());
    Ok(())
}

fn set_text(record: &Record, field: &Field, size: usize, value: &Word) -> Checked<()> {
    let text = &value.text;
    // A file in Latin-1 has one byte for each character, and may fill a field with them.
    let narrow = || text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<_>>>();
    let bytes = if text.len() < size { Some(text.clone().into_bytes()) } else { narrow() };
    let bytes = bytes.filter(|bytes| bytes.len() < size).ok_or_else(|| {
        let cause =
            format!("{} holds {} characters, and this has {}", field.name, size - 1, text.len());
        value.error(cause, "shorten it")
    })?;
    record.set_text(field.slot, size, bytes);
    if !matches!(&*field.name, "CALC" | "OCAL") {
        return Ok(());
    }
    match records::compile(record, field.slot) {
        Err(error) if !text.is_empty() => Err(value.error(
            format!("in {} `{}`, {error}", field.name, excerpt(text)),
            "correct the expression; its inputs are A to L and VAL",
        )),
        Err(_) if record.kind == RecordType::Calcout => {
            record.set_int(if field.slot == CALC { CLCV } else { OCLV }, -1);
            Ok(())
        }
        _ => Ok(()),
    }
}
