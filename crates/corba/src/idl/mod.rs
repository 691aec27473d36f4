//! The IDL compiler: text, then tokens, then a [`Specification`], then Rust.

mod cursor;
mod expression;
mod gaps;
mod lexer;
mod macros;
mod model;
mod parser;
mod preprocess;
mod rust;

use std::path::PathBuf;

pub use model::{
    Body, Constant, Definition, Direction, Field, Gap, Id, Interface, Operation, Parameter,
    Specification, Type,
};
use tactum_config::{Diagnostic, Source};

/// What generated files start with.
pub const SIGNATURE: &str = "// Made by `tactum orb idl`";
/// Of scopes, types, expressions, includes and macros, each.
const MAX_NESTING: usize = 48;

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Searched in turn for included files.
    pub folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub macros: Vec<String>,
}

impl Specification {
    /// Reads the files as if one file had included them all.
    pub fn read(files: &[PathBuf], settings: &Settings) -> Result<Self> {
        let mut preprocessor = preprocess::Preprocessor::new(settings)?;
        files.iter().try_for_each(|file| preprocessor.named_file(file))?;
        parser::parse(preprocessor.finish())
    }

    pub fn from_text(name: &str, text: &str) -> Result<Self> {
        let settings = Settings::default();
        let mut preprocessor = preprocess::Preprocessor::new(&settings)?;
        preprocessor.named_source(&Source::new(name, text), name.as_ref())?;
        parser::parse(preprocessor.finish())
    }

    /// A type as IDL writes it outside any module, such as `sequence<plant::Sample>`.
    pub fn parse_type(&mut self, text: &str) -> Result<Type> {
        parser::parse_type(self, &Source::new("type", text))
    }

    /// Stubs and skeletons. `runtime` is the path by which they reach `tactum::corba`.
    pub fn to_rust(&self, runtime: &str) -> String {
        rust::generate(self, runtime)
    }
}
