//! Reading CDR.

use std::borrow::Cow;

use tactum_sys::ascii;

use super::{
    ByteOrder, CharSet, Decode, Encoding, MAX_DEPTH, MarshalError, Problem, Result, Version,
};

/// Decoded values may take this many bytes of memory for each byte of their message,
const EXPANSION: usize = 32;
/// and this many besides.
const ALLOWANCE: usize = 256 << 10;

/// A cursor over a message. Nothing that it reads can make it panic, recurse without limit, or
/// allocate much more than the message's own size.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    /// From the start of the message to the end of the innermost encapsulation.
    bytes: &'a [u8],
    position: usize,
    /// Alignment counts from here.
    origin: usize,
    pub encoding: Encoding,
    depth: u32,
    budget: usize,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], encoding: Encoding) -> Self {
        let budget = bytes.len().saturating_mul(EXPANSION).saturating_add(ALLOWANCE);
        Self { bytes, position: 0, origin: 0, encoding, depth: 0, budget }
    }

    /// For a value that we hold already, whose cost the message that brought it has paid.
    pub(crate) fn paid_for(self) -> Self {
        Self { budget: usize::MAX, ..self }
    }

    /// For the contents of an encapsulation, which start with their byte order.
    pub fn encapsulated(bytes: &'a [u8]) -> Result<Self> {
        let mut decoder = Self::new(bytes, Encoding::PLAIN);
        decoder.read_order()?;
        Ok(decoder)
    }

    fn read_order(&mut self) -> Result<()> {
        match self.read::<u8>()? {
            flag @ 0..=1 => self.encoding.order = ByteOrder::from_flag(flag),
            flag => return Err(self.invalid("byte order", flag)),
        }
        Ok(())
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    #[cold]
    pub fn error(&self, problem: Problem) -> MarshalError {
        MarshalError { offset: self.position, problem }
    }

    pub fn invalid(&self, what: &'static str, value: impl Into<i64>) -> MarshalError {
        self.error(Problem::Invalid { what, value: value.into() })
    }

    #[inline]
    pub fn read<T: Decode<'a>>(&mut self) -> Result<T> {
        T::decode(self)
    }

    /// Skips padding, whatever it holds. Peers may leave it out at the very end.
    #[inline]
    pub fn align(&mut self, to: usize) {
        let padding = self.origin.wrapping_sub(self.position) & (to - 1);
        self.position = (self.position + padding).min(self.bytes.len());
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.rest().get(..length).ok_or_else(|| self.error(Problem::Truncated))?;
        self.position += length;
        Ok(taken)
    }

    /// An aligned number's bytes, in this machine's order.
    #[inline]
    pub fn number<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.align(N.min(8));
        let mut bytes = *self.rest().first_chunk().ok_or_else(|| self.error(Problem::Truncated))?;
        self.position += N;
        if self.encoding.order != ByteOrder::NATIVE {
            bytes.reverse();
        }
        Ok(bytes)
    }

    /// The value of an enum.
    #[inline]
    pub fn choice<T: Copy>(&mut self, what: &'static str, among: &[T]) -> Result<T> {
        let index = self.read::<u32>()?;
        among.get(index as usize).copied().ok_or_else(|| self.invalid(what, index))
    }

    /// The length of a sequence whose elements each take at least `element_size` bytes.
    #[inline]
    pub fn count(&mut self, element_size: usize) -> Result<usize> {
        let count = self.read::<u32>()?;
        if (count as usize).saturating_mul(element_size) > self.rest().len() {
            return Err(self.error(Problem::Count(count)));
        }
        Ok(count as usize)
    }

    /// A `bound` of 0 means none.
    pub fn check_bound(&self, length: usize, bound: u32) -> Result<()> {
        if bound != 0 && length > bound as usize {
            return Err(self.error(Problem::Bound { length, bound }));
        }
        Ok(())
    }

    /// Accounts for memory or steps that the message makes its reader spend.
    #[inline]
    pub fn charge(&mut self, cost: usize) -> Result<()> {
        self.budget =
            self.budget.checked_sub(cost).ok_or_else(|| self.error(Problem::TooCostly))?;
        Ok(())
    }

    /// Wraps the reading of anything that may contain itself.
    #[inline]
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(self.error(Problem::TooDeep));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Reads within an encapsulation, and goes on after its end.
    pub fn encapsulation<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let end = self.count(1)? + self.position;
        let mut inner = Self { bytes: &self.bytes[..end], origin: self.position, ..*self };
        inner.read_order()?;
        let value = inner.nested(read)?;
        (self.position, self.budget) = (end, inner.budget);
        Ok(value)
    }

    #[inline]
    pub fn octets(&mut self) -> Result<&'a [u8]> {
        let length = self.count(1)?;
        self.take(length)
    }

    /// A string as it was sent, without its NUL.
    #[inline]
    pub fn raw_string(&mut self) -> Result<&'a [u8]> {
        match self.octets()? {
            // Some ORBs write the empty string so.
            [] => Ok(&[]),
            [text @ .., 0] => Ok(text),
            _ => Err(self.error(Problem::Unterminated)),
        }
    }

    /// Borrowed unless it is Latin-1 beyond ASCII.
    #[inline]
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let bytes = self.raw_string()?;
        if let Some(text) = ascii::plain(bytes) {
            return Ok(Cow::Borrowed(text));
        }
        // It could be neither passed on nor stored.
        if bytes.contains(&0) {
            return Err(self.error(Problem::InnerNul));
        }
        if self.encoding.chars == CharSet::Latin1 {
            return Ok(bytes.iter().map(|&byte| char::from(byte)).collect());
        }
        str::from_utf8(bytes).map(Cow::Borrowed).map_err(|_| self.error(Problem::Conversion))
    }

    pub fn wchar(&mut self) -> Result<char> {
        let (order, bytes) = match self.encoding.version {
            Version::V1_0 => return Err(self.error(Problem::NoWideChars)),
            Version::V1_1 => {
                self.align(2);
                (self.encoding.order, self.take(2)?)
            }
            Version::V1_2 => {
                let length = self.read::<u8>()?;
                split_mark(self.take(length.into())?)
            }
        };
        let mut chars = char::decode_utf16(units(bytes, order));
        match (chars.next(), chars.next()) {
            (Some(Ok(only)), None) if bytes.len() % 2 == 0 => Ok(only),
            _ => Err(self.error(Problem::Conversion)),
        }
    }

    pub fn wstring(&mut self) -> Result<String> {
        let (order, bytes) = match self.encoding.version {
            Version::V1_0 => return Err(self.error(Problem::NoWideChars)),
            Version::V1_1 => {
                let count = self.count(2)?;
                match self.take(2 * count)? {
                    [] => return Ok(String::new()),
                    [text @ .., 0, 0] => (self.encoding.order, text),
                    _ => return Err(self.error(Problem::Unterminated)),
                }
            }
            Version::V1_2 => split_mark(self.octets()?),
        };
        let text = char::decode_utf16(units(bytes, order)).map(std::result::Result::ok);
        let text = text.collect::<Option<String>>().filter(|_| bytes.len() % 2 == 0);
        // No wstring holds a NUL, but one in a wider code set seems to. Old ORBs end theirs in one.
        let text = text.filter(|text| !text.strip_suffix('\0').unwrap_or(text).contains('\0'));
        let mut text = text.ok_or_else(|| self.error(Problem::Conversion))?;
        text.truncate(text.trim_end_matches('\0').len());
        Ok(text)
    }
}

/// UTF-16 without a byte order mark is big-endian, whatever the message's order.
fn split_mark(bytes: &[u8]) -> (ByteOrder, &[u8]) {
    match bytes {
        [0xff, 0xfe, text @ ..] => (ByteOrder::Little, text),
        [0xfe, 0xff, text @ ..] | text => (ByteOrder::Big, text),
    }
}

fn units(bytes: &[u8], order: ByteOrder) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().map(move |&unit| match order {
        ByteOrder::Big => u16::from_be_bytes(unit),
        ByteOrder::Little => u16::from_le_bytes(unit),
    })
}
