//! The far end's side of the connection. It lives only while the near end is heard.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use tactum_core::Nanos;
use tactum_host::load::{self, Loads, Mix};
use tactum_results::{Limitation, Run, Status, Workload};
use tactum_sys::sched;
use tactum_sys::signal::Interrupt;
use tactum_workloads::{Job, Measurement, Rig};

use super::channel::{Channel, Heard};
use super::messages::{FromFar, ToFar};
use super::{FarError, Order, Ready, VERSION};

/// Until the order gives another.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);
/// For an orderly end, once the near end is gone.
const GRACE: Duration = Duration::from_secs(5);
const LOOK: Duration = Duration::from_millis(100);
/// Checkpoints grow rare, since they may share a link with what is measured.
const FIRST_CHECKPOINT: Nanos = Nanos::from_secs(1);
const BETWEEN_CHECKPOINTS: Nanos = Nanos::from_secs(60);
/// By convention on a disk.
const SCRATCH: &str = "/var/tmp";

pub struct Agent {
    channel: Channel,
    /// The near end has gone, or has said that it is done.
    is_dismissed: bool,
}

impl Agent {
    /// Greets on standard output, and waits for its order on standard input.
    pub fn report() -> io::Result<(Self, Order)> {
        let input = io::stdin().as_fd().try_clone_to_owned()?.into();
        // Whatever the main thread is waiting for. Loads and tracing clean up after any death.
        let give_up = || {
            std::thread::sleep(GRACE);
            std::process::exit(3)
        };
        let channel = Channel::open(input, io::stdout(), give_up)?;
        channel.close_after_silence(FIRST_PATIENCE);
        channel.greet(VERSION);
        let mut agent = Self { channel, is_dismissed: false };
        while !agent.is_dismissed {
            if let Some(ToFar::Order { order, patience }) = agent.hear(LOOK) {
                agent.channel.close_after_silence(patience);
                return Ok((agent, order));
            }
        }
        Err(io::Error::other("no order came that this build understands"))
    }

    pub fn refuse(self, error: FarError) {
        self.channel.send(&FromFar::Refused(error));
        self.channel.flush(GRACE);
    }

    /// Runs `job` whenever the near end says so, until that is done or gone.
    pub fn serve(mut self, rig: &Rig, job: &mut dyn Job, ready: Ready) {
        let interrupt = Interrupt::from_signals().unwrap_or_default();
        sched::affinity().iter().for_each(|cpus| self.channel.keep_to(cpus));
        self.channel.send(&FromFar::Ready(ready.into()));
        while !self.is_dismissed && !interrupt.is_requested() {
            if let Some(ToFar::Start { load, is_shared }) = self.hear(LOOK) {
                let loads = start_loads(rig, if is_shared { "idle" } else { &load });
                let answer = loads.and_then(|loads| self.run(rig, job, (load, loads), &interrupt));
                self.channel.send(&answer.map_or_else(FromFar::Skipped, FromFar::Finished));
            }
        }
        // Also for a near end that has fallen silent, which may only have been suspended.
        self.channel.flush(GRACE);
    }

    fn hear(&mut self, timeout: Duration) -> Option<ToFar> {
        let message = match self.channel.hear(timeout)? {
            Heard::Message(line) => serde_json::from_str(&line).unwrap_or(ToFar::Quit),
            Heard::Closed(_) => ToFar::Quit,
            Heard::Greeting(_) | Heard::Noise(_) => return None,
        };
        self.is_dismissed |= matches!(message, ToFar::Quit);
        Some(message)
    }

    fn run(
        &mut self,
        rig: &Rig,
        job: &mut dyn Job,
        (load, mut loads): (String, Loads),
        interrupt: &Interrupt,
    ) -> Result<Vec<Run>, Limitation> {
        let outline = Run { group: Some("far".into()), load: Some(load), ..job.outline() };
        let mut measurement =
            Measurement::start(rig, outline.clone(), job.ends()?).map_err(|error| Limitation {
                cause: format!("cannot start a thread for the measurement: {error}"),
                fix: "check the limits on processes and memory (`ulimit -a`)".into(),
            })?;
        loads.mark();
        if outline.workload == Workload::Tsn {
            await_cycles(&mut measurement, Nanos(outline.cycle_ns.unwrap_or_default()));
        }
        let mut under = |mut runs: Vec<Run>| {
            let work = loads.work();
            runs.iter_mut().for_each(|run| run.load_work.clone_from(&work));
            runs
        };
        self.channel.send(&FromFar::Started(under(measurement.checkpoint())));

        let (mut told, mut next_checkpoint) = (Vec::new(), FIRST_CHECKPOINT);
        let early = loop {
            let elapsed = measurement.attend().elapsed;
            let limitations = [rig.limitations.clone(), measurement.limitations()].concat();
            if limitations != told {
                self.channel.send(&FromFar::Limitations(limitations.clone()));
                told = limitations;
            }
            if elapsed >= next_checkpoint {
                next_checkpoint = elapsed + elapsed.min(BETWEEN_CHECKPOINTS);
                self.channel.send(&FromFar::Checkpoint(under(measurement.checkpoint())));
            }
            match self.hear(LOOK) {
                Some(ToFar::Stop { early }) => break early,
                _ if self.is_dismissed || interrupt.is_requested() => break true,
                _ if measurement.has_ended() => break false,
                _ => {}
            }
        };
        // A run without a planned end takes any end for that, and would miss what had no time yet.
        let cut_short = if early { measurement.checkpoint() } else { Vec::new() };
        let mut runs = under(measurement.finish());
        let reason = match self.is_dismissed {
            _ if interrupt.is_requested() => Some("it was stopped by a signal on that machine"),
            true => Some("it no longer heard the near end"),
            false => None,
        };
        for (run, cut_short) in runs.iter_mut().zip(cut_short) {
            (run.status, run.checks) = (Status::Interrupted, cut_short.checks);
            run.reason = reason.map(Into::into);
        }
        Ok(runs)
    }
}

fn start_loads(rig: &Rig, load: &str) -> Result<Loads, Limitation> {
    let mixes = load::parse(load)?;
    let settings = load::Settings { cpus: rig.load_cpus(), scratch: SCRATCH.into() };
    Loads::start(mixes.first().unwrap_or(&Mix::idle()), &settings)
}

/// A mirror finds frames only from its second cycle on, and would count earlier ones as late.
fn await_cycles(measurement: &mut Measurement, cycle: Nanos) {
    let limit = Instant::now() + Duration::from(cycle * 3 + Nanos::from_secs(2)).min(GRACE * 4);
    while measurement.attend().cycles < 2 && Instant::now() < limit {
        std::thread::sleep(Duration::from_millis(2));
    }
}
