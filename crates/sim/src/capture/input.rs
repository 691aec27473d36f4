//! The bytes of a capture, unpacked, one record at a time.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;

use super::{CaptureError, MAX_BLOCK_LEN};

const PACKED: [(&[u8], &str); 5] = [
    (b"\xfd7zXZ", "unxz"),
    (b"\x28\xb5\x2f\xfd", "unzstd"),
    (b"\x04\x22\x4d\x18", "unlz4"),
    (b"BZh", "bunzip2"),
    (b"PK\x03\x04", "unzip"),
];

type Source<'r> = Box<dyn Read + 'r>;

pub struct Input<'r> {
    source: BufReader<Source<'r>>,
    /// What has been read of the present record.
    record: Vec<u8>,
    /// Where that record begins in the unpacked file.
    at: u64,
    pub big_endian: bool,
}

/// The first bytes, and a source that still has them.
fn peek(mut source: Source) -> Result<(Vec<u8>, Source), CaptureError> {
    let mut start = Vec::new();
    source.by_ref().take(12).read_to_end(&mut start).map_err(|error| explain(error, 0))?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(source))))
}

fn explain(error: io::Error, at: u64) -> CaptureError {
    match error.kind() {
        ErrorKind::UnexpectedEof => CaptureError::CutShort { at },
        ErrorKind::InvalidInput | ErrorKind::InvalidData => {
            CaptureError::Damaged { at, cause: error.to_string() }
        }
        _ => CaptureError::Unreadable(error),
    }
}

impl<'r> Input<'r> {
    /// Also returns the first bytes.
    pub fn open(source: impl Read + 'r) -> Result<(Self, Vec<u8>), CaptureError> {
        let (mut start, mut source) = peek(Box::new(source))?;
        if start.starts_with(&[0x1f, 0x8b]) {
            (start, source) = peek(Box::new(MultiGzDecoder::new(source)))?;
        }
        if start.is_empty() {
            return Err(CaptureError::Empty);
        }
        if let Some((_, tool)) = PACKED.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(CaptureError::Packed(tool));
        }
        let source = BufReader::with_capacity(1 << 17, source);
        Ok((Self { source, record: Vec::new(), at: 0, big_endian: false }, start))
    }

    /// Reads the first `len` bytes of the next record. False at the end of the file.
    pub fn begin(&mut self, len: usize) -> Result<bool, CaptureError> {
        self.at += self.record.len() as u64;
        self.record.clear();
        if self.source.fill_buf().map_err(|error| explain(error, self.at))?.is_empty() {
            return Ok(false);
        }
        self.extend_to(len).map(|()| true)
    }

    /// Reads on until the record has `len` bytes. Memory is taken only for bytes that exist.
    pub fn extend_to(&mut self, len: usize) -> Result<(), CaptureError> {
        if len > MAX_BLOCK_LEN {
            let most = MAX_BLOCK_LEN >> 20;
            return Err(
                self.damaged(format!("a record claims {len} bytes; the limit is {most} MiB"))
            );
        }
        while self.record.len() < len {
            let ready = self.source.fill_buf().map_err(|error| explain(error, self.at))?;
            let count = ready.len().min(len - self.record.len());
            if count == 0 {
                return Err(CaptureError::CutShort { at: self.at });
            }
            self.record.extend_from_slice(&ready[..count]);
            self.source.consume(count);
        }
        Ok(())
    }

    pub fn record(&self) -> &[u8] {
        &self.record
    }

    /// The number in the `N` bytes at `offset` of the record.
    pub fn number<const N: usize>(&self, offset: usize) -> Result<u64, CaptureError> {
        let bytes = self.record.get(offset..).and_then(|rest| rest.first_chunk::<N>());
        let mut bytes = *bytes.ok_or_else(|| self.damaged("a block is too short for its type"))?;
        if self.big_endian {
            bytes.reverse();
        }
        let mut wide = [0; 8];
        wide[..N].copy_from_slice(&bytes);
        Ok(u64::from_le_bytes(wide))
    }

    pub fn damaged(&self, cause: impl Into<String>) -> CaptureError {
        CaptureError::Damaged { at: self.at, cause: cause.into() }
    }
}
