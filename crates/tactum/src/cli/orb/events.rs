//! `tactum orb events`

use std::time::{Duration, Instant};

use clap::Args;
use tactum_corba::client::Options;
use tactum_corba::events::{Channel, Counts, Grouping, Overflow, Settings};
use tactum_corba::ior::{Ior, Reference, percent_escaped};
use tactum_corba::naming::{self, Context, Name};
use tactum_core::units::counted;
use tactum_core::{Bytes, Nanos};
use tactum_rt::{Placement, Process, Scheduler, Wait};

use super::flags::{ServerFlags, size};
use crate::cli::console::Console;
use crate::cli::control::run::interrupt;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::flags::{self, RunFlags, ThreadFlags, one_of, positive_time};

const LARGEST_QUEUE: usize = 256 << 20;
/// For each consumer in each lane, beside its queue: buffers, and a thread while it connects.
const PER_CONSUMER: usize = 192 << 10;

#[derive(Args)]
#[command(after_help = "The channel has both CosEvent's push interface and that of TAO's \
    real-time event channel. It prints its IOR first, and runs until it is stopped or destroyed.")]
pub struct Arguments {
    /// The channel's key, as in corbaloc::HOST:PORT/KEY
    #[arg(long, value_name = "KEY", default_value = "Events", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    channel: String,
    /// Bind it in a naming service while it runs: corbaname::HOST:PORT#NAME
    #[arg(long, value_name = "CORBANAME")]
    bind: Option<String>,
    /// The most events that wait for one consumer in one lane
    #[arg(long, value_name = "N", default_value_t = Settings::default().queue_events as u32, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    queue: u32,
    /// The most bytes that wait there. A single event may be larger [default: 256KiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    queue_size: Option<usize>,
    /// What a full queue does
    #[arg(long, value_name = "RULE", default_value = "drop-oldest", value_parser = one_of([Overflow::DropOldest, Overflow::DropNewest], overflow_name))]
    overflow: Overflow,
    /// As TAO's -ECFiltering: a group ends at the next, or after as many children as it states
    #[arg(long, value_name = "KIND", default_value = "basic", value_parser = one_of([Grouping::Basic, Grouping::Prefix], grouping_name))]
    filtering: Grouping,
    #[arg(long, value_name = "N", help = "Further consumers are refused", default_value_t = Settings::default().consumers as u16, value_parser = clap::value_parser!(u16).range(1..=4096))]
    max_consumers: u16,
    /// Further suppliers are refused, unless one has been silent for a minute
    #[arg(long, value_name = "N", default_value_t = Settings::default().suppliers as u16, value_parser = clap::value_parser!(u16).range(1..))]
    max_suppliers: u16,
    /// A consumer that cannot be reached for this long is disconnected [default: 10s]
    #[arg(long, value_name = "T", value_parser = positive_time)]
    give_up: Option<Nanos>,
    /// End after this long
    #[arg(long, value_name = "T", value_parser = positive_time)]
    duration: Option<Nanos>,
    #[command(flatten)]
    threads: ThreadFlags,
    #[command(flatten)]
    server: ServerFlags,
}

fn overflow_name(overflow: Overflow) -> &'static str {
    if overflow == Overflow::DropOldest { "drop-oldest" } else { "drop-newest" }
}

fn grouping_name(grouping: Grouping) -> &'static str {
    if grouping == Grouping::Basic { "basic" } else { "prefix" }
}

impl Arguments {
    fn settings(&self) -> Result<Settings, Failure> {
        let usual = Settings::default();
        let queue_bytes = self.queue_size.unwrap_or(usual.queue_bytes);
        if queue_bytes > LARGEST_QUEUE {
            let fix = format!("give at most {}", Bytes(LARGEST_QUEUE as u64));
            return Err(Failure::bad_input("--queue-size is set aside for every consumer", fix));
        }
        Ok(Settings {
            queue_events: self.queue as usize,
            queue_bytes,
            overflow: self.overflow,
            grouping: self.filtering,
            consumers: self.max_consumers.into(),
            suppliers: self.max_suppliers.into(),
            patience: self.give_up.map_or(usual.patience, Duration::from),
            ..usual
        })
    }

