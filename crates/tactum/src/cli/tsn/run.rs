//! `tactum tsn reference` and `tactum tsn mirror`, and what `pair` shares with them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::{Args, ValueEnum};
use tactum_core::Nanos;
use tactum_core::units::counted;
use tactum_net::Interface;
use tactum_plans::far::Far;
use tactum_rt::{Cpus, Length};
use tactum_sys::clock::Clock;
use tactum_sys::signal::Interrupt;
use tactum_tsn::scenario::{ClockId, Role, Scenario, ScenarioFile};
use tactum_workloads::Job;
use tactum_workloads::tsn::{Output, Side, TsnJob};

use super::far::{MirrorFlags, addresses, aim};
use super::time::{self, TimeFlags};
use crate::cli::console::Console;
use crate::cli::failure::{Failure, Outcome, show_diagnostics};
use crate::cli::measure::{Measure, MeasureFlags};
use crate::cli::{capture, far};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    near: EndArguments,
    #[command(flatten)]
    mirror: MirrorFlags,
}

#[derive(Args)]
#[command(
    after_help = "Without --duration or --cycles it runs until Ctrl-C. Cycle, clock, CPU and \
                        priority come from the file, unless a flag gives them."
)]
pub struct EndArguments {
    /// The scenario. Several files run as one process, such as middlewares on one interface
    #[arg(short, long, value_name = "FILE", required = true, num_args = 1..)]
    pub config: Vec<PathBuf>,
    /// Use this interface for every layer-2 class
    #[arg(short, long, value_name = "IFACE")]
    interface: Option<String>,
    /// State that both ends' clocks are synchronised, so that one-way times are reported
    #[arg(long, alias = "synchronized", conflicts_with = "ptp")]
    synchronised: bool,
    #[command(flatten)]
    traffic: TrafficFlags,
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    time: TimeFlags,
}

#[derive(Args, Default)]
pub struct TrafficFlags {
    /// The kind of socket for the classes that have a choice [default: as the file says]
    #[arg(long, value_name = "KIND")]
    port: Option<PortKind>,
    /// Write the layer-2 frames, sent and received, to this file
    #[arg(long, value_name = "PCAP")]
    capture: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum PortKind {
    Packet,
    Xdp,
}

/// Where RTC-Testbench's log and histogram go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Files {
    AsNamed,
    UnderOut,
}

pub fn reference(arguments: Arguments) -> Result<Outcome, Failure> {
    let (measure, job, far) = check_reference(&arguments, true)?;
    carry_out_beside(measure, job, far, &arguments.near.traffic, Files::AsNamed)
}

pub fn mirror(arguments: &EndArguments) -> Result<Outcome, Failure> {
    let (measure, mut job) = arguments.check(Role::Mirror, arguments.load()?.scenario)?;
    arguments.lock_clocks(&mut job, &measure)?;
    carry_out(measure, job, &arguments.traffic, Files::AsNamed)
}

/// The reference, checked and not started. It writes none of RTC-Testbench's files.
pub fn prepare(arguments: Arguments, judged: bool) -> Result<(Measure, Box<dyn Job>), Failure> {
    capture::refuse(arguments.near.traffic.capture.as_deref())?;
    let (mut measure, job, far) = check_reference(&arguments, judged)?;
    (measure.threads.cpus, measure.memory) = (job.cpus(), job.memory());
    Ok((measure, far::joined(job, far)))
}

/// `judged` lets the scenario's own requirements count, at both ends.
fn check_reference(
    arguments: &Arguments,
    judged: bool,
) -> Result<(Measure, TsnJob, Option<Far>), Failure> {
    let Arguments { near, mirror } = arguments;
    let (file, mut notes) = (near.load()?, Vec::new());
    let order = mirror.order(near, &file, &mut notes)?;
    let (mut measure, mut job) = near.check(Role::Reference, file.scenario)?;
    measure.notes.append(&mut notes);
    job.judged = judged;
    let Some(mut order) = order else {
        return near.lock_clocks(&mut job, &measure).map(|()| (measure, job, None));
    };
    (order.addresses, order.judged) = (addresses(&job.sides[0].scenario), judged);
    // Each end's ptp4l may need the other's in order to lock.
    let summons = mirror.far.summon(order, &measure.flags)?;
    let interrupt = if near.time.ptp.is_some() { time::interrupt()? } else { Interrupt::default() };
    near.lock_clocks(&mut job, &measure)?;
    let far = far::await_answer(summons, &interrupt, &mut measure)?;
    job.adapted = aim(&mut job.sides[0].scenario, &far.ready().addresses);
    measure.notes.extend(job.adapted.iter().cloned());
    Ok((measure, job, Some(far)))
}

