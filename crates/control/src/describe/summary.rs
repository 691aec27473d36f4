//! What runs, in which order, and what each output is when it is safe.

use tactum_core::text;

use crate::Safe;
use crate::file::Loop;
use crate::gate::Gate;

/// Lines for a terminal.
pub fn summary(plan: &Loop) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, thread) in plan.threads.iter().enumerate() {
        let pacer = thread.pacer.map_or("the timer", |part| &plan.parts[part].name);
        lines.push(format!("Thread {}: every {}, paced by {pacer}", thread.name, thread.period));
        lines.extend(aligned(steps(plan, index)));
    }
    let target = |state: &usize| plan.states.all[*state].name.as_str();
    for state in plan.states.all.iter().filter(|_| plan.states.are_named()) {
        let conditions = state
            .transitions
            .iter()
            .map(|(to, when)| format!("to {} when {}", target(to), when.text));
        let commands = match &state.commands {
            None => Some("to any by command".into()),
            Some(states) if states.is_empty() => None,
            Some(states) => Some(format!(
                "to {} by command",
                states.iter().map(target).collect::<Vec<_>>().join(" or ")
            )),
        };
        let ways: Vec<_> = conditions.chain(commands).collect();
        let ways = if ways.is_empty() { "final".into() } else { ways.join("; ") };
        lines.push(format!("State {}: {ways}", state.name));
    }
    lines
        .extend(plan.faults.iter().map(|(name, when)| format!("Fault {name}: when {}", when.text)));
    lines.iter().map(|line| text::printable(line).into()).collect()
}

fn steps(plan: &Loop, thread: usize) -> Vec<[String; 5]> {
    let signal = |signal: usize| &plan.layout.signals[signal];
    let devices = (0..plan.parts.len())
        .filter(|&it| plan.parts[it].thread == thread && !plan.parts[it].is_block());
    let kind = |part: usize| plan.parts[part].type_name().to_string();
    let mut rows = Vec::new();
    for device in devices.clone() {
        let links = &plan.links[device];
        let supplied =
            links.outputs.iter().filter(|&&it| links.gates.iter().all(|gate| gate.to_signal != it));
        let row = |&it: &usize| {
            [
                "read".into(),
                signal(it).name.clone(),
                kind(device),
                signal(it).slot.shape().to_string(),
                String::new(),
            ]
        };
        rows.extend(supplied.map(row));
    }
    let blocks = plan.order.iter().filter(|&&part| plan.parts[part].thread == thread);
    for (&block, position) in blocks.zip(1_u32..) {
        let shape =
            plan.links[block].outputs.first().map(|&it| signal(it).slot.shape().to_string());
        let states: Vec<_> =
            plan.states.of_part[block].iter().map(|&it| &*plan.states.all[it].name).collect();
        let only =
            if states.is_empty() { String::new() } else { format!("  (in {})", states.join(", ")) };
        let (name, reads) = (plan.parts[block].name.to_string(), reads(plan, block, None));
        rows.push([
            position.to_string(),
            name,
            kind(block),
            shape.unwrap_or_default(),
            format!("{reads}{only}"),
        ]);
    }
    for device in devices {
        for gate in &plan.links[device].gates {
            let (to, reads) = (signal(gate.to_signal), reads(plan, device, Some(gate)));
            let held = if plan.links[device].simulated { "" } else { ", held until armed" };
            let remark = format!("{reads}  (safe: {}{held})", safe(plan, gate));
            rows.push([
                "write".into(),
                to.name.clone(),
                kind(device),
                to.slot.shape().to_string(),
                remark,
            ]);
        }
    }
    rows
}

fn reads(plan: &Loop, part: usize, gate: Option<&Gate>) -> String {
    let links = &plan.links[part];
    let is_meant =
        |signal| links.gates.len() < 2 || gate.is_none_or(|gate| gate.from_signal == Some(signal));
    let mut names = Vec::new();
    for read in links.reads.iter().filter(|read| is_meant(read.signal)) {
        let name = &plan.layout.signals[read.signal].name;
        names.push(match plan.thread_of(read.signal).filter(|&it| it != plan.parts[part].thread) {
            Some(other) => format!("{name} from {}", plan.threads[other].name),
            None => name.clone(),
        });
    }
    names.dedup();
    if names.is_empty() { String::new() } else { format!("← {}", names.join(", ")) }
}

fn safe(plan: &Loop, gate: &Gate) -> String {
    match &gate.safe {
        Safe::Value(value) => value.to_string(),
        Safe::Values(values) => format!("{values:?}"),
        Safe::Hold => "the last value".into(),
        Safe::Follow(other) => {
            let followed = plan.layout.signal_at(*other).map(|it| &*plan.layout.signals[it].name);
            format!("follows {}", followed.unwrap_or("a constant"))
        }
    }
}

fn aligned(steps: Vec<[String; 5]>) -> impl Iterator<Item = String> {
    let rows = steps.into_iter().map(|[step, name, kind, shape, rest]| {
        [format!("{step:>7}"), name, kind, shape, rest.trim_start().into()]
    });
    text::columns(rows, &[]).into_iter()
}
