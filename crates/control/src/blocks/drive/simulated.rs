//! The simulated drive as a device, so that it gets the safe values that a real one would.

use super::axis::{Axis, Mechanics, Received};
use super::profile::{Command, Mode};
use crate::blocks::common::is_set;
use crate::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Output, Parameter, Port, Problem, Safe,
    ScalarType, Schema, Setup, Shape, Signals,
};

pub fn device_type() -> DeviceType {
    let number = |key, doc, default: f64| Parameter::number(key, doc).default(default);
    let window = "A target farther than this from the position is a fault.";
    let schema = Schema::new("simulated-drive", "A CiA 402 servo drive with an ideal axis.")
        .details(
            "It has the power state machine, homing, and cyclic position and velocity. Positions \
             are in counts and velocities in counts a second. It answers in the next cycle.",
        )
        .input(Port::new("control", "The control word, 6040h."))
        .input(Port::new("mode", "6060h. Left out, it is cyclic position.").optional())
        .input(Port::new("target_position", "607Ah.").optional())
        .input(Port::new("target_velocity", "60FFh.").optional())
        .input(Port::new("trouble", "While true, the drive has a fault.").flag().optional())
        .parameter(number("initial", "The position at the start.", 0.0))
        .parameter(number("max_velocity", "The fastest that it turns.", 1e7).positive())
        .parameter(number("deceleration", "In every kind of stop.", 1e7).positive())
        .parameter(number("following_window", window, 1e5).positive())
        .parameter(number("home_switch", "Where homing puts zero, counted like `initial`.", 0.0))
        .parameter(number("homing_velocity", "On the way there.", 1e4).positive())
        .output("status", "The status word, 6041h.")
        .output("position", "6064h.")
        .output("velocity", "606Ch.")
        .output("mode_display", "6061h.")
        .output("shaft", "Where the axis really is, counted like `initial`.")
        .example("servo: { type: simulated-drive, control: 6, initial: 5000 }");
    DeviceType::new(schema, describe)
}

#[derive(Clone)]
struct Simulated {
    /// Control word, mode, target position and target velocity.
    commands: [Option<Input>; 4],
    trouble: Option<Input>,
    outputs: [Output; 5],
    mechanics: Mechanics,
    axis: Axis,
}

fn describe(setup: &mut Setup<'_>) -> Result<Simulated, Problem> {
    use ScalarType::{F64, I8, I32, U16};
    setup.simulated();
    let parameters = setup.parameters();
    let outputs = [
        ("status", U16),
        ("position", I32),
        ("velocity", I32),
        ("mode_display", I8),
        ("shaft", F64),
    ]
    .map(|(name, scalar_type)| setup.output(name, Shape::scalar(scalar_type)));
    let commands = [
        ("control", U16, Safe::Value((Command::QuickStop as u16).into())),
        ("mode", I8, Safe::Hold),
        ("target_position", I32, Safe::Follow(outputs[1].as_input())),
        ("target_velocity", I32, Safe::Value(0.0)),
    ]
    .map(|(key, scalar_type, usual)| {
        let wire = setup.wires(key).pop()?;
        Some(setup.drive(key, &wire, Shape::scalar(scalar_type), usual))
    });
    let mechanics = Mechanics {
        period: parameters.period(),
        max_velocity: parameters.number("max_velocity"),
        deceleration: parameters.number("deceleration"),
        following_window: parameters.number("following_window"),
        home_switch: parameters.number("home_switch"),
        homing_velocity: parameters.number("homing_velocity"),
    };
    let (trouble, axis) = (setup.optional_input("trouble"), Axis::at(parameters.number("initial")));
    Ok(Simulated { commands, trouble, outputs, mechanics, axis })
}

impl DevicePlan for Simulated {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(self.clone()))
    }
}

impl Device for Simulated {
    fn read(&mut self, _: &Cycle, signals: &mut Signals) {
        let axis = &self.axis;
        let values = [
            axis.status().into(),
            axis.position().into(),
            axis.velocity,
            axis.mode.into(),
            axis.shaft,
        ];
        self.outputs.iter().zip(values).for_each(|(output, value)| signals.set(*output, value));
    }

    fn write(&mut self, _: &Cycle, signals: &Signals) {
        let [control, mode, position, velocity] = self.commands.map(|input| signals.get(input?));
        let received = Received {
            control: control.map_or(Command::QuickStop as u16, |word| word as u16),
            mode: mode.map_or(Mode::CyclicPosition as i8, |mode| mode as i8),
            position: position.map_or(self.axis.position(), |counts| counts as i32),
            velocity: velocity.map_or(0, |velocity| velocity as i32),
            trouble: is_set(self.trouble, signals),
        };
        self.axis.step(&self.mechanics, received);
    }
}
