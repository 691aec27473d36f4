//! A systemd unit that makes and applies the plan at each boot, since interrupts get new numbers.

use std::path::Path;

use super::{Group, Request};

/// `state` is the record's file, if it is not the usual one. Paths must be absolute.
pub fn systemd_unit(program: &Path, request: &Request, state: Option<&Path>) -> String {
    let Request { cpus, interface, irq_priority, budget, groups } = request;
    let mut command = format!("{} tune", quoted(&program.to_string_lossy()));
    if let Some(state) = state {
        command += &format!(" --state {}", quoted(&state.to_string_lossy().replace('$', "$$")));
    }
    let mut options = format!("--cpu {cpus}");
    let mut waits = String::new();
    if let Some(name) = interface {
        let word = quoted(&name.replace('$', "$$"));
        options += &format!(" --interface={word} --irq-priority {irq_priority}");
        // Most drivers ask for their interrupts only when the interface goes up.
        let needed =
            format!("sys-subsystem-net-devices-{}.device network-online.target", escaped(name));
        waits = format!("Wants={needed}\nAfter={needed}\n");
    }
    if let Some(budget) = budget {
        options += &format!(" --budget {}ns", budget.0);
    }
    if groups[..] != Group::ALL {
        let names: Vec<_> = groups.iter().map(|group| group.name()).collect();
        options += &format!(" --only {}", names.join(","));
    }
    format!(
        "[Unit]
Description=Real-time tuning of CPU {cpus}
After=local-fs.target systemd-sysctl.service sys-kernel-debug.mount irqbalance.service tuned.service
{waits}
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={command} {options} --apply
ExecStop={command} --revert

[Install]
WantedBy=multi-user.target
"
    )
}

/// One word of a command line, by the rules of systemd.syntax.
fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return word.into();
    }
    let escape = |c: char| match c {
        '%' => "%%".into(),
        '"' | '\\' => format!("\\{c}"),
        c if c.is_ascii_control() => format!("\\x{:02x}", c as u32),
        c => c.to_string(),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}

/// A part of a unit's name, as `systemd-escape` writes it.
fn escaped(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'.' | b'_' | b':' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    name.bytes().map(escape).collect()
}
