//! Reading a file that the user named.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tactum_core::{Bytes, text};

/// A file that cannot be used: place, cause and fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
    pub fix: String,
}

impl InputError {
    pub fn new(file: &Path, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { file: file.display().to_string(), line: None, cause: cause.into(), fix: fix.into() }
    }

    /// Lines count from 1.
    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn unreadable(file: &Path, error: &io::Error) -> Self {
        let fix = match error.kind() {
            io::ErrorKind::NotFound => "check the path",
            io::ErrorKind::PermissionDenied => "give this user permission to read it",
            io::ErrorKind::IsADirectory => "name a file inside it",
            _ => "check the file and the device that it is on",
        };
        Self::new(file, format!("cannot be read: {error}"), fix)
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", text::printable(&self.file))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        write!(f, ": {}\nfix: {}", self.cause, self.fix)
    }
}

impl std::error::Error for InputError {}

/// Reads and [decodes](text::decode) a text file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: Bytes) -> Result<String, InputError> {
    let unreadable = |error| InputError::unreadable(path, &error);
    let too_large = || {
        InputError::new(path, format!("is larger than {limit}"), "check that it is the right file")
    };
    let file = File::open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.len() > limit.0 {
        return Err(too_large());
    }
    // A pipe or a device has no length to check beforehand.
    let mut bytes = Vec::new();
    file.take(limit.0 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limit.0 {
        return Err(too_large());
    }
    Ok(text::decode(&bytes).into_owned())
}
