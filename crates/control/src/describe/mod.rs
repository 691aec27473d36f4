//! Loops and the types of their blocks, for people and for editors.

mod graph;
mod json_schema;
mod reference;
mod summary;

pub use graph::{dot, mermaid};
pub use json_schema::json_schema;
pub use reference::{page, reference};
pub use summary::summary;

use crate::{Registry, Schema};

/// `blocks` and `devices`, each with its types.
fn sections(registry: &Registry) -> [(&'static str, Vec<&Schema>); 2] {
    [
        ("blocks", registry.blocks().map(|block| block.schema()).collect()),
        ("devices", registry.devices().map(|device| device.schema()).collect()),
    ]
}
