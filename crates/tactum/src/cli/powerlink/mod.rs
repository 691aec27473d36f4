//! `tactum powerlink`

mod analyze;

use clap::Subcommand;

use super::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub enum Command {
    /// Turn a capture into a result: cycle, jitter, response times, states, losses and resets
    Analyze(analyze::Arguments),
}

pub fn run(command: Command) -> Result<Outcome, Failure> {
    match command {
        Command::Analyze(arguments) => analyze::run(arguments),
    }
}
