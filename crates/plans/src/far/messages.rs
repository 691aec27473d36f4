//! What the two ends tell each other. Both have the same version, so this is no stored format.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tactum_results::{Host, Limitation, Run};

/// What the far end is to be. No shell sees any of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Order {
    /// `mirror`, `cn` or `serve`.
    pub command: String,
    pub flags: Vec<String>,
    pub files: Vec<SentFile>,
    /// The files are the near end's own, from which the far end derives its part.
    pub derived: bool,
    /// The TSN scenario's own requirements count.
    pub judged: bool,
    /// Where the near end receives each class of traffic.
    pub addresses: BTreeMap<String, String>,
    /// Where a server listens, if not on the address that `ssh` reached.
    pub listen: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SentFile {
    /// Without a folder.
    pub name: String,
    /// It is given to `--config`, and not only named by such a file.
    pub is_config: bool,
    /// One character for each byte, since a file may be binary.
    contents: String,
}

/// The far end has checked its order, and started nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ready {
    pub name: String,
    pub host: Host,
    pub cpus: String,
    pub notes: Vec<String>,
    /// Where it receives each class of traffic.
    pub addresses: BTreeMap<String, String>,
    /// Where its server listens.
    pub listen: Option<String>,
    /// Its server's object.
    pub reference: Option<String>,
}

/// Why there is no far end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FarError {
    pub is_bad_input: bool,
    pub cause: String,
    pub fix: String,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToFar {
    Order {
        order: Order,
        patience: Duration,
    },
    /// A shared load is kept up by another far end on the same machine.
    Start {
        load: String,
        is_shared: bool,
    },
    Stop {
        early: bool,
    },
    Quit,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum FromFar {
    Ready(Box<Ready>),
    Refused(FarError),
    /// With a first checkpoint.
    Started(Vec<Run>),
    Skipped(Limitation),
    /// All of the run's so far.
    Limitations(Vec<Limitation>),
    /// What stands if nothing more is heard.
    Checkpoint(Vec<Run>),
    Finished(Vec<Run>),
}

impl SentFile {
    pub fn new(name: impl Into<String>, is_config: bool, bytes: &[u8]) -> Self {
        let contents = bytes.iter().copied().map(char::from).collect();
        Self { name: name.into(), is_config, contents }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.contents.chars().map(|character| character as u8).collect()
    }
}

impl FarError {
    pub(super) fn cannot(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { is_bad_input: false, cause: cause.into(), fix: fix.into() }
    }
}

impl From<FarError> for Limitation {
    fn from(FarError { cause, fix, .. }: FarError) -> Self {
        Self { cause, fix }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_file_arrives_within_one_line() {
        let bytes: Vec<u8> = (0..=255).collect();
        let line = serde_json::to_string(&SentFile::new("a", true, &bytes)).unwrap();
        assert!(!line.contains(['\n', '\r']));
        assert_eq!(serde_json::from_str::<SentFile>(&line).unwrap().bytes(), bytes);
    }
}
