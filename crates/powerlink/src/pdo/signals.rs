//! Signals within a payload.

use tactum_core::signal::{ProcessImage, ScalarType, SignalId, Value};

use super::{TooShort, bits};
use crate::dictionary::Address;

#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    /// Unique in its network, such as `valves.open`.
    pub name: String,
    /// What stands in for it without valid data. Its type is the signal's.
    pub safe: Value,
    pub bit_offset: u16,
    /// From 1 to 64. It may be less than its type has.
    pub bit_len: u8,
    /// The entry of the controlled node that it is, or is part of, where that is known.
    pub object: Option<Address>,
}

/// Copies between one payload and a process image, without allocating.
#[derive(Clone, Debug, Default)]
pub struct SignalPlan {
    steps: Box<[Step]>,
    size: usize,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    id: SignalId,
    scalar_type: ScalarType,
    offset: u16,
    len: u8,
    /// The bits of its safe value.
    safe: u64,
}

impl Signal {
    pub const fn scalar_type(&self) -> ScalarType {
        self.safe.scalar_type()
    }

    /// The payload bytes needed to hold it.
    pub const fn end(&self) -> usize {
        (self.bit_offset as usize + self.bit_len as usize).div_ceil(8)
    }

    /// Its value, where it lies `offset` bits into other bytes than its payload.
    #[inline]
    pub fn read_at(&self, bytes: &[u8], offset: usize) -> Value {
        bits::read_value(bytes, offset, self.bit_len.into(), self.scalar_type())
    }

    #[inline]
    pub fn write_at(&self, bytes: &mut [u8], offset: usize, value: Value) {
        bits::write(bytes, offset, self.bit_len.into(), saturated(value, self.bit_len));
    }

    /// Whether its bits can hold a value of its type.
    pub fn holds(&self, value: Value) -> bool {
        saturated(value, self.bit_len) == value.to_bits()
    }
}

impl SignalPlan {
    /// For signals that follow each other in the image, starting at `first`.
    pub fn new(signals: &[Signal], first: SignalId) -> Self {
        let step = |(id, signal): (u32, &Signal)| Step {
            id: SignalId(id),
            scalar_type: signal.scalar_type(),
            offset: signal.bit_offset,
            len: signal.bit_len,
            safe: signal.safe.to_bits(),
        };
        let size = signals.iter().map(Signal::end).max().unwrap_or(0);
        Self { steps: (first.0..).zip(signals).map(step).collect(), size }
    }

    /// The bytes up to the end of the last signal.
    pub const fn size(&self) -> usize {
        self.size
    }

    pub fn signals(&self) -> impl ExactSizeIterator<Item = SignalId> {
        self.steps.iter().map(|step| step.id)
    }

    /// Sets the signals from a payload, which makes them valid.
    #[inline]
    pub fn unpack(&self, payload: &[u8], image: &mut ProcessImage) -> Result<(), TooShort> {
        TooShort::check(payload, self.size)?;
        for &Step { id, scalar_type, offset, len, .. } in &self.steps {
            image.set(id, bits::read_value(payload, offset.into(), len.into(), scalar_type));
        }
        Ok(())
    }

    /// Writes the signals, invalid ones as their safe values. All other bits stay, so that the
    /// plans of chained nodes can fill one payload.
    #[inline]
    pub fn pack(&self, image: &ProcessImage, payload: &mut [u8]) -> Result<(), TooShort> {
        self.write(payload, |step| saturated(image.get_or_safe(step.id), step.len))
    }

    /// Writes the safe values, whatever the image holds.
    pub fn pack_safe(&self, payload: &mut [u8]) -> Result<(), TooShort> {
        self.write(payload, |step| step.safe)
    }

    /// Changes the safe value of a signal, if it is one of this plan's.
    #[inline]
    pub fn set_safe(&mut self, id: SignalId, value: Value) {
        let place = self.steps.first().and_then(|first| id.0.checked_sub(first.id.0));
        if let Some(step) = place.and_then(|place| self.steps.get_mut(place as usize)) {
            step.safe = saturated(value, step.len);
        }
    }

    pub fn invalidate(&self, image: &mut ProcessImage) {
        self.signals().for_each(|id| image.invalidate(id));
    }

    #[inline]
    fn write(&self, payload: &mut [u8], value: impl Fn(&Step) -> u64) -> Result<(), TooShort> {
        TooShort::check(payload, self.size)?;
        for step in &self.steps {
            bits::write(payload, step.offset.into(), step.len.into(), value(step));
        }
        Ok(())
    }
}

/// A set-point too large for a narrow field must not wrap round to the other sign.
#[inline]
fn saturated(value: Value, bit_len: u8) -> u64 {
    let scalar_type = value.scalar_type();
    match value.as_integer() {
        Some(number) if u32::from(bit_len) < scalar_type.bits() => {
            let span = 1_i128 << bit_len;
            let low = if scalar_type.is_signed_integer() { -span / 2 } else { 0 };
            number.clamp(low, low + span - 1) as u64
        }
        _ => value.to_bits(),
    }
}
