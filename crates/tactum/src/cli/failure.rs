//! How a command ends.

use std::fmt::Display;
use std::process::ExitCode;

use tactum_config::{Diagnostic, Diagnostics, Severity};
use tactum_core::units::counted;
use tactum_core::{Refused, text};
use tactum_results::{InputError, Verdict};

use super::console;

pub enum Outcome {
    Done,
    RequirementMissed,
}

/// Each message names the cause, and on a line of its own the fix.
pub enum Failure {
    BadInput(String),
    MachineCannot(String),
}

impl Failure {
    pub fn bad_input(cause: impl Display, fix: impl Display) -> Self {
        Self::BadInput(format!("{cause}\nfix: {fix}"))
    }

    pub fn machine_cannot(cause: impl Display, fix: impl Display) -> Self {
        Self::MachineCannot(format!("{cause}\nfix: {fix}"))
    }

    /// As the reason for which a run is skipped.
    pub fn into_limitation(self) -> tactum_results::Limitation {
        let (Self::BadInput(message) | Self::MachineCannot(message)) = self;
        Refused::from_message(&message, "correct that").into()
    }

    /// Shows what is wrong in the user's files, and sums it up.
    pub fn in_files(found: impl Into<Diagnostics>) -> Self {
        let found = found.into();
        show_diagnostics(&found);
        let errors = counted(found.count(Severity::Error) as u64, "error");
        Self::BadInput(format!("{errors}; nothing was started"))
    }
}

/// On standard error, as a compiler does.
pub fn show_diagnostics(found: &Diagnostics) {
    if !found.is_empty() {
        let hint = other_kind(found).unwrap_or_default();
        console::remark(&format!("{found}\n{hint}"));
    }
}

/// All these files end in `.yaml`, so one is easily given to the command for another.
fn other_kind(found: &Diagnostics) -> Option<String> {
    const KINDS: [(&str, &str, &str); 6] = [
        ("workloads", "a plan", "`tactum qualify`"),
        ("blocks", "a loop", "`tactum check` or `tactum run`"),
        ("Application", "a TSN scenario", "`tactum tsn check` or `tactum tsn pair`"),
        ("gates", "a gate file", "`tactum tsn setup --gates`"),
        ("nodes", "a POWERLINK network", "`tactum powerlink check`"),
        ("powerlink_backup", "a node's backup", "`tactum powerlink sdo restore`"),
    ];
    found.iter().find_map(|Diagnostic { place, cause, .. }| {
        let (_, kind, command) = KINDS.iter().find(|(key, ..)| {
            place.line_text().starts_with(key) && *cause == format!("unknown key `{key}`")
        })?;
        Some(format!("\nnote: {} looks like {kind}, which is for {command}\n", place.file_name()))
    })
}

/// How a `check` command ends: the line that calls the files valid, or else the failure.
pub fn sum_up_check(found: &Diagnostics, files: usize) -> Result<String, Failure> {
    show_diagnostics(found);
    let tally = |severity, noun| counted(found.count(severity) as u64, noun);
    let files = counted(files as u64, "file");
    if found.has_errors() {
        return Err(Failure::BadInput(format!("{} in {files}", tally(Severity::Error, "problem"))));
    }
    Ok(format!("Checked {files}: valid, {}.\n", tally(Severity::Warning, "warning")))
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::BadInput(error.to_string())
    }
}

impl From<tactum_plans::SessionError> for Failure {
    fn from(error: tactum_plans::SessionError) -> Self {
        Self::MachineCannot(error.to_string())
    }
}

impl From<tactum_io::Error> for Failure {
    fn from(error: tactum_io::Error) -> Self {
        if error.is_bad_input() {
            Self::BadInput(error.to_string())
        } else {
            Self::MachineCannot(error.to_string())
        }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        if verdict == Verdict::Fail { Self::RequirementMissed } else { Self::Done }
    }
}

pub fn exit_code(outcome: Result<Outcome, Failure>) -> ExitCode {
    let (code, message) = match outcome {
        Ok(Outcome::Done) => (0, None),
        Ok(Outcome::RequirementMissed) => (1, None),
        Err(Failure::BadInput(message)) => (2, Some(message)),
        Err(Failure::MachineCannot(message)) => (3, Some(message)),
    };
    if let Some(message) = message {
        let lines: Vec<_> = message.lines().map(text::printable).collect();
        console::remark(&format!("error: {}", lines.join("\n")));
    }
    console::finish();
    ExitCode::from(code)
}
