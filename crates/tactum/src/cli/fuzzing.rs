//! Lets `tactum-fuzz` read flags without carrying them out. It is no part of an ordinary build.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use clap::{Args, Command, CommandFactory, FromArgMatches};
use tactum_config::Diagnostic;
use tactum_core::sync::lock;
use tactum_plans::plan::Member;

use super::Cli;
use super::measure::MeasureFlags;
use super::qualify::words::Words;

/// Whether a workload's keys make the flags of its command.
pub fn read_keys(member: &Member) -> Result<(), Diagnostic> {
    static WHOLE: LazyLock<MeasureFlags> = LazyLock::new(|| {
        let matches = MeasureFlags::augment_args(Command::new("plan")).get_matches_from(["plan"]);
        MeasureFlags::from_arg_matches(&matches).expect("no flag is required")
    });
    Words { member, folder: Path::new("plans"), whole: &WHOLE }.flags().map(drop)
}

/// Whether these words after `tactum` make a command.
pub fn read_command<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    static COMMAND: LazyLock<Mutex<Command>> = LazyLock::new(|| Cli::command().into());
    let matches = lock(&COMMAND).try_get_matches_from_mut(["tactum"].into_iter().chain(words));
    matches.is_ok_and(|matches| Cli::from_arg_matches(&matches).is_ok())
}

/// For each flag that takes a value, one command line that has it.
pub fn a_line_for_each_flag() -> Vec<String> {
    let (mut lines, mut open) = (BTreeMap::new(), vec![(String::new(), Cli::command())]);
    while let Some((path, command)) = open.pop() {
        for flag in command.get_arguments().filter(|flag| flag.get_action().takes_values()) {
            let name = flag.get_long().map(|name| format!("--{name}=")).unwrap_or_default();
            let value = flag.get_default_values().first().and_then(|value| value.to_str());
            let line = format!("{path}{name}{}", value.unwrap_or("1"));
            lines.insert((flag.get_id().clone(), flag.get_help().map(ToString::to_string)), line);
        }
        let named = |inner: &Command| (format!("{path}{} ", inner.get_name()), inner.clone());
        open.extend(command.get_subcommands().map(named));
    }
    lines.into_values().collect()
}

#[cfg(test)]
mod tests {
    use tactum_config::Source;
    use tactum_plans::plan::Plan;

    use super::*;

    #[test]
    fn a_bad_value_in_a_plan_is_shown_at_its_key() {
        let text = "workloads:\n  timer: { work: 1us }\n  rpc: { size: big }\n";
        let plan = Plan::read(&Source::new("a.yaml", text)).unwrap();
        assert_eq!(read_keys(&plan.workloads[0]), Ok(()));
        let refusal = read_keys(&plan.workloads[1]).unwrap_err().to_string();
        assert!(refusal.starts_with("a.yaml:3:") && refusal.contains("`size`: "), "{refusal}");
    }

    #[test]
    fn the_seeds_reach_past_the_parser() {
        let lines = a_line_for_each_flag();
        let read = lines.iter().filter(|line| read_command(line.split(' '))).count();
        assert!((10..lines.len()).contains(&read), "{read} of {}", lines.len());
    }
}
