//! The commands for pins and interrupts, and how they open what the user has named.

pub mod devices;
pub mod irq;
pub mod pulse;

use clap::Args;
use tactum_core::Nanos;
use tactum_io::{Devices, Guardian, Name};
use tactum_plans::study::rtai;
use tactum_sys::clock::Clock;
use tactum_workloads::pins::{IrqJob, Pin, PulseJob, Source, Wiring};

use super::failure::{Failure, Outcome};
use super::measure::{Measure, MeasureFlags};

const DEFAULT_DURATION: Nanos = Nanos::from_secs(10);
const STUDY_DURATION: Nanos = Nanos::from_secs(5);

#[derive(Args, Clone)]
#[command(next_help_heading = "Pins")]
pub struct OutputPin {
    /// The output, as `tactum devices` names it: GPIO17, gpiochip0:17, parport0:2
    /// [default: loopback]
    #[arg(long, value_name = "NAME")]
    pin: Option<Name>,
    /// Let real outputs leave their safe level, which is low, or high with +active-low
    #[arg(long)]
    arm: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Pins")]
pub struct PinFlags {
    #[command(flatten)]
    output: OutputPin,
    /// What interrupts: GPIO27, GPIO27+falling, parport0:10, uio0 [default: a loopback with its
    /// own stimulus]
    #[arg(long, value_name = "NAME")]
    input: Option<Name>,
    /// An output that is wired to --input, to make an edge in each cycle
    #[arg(long, value_name = "NAME", requires = "input")]
    stimulus: Option<Name>,
}

impl OutputPin {
    /// For a command that needs no pin.
    pub fn open_if_named(&self) -> Result<Option<(Pin, Option<Guardian>)>, Failure> {
        let Some(name) = &self.pin else { return Ok(None) };
        let pin = self.open_named("--pin", name.clone())?;
        let guardian = self.guard([&pin])?;
        Ok(Some((pin, guardian)))
    }

    fn open(&self) -> Result<Pin, Failure> {
        let name = self.pin.clone().map_or_else(|| "loopback".parse(), Ok)?;
        self.open_named("--pin", name)
    }

    fn open_named(&self, flag: &str, name: Name) -> Result<Pin, Failure> {
        let output = Devices::live().output(&name, false).map_err(|error| error.about(flag))?;
        Ok(Pin::new(name, output, self.arm))
    }

    /// Keeps the pins safe even if this process is killed.
    fn guard<'a>(
        &self,
        pins: impl IntoIterator<Item = &'a Pin>,
    ) -> Result<Option<Guardian>, Failure> {
        let failsafes = pins.into_iter().filter_map(|pin| pin.failsafe().transpose());
        let start = |failsafes: Vec<_>| {
            (self.arm && !failsafes.is_empty()).then(|| Guardian::start(failsafes)).transpose()
        };
        failsafes.collect::<Result<_, _>>().and_then(start).map_err(|error| {
            Failure::machine_cannot(
                format!("cannot start the process that keeps the outputs safe: {error}"),
                "check the limits on processes and files (`ulimit -a`), and that /proc is mounted",
            )
        })
    }
}

impl PinFlags {
    pub fn is_given(&self) -> bool {
        self.output.pin.is_some() || self.input.is_some()
    }

    pub fn is_armed(&self) -> bool {
        self.output.arm
    }

    /// The input, and the stimulus if there is one.
    fn check(&self, measure: &Measure) -> Result<(Name, Option<Name>), Failure> {
        let refuse = |cause: String, fix| Err(Failure::bad_input(cause, fix));
        if measure.threads.clock != Clock::Monotonic {
            return refuse("edges are stamped on the monotonic clock".into(), "leave out --clock");
        }
        if measure.threads.cpus.len() > 2 {
            let cause = format!("--cpu names {} CPUs", measure.threads.cpus.len());
            return refuse(cause, "name one that answers, or first one for the stimulus as well");
        }
        let Some(input) = self.input.clone() else {
            let wire: Name = "loopback:stimulus".parse()?;
            return Ok((wire.clone(), Some(wire)));
        };
        let stimulus = self.stimulus.clone().or(input.driver());
        match &stimulus {
            Some(_) if input.has_both_edges() => refuse(
                format!("--input {input} would interrupt twice for each stimulus"),
                "leave out +both",
            ),
            Some(stimulus) if stimulus.is_simulated() != input.is_simulated() => refuse(
                format!("no wire can lead from {stimulus} to {input}"),
                "name two real pins, or leave out --stimulus",
            ),
            Some(stimulus) if !stimulus.is_simulated() && !self.output.arm => refuse(
                format!("--stimulus {stimulus} makes no edges while it is held at its safe level"),
                "add --arm once nothing that is wired to it can do harm",
            ),
            None if measure.threads.budget.is_some() && !input.has_timestamps() => refuse(
                format!("--budget cannot be judged, because {input} has no timestamps"),
                "wire an output to it and name that with --stimulus",
            ),
            _ => Ok((input, stimulus)),
        }
    }

    pub fn open(&self, measure: &Measure) -> Result<(Wiring, Option<Guardian>), Failure> {
        let (input, stimulus) = self.check(measure)?;
        let source = Devices::live().interrupts(&input).map_err(|error| error.about("--input"))?;
        let stimulus =
            stimulus.map(|name| self.output.open_named("--stimulus", name)).transpose()?;
        let pin = match &self.output.pin {
            Some(_) => self.output.open()?,
            None => self.output.open_named("--pin", "loopback:answer".parse()?)?,
        };
        let guardian = self.output.guard(stimulus.iter().chain([&pin]))?;
        Ok((Wiring { input: Source::new(input, source), pin, stimulus }, guardian))
    }
}

/// `tactum study rtai`
pub fn study(flags: MeasureFlags, pins: &PinFlags) -> Result<Outcome, Failure> {
    if flags.threads.wait.is_some() {
        return Err(Failure::bad_input("this study tries the waits itself", "leave out --wait"));
    }
    let mut measure = Measure::check(flags, rtai::LOADS)?;
    let cycle = measure.flags.run.cycle.unwrap_or(rtai::CYCLE);
    let length = measure.flags.run.length(cycle, STUDY_DURATION)?;
    let (threads, timing) = (measure.threads.clone(), measure.flags.threads.timing(cycle, length));
    let (wiring, _guardian) = pins.open(&measure)?;
    let (pin, cpus) = (wiring.pin.clone(), measure.cpus.clone());
    let plan = rtai::Plan {
        pulse: PulseJob { threads: threads.clone(), timing, pin, relative: false, role: None },
        irq: IrqJob { threads, cpus, timing, wiring, width: Nanos::ZERO, role: None },
    };
    let announced = format!(
        "This takes at most {}: both tests under each load, then the shortest period, on CPU {}.",
        plan.duration(measure.loads.len()),
        measure.threads.cpus
    );
    measure.add_diagnosis(cycle, length.duration(cycle)).asks_why_idle = false;
    measure.study = Some(rtai::beside);
    measure.carry_out(&announced, None, |session, loads| plan.run(session, loads))
}
