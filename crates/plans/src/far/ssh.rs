//! The command line of `ssh`, and what its failures mean.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{AGENT_ARGUMENT, FarError, VERSION};

/// The user's configuration may be meant for a shell session. None of these concerns host keys.
const FOR_A_PROGRAM: [&str; 5] = [
    "ClearAllForwardings=yes",
    // A master would outlive us. One that exists is still used.
    "ControlMaster=no",
    "RemoteCommand=none",
    // Ends an ssh that has lost both us and its link.
    "ServerAliveInterval=15",
    "ServerAliveCountMax=8",
];

/// How to start the program on another machine.
#[derive(Clone, Debug, Default)]
pub struct Ssh {
    /// As `ssh` takes it.
    pub destination: String,
    /// In place of `~/.ssh/config`.
    pub config: Option<PathBuf>,
    /// Each for `-o`.
    pub options: Vec<String>,
    pub program: String,
    pub sudo: bool,
}

impl Ssh {
    /// The destination without its user.
    pub(super) fn host(&self) -> &str {
        let place = self.destination.strip_prefix("ssh://").unwrap_or(&self.destination);
        place.rsplit('@').next().unwrap_or(place)
    }

    /// Unless it `may_ask`, it fails where it would want a password or a yes.
    pub(super) fn arguments(&self, may_ask: bool) -> Vec<OsString> {
        let mut words: Vec<OsString> = ["-T", "-x", "-a"].map(Into::into).into();
        words.extend(self.config.iter().flat_map(|path| ["-F".into(), path.into()]));
        // Of each option, the first counts.
        let given = self.options.iter().map(String::as_str);
        let options = given.chain(FOR_A_PROGRAM).chain((!may_ask).then_some("BatchMode=yes"));
        words.extend(options.flat_map(|option| ["-o".into(), option.into()]));
        words.extend(["--".into(), (&self.destination).into(), self.remote_command().into()]);
        words
    }

    /// All that the far shell sees. It reads the same in sh, csh and fish. The connection's
    /// addresses are an argument because sudo clears the environment.
    fn remote_command(&self) -> String {
        let (home, path) =
            self.program.strip_prefix("~/").map_or(("", &*self.program), |path| ("~/", path));
        let sudo = if self.sudo { "sudo -n -- " } else { "" };
        let quoted = path.replace('\'', r"'\''");
        format!("{sudo}{home}'{quoted}' {AGENT_ARGUMENT} \"$SSH_CONNECTION\"")
    }

    /// Why it ended with `status` before any greeting, having `said` this.
    pub(super) fn failure(&self, status: Option<i32>, said: &str) -> FarError {
        let (Self { destination, program, .. }, host) = (self, self.host());
        let has = |words: &str| said.contains(words);
        let install =
            format!("install tactum {VERSION} there, or give its path with --far-program");
        let (cause, fix) = match status {
            Some(255) => {
                let fix = if has("host key has just been changed") || has("has changed and") {
                    "find out why its key has changed before you trust it again".into()
                } else if has("Host key verification failed") {
                    format!("run `ssh {destination}` once, and check the key that it shows")
                } else if has("Permission denied") {
                    format!("give it your key with `ssh-copy-id {destination}`")
                } else {
                    format!("make `ssh {destination} true` work first")
                };
                (format!("ssh cannot log in to {destination}"), fix)
            }
            _ if self.sudo && has("sudo: ") && !has(&format!("{program}: command not found")) => (
                format!("sudo on {host} does not start `{program}`"),
                "allow it there with NOPASSWD, or log in as root and leave out --far-sudo".into(),
            ),
            _ if status == Some(127) || has("not found") => {
                (format!("{host} has no program `{program}`"), install)
            }
            Some(126) => (format!("{host} cannot run `{program}`"), install),
            _ => (format!("`{program}` on {host} did not answer as tactum does"), install),
        };
        FarError::cannot(with_words(cause, said), fix)
    }
}

pub(super) fn with_words(cause: String, said: &str) -> String {
    said.lines().fold(cause, |all, line| format!("{all}\n  {line}"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_programs_name_stays_text_in_a_shell() {
        for name in ["a b", "it's", "$(echo x);`echo y`", "\"*\"", "~x", "-n"] {
            let remote = Ssh { program: name.into(), ..Ssh::default() }.remote_command();
            let mut shell = Command::new("sh");
            shell.env("SSH_CONNECTION", "a 1").args(["-c", &format!("printf '%s|' {remote}")]);
            assert_eq!(shell.output().unwrap().stdout, format!("{name}|--far-end|a 1|").as_bytes());
        }
    }

    #[test]
    fn the_destination_is_never_an_option_and_a_script_is_never_asked() {
        let ssh = Ssh { destination: "me@plc".into(), ..Ssh::default() };
        let words = ssh.arguments(false);
        assert_eq!(words[words.len() - 4..][..3], ["BatchMode=yes", "--", "me@plc"]);
        assert!(!ssh.arguments(true).contains(&"BatchMode=yes".into()));
    }

    #[test]
    fn sudos_refusal_is_told_from_an_absent_program() {
        let (destination, program) = ("me@plc".into(), "tactum".into());
        let ssh = Ssh { destination, program, sudo: true, ..Ssh::default() };
        for (status, said, cause) in [
            (1, "sudo: a password is required", "sudo on plc does not"),
            (127, "bash: line 1: sudo: command not found", "sudo on plc does not"),
            (1, "sudo: tactum: command not found", "plc has no program `tactum`"),
        ] {
            assert!(ssh.failure(Some(status), said).cause.starts_with(cause), "{said}");
        }
    }
}
