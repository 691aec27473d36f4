//! Messages about a file: place, cause and fix.

use std::fmt;

use tactum_core::text;

use crate::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Nothing is wrong. Shown on one line.
    Note,
    /// The file can be used, but may not do what was meant.
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub place: Place,
    pub cause: String,
    pub fix: String,
    /// The other side of a conflict.
    pub other: Option<Box<Place>>,
}

impl Place {
    pub fn error(&self, cause: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
        let (cause, fix) = (cause.into(), fix.into());
        Diagnostic { severity: Severity::Error, place: self.clone(), cause, fix, other: None }
    }

    pub fn warning(&self, cause: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..self.error(cause, fix) }
    }

    pub fn note(&self, remark: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Note, ..self.error(remark, "") }
    }
}

impl Diagnostic {
    #[must_use]
    pub fn against(self, other: &Place) -> Self {
        Self { other: Some(Box::new(other.clone())), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        write!(f, "{}: {severity}: {}", self.place, text::printable(&self.cause))?;
        if self.severity == Severity::Note {
            return Ok(());
        }
        self.place.write_snippet(f)?;
        if let Some(other) = &self.other {
            write!(f, "\n see {other}")?;
            other.write_snippet(f)?;
        }
        write!(f, "\nfix: {}", text::printable(&self.fix))
    }
}

impl std::error::Error for Diagnostic {}

/// Everything found so far, in the order of finding. Returned as an error, it holds at least one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// The most that are shown of each severity, so that a wrong file does not flood a terminal.
    const SHOWN: usize = 50;

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// The value, or else `None` after noting the problem, so that reading can go on.
    pub fn keep<T>(&mut self, outcome: Result<T, Diagnostic>) -> Option<T> {
        outcome.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.iter().filter(|diagnostic| diagnostic.severity == severity).count()
    }

    pub fn has_errors(&self) -> bool {
        self.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Whether there is no point in looking for more errors.
    pub fn is_full(&self) -> bool {
        self.0.len() > 20 * Self::SHOWN && self.has_errors()
    }

    /// The warnings and notes, or everything if there is an error among them.
    pub fn into_result(self) -> Result<Self, Self> {
        if self.has_errors() { Err(self) } else { Ok(self) }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, more: I) {
        self.0.extend(more);
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Errors first, then warnings, then notes. There is no final newline.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut gap = "";
        for (severity, plural) in [
            (Severity::Error, "errors"),
            (Severity::Warning, "warnings"),
            (Severity::Note, "notes"),
        ] {
            for diagnostic in self.iter().filter(|d| d.severity == severity).take(Self::SHOWN) {
                write!(f, "{gap}{diagnostic}")?;
                gap = if severity == Severity::Note { "\n" } else { "\n\n" };
            }
            if self.count(severity) > Self::SHOWN {
                write!(f, "{gap}Only the first {} {plural} are shown.", Self::SHOWN)?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostics {}
