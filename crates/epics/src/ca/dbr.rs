//! The DBR types: how a value and what goes with it lie in a payload.

use tactum_core::signal::{ScalarType, Value};

use super::convert::{cast, format, parse};
use super::{Alarm, Kind, Metadata, Severity, Snapshot, Text, Timestamp, Values};

const STATES: usize = 16;
const STATE_SIZE: usize = 26;
const UNITS_SIZE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    String,
    Short,
    Float,
    Enum,
    Char,
    Long,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Plain,
    Status,
    Time,
    Graphic,
    Control,
    /// For writing only.
    AcknowledgeTransients,
    /// For writing only.
    AcknowledgeSeverity,
    StatusAndAcknowledgement,
    RecordType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dbr {
    pub base: Base,
    pub family: Family,
}

/// A value has no form in the type that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoConversion;

impl Base {
    /// The narrowest that holds every value of a kind, or else the widest.
    pub const fn of(kind: Kind) -> Self {
        match kind {
            Kind::Text { .. } => Self::String,
            Kind::Enum | Kind::Number(ScalarType::Bool) => Self::Enum,
            Kind::Number(ScalarType::I8 | ScalarType::U8) => Self::Char,
            Kind::Number(ScalarType::I16) => Self::Short,
            Kind::Number(ScalarType::U16 | ScalarType::I32) => Self::Long,
            Kind::Number(ScalarType::F32) => Self::Float,
            Kind::Number(_) => Self::Double,
        }
    }

    /// `None` for strings.
    pub const fn scalar_type(self) -> Option<ScalarType> {
        use ScalarType::*;
        [None, Some(I16), Some(F32), Some(U16), Some(U8), Some(I32), Some(F64)][self as usize]
    }

    pub const fn size(self) -> usize {
        [Text::SIZE, 2, 4, 2, 1, 4, 8][self as usize]
    }
}

impl Dbr {
    pub fn from_number(number: u16) -> Option<Self> {
        use {Base::*, Family::*};
        let (base, family) = match usize::from(number) {
            number @ ..35 => (
                [String, Short, Float, Enum, Char, Long, Double][number % 7],
                [Plain, Status, Time, Graphic, Control][number / 7],
            ),
            35 => (Enum, AcknowledgeTransients),
            36 => (Enum, AcknowledgeSeverity),
            37 => (String, StatusAndAcknowledgement),
            38 => (String, RecordType),
            _ => return None,
        };
        Some(Self { base, family })
    }

    pub const fn number(self) -> u16 {
        match self.family as u16 {
            family @ ..5 => family * 7 + self.base as u16,
            special => special + 30,
        }
    }

    /// Where the first element lies.
    pub const fn offset(self) -> usize {
        let by_base = match self.family {
            Family::Status => [4, 4, 4, 4, 5, 4, 8],
            Family::Time => [12, 14, 12, 14, 15, 12, 16],
            Family::Graphic => [4, 24, 40, 422, 19, 36, 64],
            Family::Control => [4, 28, 48, 422, 21, 44, 80],
            Family::StatusAndAcknowledgement => return 8,
            _ => return 0,
        };
        by_base[self.base as usize]
    }

    /// Without padding.
    pub const fn size(self, count: usize) -> usize {
        self.offset().saturating_add(count.saturating_mul(self.base.size()))
    }

    /// Whether [`Dbr::encode`] looks at the metadata of a channel of this kind.
    pub const fn needs_metadata(self, kind: Kind) -> bool {
        let spelt = matches!(kind, Kind::Enum | Kind::Number(ScalarType::F32 | ScalarType::F64));
        !matches!(self.family, Family::Plain | Family::Status | Family::Time)
            || (matches!(self.base, Base::String) && spelt)
    }

    /// Appends `count` elements, without padding. Those that the snapshot lacks are zero.
    pub fn encode(
        self,
        kind: Kind,
        snapshot: &Snapshot,
        metadata: &Metadata,
        count: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), NoConversion> {
        let start = out.len();
        self.encode_head(kind, snapshot, metadata, out)?;
        out.resize(start + self.offset(), 0);
        let values = &snapshot.values;
        let indices = 0..count.min(values.len());
        match self.base.scalar_type() {
            _ if self.family == Family::RecordType => {
                push_text(metadata.record_type.as_bytes(), Text::SIZE, out);
            }
            None => {
                for index in indices {
                    out.extend_from_slice(&spell(kind, values, index, metadata)?.0);
                }
            }
            Some(to) => {
                // Base reads a string as a signed character in these two families only.
                let signed =
                    to == ScalarType::U8 && matches!(self.family, Family::Plain | Family::Time);
                let parsed =
                    |index| parse(values.text(index)?, if signed { ScalarType::I8 } else { to });
                out.reserve(count * self.base.size());
                for index in indices {
                    let number = values.number(index).or_else(|| parsed(index));
                    push_number(cast(number.ok_or(NoConversion)?, to), out);
                }
            }
        }
        out.resize(start + self.size(count), 0);
        Ok(())
    }

