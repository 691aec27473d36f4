//! A servo drive with the CiA 402 profile, and a simulated one.

mod axis;
mod master;
mod profile;
pub mod simulated;

use master::{Feedback, Master, Request, Settings, Stop};
use profile::{Command, Mode, State};

use super::common::is_set;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Safe, ScalarType,
    Schema, Setup, Shape, Signals,
};

const DETAILS: &str = "\
Wire the drive's objects to the inputs, and the first four outputs straight to the device: they \
bring their safe values with them. **The safe state is a quick stop**, with the target position at \
the actual position and the target velocity zero. When the loop ends, it waits for the axis to stand.

The block takes the drive to *operation enabled* while `enable` is true and the loop is armed. It \
starts from where the axis is, and moves to `target` within `max_velocity` and `max_acceleration`. \
Positions may run past the drive's 32 bits.

After a stop for any `cause`, the axis stays stopped until `enable` has been false, the loop's fault \
is acknowledged, or the loop is armed anew. Acknowledging also resets the drive's fault. Set the \
homing method, the quick stop ramp and the reaction to a lost bus in the drive itself.";

pub fn block_type() -> BlockType {
    let flag = |key, doc| Port::new(key, doc).flag().optional();
    let limit = |key, doc| Parameter::number(key, doc).positive().optional().tunable();
    let mode = Parameter::choice("mode", "Cyclic synchronous.", &["position", "velocity"]);
    let scale = Parameter::number("scale", "Counts per unit. Negative turns the axis round.");
    let velocity_scale = "The drive's velocity for one unit a second, if that is not `scale`.";
    let fault = "Whether a `cause` other than 1 is a fault of the whole loop.";
    let schema = Schema::new("cia402", "Runs a servo drive with the CiA 402 profile.")
        .details(DETAILS)
        .input(Port::new("status", "The status word, 6041h.").integer())
        .input(Port::new("position", "The actual position in counts, 6064h.").integer())
        .input(Port::new("mode_display", "6061h. Left out, 0.1 s is allowed for a change of mode.").integer().optional())
        .input(Port::new("target", "In units, or units a second. Left out, it stands.").optional())
        .input(flag("enable", "Left out, it is true. Invalid counts as a quick stop."))
        .input(flag("quick_stop", "Stops on the drive's own ramp. Invalid counts as true."))
        .input(flag("reset", "Resets the drive's fault on becoming true."))
        .input(flag("home", "Homes on becoming true, and whenever it is true and `homed` is not."))
        .parameter(mode.default("position"))
        .parameter(scale.default(1))
        .parameter(Parameter::number("velocity_scale", velocity_scale).positive().optional())
        .parameter(limit("max_velocity", "Units a second. Needed for `position`."))
        .parameter(limit("max_acceleration", "Units a second². A moving target is then trailed."))
        .parameter(Parameter::time("homing_timeout", "Before homing fails.").default(60).tunable())
        .parameter(Parameter::flag("fault", fault).default(true))
        .output("control", "The control word, 6040h.")
        .output("mode", "The mode of operation, 6060h.")
        .output("target_position", "607Ah.")
        .output("target_velocity", "60FFh.")
        .output("position", "The actual position in units.")
        .output("ready", "Whether the axis follows `target`.")
        .output("homed", "Whether homing has succeeded, and the drive has answered ever since.")
        .output(
            "state",
            "0 not ready, 1 switch-on disabled, 2 ready to switch on, 3 switched on, 4 operation \
             enabled, 5 quick stop, 6 fault reaction, 7 fault.",
        )
        .output(
            "cause",
            "Why it stopped: 0 it has not, 1 `quick_stop`, 2 drive fault, 3 feedback invalid, \
             4 target invalid, 5 the drive left operation or its mode, 6 homing failed.",
        )
        .example("axis: { type: cia402, status: 0x240, position: 5000, target: 2.5,\n  scale: 4096, max_velocity: 10 }");
    BlockType::new(schema, prepare, build)
}

struct Drive {
    status: Input,
    position: Input,
    mode_display: Option<Input>,
    target: Option<Input>,
    /// `enable`, `quick_stop`, `reset` and `home`.
    flags: [Option<Input>; 4],
    outputs: [Output; 9],
    scale: f64,
    faults_the_loop: bool,
    master: Master,
}

fn prepare(parameters: &Parameters) -> Result<Settings, Problem> {
    let scale = parameters.number("scale").abs();
    if scale == 0.0 {
        return Err(Problem::new("`scale` is zero", "give the counts per unit").at("scale"));
    }
    let mode = match parameters.choice("mode") {
        "velocity" => Mode::CyclicVelocity,
        _ if parameters.has("max_velocity") => Mode::CyclicPosition,
        _ => {
            let cause = "without a limit, the axis would jump to its target when it is enabled";
            return Err(Problem::new(cause, "add `max_velocity`, in units a second"));
        }
    };
    let limit = |key| parameters.optional_number(key).map_or(f64::INFINITY, |limit| limit * scale);
    Ok(Settings {
        mode,
        period: parameters.period(),
        max_velocity: limit("max_velocity"),
        max_acceleration: limit("max_acceleration"),
        velocity_unit: parameters.optional_number("velocity_scale").map_or(1.0, |v| v / scale),
        homing_timeout: parameters.number("homing_timeout"),
    })
}

