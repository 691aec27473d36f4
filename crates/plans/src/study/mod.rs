//! Published experiments: what each runs, and its figures beside those of this machine's runs.

pub mod control;
pub mod corba;
pub mod powerlink;
pub mod rtai;
pub mod tsn;

use tactum_results::{Run, Study};

/// Sets a command's runs beside what was published.
pub type Beside = fn(&[Run]) -> Study;
