//! Turns a MARTe2 configuration into a loop file.

mod application;
mod draft;
mod formula;
mod gams;
mod lexer;
mod schedule;
mod syntax;
mod tree;
mod waveforms;
mod wiring;

use tactum_config::{Diagnostic, Diagnostics, Source};
use tactum_core::text;

use application::Application;
use schedule::Schedule;
use wiring::Wiring;

pub struct Conversion {
    /// The loop file. Its comments repeat the remarks.
    pub yaml: String,
    /// A warning for all that has no counterpart, and a note where the counterpart differs.
    pub remarks: Diagnostics,
}

pub fn convert(source: &Source) -> Result<Conversion, Diagnostic> {
    let root = syntax::parse(source)?;
    let application = Application::read(&root)?;
    let mut remarks = Diagnostics::default();
    let schedule = Schedule::read(&root, &application, &mut remarks)?;
    let mut wiring = Wiring::new(&application, &schedule, remarks);
    for gam in 0..application.gams.len() {
        gams::convert(gam, &mut wiring);
    }
    let (draft, mut remarks) = wiring.finish();
    root.unread(&mut |item, around| {
        let class =
            if item.class().is_empty() { String::new() } else { format!(" ({})", item.class()) };
        let owner =
            if around.name.is_empty() { String::new() } else { format!(" of `{}`", around.name) };
        let cause = format!("`{}`{class}{owner} has no counterpart", text::excerpt(&item.name));
        remarks.push(item.place.warning(cause, advice(item.class())));
    });
    Ok(Conversion { yaml: draft.write(source.whole().file_name(), &schedule, &remarks), remarks })
}

/// What takes the place of an object of this class.
fn advice(class: &str) -> &'static str {
    let is = |parts: &[&str]| parts.iter().any(|part| class.contains(part));
    match class {
        "" => "check that it is not needed, nor misspelt: MARTe2 passes over unknown keys",
        "FileReader" => "use a `replay` device, with the data as CSV",
        "TimingDataSource" => "the result of a run and the live page show the timing of each cycle",
        "MessageGAM" => "write its conditions under `when:` in the states",
        "SimulinkWrapperGAM" => "build the generated code as a plug-in",
        _ if is(&["EPICS"]) => "serve the signals with `serve: { epics: … }`, or use a device",
        _ if is(&["UDP"]) => "use a `udp` device",
        _ if is(&["Http", "Message"]) => {
            "change states and parameters through `serve: { http: … }`"
        }
        _ => "use a built-in block or device, or write a plug-in",
    }
}
