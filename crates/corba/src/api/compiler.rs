use std::path::{Path, PathBuf};

use super::SetupError;
use crate::idl::{Settings, Specification};

/// Turns IDL into Rust, from a build script.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Compiler {
    files: Vec<PathBuf>,
    settings: Settings,
}

impl Compiler {
    /// With no files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Files that are compiled together share the types of what they include.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// A further folder in which `#include` looks.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.folders.push(folder.into());
        self
    }

    /// As if the IDL began with `#define name value`.
    pub fn define(mut self, name: &str, value: &str) -> Self {
        self.settings.macros.push(format!("{name}={value}"));
        self
    }

    /// Writes the file `name` in Cargo's `OUT_DIR`. Tells Cargo which files were read, and what
    /// was left out.
    pub fn compile(&self, name: impl AsRef<Path>) -> Result<(), SetupError> {
        let specification =
            Specification::read(&self.files, &self.settings).map_err(SetupError::new)?;
        for file in &specification.files {
            println!(
                "cargo::rerun-if-changed={}",
                tactum_core::text::printable(&file.to_string_lossy())
            );
        }
        for warning in specification.warnings.iter() {
            println!("cargo::warning={}: {}", warning.place, warning.cause);
        }
        let folder = std::env::var_os("OUT_DIR");
        let folder = folder
            .ok_or_else(|| SetupError::new("OUT_DIR is not set\nfix: call this from build.rs"))?;
        let path = Path::new(&folder).join(name);
        std::fs::write(&path, specification.to_rust("::tactum::corba"))
            .map_err(|error| SetupError::new(format!("cannot write {}: {error}", path.display())))
    }
}