    /// Returns how many lanes there are.
    fn check_lanes(&self) -> Result<usize, Failure> {
        let config = self.server.config()?;
        let mut pools = config.lanes.iter().map(|lane| lane.pool).chain([config.pool]);
        let (cause, fix) = if pools.any(|pool| pool.threads > 1) {
            ("a channel keeps its events in order, so a lane has one thread", "add lanes instead")
        } else if config.model.is_some() && config.lanes.is_empty() {
            ("a channel keeps priorities apart by lanes", "give a --lane for each priority")
        } else if !config.lanes.is_empty() && self.threads.priority.is_some() {
            ("--priority: lanes have their own", "leave it out, and see --mapping")
        } else if config.lanes.len() > 1 && self.threads.wait == Some(Wait::Spin) {
            ("a lane that spins would shut out the lower ones", "use --wait hybrid")
        } else {
            return Ok(config.lanes.len().max(1));
        };
        Err(Failure::bad_input(cause, fix))
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let (settings, lanes) = (arguments.settings()?, arguments.check_lanes()?);
    let listing = arguments.bind.as_deref().map(Listing::read).transpose()?;
    let cpus = flags::discover_cpus()?;
    let threads = arguments.threads.options(&RunFlags::default(), &cpus)?;
    let (Some(cpu), 1) = (threads.cpus.iter().next(), threads.cpus.len()) else {
        return Err(Failure::bad_input("a channel runs on one CPU", "name one with --cpu"));
    };
    let (server, interrupt) = (arguments.server.listen()?, interrupt()?);
    let address = server.adapter.address();

    let _ = tactum_sys::sched::set_affinity(&cpus.housekeeping(&threads.cpus));
    let queue = settings.queue_bytes + settings.queue_events * size_of::<usize>();
    let memory = Bytes((lanes * settings.consumers) as u64 * (queue + PER_CONSUMER) as u64);
    let (scheduler, priority, clock) = (threads.scheduler, threads.priority, threads.clock);
    let process = match scheduler {
        Scheduler::Other => Process::ordinary(cpus),
        _ => Process::prepare(cpus, memory, !arguments.threads.allow_deep_idle),
    };
    let placement = Placement { cpu, scheduler, priority, clock };
    let wait = arguments.threads.wait.unwrap_or_default();
    let opened = Channel::open(server, arguments.channel.as_bytes(), settings);
    let started =
        opened.and_then(|(channel, tasks)| channel.start(tasks, &process, placement, wait));
    let mut running = started.map_err(|error| {
        let fix = "check the limits on processes, files and memory (`ulimit -a`)";
        Failure::machine_cannot(format!("cannot start the channel: {error}"), fix)
    })?;
    let channel = &mut running.channel;
    listing.iter().try_for_each(|listing| listing.bind(&channel.ior))?;

    let mut console = Console::new(false);
    console.line(&channel.ior.to_string());
    let (key, lanes) =
        (percent_escaped(arguments.channel.as_bytes()), counted(lanes as u64, "lane"));
    console.line(&format!("The channel is corbaloc::{address}/{key}, with {lanes} on CPU {cpu}."));
    let refusals = running.threads.iter().flat_map(|thread| &thread.granted.refusals);
    for refusal in process.refusals.iter().chain(refusals) {
        console.line(&format!("warning: {refusal}; {}", refusal.fix()));
    }
    let (began, length) =
        (Instant::now(), arguments.duration.map_or(Duration::MAX, Duration::from));
    let has_crashed = || running.threads.iter().any(|thread| thread.has_ended());
    while !(interrupt.is_requested() || channel.is_destroyed() || has_crashed())
        && began.elapsed() < length
    {
        channel.news().iter().for_each(|line| console.line(line));
        console.service.attend_to(&running.threads);
        std::thread::sleep(Duration::from_millis(50));
    }
    console.service.stopping();
    listing.iter().for_each(|listing| listing.unbind(&channel.ior));
    channel.close();
    channel.news().iter().for_each(|line| console.line(line));
    if has_crashed() {
        return Err(Failure::machine_cannot("a lane's thread has died", "start the channel again"));
    }
    running.threads.clear();
    let Counts { received, delivered, overflowed, lost } = running.channel.counts();
    console.line(&format!(
        "{received} received, {delivered} delivered, {overflowed} overflowed, {lost} lost."
    ));
    Ok(Outcome::Done)
}

/// The channel's place in a naming service.
struct Listing {
    context: Context,
    name: Name,
}

impl Listing {
    fn read(text: &str) -> Result<Self, Failure> {
        let bad = |error| Failure::BadInput(format!("--bind: {error}"));
        let Reference::Named { context, name } = naming::read_reference(text).map_err(bad)? else {
            return Err(Failure::bad_input(
                "--bind has no name",
                "write corbaname::HOST:PORT#NAME",
            ));
        };
        Ok(Self {
            context: Context::new(context, Options::default()),
            name: name.parse().map_err(bad)?,
        })
    }

    fn bind(&self, channel: &Ior) -> Result<(), Failure> {
        let Self { context, name } = self;
        let bound = context.make_parents(name).and_then(|()| context.rebind(name, channel));
        bound.map_err(|error| Failure::MachineCannot(format!("cannot bind the channel: {error}")))
    }

    /// Unless another has taken the name since.
    fn unbind(&self, channel: &Ior) {
        if self.context.resolve(&self.name).is_ok_and(|bound| bound.profiles == channel.profiles) {
            let _ = self.context.unbind(&self.name);
        }
    }
}