impl EndArguments {
    pub fn load(&self) -> Result<ScenarioFile, Failure> {
        load(&self.config[0], &self.config[1..])
    }

    pub fn check(&self, role: Role, mut scenario: Scenario) -> Result<(Measure, TsnJob), Failure> {
        let mut measure = Measure::check(self.measure.clone(), "idle")?;
        self.traffic.apply(&mut scenario, measure.flags.run.cycle);
        if let Some(name) = &self.interface {
            scenario.classes.iter_mut().for_each(|class| class.interface.clone_from(name));
            scenario.check_distinct().map_err(|error| Failure::BadInput(error.to_string()))?;
        }
        let length = measure.length_or_open(scenario.cycle)?;
        if measure.threads.cpus.len() > 1 {
            return Err(Failure::bad_input(
                "an end has one real-time thread",
                "give --cpu one CPU",
            ));
        }
        look_up_interfaces(&scenario)?;
        let clock = measure.flags.threads.clock.map_or_else(|| clock_of(&scenario), Ok)?;
        measure.threads.clock = clock;
        let mut side = place(role, scenario, &measure.cpus, &mut measure.notes);
        if measure.flags.threads.cpu.is_some() {
            side.cpu = measure.threads.cpus.iter().next().unwrap_or(side.cpu);
        }
        side.priority = measure.flags.threads.priority.unwrap_or(side.priority);
        if self.time.ptp.is_some() && !matches!(clock, Clock::Tai | Clock::Realtime) {
            let cause = format!("--ptp cannot vouch for the {} clock", clock.name());
            return Err(Failure::bad_input(cause, "use CLOCK_TAI"));
        }
        let job = TsnJob {
            timing: measure.flags.threads.timing(side.scenario.cycle, length),
            sides: vec![side],
            threads: measure.threads.clone(),
            judged: true,
            clocks_agree: self.synchronised,
            adapted: Vec::new(),
        };
        Ok((measure, job))
    }

    /// Waits for PTP, if `--ptp` was given.
    pub fn lock_clocks(&self, job: &mut TsnJob, measure: &Measure) -> Result<(), Failure> {
        let Side { scenario, ptp, .. } = &mut job.sides[0];
        let wired = scenario.classes.iter().find(|class| !class.kind.is_udp());
        let interface = &wired.unwrap_or(&scenario.classes[0]).interface;
        *ptp = self.time.lock(Some(interface), &mut Console::new(measure.flags.output.json))?;
        Ok(())
    }

    /// The flags that hold for a far mirror too.
    pub fn for_mirror(&self) -> impl Iterator<Item = String> {
        let port = self.traffic.port.and_then(|port| port.to_possible_value());
        let flags = [
            far::time_flag("cycle", self.measure.run.cycle),
            far::time_flag("budget", self.measure.run.budget),
            far::flag("port", port.as_ref().map(|port| port.get_name())),
            far::switch("synchronised", self.synchronised),
        ];
        flags.into_iter().flatten().chain(self.time.for_far_end())
    }
}

pub fn load(first: &Path, more: &[PathBuf]) -> Result<ScenarioFile, Failure> {
    match ScenarioFile::read_combined(first, more) {
        Ok(file) => {
            show_diagnostics(&file.remarks);
            Ok(file)
        }
        Err(errors) => {
            show_diagnostics(&errors);
            Err(Failure::BadInput("the scenario cannot be run, and nothing was started".into()))
        }
    }
}

