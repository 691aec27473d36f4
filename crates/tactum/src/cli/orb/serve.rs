//! `tactum orb serve`

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use tactum_corba::benchmark::{self, Put};
use tactum_corba::ior::{Address, Ior};
use tactum_corba::server::{Servant, Server};
use tactum_core::units::counted;
use tactum_core::{Bytes, Nanos};
use tactum_io::Guardian;
use tactum_plans::far::Ready;
use tactum_rt::{Length, Placement, Process, Scheduler, Wait};
use tactum_sys::signal::Interrupt;
use tactum_workloads::Job;
use tactum_workloads::pins::Pin;
use tactum_workloads::rpc::{self, ServeJob};

use super::flags::ServerFlags;
use crate::cli::console::Console;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::far::agent::Prepared;
use crate::cli::measure::{Measure, MeasureFlags};
use crate::cli::pins::OutputPin;

#[derive(Args)]
#[command(
    after_help = "It hosts benchmark::Put under the key Put, prints its IOR first, and runs \
                        until it is stopped. A --pin is active while the latest value is not 0."
)]
pub struct Arguments {
    /// Only serve: measure nothing, write no result, and take the least memory
    #[arg(long, conflicts_with_all = ["duration", "cycles", "load", "out", "json", "http"])]
    bare: bool,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    pin: OutputPin,
    #[command(flatten)]
    measure: MeasureFlags,
}

/// A server that listens, and has no thread yet.
struct Checked {
    measure: Measure,
    server: Server,
    ior: Ior,
    wait: Wait,
    length: Length,
    pin: Option<(Pin, Option<Guardian>)>,
}

fn check(arguments: Arguments) -> Result<Checked, Failure> {
    let Arguments { server, pin, mut measure, .. } = arguments;
    if measure.run.cycle.is_some() || measure.run.budget.is_some() {
        let cause = "a server has no cycle, and cannot know how late a request is";
        return Err(Failure::bad_input(cause, "give --cycle and --budget to `tactum orb bench`"));
    }
    measure.run.trace.get_or_insert(false);
    let mut measure = Measure::check(measure, "idle")?;
    let length = measure.length_or_open(Nanos(1))?;
    let (server, wait) = (server.listen()?, measure.flags.threads.wait.unwrap_or_default());
    refuse_misuse(&measure, &server, wait)?;

    let pin = pin.open_if_named()?;
    let servant: Arc<dyn Servant> = match &pin {
        None => Arc::new(Put(|_, _| ())),
        Some(_) if server.tasks.len() > 1 => {
            let cause = "several threads would wait for each other at one --pin";
            return Err(Failure::bad_input(cause, "start one server for each pin and priority"));
        }
        Some((pin, _)) => {
            let warn =
                |it: tactum_results::Limitation| format!("warning: {}; {}", it.cause, it.fix);
            measure.notes.extend(pin.unarmed().map(warn));
            rpc::follower(pin).map_err(|why| Failure::machine_cannot(why.cause, why.fix))?
        }
    };
    let ior = server.adapter.activate(benchmark::KEY, servant);
    Ok(Checked { measure, server, ior, wait, length, pin })
}

pub fn far_end(arguments: Arguments) -> Result<Prepared, Failure> {
    let host = arguments.server.listen.host.clone();
    let Checked { measure, server, ior, wait, length, pin } = check(arguments)?;
    // The guardian must stay until the process ends, and acts then.
    std::mem::forget(pin);
    let listen = Address { host, ..server.adapter.address() }.to_string();
    let ready =
        Ready { listen: Some(listen), reference: Some(ior.to_string()), ..Ready::default() };
    let job = ServeJob::new(server.tasks, measure.threads.clone(), wait, length);
    Ok((measure, Box::new(job), ready))
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let bare = arguments.bare;
    let Checked { mut measure, server, ior, wait, length, pin: _pin } = check(arguments)?;
    if bare {
        return serve_bare(measure, server, &ior, wait);
    }

    let until = match length {
        Length::Open => "until it is stopped".into(),
        Length::Time(duration) => format!("for {}", duration * measure.loads.len() as i64),
        Length::Cycles(count) => format!("until each has had {}", counted(count, "request")),
    };
    let (address, threads) =
        (server.adapter.address(), counted(server.tasks.len() as u64, "thread"));
    let plan = format!("Serving corbaloc::{address}/Put with {threads}, {until}.");
    let job: Box<dyn Job> =
        Box::new(ServeJob::new(server.tasks, measure.threads.clone(), wait, length));
    measure.first_line = Some(ior.to_string());
    measure.carry_out(&plan, None, |session, loads| session.run_all(loads, &mut [job]))
}

fn refuse_misuse(measure: &Measure, server: &Server, wait: Wait) -> Result<(), Failure> {
    let has_priorities = server.tasks.iter().any(|task| task.native_priority().is_some());
    if has_priorities && measure.flags.threads.priority.is_some() {
        let cause = "--priority: the threads take theirs from the CORBA priorities";
        return Err(Failure::bad_input(cause, "leave it out, and see --mapping"));
    }
    if wait == Wait::Spin && server.tasks.len() > measure.threads.cpus.len() {
        let cause = format!("{} threads that spin need a CPU each", server.tasks.len());
        return Err(Failure::bad_input(cause, "name that many with --cpu, or use --wait hybrid"));
    }
    Ok(())
}

fn serve_bare(measure: Measure, server: Server, ior: &Ior, wait: Wait) -> Result<Outcome, Failure> {
    let Measure { cpus, threads, notes, .. } = measure;
    let (Some(cpu), 1) = (threads.cpus.iter().next(), threads.cpus.len()) else {
        return Err(Failure::bad_input("--bare serves on one CPU", "name one with --cpu"));
    };
    let cannot = |error| {
        let fix = "check the limits on processes and memory (`ulimit -a`)";
        Failure::machine_cannot(format!("cannot start the server: {error}"), fix)
    };
    let interrupt = Interrupt::from_signals().map_err(cannot)?;
    let _ = tactum_sys::sched::set_affinity(&cpus.housekeeping(&threads.cpus));
    let (scheduler, priority, clock) = (threads.scheduler, threads.priority, threads.clock);
    let placement = Placement { cpu, scheduler, priority, clock };
    // Reading the command line went deeper than serving ever does.
    tactum_sys::memory::trim_stack();
    let process = match scheduler {
        Scheduler::Other => Process::ordinary(cpus),
        _ => Process::prepare(cpus, Bytes(0), false),
    };
    let running = server.start(&process, placement, wait).map_err(cannot)?;
    let mut console = Console::new(false);
    console.line(&ior.to_string());
    notes.iter().for_each(|note| console.line(note));
    let refusals = running.threads.iter().flat_map(|thread| &thread.granted.refusals);
    process
        .refusals
        .iter()
        .chain(refusals)
        .for_each(|refusal| console.line(&format!("warning: {refusal}; {}", refusal.fix())));
    if scheduler == Scheduler::Other {
        tactum_sys::memory::trim_heap();
    }
    while !interrupt.is_requested() {
        console.service.attend_to(&running.threads);
        std::thread::sleep(Duration::from_millis(100));
    }
    console.service.stopping();
    Ok(Outcome::Done)
}
