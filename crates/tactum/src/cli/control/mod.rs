//! `tactum run`, `check`, `loop` and `blocks`

pub mod check;
pub mod operate;
pub mod run;
mod simulate;

use std::path::Path;

use tactum_config::{Diagnostics, Severity};
use tactum_control::Registry;
use tactum_control::file::Loop;
use tactum_core::Nanos;
use tactum_core::units::counted;

use super::failure::Failure;
use super::serve::ServeFlags;

/// Reads a loop file, and adds what it says of servers to the flags that were not given.
fn load(path: &Path, registry: &Registry, cycle: Option<Nanos>, serve: &mut ServeFlags) -> Result<Loop, Failure> {
    let plan = Loop::load(path, registry, cycle).map_err(|found| refuse(&found))?;
    let mut found = plan.warnings.clone();
    let http = plan.serve.http.as_ref().and_then(|node| found.keep(node.parse()));
    serve.http = serve.http.or(http);
    for node in [&plan.serve.epics, &plan.serve.corba].into_iter().flatten() {
        found.push(node.place.warning("this build has no such server", "remove the line"));
    }
    let warnings = found.into_result().map_err(|found| refuse(&found))?;
    if !warnings.is_empty() {
        eprintln!("{warnings}\n");
    }
    Ok(plan)
}

/// Prints the diagnostics as a compiler does, and sums them up.
fn refuse(found: &Diagnostics) -> Failure {
    eprintln!("{found}\n");
    let errors = counted(found.count(Severity::Error) as u64, "error");
    Failure::BadInput(format!("{errors}; nothing was started"))
}