impl TrafficFlags {
    /// With another `cycle`, the offsets keep their share of it.
    pub fn apply(&self, scenario: &mut Scenario, cycle: Option<Nanos>) {
        if let Some(cycle) = cycle {
            let factor = cycle.0 as f64 / std::mem::replace(&mut scenario.cycle, cycle).0 as f64;
            let Scenario { tx_offset, rx_offset, start_offset, classes, .. } = scenario;
            let launches = classes.iter_mut().map(|class| &mut class.launch_offset);
            for offset in launches.chain([tx_offset, rx_offset, start_offset]) {
                *offset = offset.scaled(factor);
            }
        }
        let Some(port) = self.port else { return };
        for class in scenario.classes.iter_mut().filter(|class| class.kind.can_use_xdp()) {
            // Zero-copy is on by default, which says nothing where the file has XDP off.
            class.xdp.zero_copy &= class.xdp.enabled;
            class.xdp.enabled = port == PortKind::Xdp;
        }
    }
}

pub fn look_up_interfaces(scenario: &Scenario) -> Result<(), Failure> {
    let mut layer2 = scenario.classes.iter().filter(|class| !class.kind.is_udp());
    let looked_up = layer2.try_for_each(|class| Interface::host(&class.interface).map(drop));
    looked_up.map_err(|error| Failure::MachineCannot(error.to_string()))
}

pub fn clock_of(scenario: &Scenario) -> Result<Clock, Failure> {
    match scenario.clock {
        ClockId::Tai => Ok(Clock::Tai),
        ClockId::Monotonic => Ok(Clock::Monotonic),
        ClockId::Realtime => Ok(Clock::Realtime),
        ClockId::Aux(number) if Clock::Auxiliary(number).exists() => Ok(Clock::Auxiliary(number)),
        ClockId::Aux(number) => Err(Failure::machine_cannot(
            format!("this host has no clock {}", scenario.clock),
            format!(
                "write 1 to /sys/kernel/time/aux_clocks/{number}/aux_clock_enable (Linux 6.17), \
                 or use CLOCK_TAI"
            ),
        )),
    }
}

/// The one thread goes where the file puts that of the first class.
pub fn place(role: Role, mut scenario: Scenario, cpus: &Cpus, notes: &mut Vec<String>) -> Side {
    let mut thread = scenario.classes[0].threads.tx;
    let workloads = scenario.classes.iter_mut().map(|class| &mut class.workload);
    let workers =
        workloads.filter(|workload| workload.enabled).flat_map(|workload| &mut workload.cpus);
    for cpu in workers.chain([&mut thread.cpu]).filter(|cpu| !cpus.permitted.contains(**cpu)) {
        notes.push(format!("warning: the file names CPU {cpu}, which this process cannot use"));
        *cpu = cpus.best();
    }
    Side::new(role, scenario, thread.cpu, thread.priority)
}

/// Runs the job under each load, with the scenarios' own output.
pub fn carry_out(
    measure: Measure,
    job: TsnJob,
    traffic: &TrafficFlags,
    files: Files,
) -> Result<Outcome, Failure> {
    carry_out_beside(measure, job, None, traffic, files)
}

fn carry_out_beside(
    mut measure: Measure,
    mut job: TsnJob,
    far: Option<Far>,
    traffic: &TrafficFlags,
    files: Files,
) -> Result<Outcome, Failure> {
    measure.threads.cpus = job.cpus();
    measure.memory = job.memory();
    let (steps, cpus) = (measure.loads.len(), &measure.threads.cpus);
    let plan = match job.timing.length {
        Length::Open => {
            format!("The {} runs on CPU {cpus} until it is stopped.", job.sides[0].role)
        }
        _ => format!(
            "This takes about {}: {} on CPU {cpus}.",
            job.duration() * steps as i64,
            counted(steps as u64, "run")
        ),
    };
    capture::around(measure, traffic.capture.as_deref(), job.threads.clock, |measure, capture| {
        job.sides[0].capture = capture;
        measure.carry_out(&plan, Some(steps), |session, loads| {
            for Side { role, scenario, output, .. } in &mut job.sides {
                let paths = [&mut scenario.log.file, &mut scenario.histogram.file];
                for path in paths.into_iter().filter(|_| files == Files::UnderOut) {
                    *path = session.out().join(path.file_name().unwrap_or_default());
                }
                *output = Some(Rc::new(RefCell::new(Output::open(scenario, *role))));
            }
            session.run_all(loads, &mut [far::joined(job, far)])
        })
    })
}
