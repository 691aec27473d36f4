//! Opening the devices and joining the threads of one run.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use tactum_core::Refused;
use tactum_core::sync::lock;
use tactum_sys::signal::Interrupt;

use super::outlet::{Latest, Outlet, Recorded, Snapshot, TAP_LIMIT};
use super::outputs::Devices;
use super::panel::Panel;
use super::points::Target;
use super::program::Program;
use super::sequencer::Sequencer;
use super::status::Status;
use super::{Runner, Watch, crossing, orders};
use crate::assembly::{Built, Part};
use crate::record::{self, Column, Recording, Settings};
use crate::{Cycle, Device, Mode, Opening, Problem, Signals};

/// A longer parameter would swell every row, so its changes are only logged.
const RECORDED_PARAMETER_LEN: usize = 16;

#[derive(Default)]
pub struct Launch {
    /// Real devices are then left alone, and what they would supply is invalid.
    pub virtual_time: bool,
    /// No device is opened at all.
    pub without_devices: bool,
    pub record: Option<RecordTo>,
    /// Makes the outputs safe within a cycle of the signal.
    pub interrupt: Interrupt,
    pub watch: Option<Watch>,
}

#[derive(Clone, Debug)]
pub struct RecordTo {
    pub path: PathBuf,
    pub replace: bool,
}

pub struct Started {
    /// One for each thread.
    pub runners: Vec<Runner>,
    pub recording: Option<Recording>,
    /// For the supervisor: descriptors, each with the number of its device.
    pub lent: Vec<(usize, OwnedFd)>,
}

#[doc(hidden)]
impl From<Refused> for Problem {
    fn from(Refused { cause, fix }: Refused) -> Self {
        Self::new(cause, fix)
    }
}

impl Panel {
    /// Lets the devices do what they must before memory is locked.
    pub fn prepare_devices(&self) {
        let built = self.plan.devices().next().map(|_| self.plan.build(self.plan.parts.clone()));
        // What cannot be built is reported by `start`.
        for built in built.into_iter().flatten().flatten() {
            if let Built::Device(device) = built {
                device.prepare();
            }
        }
    }

    /// Builds fresh blocks and opens the devices, with their outputs at the safe values.
    pub fn start(&self, launch: &Launch) -> Result<Started, Problem> {
        let (plan, mut outboxes) = (&self.plan, lock(&self.outboxes));
        let tuned = plan.parts.iter().zip(lock(&self.parameters).clone());
        let mut built = plan
            .build(tuned.map(|(part, parameters)| Part { parameters, ..part.clone() }).collect())?;
        let recorded = launch.record.as_ref().map(|_| self.recorded_signals()).unwrap_or_default();
        let recording =
            launch.record.as_ref().map(|to| self.start_recording(to, &recorded, launch));
        let (mut recorder, recording) = recording.transpose()?.unzip();

        let ended = Status::STOPPING | Status::ENDING | Status::TRIGGERED;
        let (_, status) = self.shared.change(|status| status.with(ended, false));
        let mut signals = plan.layout.initial_signals();
        plan.links.iter().flat_map(|links| &links.gates).for_each(|gate| gate.close(&mut signals));
        let reporters = self.current_log().reporters(plan.threads.len(), &self.shared);
        let (mut runners, mut snapshots) = (Vec::new(), Vec::new());
        outboxes.clear();
        *lock(&self.disabled) = None;
        lock(&self.counters).clear();
        for (index, (thread, reporter)) in plan.threads.iter().zip(reporters).enumerate() {
            let open = self.open_devices(index, &built, &signals, launch)?;
            let (outbox, inbox) = orders::channel();
            let snapshot = Snapshot { signals: signals.clone(), ..Snapshot::default() };
            let (shown, seen) = triple_buffer::triple_buffer(&snapshot);
            outboxes.push(outbox);
            snapshots.push(Latest(seen));
            let taps = Vec::with_capacity(TAP_LIMIT);
            runners.push(Runner {
                signals: signals.clone(),
                cycle: Cycle::new(thread.period, Mode::Disarmed),
                program: Program::new(plan, index, &mut built, status.state()),
                pacer: open.iter().position(|(part, _)| Some(*part) == thread.pacer),
                devices: Devices::new(plan, index, open),
                receivers: Vec::new(),
                sequencer: (index == 0).then(|| Sequencer::new(plan, self.needs_arming)),
                inbox,
                outlet: Outlet {
                    snapshots: shown,
                    senders: Vec::new(),
                    taps,
                    recorded: recorder.take(),
                },
                reporter,
                pulse: launch.watch.as_ref().map(|watch| watch.pulse(plan, index)),
                interrupt: launch.interrupt.clone(),
                policy: plan.policy,
                counters: Arc::clone(&self.counters),
                memory: Default::default(),
            });
        }
        self.join(&mut runners, &recorded);
        *lock(&self.snapshots) = snapshots;
        let mut lent = Vec::new();
        for (part, device) in runners.iter().flat_map(|runner| &runner.devices.open) {
            for descriptor in device.lend() {
                let copy = descriptor.try_clone_to_owned().map_err(|error| {
                    Problem::new(format!("cannot copy a descriptor: {error}"), "raise `ulimit -n`")
                })?;
                lent.push((*part, copy));
            }
        }
        Ok(Started { runners, recording, lent })
    }

