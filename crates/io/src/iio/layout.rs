//! Where each channel lies in a scan.

/// One channel's part of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    big_endian: bool,
    signed: bool,
    bits: u32,
    shift: u32,
    bytes: usize,
    /// Only the first of repeated values is read.
    repeat: usize,
    offset: usize,
}

impl Field {
    /// From a type such as `le:s12/16>>4`: byte order, sign, bits, storage and shift.
    pub fn parse(text: &str) -> Option<Self> {
        let (order, rest) = text.split_once(':')?;
        let (sign, rest) = rest.split_at_checked(1)?;
        let (bits, rest) = rest.split_once('/')?;
        let (storage, shift) = rest.split_once(">>").unwrap_or((rest, "0"));
        let (storage, repeat) = storage.split_once('X').unwrap_or((storage, "1"));
        let byte = |digits: &str| digits.parse::<u8>().ok().map(u32::from);
        let (bits, storage, shift, repeat) =
            (byte(bits)?, byte(storage)?, byte(shift)?, byte(repeat)?);
        let sound = matches!(order, "le" | "be")
            && matches!(sign, "s" | "u" | "S" | "U")
            && matches!(storage, 8 | 16 | 32 | 64)
            && bits > 0
            && repeat > 0
            && bits + shift <= storage;
        sound.then_some(Self {
            big_endian: order == "be",
            signed: matches!(sign, "s" | "S"),
            bits,
            shift,
            bytes: storage as usize / 8,
            repeat: repeat as usize,
            offset: 0,
        })
    }

    #[inline]
    pub fn read(&self, scan: &[u8]) -> i64 {
        let bytes = scan[self.offset..][..self.bytes].iter();
        let append = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
        let word = if self.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) };
        let (top, unused) = (word << (64 - self.bits - self.shift), 64 - self.bits);
        if self.signed { top.cast_signed() >> unused } else { (top >> unused).cast_signed() }
    }
}

/// Places fields in the order of their indexes, each aligned to its size, as the kernel does.
/// Those with the same index are the same field. Returns the size of a scan.
pub(super) fn place(fields: &mut [(u32, Field)]) -> usize {
    let mut ordered: Vec<_> = fields.iter_mut().collect();
    ordered.sort_by_key(|(index, _)| *index);
    let (mut end, mut largest) = (0usize, 1);
    for same in ordered.chunk_by_mut(|a, b| a.0 == b.0) {
        let size = same[0].1.bytes * same[0].1.repeat;
        let placed = Field { offset: end.next_multiple_of(size), ..same[0].1 };
        same.iter_mut().for_each(|(_, field)| *field = placed);
        (end, largest) = (placed.offset + size, largest.max(size));
    }
    end.next_multiple_of(largest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn field(text: &str) -> Field {
        Field::parse(text).unwrap()
    }

    #[test]
    fn values_are_shifted_masked_and_sign_extended() {
        assert_eq!(field("be:s12/16>>4").read(&[0xff, 0xea]), -2);
        assert_eq!(field("le:u12/16>>0").read(&[0xff, 0xf7]), 0x7ff);
        assert_eq!(field("le:s64/64>>0").read(&(-5i64).to_le_bytes()), -5);
    }

    #[test]
    fn fields_are_aligned_to_their_size_and_the_scan_to_its_largest() {
        let types = [(3, "le:u8/8>>0"), (0, "le:s12/16>>0"), (1, "le:s64/64>>0"), (0, "le:s12/16")];
        let mut fields = types.map(|(index, text)| (index, field(text)));
        assert_eq!(place(&mut fields), 24);
        assert_eq!(fields.map(|(_, field)| field.offset), [16, 0, 8, 0]);
    }

    proptest! {
        #![proptest_config(tactum_testkit::seeded(512))]

        #[test]
        fn any_type_that_is_accepted_can_be_read(
            text in "[lb]e:[su][0-9]{1,2}/(8|16|24|32|64)(X[0-3])?>>[0-9]{1,2}|\\PC{0,12}",
        ) {
            if let Some(field) = Field::parse(&text) {
                let mut fields = [(0, field)];
                let ones = vec![0xff; place(&mut fields)];
                let all = (u64::MAX >> (64 - field.bits)).cast_signed();
                prop_assert_eq!(fields[0].1.read(&ones), if field.signed { -1 } else { all });
            }
        }
    }
}
