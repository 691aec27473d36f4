//! Which GAM runs in which state and thread, at what rate, and which state may follow which.

use tactum_config::{Diagnostic, Diagnostics};
use tactum_core::Nanos;

use super::application::{Application, Thread};
use super::draft::identifier;
use super::tree::Item;

/// For a thread that nothing paces.
const USUAL_PERIOD: Nanos = Nanos::from_millis(1);

pub struct Schedule {
    pub states: Vec<StatePlan>,
    pub initial: usize,
    /// The first is the main one.
    pub threads: Vec<ThreadPlan>,
    /// For each GAM: its thread, and the states in which it runs.
    pub gams: Vec<(usize, Vec<usize>)>,
}

pub struct StatePlan {
    pub name: String,
    /// What the state machine can lead to from here. `None` without a state machine.
    pub commands: Option<Vec<usize>>,
}

pub struct ThreadPlan {
    /// Among the threads of its state. Threads of different states with the same one, and the same
    /// period, become one.
    position: usize,
    pub period: Nanos,
    pub cpu: Option<u32>,
}

impl Schedule {
    pub fn read(
        root: &Item,
        application: &Application,
        remarks: &mut Diagnostics,
    ) -> Result<Self, Diagnostic> {
        let plan = |state: &super::application::State| StatePlan {
            name: identifier(&state.item.name),
            commands: None,
        };
        let mut schedule = Self {
            states: application.states.iter().map(plan).collect(),
            initial: 0,
            threads: Vec::new(),
            gams: vec![(0, Vec::new()); application.gams.len()],
        };
        for (index, state) in application.states.iter().enumerate() {
            for (position, thread) in state.threads.iter().enumerate() {
                let period = period(thread, &state.threads, application, 0)?.unwrap_or_else(|| {
                    let cause =
                        format!("no `Frequency` paces this thread, so it is given {USUAL_PERIOD}");
                    remarks.push(thread.item.place.warning(cause, "set its `cycle` or `paced_by`"));
                    USUAL_PERIOD
                });
                let cpu = thread.item.get("CPUs").map(Item::number).transpose()?;
                let cpu = cpu.map(|mask| mask as u64).filter(|mask| mask.is_power_of_two());
                let plan = ThreadPlan { position, period, cpu: cpu.map(u64::trailing_zeros) };
                schedule.add(plan, index, thread, remarks);
            }
        }
        if schedule.threads.is_empty() {
            return Err(application.item.place.error("it has no thread", "add a state with one"));
        }
        if let Some(scheduler) = application.item.get("Scheduler") {
            scheduler.pass_over(&["TimingDataSource"]);
            if scheduler.number_or("MaxCycles", 0.0)? != 0.0 {
                remarks.push(
                    scheduler.place.warning("`MaxCycles` is not kept", "run with `--cycles`"),
                );
            }
        }
        if let Some(machine) = root.groups().find(|item| item.class() == "StateMachine") {
            schedule.read_machine(machine, application);
        }
        Ok(schedule)
    }

    fn add(&mut self, plan: ThreadPlan, state: usize, thread: &Thread, remarks: &mut Diagnostics) {
        thread.item.pass_over(&["StackSize"]);
        let (position, period) = (plan.position, plan.period);
        let same = |other: &ThreadPlan| (other.position, other.period) == (position, period);
        let index = self.threads.iter().position(same).unwrap_or(self.threads.len());
        self.threads.extend((index == self.threads.len()).then_some(plan));
        for &gam in &thread.gams {
            let (home, states) = &mut self.gams[gam];
            if states.is_empty() {
                *home = index;
            } else if self.threads[*home].period != period {
                let cause = "a GAM of this thread keeps the rate that it has in an earlier state";
                remarks.push(thread.item.place.warning(cause, "copy its blocks for this rate"));
            }
            states.extend((!states.contains(&state)).then_some(state));
        }
    }

    /// Of the machine's events, only the changes of the application's state are kept.
    fn read_machine(&mut self, machine: &Item, application: &Application) {
        let prepared = |messages: &Item| {
            messages.pass_over(&["NextStateError", "Timeout"]);
            messages.groups().filter_map(|message| next_state(message, application)).last()
        };
        let mut events = Vec::new();
        for state in machine.groups() {
            machine.get(&state.name);
            for event in state.groups().filter(|event| event.name != "ENTER") {
                let next = event.get("NextState").and_then(|next| machine.get(next.text().ok()?));
                let on_entry = next.and_then(|next| prepared(next.get("ENTER")?));
                events.push((state, next, on_entry.or(prepared(event))));
            }
        }
        self.initial = events.first().and_then(|(.., target)| *target).unwrap_or(0);
        for (_, next, present) in &events {
            let (Some(next), Some(present)) = (next, present) else { continue };
            let onward = events.iter().filter(|(from, ..)| from.name == next.name);
            let commands = self.states[*present].commands.get_or_insert_default();
            commands.extend(onward.filter_map(|(.., target)| *target));
            commands.sort_unstable();
            commands.dedup();
        }
    }
}

/// The state that a message prepares. The three messages of a change of state count as read.
fn next_state(message: &Item, application: &Application) -> Option<usize> {
    match message.peek("Function")? {
        "StopCurrentStateExecution" | "StartNextStateExecution" => {
            message.settle();
            None
        }
        "PrepareNextState" => {
            let name = message.groups().find_map(|parameters| parameters.peek("param1"))?;
            let state = application.states.iter().position(|state| state.item.name == name);
            state.inspect(|_| message.settle())
        }
        _ => None,
    }
}

/// From the input that has a frequency, or that waits for samples from another thread.
fn period(
    thread: &Thread,
    all: &[Thread],
    application: &Application,
    depth: usize,
) -> Result<Option<Nanos>, Diagnostic> {
    let inputs = || thread.gams.iter().flat_map(|gam| &application.gams[*gam].inputs);
    if let Some((signal, hertz)) = inputs().find_map(|signal| Some((signal, signal.frequency?))) {
        if !(1.0 / 3600.0..=1e6).contains(&hertz) {
            return Err(signal.item.require("Frequency")?.mismatch("from one an hour to 1 MHz"));
        }
        return Ok(Some(Nanos::from_secs(1).scaled(hertz.recip())));
    }
    let waiting = inputs().find(|signal| signal.source.class() == "RealTimeThreadSynchronisation");
    let Some(signal) = waiting.filter(|_| depth < 8) else { return Ok(None) };
    let writes =
        |gam: &usize| application.gams[*gam].outputs.iter().any(|output| output.key == signal.key);
    let Some(writer) = all.iter().find(|other| other.gams.iter().any(writes)) else {
        return Ok(None);
    };
    let faster = period(writer, all, application, depth + 1)?;
    Ok(faster.map(|period| (period * signal.samples as i64).min(Nanos::from_secs(3600))))
}
