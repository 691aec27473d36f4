//! The program as the far end: it takes an order as one of three commands takes its flags.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use tactum_corba::ior::Address;
use tactum_plans::far::{Agent, FarError, Order, Ready};
use tactum_results::Limitation;
use tactum_workloads::Job;

use super::files::Unpacked;
use super::flag;
use crate::cli::failure::Failure;
use crate::cli::measure::{Measure, survey};
use crate::cli::{orb, powerlink, tsn};

/// A far end that is checked and not started, with what the near end needs to know of it.
pub type Prepared = (Measure, Box<dyn Job>, Ready);

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, color = clap::ColorChoice::Never)]
enum Command {
    Mirror(Box<tsn::run::EndArguments>),
    Cn(Box<powerlink::cn::Arguments>),
    Serve(Box<orb::serve::Arguments>),
}

/// The argument is `$SSH_CONNECTION`.
pub fn main(arguments: &[OsString]) -> ExitCode {
    let (agent, order) = match Agent::report() {
        Ok(reported) => reported,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "error: {error}");
            return ExitCode::from(3);
        }
    };
    let connection = arguments.first().and_then(|words| words.to_str()).unwrap_or_default();
    let (measure, mut job, ready) = match prepare(order, connection.split(' ').nth(2)) {
        Ok(prepared) => prepared,
        Err(failure) => {
            agent.refuse(refusal(failure));
            return ExitCode::from(3);
        }
    };
    let Measure { flags, cpus, threads, memory, notes, .. } = measure;
    let ready = Ready { host: survey(&threads), cpus: threads.cpus.to_string(), notes, ..ready };
    let rig = flags.rig(cpus, threads, memory);
    agent.serve(&rig, job.as_mut(), Ready { name: rig.host_name.clone(), ..ready });
    ExitCode::SUCCESS
}

/// `reached_at` is this machine's address in the connection.
fn prepare(order: Order, reached_at: Option<&str>) -> Result<Prepared, Failure> {
    let unpacked = Unpacked::new(&order.files).map_err(|error| {
        Failure::machine_cannot(format!("cannot store the files: {error}"), "make room in /dev/shm")
    })?;
    let configs = order.files.iter().filter(|file| file.is_config);
    let configs = configs.map(|file| flag("config", Some(unpacked.path(file).display())));
    let usual = reached_at.map(|host| Address { host: host.into(), port: 0 }.to_string());
    let listen = order.listen.clone().or(usual).filter(|_| order.command == "serve");
    let given = configs.chain([flag("listen", listen.as_ref())]).flatten();
    let words = [order.command.clone()].into_iter().chain(given).chain(order.flags.clone());
    match Command::try_parse_from(words).map_err(bad_flag)? {
        Command::Mirror(arguments) => tsn::far::mirror(*arguments, &order, || drop(unpacked)),
        Command::Cn(arguments) => powerlink::cn::far_end(*arguments),
        Command::Serve(_) if listen.is_none() => Err(Failure::machine_cannot(
            "its sshd does not say on which address it was reached",
            "give --far-listen HOST:PORT",
        )),
        Command::Serve(arguments) => orb::serve::far_end(*arguments),
    }
}

fn bad_flag(error: clap::Error) -> Failure {
    let text = error.to_string();
    let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    if cause.contains("\nfix: ") {
        return Failure::BadInput(cause.into());
    }
    Failure::bad_input(
        cause,
        "give --far-flag a flag of `tsn mirror`, `powerlink cn` or `orb serve`",
    )
}

fn refusal(failure: Failure) -> FarError {
    let is_bad_input = matches!(failure, Failure::BadInput(_));
    let Limitation { cause, fix } = failure.into_limitation();
    FarError { is_bad_input, cause, fix }
}
