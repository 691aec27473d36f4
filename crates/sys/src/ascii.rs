//! The quick test that most text on a wire passes.

/// From this length on, wider vectors are worth a call.
#[cfg(target_arch = "x86_64")]
const LONG: usize = 128;

/// The text, if it is ASCII without a NUL. That reads the same in UTF-8, Latin-1 and C.
#[inline]
pub fn plain(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    is_plain(bytes).then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

#[inline]
fn is_plain(bytes: &[u8]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if bytes.len() >= LONG && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { scan_with_avx2(bytes) };
    }
    scan(bytes)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn scan_with_avx2(bytes: &[u8]) -> bool {
    scan(bytes)
}

/// One pass without a branch, which the compiler turns into vector instructions.
#[inline(always)]
fn scan(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |highest, byte| byte.wrapping_sub(1).max(highest)) < 127
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_judged_in_short_and_long_text() {
        assert_eq!(plain(b""), Some(""));
        let places = [(1, 0), (70, 0), (70, 33), (70, 69), (300, 0), (300, 170), (300, 299)];
        for (byte, (len, place)) in (0..=u8::MAX).flat_map(|byte| places.map(|at| (byte, at))) {
            let mut bytes = vec![b'x'; len];
            bytes[place] = byte;
            assert_eq!(plain(&bytes).is_some(), (1..128).contains(&byte), "{byte} at {place}");
        }
    }
}
