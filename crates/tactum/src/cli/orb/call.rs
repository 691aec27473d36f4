//! `tactum orb call`

use std::path::{Path, PathBuf};

use clap::Args;
use tactum_config::Source;
use tactum_corba::client::Object;
use tactum_corba::dynamic::{self, Answer, CallError};
use tactum_corba::naming;

use super::flags::ClientFlags;
use super::idl::PreprocessorFlags;
use crate::cli::console;
use crate::cli::failure::{Failure, Outcome};

#[derive(Args)]
#[command(after_help = "Exit status:
  0  the operation returned
  1  the object raised an exception, which is printed as JSON
  2  bad input; the operation was not called
  3  the object could not be reached, or gave no usable answer in time")]
pub struct Arguments {
    /// IOR:…, corbaloc:…, corbaname:…, or a file that holds one
    reference: String,
    /// NAME or INTERFACE::NAME. An attribute is read, or set if a value follows
    operation: String,
    /// JSON for each in and inout parameter. Text needs no quotes
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    words: Vec<String>,
    /// The IDL that declares the operation. May repeat
    #[arg(long, required = true, value_name = "FILE")]
    idl: Vec<PathBuf>,
    /// Take all arguments from a JSON array, or object by name, in this file; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "words")]
    arguments: Option<PathBuf>,
    #[command(flatten)]
    preprocessor: PreprocessorFlags,
    #[command(flatten)]
    client: ClientFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let Arguments { reference, operation, words, idl, arguments, preprocessor, client } = arguments;
    let (mut specification, options) = (preprocessor.read(&idl)?, client.options());
    let arguments = match arguments {
        Some(path) => dynamic::Arguments::Json(read_json(&path)?),
        None => dynamic::Arguments::Words(words),
    };
    let object = Object::new(naming::resolve(&reference, &options)?, options);
    let (value, outcome) = match dynamic::call(&mut specification, &object, &operation, arguments) {
        Ok(Answer::Returned(value)) => (value, Outcome::Done),
        Ok(Answer::Raised(value)) => (value, Outcome::RequirementMissed),
        Err(CallError::BadInput(message)) => return Err(Failure::BadInput(message)),
        Err(CallError::Failed(failure)) => return Err(Failure::MachineCannot(failure.to_string())),
    };
    console::print(&format!("{value}\n")).map(|()| outcome)
}

fn read_json(path: &Path) -> Result<serde_json::Value, Failure> {
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    let parsed = Source::read(path).and_then(|source| {
        serde_json::from_str(source.text()).map_err(|error| {
            let place = source.place(error.line(), error.column(), 1);
            place.error(format!("this is not JSON: {error}"), r#"write [1, "a"] or {"name": 1}"#)
        })
    });
    parsed.map_err(|error| Failure::BadInput(error.to_string()))
}
