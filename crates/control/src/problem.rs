//! What a block or device has to say against its settings or its hardware.

use std::fmt;
use std::ops::Range;

use tactum_config::Diagnostic;

/// A cause and its fix. The loop adds the file, line and column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem(pub(crate) Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Details {
    pub cause: String,
    pub fix: String,
    pub key: Option<String>,
    pub stretch: Option<Range<usize>>,
    /// Set if it came with a place of its own.
    pub placed: Option<Diagnostic>,
}

impl Problem {
    /// Both are phrases in lower case, without a full stop.
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        let (cause, fix) = (cause.into(), fix.into());
        Self(Box::new(Details { cause, fix, key: None, stretch: None, placed: None }))
    }

    /// Points at the value of a parameter or input, instead of the block's name.
    #[must_use]
    pub fn at(mut self, key: &str) -> Self {
        self.0.key = Some(key.into());
        self
    }

    /// Points at some bytes of that value.
    #[must_use]
    pub fn within(mut self, bytes: Range<usize>) -> Self {
        self.0.stretch = Some(bytes);
        self
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// What to do about it.
    pub fn fix(&self) -> &str {
        &self.0.fix
    }
}

#[doc(hidden)]
impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut problem = Self::new(diagnostic.cause.clone(), diagnostic.fix.clone());
        problem.0.placed = Some(diagnostic);
        problem
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nfix: {}", self.0.cause, self.0.fix)
    }
}

impl std::error::Error for Problem {}
