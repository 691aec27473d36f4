//! Writing CDR.

use tactum_sys::ascii;

use super::{ByteOrder, CharSet, Encode, Encoding, MarshalError, Problem, Result, Version};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Appends to a buffer, and allocates only if that is full.
#[derive(Debug)]
pub struct Encoder<'a> {
    buffer: &'a mut Vec<u8>,
    /// Alignment counts from here.
    origin: usize,
    pub encoding: Encoding,
}

impl<'a> Encoder<'a> {
    /// Alignment counts from the present end of `buffer`.
    #[inline]
    pub fn new(buffer: &'a mut Vec<u8>, encoding: Encoding) -> Self {
        Self { origin: buffer.len(), buffer, encoding }
    }

    /// The contents of an encapsulation, as IORs and service contexts hold them.
    pub fn encapsulate(write: impl FnOnce(&mut Encoder<'_>) -> Result<()>) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        let mut encoder = Encoder::new(&mut buffer, Encoding::PLAIN);
        encoder.put(&[ByteOrder::NATIVE.flag()]);
        write(&mut encoder)?;
        Ok(buffer)
    }

    /// Counts from the start of the buffer.
    #[inline]
    pub fn position(&self) -> usize {
        self.buffer.len()
    }

    #[cold]
    pub fn error(&self, problem: Problem) -> MarshalError {
        MarshalError { offset: self.position(), problem }
    }

    #[inline]
    pub fn write<T: Encode + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.encode(self)
    }

    #[inline]
    pub fn align(&mut self, to: usize) {
        let padding = self.origin.wrapping_sub(self.position()) & (to - 1);
        self.buffer.resize(self.position() + padding, 0);
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Takes back everything from `position` on.
    #[inline]
    pub fn truncate(&mut self, position: usize) {
        self.buffer.truncate(position);
    }

    /// Writes an aligned number, given its bytes in this machine's order.
    #[inline]
    pub fn number<const N: usize>(&mut self, mut bytes: [u8; N]) {
        self.align(N.min(8));
        if self.encoding.order != ByteOrder::NATIVE {
            bytes.reverse();
        }
        self.put(&bytes);
    }

    #[inline]
    pub fn count(&mut self, length: usize) -> Result<()> {
        self.check_bound(length, u32::MAX)?;
        self.write(&(length as u32))
    }

    /// A `bound` of 0 means none.
    #[inline]
    pub fn check_bound(&self, length: usize, bound: u32) -> Result<()> {
        if bound != 0 && length > bound as usize {
            return Err(self.error(Problem::Bound { length, bound }));
        }
        Ok(())
    }

    /// Writes the number of bytes that `write` writes, and then those.
    #[inline]
    pub fn sized(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.count(0)?;
        let start = self.position();
        write(self)?;
        let length = self.position() - start;
        self.check_bound(length, u32::MAX)?;
        self.buffer[start - 4..start].copy_from_slice(&match self.encoding.order {
            ByteOrder::Big => (length as u32).to_be_bytes(),
            ByteOrder::Little => (length as u32).to_le_bytes(),
        });
        Ok(())
    }

    pub fn encapsulation(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = self.origin;
        let written = self.sized(|inner| {
            inner.origin = inner.position();
            inner.put(&[inner.encoding.order.flag()]);
            write(inner)
        });
        self.origin = outer;
        written
    }

    #[inline]
    pub fn octets(&mut self, bytes: &[u8]) -> Result<()> {
        self.count(bytes.len())?;
        self.put(bytes);
        Ok(())
    }

    /// A string that is in the right code set already.
    #[inline]
    pub fn raw_string(&mut self, bytes: &[u8]) -> Result<()> {
        self.count(bytes.len() + 1)?;
        self.put(bytes);
        self.put(&[0]);
        Ok(())
    }

    #[inline]
    pub fn string(&mut self, text: &str) -> Result<()> {
        if ascii::plain(text.as_bytes()).is_some() {
            return self.raw_string(text.as_bytes());
        }
        if text.as_bytes().contains(&0) {
            return Err(self.error(Problem::InnerNul));
        }
        if self.encoding.chars == CharSet::Utf8 {
            return self.raw_string(text.as_bytes());
        }
        self.sized(|encoder| text.chars().chain(['\0']).try_for_each(|char| encoder.write(&char)))
    }

    pub fn wchar(&mut self, char: char) -> Result<()> {
        let unit = u16::try_from(char).map_err(|_| self.error(Problem::Conversion))?;
        match self.encoding.version {
            Version::V1_0 => return Err(self.error(Problem::NoWideChars)),
            Version::V1_1 => return self.write(&unit),
            Version::V1_2 if looks_like_mark(char) => self.put(&[4, 0xfe, 0xff]),
            Version::V1_2 => self.put(&[2]),
        }
        self.put(&unit.to_be_bytes());
        Ok(())
    }

    pub fn wstring(&mut self, text: &str) -> Result<()> {
        if text.contains('\0') {
            return Err(self.error(Problem::InnerNul));
        }
        match self.encoding.version {
            Version::V1_0 => Err(self.error(Problem::NoWideChars)),
            Version::V1_1 => {
                self.count(text.encode_utf16().count() + 1)?;
                text.encode_utf16().chain([0]).try_for_each(|unit| self.write(&unit))
            }
            Version::V1_2 => self.sized(|encoder| {
                let mark = text.starts_with(looks_like_mark).then_some(BYTE_ORDER_MARK as u16);
                for unit in mark.into_iter().chain(text.encode_utf16()) {
                    encoder.put(&unit.to_be_bytes());
                }
                Ok(())
            }),
        }
    }
}

fn looks_like_mark(char: char) -> bool {
    matches!(char, BYTE_ORDER_MARK | '\u{fffe}')
}
