//! `tactum orb`

pub mod bench;
mod flags;
mod serve;
pub mod study;

use clap::Subcommand;

use super::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub enum Command {
    /// Serve benchmark::Put, with priority lanes if asked
    Serve(Box<serve::Arguments>),
    /// Time calls to benchmark::Put, on a server of our own or on any ORB
    Bench(Box<bench::Arguments>),
}

pub fn run(command: Command) -> Result<Outcome, Failure> {
    match command {
        Command::Serve(arguments) => serve::run(*arguments),
        Command::Bench(arguments) => bench::run(*arguments),
    }
}
