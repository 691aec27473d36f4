//! Fields at any bit offset. Bit 0 is the lowest of the first byte. Callers check the bounds.

use tactum_core::signal::{ScalarType, Value};

/// At most 64 bits.
#[inline]
pub fn read(bytes: &[u8], offset: usize, len: usize) -> u64 {
    let span = &bytes[offset / 8..(offset + len).div_ceil(8)];
    let window = span.iter().rev().fold(0_u128, |window, byte| window << 8 | u128::from(*byte));
    (window >> (offset % 8) & mask(len)) as u64
}

/// At most 64 bits. The bits around them stay.
#[inline]
pub fn write(bytes: &mut [u8], offset: usize, len: usize, value: u64) {
    let mut changed = mask(len) << (offset % 8);
    let mut new = (u128::from(value) << (offset % 8)) & changed;
    for byte in &mut bytes[offset / 8..(offset + len).div_ceil(8)] {
        *byte = *byte & !(changed as u8) | new as u8;
        (changed, new) = (changed >> 8, new >> 8);
    }
}

/// 1 to 64 bits, with the sign extended if the type has one.
#[inline]
pub fn read_value(bytes: &[u8], offset: usize, len: usize, scalar_type: ScalarType) -> Value {
    let mut raw = read(bytes, offset, len);
    if scalar_type.is_signed_integer() {
        raw = ((raw << (64 - len)) as i64 >> (64 - len)) as u64;
    }
    Value::from_bits(scalar_type, raw)
}

#[inline]
pub fn copy(from: &[u8], from_offset: usize, to: &mut [u8], to_offset: usize, len: usize) {
    if (from_offset | to_offset | len).is_multiple_of(8) {
        to[to_offset / 8..][..len / 8].copy_from_slice(&from[from_offset / 8..][..len / 8]);
        return;
    }
    for done in (0..len).step_by(64) {
        let step = (len - done).min(64);
        write(to, to_offset + done, step, read(from, from_offset + done, step));
    }
}

const fn mask(len: usize) -> u128 {
    (1 << len) - 1
}
