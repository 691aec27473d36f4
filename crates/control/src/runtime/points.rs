//! A loop's signals, parameters and commands as the points that servers show.

use std::collections::HashMap;

use tactum_core::live::{GraphNode, Point, PointKind};

use crate::file::{Loop, OWN_SIGNALS, own};
use crate::schema::Kind;
use crate::{Parameter, ScalarType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Signal(usize),
    Parameter { part: usize, position: usize },
    Acknowledge,
    Trigger,
    Faults,
}

#[derive(Default)]
pub struct Points {
    pub points: Vec<Point>,
    pub targets: Vec<Target>,
    pub graph: Vec<GraphNode>,
    pub by_name: HashMap<String, usize>,
}

impl Points {
    pub fn of(plan: &Loop) -> Self {
        let mut all = Self::default();
        let mut of_signal = vec![0; plan.layout.signals.len()];
        for signal in plan.links.iter().flat_map(|links| &links.outputs) {
            of_signal[*signal] = all.add(signal_point(plan, *signal), Target::Signal(*signal));
        }
        let is_read =
            |signal| plan.links.iter().flat_map(|links| &links.reads).any(|it| it.signal == signal);
        for (signal, point) in of_signal.iter_mut().enumerate().take(OWN_SIGNALS.len()) {
            let is_shown = match signal {
                own::ARMED | own::FAULT => true,
                own::STATE => plan.states.are_named(),
                own::TRIGGERED => plan.record.trigger.is_some(),
                _ => false,
            };
            if is_shown || is_read(signal) {
                *point = all.add(own_point(plan, signal), Target::Signal(signal));
            }
        }
        all.add(command("loop.acknowledge", "Clears a latched fault."), Target::Acknowledge);
        if plan.record.trigger.is_some() {
            all.add(command("loop.trigger", "Fires the recording's trigger."), Target::Trigger);
        }
        let faults = Point::new("loop.faults", PointKind::Counter, ScalarType::U64);
        all.add(Point { description: "Faults so far.".into(), ..faults }, Target::Faults);

        let parameters: Vec<_> =
            (0..plan.parts.len()).map(|part| all.add_parameters(plan, part)).collect();
        let devices = (0..plan.parts.len()).filter(|&part| !plan.parts[part].is_block());
        let (takers, suppliers): (Vec<_>, Vec<_>) =
            devices.partition(|&part| !plan.links[part].gates.is_empty());
        let node = |&index: &usize| {
            let (part, links) = (&plan.parts[index], &plan.links[index]);
            GraphNode {
                name: part.name.to_string(),
                kind: part.type_name().into(),
                thread: plan.threads[part.thread].name.clone(),
                states: plan.states.of_part[index]
                    .iter()
                    .map(|&it| plan.states.all[it].name.clone())
                    .collect(),
                inputs: links
                    .reads
                    .iter()
                    .map(|read| (read.key.clone(), of_signal[read.signal]))
                    .collect(),
                outputs: links.outputs.iter().map(|&signal| of_signal[signal]).collect(),
                parameters: parameters[index].clone(),
            }
        };
        all.graph = suppliers.iter().chain(&plan.order).chain(&takers).map(node).collect();
        all
    }

    fn add(&mut self, point: Point, target: Target) -> usize {
        self.by_name.insert(point.name.clone(), self.points.len());
        self.points.push(point);
        self.targets.push(target);
        self.points.len() - 1
    }

    fn add_parameters(&mut self, plan: &Loop, index: usize) -> Vec<usize> {
        let part = &plan.parts[index];
        let Some(parameters) = part.parameters.as_ref().filter(|_| part.is_block()) else {
            return Vec::new();
        };
        let settings = parameters.schema.parameters.iter().zip(&parameters.settings).enumerate();
        let tunable = settings.filter(|(_, (parameter, _))| parameter.tunable);
        let points = tunable.filter_map(|(position, (parameter, setting))| {
            let mut name = format!("{}.{}", part.name, parameter.key);
            if self.by_name.contains_key(&name) {
                name = format!("{}.parameter.{}", part.name, parameter.key);
            }
            let point = parameter_point(name, parameter, setting.as_ref()?.numbers.len());
            Some(self.add(point, Target::Parameter { part: index, position }))
        });
        points.collect()
    }
}

fn signal_point(plan: &Loop, index: usize) -> Point {
    let signal = &plan.layout.signals[index];
    let point = Point {
        len: signal.slot.len(),
        unit: signal.unit.clone(),
        description: signal.doc.clone(),
        ..Point::new(&signal.name, PointKind::Signal, signal.slot.scalar_type)
    };
    // The notes are about the signal that has the part's own name, or about all if none has.
    let is_meant = |&part: &usize| {
        plan.layout.by_name.get(&*plan.parts[part].name).is_none_or(|main| *main == index)
    };
    let Some(notes) = signal.part.filter(is_meant).map(|part| plan.notes[part].clone()) else {
        return point;
    };
    Point {
        unit: notes.unit.unwrap_or(point.unit),
        description: notes.description.unwrap_or(point.description),
        limits: notes.display,
        warning: notes.warning,
        alarm: notes.alarm,
        ..point
    }
}

fn own_point(plan: &Loop, signal: usize) -> Point {
    let (name, shape, doc) = OWN_SIGNALS[signal];
    let kind = if signal >= own::STATE { PointKind::Status } else { PointKind::Signal };
    let point = Point { description: doc.into(), ..Point::new(name, kind, shape.scalar_type) };
    match signal {
        own::STATE if plan.states.are_named() => {
            let choices = plan.states.all.iter().map(|state| state.name.clone()).collect();
            Point { choices, writable: true, ..point }
        }
        own::ARMED => Point { writable: true, ..point },
        own::FAULT => Point { alarm: Some(0.0..=0.0), ..point },
        own::TIME | own::STATE_TIME => Point { unit: "s".into(), ..point },
        _ => point,
    }
}

fn command(name: &str, doc: &str) -> Point {
    Point {
        description: doc.into(),
        writable: true,
        ..Point::new(name, PointKind::Command, ScalarType::Bool)
    }
}

fn parameter_point(name: String, parameter: &Parameter, len: usize) -> Point {
    let (scalar_type, choices) = match &parameter.kind {
        Kind::Flag => (ScalarType::Bool, Vec::new()),
        Kind::Choice(words) => {
            (ScalarType::U16, words.iter().map(|word| word.to_string()).collect())
        }
        Kind::Integer if parameter.low >= i32::MIN.into() && parameter.high <= i32::MAX.into() => {
            (ScalarType::I32, Vec::new())
        }
        _ => (ScalarType::F64, Vec::new()),
    };
    let is_bounded = parameter.low.is_finite() && parameter.high.is_finite();
    Point {
        len,
        unit: parameter.unit.to_string(),
        description: parameter.doc.to_string(),
        limits: is_bounded.then_some(parameter.low..=parameter.high),
        choices,
        writable: true,
        ..Point::new(name, PointKind::Parameter, scalar_type)
    }
}
