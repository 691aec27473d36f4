//! `--capture`

use std::path::Path;
use std::rc::Rc;

use tactum_core::units::counted;
use tactum_net::Capture;
use tactum_sys::clock::Clock;

use super::console::Console;
use super::failure::{Failure, Outcome};

/// Opens the file, if one is named, for `runs`. That must let go of the capture before it returns.
pub fn around(
    path: Option<&Path>,
    clock: Clock,
    json: bool,
    runs: impl FnOnce(Option<Rc<Capture>>) -> Result<Outcome, Failure>,
) -> Result<Outcome, Failure> {
    let Some(path) = path else { return runs(None) };
    let unwritable = |error| format!("cannot write {}: {error}", path.display());
    let capture = Capture::create(path, move || clock.now())
        .map_err(|error| Failure::bad_input(unwritable(error), "choose another --capture"))?;
    let capture = Rc::new(capture);
    let outcome = runs(Some(Rc::clone(&capture)));
    if let Some(capture) = Rc::into_inner(capture) {
        let totals = capture
            .finish()
            .map_err(|error| Failure::machine_cannot(unwritable(error), "make room"))?;
        let rest = match totals.dropped {
            0 => String::new(),
            dropped => format!("; {dropped} more came too fast for the disk"),
        };
        let frames = counted(totals.written, "frame");
        Console::new(json).line(&format!("Capture: {} ({frames}{rest})", path.display()));
    }
    outcome
}