    fn encode_head(
        self,
        kind: Kind,
        Snapshot { alarm, time, .. }: &Snapshot,
        metadata: &Metadata,
        out: &mut Vec<u8>,
    ) -> Result<(), NoConversion> {
        match self.family {
            Family::Plain | Family::RecordType => return Ok(()),
            Family::AcknowledgeTransients | Family::AcknowledgeSeverity => {
                return Err(NoConversion);
            }
            _ => out.extend_from_slice(&[0, alarm.status, 0, alarm.severity as u8]),
        }
        match (self.family, self.base) {
            (Family::Time, _) => {
                let time = u64::from(time.seconds) << 32 | u64::from(time.nanos);
                out.extend_from_slice(&time.to_be_bytes());
            }
            (Family::StatusAndAcknowledgement, _) => {
                let transients = metadata.acknowledge_transients.into();
                out.extend_from_slice(&[0, transients, 0, metadata.unacknowledged as u8]);
            }
            (Family::Graphic | Family::Control, Base::Enum) => {
                let states = &metadata.states[..metadata.states.len().min(STATES)];
                out.extend_from_slice(&[0, states.len() as u8]);
                states.iter().for_each(|state| push_text(state.as_bytes(), STATE_SIZE, out));
            }
            (Family::Graphic | Family::Control, _) => self.encode_limits(kind, metadata, out),
            _ => {}
        }
        Ok(())
    }

    fn encode_limits(self, kind: Kind, metadata: &Metadata, out: &mut Vec<u8>) {
        let Some(to) = self.base.scalar_type() else { return };
        let is_float = |of| matches!(of, ScalarType::F32 | ScalarType::F64);
        if is_float(to) {
            let precision =
                metadata.precision.filter(|_| matches!(kind, Kind::Number(of) if is_float(of)));
            out.extend_from_slice(&precision.unwrap_or(0).to_be_bytes());
            out.extend_from_slice(&[0, 0]);
        }
        push_text(metadata.units.as_bytes(), UNITS_SIZE, out);
        let Metadata { display, control, warning, alarm, .. } = *metadata;
        let alarms = [alarm.1, warning.1, warning.0, alarm.0]
            .map(|limit| if limit.is_finite() || is_float(to) { limit } else { 0.0 });
        let controls = (self.family == Family::Control).then_some([control.1, control.0]);
        for limit in
            [display.1, display.0].into_iter().chain(alarms).chain(controls.into_iter().flatten())
        {
            push_number(cast(Value::F64(limit), to), out);
        }
    }

    /// Replaces `into` with the values, and the alarm and time if the type has them. `None` if
    /// the payload is too short, though a last string may end early, as libca sends it.
    pub fn decode(self, payload: &[u8], count: usize, into: &mut Snapshot) -> Option<()> {
        let (head, body) = payload.split_at_checked(self.offset())?;
        let spared = if self.base == Base::String { Text::SIZE - 1 } else { 0 };
        if body.len() + spared < count.checked_mul(self.base.size())? {
            return None;
        }
        if self.offset() > 0 {
            let severity = Severity::from_number(big_endian(&head[2..4]) as u16);
            into.alarm = Alarm { status: big_endian(&head[..2]).min(255) as u8, severity };
        }
        if self.family == Family::Time {
            let [seconds, nanos] = [4, 8].map(|at| big_endian(&head[at..at + 4]) as u32);
            into.time = Timestamp { seconds, nanos };
        }
        into.values.clear();
        for element in body.chunks(self.base.size()).take(count) {
            match self.base.scalar_type() {
                Some(of) => into.values.push(Value::from_bits(of, big_endian(element))),
                None => into.values.push_text(Text::new(element).as_bytes()),
            }
        }
        Some(())
    }
}

fn spell(
    kind: Kind,
    values: &Values,
    index: usize,
    metadata: &Metadata,
) -> Result<Text, NoConversion> {
    match values.number(index) {
        Some(state) if kind == Kind::Enum => {
            let name = metadata.states.get(state.to_bits() as usize).map(String::as_str);
            let blank = (state.to_bits() < metadata.blank_states).then_some("");
            let name = name.or(blank).or(metadata.unnamed_state);
            Ok(name.map_or_else(|| format(state, None), |name| Text::new(name.as_bytes())))
        }
        Some(number) => Ok(format(number, metadata.precision)),
        None => values.text(index).map(Text::new).ok_or(NoConversion),
    }
}

#[inline]
fn push_number(number: Value, out: &mut Vec<u8>) {
    let bits = number.to_bits();
    match number.scalar_type().bits() {
        64 => out.extend_from_slice(&bits.to_be_bytes()),
        32 => out.extend_from_slice(&(bits as u32).to_be_bytes()),
        16 => out.extend_from_slice(&(bits as u16).to_be_bytes()),
        _ => out.push(bits as u8),
    }
}

fn push_text(text: &[u8], size: usize, out: &mut Vec<u8>) {
    let end = out.len() + size;
    out.extend_from_slice(&text[..text.len().min(size - 1)]);
    out.resize(end, 0);
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
