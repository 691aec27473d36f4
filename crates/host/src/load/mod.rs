//! Background loads, in child processes that never outlive us.
//!
//! Each part of a [`Mix`] gets a *keeper*: this program again, started with [`HELPER_ARGUMENT`].
//! The keeper starts the *worker* (this program once more, or the user's command) and does no work
//! itself, so it is always there to kill the tree and remove its files when our end of a pipe
//! closes. Work and failures come back on a *board* in shared memory.

mod board;
mod helper;
mod keeper;
mod peer;
mod place;
mod running;
mod spec;
mod work;

pub use helper::{HELPER_ARGUMENT, helper_main};
pub use running::{Loads, Settings};
pub use spec::{LoadSpecError, Mix, parse};

use tactum_results::Limitation;

fn limitation(cause: impl Into<String>, fix: impl Into<String>) -> Limitation {
    Limitation { cause: cause.into(), fix: fix.into() }
}

/// For what fails only when the machine runs out of something.
fn cannot(action: &'static str) -> impl Fn(std::io::Error) -> Limitation {
    move |error| {
        let fix = "check the limits on processes, memory and open files (`ulimit -a`)";
        limitation(format!("cannot {action}: {error}"), fix)
    }
}
