//! The commands of a start-up script.

use std::path::Path;
use std::rc::Rc;

use tactum_config::{Diagnostic, Place, closest};
use tactum_core::text::excerpt;

use super::Loader;
use super::writes::Write;
use crate::db::files::{self, File, Macros, Spot};

const NESTING_LIMIT: usize = 20;
/// What a line counts towards the limit of all text. It costs far more than its characters.
const LINE_COST: usize = 4096;
/// The same for each variable that is set by then, all of which are copied for the line.
const VARIABLE_COST: usize = 256;
/// Each with the arguments that it needs.
const COMMANDS: [(&str, &str); 11] = [
    ("dbLoadRecords", "FILE"),
    ("dbLoadTemplate", "FILE"),
    ("epicsEnvSet", "NAME, VALUE"),
    ("iocInit", ""),
    ("iocshLoad", "FILE"),
    ("<", "FILE"),
    ("cd", "FOLDER"),
    ("asSetFilename", "FILE"),
    ("asSetSubstitutions", "MACROS"),
    ("dbpf", "CHANNEL, VALUE"),
    ("dbLoadDatabase", "FILE"),
];
/// These only print, for a person at a shell.
const REPORTS: [&str; 6] = ["dbl", "date", "pwd", "echo", "epicsEnvShow", "coreRelease"];

fn is_command(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// Whether telling what is wrong with each line would only fill the terminal.
fn is_other_text(text: &str) -> bool {
    let lines = || text.lines().filter(|line| is_command(line)).map(str::trim_start);
    let is_known = |line: &str| {
        COMMANDS.iter().any(|(name, _)| match *name {
            "<" | "cd" => line.starts_with(name) && line.is_ascii(),
            _ => line.contains(name),
        })
    };
    lines().nth(5).is_some() && !lines().take(1000).any(is_known)
}

impl Loader {
    pub fn run_script(&mut self, path: &Path) {
        match self.open(path, None) {
            Some(file) if is_other_text(&file.text) => {
                let fix = "name an st.cmd, or put -d before a database";
                let whole = Place::file(&file.path.display().to_string());
                self.report(whole.error("is no start-up script: it has no command of one", fix));
            }
            Some(file) => self.script(&file, "", &mut Vec::new()),
            None => {}
        }
    }

    pub(super) fn environment_macros(&self) -> Macros {
        let mut macros = Macros::default();
        for (name, value) in std::env::vars_os() {
            macros.define(&name.to_string_lossy(), &value.to_string_lossy());
        }
        self.environment.iter().for_each(|(name, value)| macros.define(name, value));
        macros
    }

    /// `outer` are the scripts that have led to this one.
    fn script(&mut self, file: &Rc<File>, macros: &str, outer: &mut Vec<Rc<File>>) {
        outer.push(Rc::clone(file));
        for (line, written) in (1..).zip(file.text.lines()).filter(|(_, it)| is_command(it)) {
            if self.files.is_exhausted() || self.draft.found.diagnostics.is_full() {
                break;
            }
            let spot = Spot { file: Rc::clone(file), line };
            let (mut known, mut line) = (self.environment_macros(), String::new());
            known.define_all(macros);
            if let Err(error) = self.files.expand(&known, written, &spot, &mut line) {
                // The lines below would miss what this one was to define.
                self.report(error);
                break;
            }
            self.line(&line, &spot, macros, outer).unwrap_or_else(|error| self.report(error));
        }
        outer.pop();
    }

    fn line(
        &mut self,
        line: &str,
        spot: &Spot,
        local: &str,
        outer: &mut Vec<Rc<File>>,
    ) -> Result<(), Diagnostic> {
        let variables = self.environment.iter();
        let copied = variables.map(|(name, value)| VARIABLE_COST + name.len() + value.len());
        self.files.count(LINE_COST + copied.sum::<usize>(), &spot.file)?;
        let words = files::words(line)
            .ok_or_else(|| spot.place("").error("a quote is not closed", "close it"))?;
        if let Some(name) = words.iter().find_map(|word| Macros::undefined(word)) {
            let fix = format!(
                "set it above, with epicsEnvSet(\"{}\", \"VALUE\"), or in the environment",
                excerpt(name)
            );
            return Err(Diagnostic { fix, ..spot.undefined_macro(name) });
        }
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        match words[..] {
            [] => {}
            [command @ ("dbLoadRecords" | "dbLoadTemplate"), ..] if self.has_started => {
                return Err(spot
                    .place(command)
                    .error("records are loaded after iocInit", "move this line above it"));
            }
            [command @ ("dbLoadRecords" | "dbLoadTemplate"), name, ref rest @ ..] => {
                let macros = Macros::parse(&rest.join(","));
                match self.open(Path::new(name), Some(spot)) {
                    Some(file) if command == "dbLoadTemplate" => self.substitute(&file, macros),
                    Some(file) => self.read(file, macros, Some(spot.clone())),
                    None => {}
                }
            }
            ["<" | "iocshLoad", name, ref rest @ ..] => {
                let Some(file) = self.open(Path::new(name), Some(spot)) else { return Ok(()) };
                if outer.len() > NESTING_LIMIT
                    || outer.iter().any(|script| Rc::ptr_eq(script, &file))
                {
                    let cause = format!(
                        "`{}` runs itself, or lies more than {NESTING_LIMIT} scripts deep",
                        excerpt(name)
                    );
                    return Err(spot.place(name).error(cause, "remove this line"));
                }
                self.script(&file, &format!("{local},{}", rest.join(",")), outer);
            }
            ["epicsEnvSet", name, value] => _ = self.environment.insert(name.into(), value.into()),
            ["iocInit"] => self.has_started = true,
            ["cd", folder] if self.files.folder.join(folder).is_dir() => {
                self.files.folder.push(folder)
            }
            ["cd", folder] => {
                return Err(spot
                    .place(folder)
                    .error(format!("there is no folder `{}`", excerpt(folder)), "check the path"));
            }
            ["asSetFilename", name] => self.access_file = self.open(Path::new(name), Some(spot)),
            ["asSetSubstitutions", macros] => self.access_macros = Macros::parse(macros),
            ["dbpf", channel, value] => {
                let place = spot.place(channel);
                self.writes.push(Write { place, channel: channel.into(), value: value.into() });
            }
            // The record types are built in.
            ["dbLoadDatabase", name, ..] if name.ends_with(".dbd") => {}
            [command, ..]
                if command.ends_with("_registerRecordDeviceDriver")
                    || REPORTS.contains(&command) => {}
            [command, ..] => {
                if let Some((_, needs)) = COMMANDS.iter().find(|(known, _)| *known == command) {
                    let cause = format!("`{command}` does not take these arguments");
                    return Err(spot
                        .place(command)
                        .error(cause, format!("write {command}({needs})")));
                }
                let meant = closest(command, COMMANDS.map(|(known, _)| known));
                let hint =
                    meant.map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
                self.draft.lack(spot, format!("the command `{}`{hint}", excerpt(command)), None);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ever_more_variables_use_up_the_limit_and_the_same_one_does_not() {
        let exhausts = |name: fn(usize) -> usize| {
            let lines = (0..200).map(|at| format!("epicsEnvSet(\"V{}\", \"x\")\n", name(at)));
            let (file, mut loader) = (File::new("st.cmd", lines.collect()), Loader::default());
            loader.files.count((1 << 30) - (2 << 20), &file).unwrap();
            loader.script(&file, "", &mut Vec::new());
            loader.files.is_exhausted()
        };
        assert!(exhausts(|at| at) && !exhausts(|_| 0));
    }
}
