//! The IDL compiler, and the code that it makes.

mod building;
mod generated;
mod json;
mod language;
mod properties;

use std::path::PathBuf;

use tactum_corba::idl::Specification;

/// How generated code reaches the runtime without the `tactum` crate.
pub const RUNTIME: &str = "tactum_corba::api";

fn own_file(name: &str) -> PathBuf {
    tactum_testkit::workspace().join("crates/corba/tests/corba/idl").join(name)
}

pub fn read(file: PathBuf) -> Specification {
    Specification::read(&[file], &Default::default()).unwrap_or_else(|error| panic!("{error}"))
}
