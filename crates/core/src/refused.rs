//! The error that every crate shares.

/// What could not be done, and what to do about it.
///
/// A crate has an error type of its own only where a caller tells the cases apart, or where the
/// error arises in a cycle and so must not allocate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}\nfix: {fix}")]
pub struct Refused {
    pub cause: String,
    pub fix: String,
}

impl Refused {
    /// Both are phrases in lower case, without a full stop.
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into() }
    }

    /// Takes apart what another error has printed. `otherwise` is the fix if that names none.
    pub fn from_message(message: &str, otherwise: &str) -> Self {
        let (cause, fix) = message.split_once("\nfix: ").unwrap_or((message, otherwise));
        Self::new(cause, fix)
    }
}
