//! The data of WriteMultiple and ReadMultiple.

use super::{AbortCode, Address, SdoCommand, WireError, Writer, view};

const FAILED: u8 = 0x80;
const PADDING: u8 = 0x03;
const RECORD_HEADER_LEN: usize = 8;

/// One parameter of a WriteMultiple request or of a ReadMultiple response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub address: Address,
    pub value: Result<&'a [u8], AbortCode>,
}

/// The records in an expedited command's data. It ends after the first error.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: &'a [u8],
    /// Where `rest` begins, counted from the command layer as the records do.
    at: usize,
}

impl<'a> Records<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { rest: data, at: SdoCommand::HEADER_LEN }
    }

    fn read(&mut self) -> Result<Record<'a>, WireError> {
        let (&[next, address], body) =
            view::<[[u8; 4]; 2]>(std::mem::take(&mut self.rest), "SDO record")?;
        let (at, next, flags) = (self.at, u32::from_le_bytes(next), address[3]);
        let len = match next {
            0 => Some(body.len()),
            next => (next as usize).checked_sub(at + RECORD_HEADER_LEN),
        };
        let (padded, rest) = len
            .and_then(|len| body.split_at_checked(len))
            .ok_or(WireError::RecordOffset { at, next })?;
        let value = if flags & FAILED != 0 {
            Err(AbortCode(u32::from_le_bytes(*view(padded, "SDO abort code")?.0)))
        } else {
            Ok(&padded[..padded.len().saturating_sub((flags & PADDING).into())])
        };
        (self.rest, self.at) = (rest, next as usize);
        Ok(Record { address: Address::from_bytes(address), value })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, WireError>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.rest.is_empty()).then(|| self.read())
    }
}

/// Builds the data that [`Records`] reads.
pub struct RecordWriter<'a> {
    out: Writer<'a>,
    last: Option<usize>,
}

impl<'a> RecordWriter<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { out: Writer::new(buffer), last: None }
    }

    /// A record that does not fit leaves the others as they were.
    pub fn push(&mut self, record: Record) -> Result<(), WireError> {
        let code = record.value.err().map_or(0, |code| code.0).to_le_bytes();
        let value = record.value.unwrap_or(&code);
        let (start, padded) = (self.out.len, value.len().next_multiple_of(4));
        let room = self.out.room(RECORD_HEADER_LEN + padded, "SDO record")?;
        room[4..7].copy_from_slice(&record.address.to_bytes()[..3]);
        room[7] = if record.value.is_err() { FAILED } else { (padded - value.len()) as u8 };
        room[RECORD_HEADER_LEN..][..value.len()].copy_from_slice(value);
        if let Some(last) = self.last.replace(start) {
            let next = (SdoCommand::HEADER_LEN + start) as u32;
            self.out.buffer[last..last + 4].copy_from_slice(&next.to_le_bytes());
        }
        Ok(())
    }

    pub fn finish(self) -> &'a [u8] {
        &self.out.buffer[..self.out.len]
    }
}

/// The answer to WriteMultiple lists only the parameters that were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteFailure {
    pub address: Address,
    pub code: AbortCode,
}

impl WriteFailure {
    pub fn list(data: &[u8]) -> impl Iterator<Item = Self> + '_ {
        let pairs = data.as_chunks::<4>().0.as_chunks().0.iter();
        pairs.filter(|[address, _]| address[3] & FAILED != 0).map(|&[address, code]| Self {
            address: Address::from_bytes(address),
            code: AbortCode(u32::from_le_bytes(code)),
        })
    }

    pub fn to_bytes(self) -> [u8; 8] {
        let ([low, high, sub, _], [a, b, c, d]) =
            (self.address.to_bytes(), self.code.0.to_le_bytes());
        [low, high, sub, FAILED, a, b, c, d]
    }
}