    #[allow(clippy::type_complexity, reason = "each device with its part")]
    fn open_devices(
        &self,
        thread: usize,
        built: &[Built],
        safe: &Signals,
        launch: &Launch,
    ) -> Result<Vec<(usize, Box<dyn Device>)>, Problem> {
        let (plan, mut open) = (&self.plan, Vec::new());
        for (index, part) in plan.parts.iter().enumerate().filter(|(_, part)| part.thread == thread)
        {
            let is_wanted =
                !launch.without_devices && (!launch.virtual_time || plan.links[index].simulated);
            if let (Built::Device(device), true) = (&built[index], is_wanted) {
                let (period, paces) =
                    (plan.threads[thread].period, plan.threads[thread].pacer == Some(index));
                let opened = device
                    .open(&Opening { period, paces, virtual_time: launch.virtual_time }, safe);
                let named =
                    |it: Problem| Problem::new(format!("{}: {}", part.name, it.cause()), it.fix());
                open.push((index, opened.map_err(named)?));
            }
        }
        Ok(open)
    }

    /// Gives each thread what it reads of the others.
    fn join(&self, runners: &mut [Runner], recorded: &[usize]) {
        let plan = &self.plan;
        let mut wanted = vec![BTreeSet::new(); runners.len()];
        for (part, links) in plan.parts.iter().zip(&plan.links) {
            wanted[part.thread].extend(links.reads.iter().map(|read| read.signal));
            for gate in &links.gates {
                if let crate::Safe::Follow(other) = gate.safe {
                    wanted[part.thread].extend(plan.layout.signal_at(other));
                }
            }
        }
        let transitions =
            plan.states.all.iter().flat_map(|state| &state.transitions).map(|it| &it.1);
        let trigger = plan.record.trigger.iter().map(|trigger| &trigger.source);
        let conditions = transitions.chain(plan.faults.iter().map(|it| &it.1)).chain(trigger);
        wanted[0].extend(conditions.flat_map(|condition| &condition.signals).chain(recorded));
        for (to, signals) in wanted.iter().enumerate() {
            for from in (0..runners.len()).filter(|from| *from != to) {
                let theirs = signals.iter().filter(|&&signal| plan.thread_of(signal) == Some(from));
                let slots: Vec<_> =
                    theirs.map(|&signal| plan.layout.signals[signal].slot).collect();
                if !slots.is_empty() {
                    let (sender, receiver) = crossing::between_threads(slots);
                    runners[from].outlet.senders.push(sender);
                    runners[to].receivers.push(receiver);
                }
            }
        }
    }

    fn recorded_signals(&self) -> Vec<usize> {
        let signal = |target: &Target| {
            if let Target::Signal(signal) = target { Some(*signal) } else { None }
        };
        let all = || self.points.targets.iter().filter_map(signal).collect();
        self.plan.record.signals.clone().unwrap_or_else(all)
    }

    /// With a choice of signals, the parameters of their blocks; otherwise all.
    fn recorded_parameters(&self, signals: &[usize]) -> Vec<usize> {
        let parts: BTreeSet<_> =
            signals.iter().filter_map(|&it| self.plan.layout.signals[it].part).collect();
        let is_recorded = |&point: &usize| match self.points.targets[point] {
            Target::Parameter { part, .. } => {
                parts.contains(&part) && self.points.points[point].len <= RECORDED_PARAMETER_LEN
            }
            _ => false,
        };
        (0..self.points.points.len()).filter(is_recorded).collect()
    }

    pub(super) fn column_of(&self, signal: usize) -> Column {
        let signal = &self.plan.layout.signals[signal];
        let unit = self.find(&signal.name).map(|point| self.points.points[point].unit.clone());
        let (name, crate::Shape { scalar_type, len }) = (signal.name.clone(), signal.slot.shape());
        Column { name, scalar_type, len, unit: unit.unwrap_or_default() }
    }

    pub(super) fn column_of_parameter(&self, point: usize) -> Column {
        let point = &self.points.points[point];
        Column {
            len: point.len,
            unit: point.unit.clone(),
            ..Column::scalar(&point.name, crate::ScalarType::F64)
        }
    }

    fn start_recording(
        &self,
        to: &RecordTo,
        signals: &[usize],
        launch: &Launch,
    ) -> Result<(Recorded, Recording), Refused> {
        let parameters = self.recorded_parameters(signals);
        let columns = signals.iter().map(|&signal| self.column_of(signal));
        let columns =
            columns.chain(parameters.iter().map(|&point| self.column_of_parameter(point)));
        let (recorder, recording) = record::start(Settings {
            window: self.plan.record.trigger.as_ref().map(|trigger| trigger.window),
            waits: launch.virtual_time,
            replace: to.replace,
            ..Settings::new(&to.path, columns.collect(), self.plan.threads[0].period)?
        })?;
        let signals = signals.iter().map(|&signal| self.plan.layout.signals[signal].slot).collect();
        let mut recorded = Recorded { recorder, signals, parameters: parameters.clone() };
        let present = lock(&self.parameters);
        parameters
            .into_iter()
            .for_each(|point| recorded.set_parameter(point, &self.numbers_of(&present, point)));
        Ok((recorded, recording))
    }
}