fn build(setup: &mut Setup<'_>, settings: &Settings) -> Result<Drive, Problem> {
    use ScalarType::{Bool, F64, I8, I32, U8, U16};
    let position = setup.input("position");
    let outputs = [
        ("control", U16, Some(Safe::Value((Command::QuickStop as u16).into()))),
        ("mode", I8, Some(Safe::Value((settings.mode as i8).into()))),
        ("target_position", I32, Some(Safe::Follow(position))),
        ("target_velocity", I32, Some(Safe::Value(0.0))),
        ("position", F64, None),
        ("ready", Bool, None),
        ("homed", Bool, None),
        ("state", U8, None),
        ("cause", U8, None),
    ]
    .map(|(name, scalar_type, safe)| {
        let output = setup.output(name, Shape::scalar(scalar_type));
        safe.into_iter().for_each(|safe| setup.safe(output, safe));
        output
    });
    if position.shape().scalar_type == ScalarType::U32 {
        let fix = "declare it as `i32`, or convert it with `as: i32, overflow: wrap`";
        return Err(Problem::new("`position` is unsigned, but 6064h is not", fix).at("position"));
    }
    Ok(Drive {
        status: setup.input("status"),
        position,
        mode_display: setup.optional_input("mode_display"),
        target: setup.optional_input("target"),
        flags: ["enable", "quick_stop", "reset", "home"].map(|key| setup.optional_input(key)),
        outputs,
        scale: setup.parameters().number("scale"),
        faults_the_loop: setup.parameters().flag("fault"),
        master: Master::default(),
    })
}

impl Drive {
    fn feedback(&self, signals: &Signals) -> Option<Feedback> {
        let whole = |input| signals.get(input).map(|number| number as i64);
        let mode = match self.mode_display {
            Some(display) => Some(whole(display)? as i8),
            None => None,
        };
        let (status, position) = (whole(self.status)? as u16, whole(self.position)? as i32);
        Some(Feedback { status, position, mode })
    }

    fn request(&self, cycle: &Cycle, signals: &Signals) -> Request {
        let [enable, quick_stop, reset, home] = self.flags;
        let enable = enable.map_or(Some(true), |enable| signals.flag(enable));
        let quick_stop = quick_stop.map_or(Some(false), |stop| signals.flag(stop));
        Request {
            heard: cycle.is_armed(),
            enable: enable != Some(false),
            quick_stop: quick_stop != Some(false) || enable.is_none(),
            reset: is_set(reset, signals),
            home: is_set(home, signals),
            target: self.target.map(|target| signals.number(target) * self.scale),
        }
    }
}

fn reason(stop: Stop) -> Option<&'static str> {
    Some(match stop {
        Stop::Asked => return None,
        Stop::DriveFault => "the drive reports a fault; the code is its status word",
        Stop::FeedbackLost => "the drive's status or position is invalid",
        Stop::TargetInvalid => "the target is invalid",
        Stop::DroppedOut => "the drive left operation or its mode; the code is its status word",
        Stop::HomingFailed => "homing failed or took too long; the code is the status word",
    })
}

impl Block for Drive {
    type Tuning = Settings;

    fn step(&mut self, settings: &Settings, cycle: &Cycle, signals: &mut Signals) {
        if cycle.acknowledged() {
            self.master.acknowledge();
        }
        let (feedback, request) = (self.feedback(signals), self.request(cycle, signals));
        let orders = self.master.step(settings, feedback, request);
        let status = feedback.map(|feedback| feedback.status);
        let wanted = self.faults_the_loop && request.heard && request.enable;
        match (self.master.stop().and_then(reason).filter(|_| wanted), status) {
            (Some(reason), Some(status)) => cycle.fault_with_code(reason, status.into()),
            (Some(reason), None) => cycle.fault(reason),
            (None, _) => {}
        }
        if cycle.mode() == crate::Mode::Stopping && status.is_some_and(profile::may_be_moving) {
            cycle.delay_stop();
        }
        let values = [
            Some(orders.control.into()),
            Some((orders.mode as i8).into()),
            orders.position.map(f64::from),
            Some(orders.velocity.into()),
            feedback.and(self.master.position()).map(|counts| counts as f64 / self.scale),
            Some(self.master.is_following().into()),
            Some(self.master.is_homed().into()),
            status.map(|status| (State::of(status) as u8).into()),
            Some(self.master.stop().map_or(0, |stop| stop as u8).into()),
        ];
        for (output, value) in self.outputs.iter().zip(values) {
            signals.set(*output, value.unwrap_or(f64::NAN));
        }
    }

    fn reset(&mut self, _: &Settings, _: &Cycle, _: &Signals) {
        self.master.restart();
    }
}
