//! A published experiment's figures beside this machine's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Study {
    /// As given to `tactum study`.
    pub name: String,
    /// Whose experiment it is, and where it was published.
    pub source: String,
    /// The authors' set-up, and how this one differs.
    pub remarks: Vec<String>,
    pub tables: Vec<StudyTable>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StudyTable {
    /// Names the unit of the figures.
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<StudyRow>,
}

/// Each list has a figure for each column, null where there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StudyRow {
    pub name: String,
    pub published: Vec<Option<f64>>,
    pub measured: Vec<Option<f64>>,
}
