//! `tactum run`, `check`, `loop` and `blocks`

pub mod builtin;
pub mod check;
pub mod operate;
pub mod run;
mod simulate;

use std::path::Path;

use tactum_control::runtime::Panel;
use tactum_core::live::Live;
use tactum_epics::ca::LiveSettings;

use super::failure::Failure;
use super::serve::ServeFlags;

/// Adds what the file says of servers to the flags that were not given, and prints its warnings.
pub fn check_servers(panel: &Panel, serve: &mut ServeFlags) -> Result<(), Failure> {
    let plan = panel.plan();
    let (mut found, folder) =
        (plan.warnings.clone(), plan.origin().path.parent().unwrap_or(Path::new("")));
    let http = plan.serve.http.as_ref().and_then(|node| found.keep(node.parse()));
    serve.http = serve.http.or(http);
    serve.epics_settings =
        plan.serve.epics.as_ref().and_then(|node| LiveSettings::read(node, folder, &mut found));
    serve.epics_settings.iter().for_each(|settings| settings.check(panel.points(), &mut found));
    let read = |node| tactum_corba::live::LiveSettings::read(node, panel.points(), &mut found);
    serve.corba_settings = plan.serve.corba.as_ref().and_then(read);
    let warnings = found.into_result().map_err(Failure::in_files)?;
    if !warnings.is_empty() {
        eprintln!("{warnings}\n");
    }
    Ok(())
}
