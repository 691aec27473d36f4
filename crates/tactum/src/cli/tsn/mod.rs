//! `tactum tsn`

mod check;

use clap::{Args, Subcommand};

use super::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Validate scenario files, alone and against their other ends, without touching this host
    Check(check::Arguments),
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    match arguments.command {
        Command::Check(arguments) => check::run(arguments),
    }
}
