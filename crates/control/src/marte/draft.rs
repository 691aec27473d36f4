//! The loop file while it is being put together, and its text.

use std::collections::HashSet;
use std::fmt::Display;

use tactum_config::{Diagnostics, Severity};
use tactum_core::text;

use super::schedule::{Schedule, ThreadPlan};

#[derive(Default)]
pub struct Draft {
    pub blocks: Vec<DraftBlock>,
    pub recorded: Vec<String>,
    names: HashSet<String>,
}

pub struct DraftBlock {
    pub name: String,
    /// What stands between the braces.
    pub keys: String,
    /// The comment above it and its like.
    pub origin: String,
    pub thread: usize,
    /// Empty for all of them.
    pub states: Vec<usize>,
}

/// A name that YAML, the wiring and expressions all read as that name.
pub fn identifier(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = name.chars().take(56).map(plain).collect();
    let taken = ["loop", "true", "false", "pi", "and", "or", "not", "null"];
    let is_usable =
        name.starts_with(char::is_alphabetic) && !taken.contains(&&*name.to_lowercase());
    if is_usable { name } else { format!("_{name}") }
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// Without brackets, if there is only one.
pub fn one_or_list<T: Display>(items: &[T]) -> String {
    if let [only] = items { only.to_string() } else { list(items) }
}

fn thread_keys(thread: &ThreadPlan) -> Vec<String> {
    let nanos = thread.period.0;
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")];
    let (size, unit) = units.into_iter().find(|(size, _)| nanos % size == 0).unwrap_or((1, "ns"));
    let cpu = thread.cpu.map(|cpu| format!("cpu: {cpu}"));
    [format!("cycle: {}{unit}", nanos / size)].into_iter().chain(cpu).collect()
}

impl Draft {
    /// A name like this that nothing has yet.
    pub fn claim(&mut self, wanted: &str) -> String {
        let stem = identifier(wanted);
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let mut candidates = [stem.clone()].into_iter().chain(numbered);
        candidates.find(|name| self.names.insert(name.clone())).expect("numbers do not run out")
    }

    pub fn write(&self, file: &str, schedule: &Schedule, remarks: &Diagnostics) -> String {
        let mut lines = vec![format!("# Converted from the MARTe2 configuration {file}.")];
        for remark in remarks.iter() {
            let label = if remark.severity == Severity::Note { "Note" } else { "TO DO" };
            let (line, fix) = (remark.place.line().unwrap_or(1), &remark.fix);
            let fix = if fix.is_empty() { String::new() } else { format!("; {fix}") };
            lines.push(format!("# {label}, line {line}: {}{fix}.", remark.cause));
        }
        lines.extend(thread_keys(&schedule.threads[0]));
        lines.extend((schedule.threads.len() > 1).then(|| "threads:".into()));
        for (thread, number) in schedule.threads.iter().zip(1..).skip(1) {
            lines.push(format!("  thread{number}: {{ {} }}", thread_keys(thread).join(", ")));
        }
        lines.push("blocks:".into());
        let mut origin = "";
        for block in &self.blocks {
            if std::mem::replace(&mut origin, &block.origin) != block.origin {
                lines.push(format!("  # {origin}"));
            }
            let thread = match block.thread {
                0 => String::new(),
                index => format!(", thread: thread{}", index + 1),
            };
            lines.push(format!("  {}: {{ {}{thread} }}", block.name, block.keys));
        }
        if schedule.states.len() > 1 {
            self.write_states(schedule, &mut lines);
        }
        if !self.recorded.is_empty() {
            lines.push("record: # with --record FILE".into());
            lines.push(format!("  signals: {}", list(&self.recorded)));
        }
        lines.iter().map(|line| format!("{}\n", text::printable(line))).collect()
    }

    fn write_states(&self, schedule: &Schedule, lines: &mut Vec<String>) {
        let Schedule { states, initial, .. } = schedule;
        lines.push("states:".into());
        for index in
            [*initial].into_iter().chain((0..states.len()).filter(|index| index != initial))
        {
            let is_own = |block: &&DraftBlock| {
                block.states.len() < states.len() && block.states.contains(&index)
            };
            lines.push(format!("  {}:", states[index].name));
            lines.push(format!(
                "    blocks: {}",
                list(self.blocks.iter().filter(is_own).map(|block| &block.name))
            ));
            if let Some(commands) = &states[index].commands {
                lines.push(format!(
                    "    commands: {}",
                    list(commands.iter().map(|next| &states[*next].name))
                ));
            }
        }
    }
}
