//! `tactum powerlink`

mod analyze;
mod check;

use clap::Subcommand;

use super::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub enum Command {
    /// Turn a capture into a result: cycle, jitter, response times, states, losses and resets
    Analyze(analyze::Arguments),
    /// Validate network files, CDCs and device descriptions, and show the cycle's time budget
    Check(check::Arguments),
}

pub fn run(command: Command) -> Result<Outcome, Failure> {
    match command {
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Check(arguments) => check::run(arguments),
    }
}
