//! Which of the ORB's errors are the user's input, and which the machine's.

use tactum_corba::client::Error;
use tactum_corba::naming::{NamingError, ResolveError};

use crate::cli::failure::Failure;

impl From<NamingError> for Failure {
    fn from(error: NamingError) -> Self {
        match error {
            NamingError::Call(Error::System(_)) => Self::MachineCannot(error.to_string()),
            _ => Self::BadInput(error.to_string()),
        }
    }
}

impl From<ResolveError> for Failure {
    fn from(error: ResolveError) -> Self {
        if error.is_bad_input() {
            Self::BadInput(error.to_string())
        } else {
            Self::MachineCannot(error.to_string())
        }
    }
}
