//! The list of effective settings that is printed at the start.

use crate::scenario::Scenario;

/// `Key=value` lines between rules. Keys and IV prefixes read `<hidden>`.
pub fn settings_dump(scenario: &Scenario) -> String {
    let rule = "-".repeat(91) + "\n";
    let block = |prefix: &str, settings: Vec<(&str, String)>| {
        let lines = settings.iter().map(|(key, value)| format!("{prefix}{key}={value}\n"));
        lines.collect::<String>() + &rule
    };
    let classes = scenario.classes.iter().map(|class| block(class.kind.name(), class.settings()));
    rule.clone() + &block("", scenario.settings()) + &classes.collect::<String>()
}
