//! The quick test that most text on a wire passes.

/// The text, if it is ASCII without a NUL. That reads the same in UTF-8, Latin-1 and C.
#[inline]
pub fn plain(bytes: &[u8]) -> Option<&str> {
    // One pass without a branch, which the compiler turns into vector instructions.
    let high_bits = bytes.iter().fold(0, |bits, byte| bits | byte | byte.wrapping_sub(1));
    // SAFETY: no byte has its high bit set, and ASCII is UTF-8.
    high_bits.is_ascii().then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_judged_in_every_place() {
        assert_eq!(plain(b""), Some(""));
        for (byte, place) in (0..=u8::MAX).flat_map(|byte| (0..70).map(move |at| (byte, at))) {
            let mut bytes = [b'x'; 70];
            bytes[place] = byte;
            assert_eq!(plain(&bytes).is_some(), (1..128).contains(&byte), "{byte} at {place}");
        }
    }
}
