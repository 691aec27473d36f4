use super::common::{self, Start};
use super::design::section::flushed;
use crate::{
    Block, BlockType, Cycle, Input, Output, Parameter, Parameters, Port, Problem, Schema, Setup,
    Shape, Signals,
};

const DETAILS: &str = "\
With setpoint r and measurement y, the output is kp·(b·r − y) + ki·∫(r − y) + kd·d(c·r − y)/dt + \
feedforward, by backward differences. b is `setpoint_weight` and c is `derivative_weight`.

- **No wind-up.** The integral grows only until the output reaches a limit, and not at all while the \
loop is not armed.
- **No bump.** When the gains change, `manual` ends, the loop is armed or the block's state is \
entered, the integral takes up the difference. If `ki` is zero, that difference fades in about 0.1 s.";

/// The time constant with which a controller without an integral gives up an offset.
const FADE: f64 = 0.1;

pub fn block_type() -> BlockType {
    let gain = |key, doc, default: i32| Parameter::number(key, doc).default(default).tunable();
    let filter = "The time constant of the derivative's low-pass. Left out, it is kd / kp / 10.";
    let schema = Schema::new("pid", "A PID controller.")
        .details(DETAILS)
        .input(Port::new("setpoint", "The wanted value, or the error if there is no `measured`."))
        .input(Port::new("measured", "The actual value.").optional())
        .input(Port::new("feedforward", "Added before the limits.").optional())
        .input(Port::new("manual", "While true, the output is `manual_value`.").flag().optional())
        .input(Port::new("manual_value", "Left out, the output stays where it was.").optional())
        .parameter(gain("kp", "Proportional gain.", 0))
        .parameter(gain("ki", "Integral gain, per second.", 0))
        .parameter(gain("kd", "Derivative gain, times seconds.", 0))
        .parameter(Parameter::time("derivative_filter", filter).optional().tunable())
        .parameter(gain("setpoint_weight", "The setpoint's share in the proportional part.", 1))
        .parameter(gain("derivative_weight", "The setpoint's share in the derivative.", 0))
        .parameter(common::unlimited("Of the output."))
        .parameter(Start::parameter("settled"))
        .output("", "The control value.")
        .output("error", "`setpoint` − `measured`.")
        .output("integral", "The integral's part in the output.")
        .output("limited", "Whether a limit holds the output back.")
        .example(
            "drive: { type: pid, setpoint: 1, measured: 0.9, kp: 2, ki: 40, limits: [-10, 10] }",
        );
    BlockType::new(schema, prepare, build)
}

struct Gains {
    kp: f64,
    /// Per cycle.
    ki: f64,
    kd: f64,
    setpoint_weight: f64,
    derivative_weight: f64,
    /// The filtered rate is `memory` × the last rate + `slope` × the change.
    memory: f64,
    slope: f64,
    /// What a cycle leaves of the integral.
    kept: f64,
    low: f64,
    high: f64,
}

/// An input, with its filtered rate of change.
#[derive(Clone, Copy, Default)]
struct Trend {
    value: f64,
    rate: f64,
}

struct Pid {
    setpoint: Input,
    measured: Option<Input>,
    feedforward: Option<Input>,
    manual: Option<Input>,
    manual_value: Option<Input>,
    output: Output,
    error_output: Output,
    integral_output: Output,
    limited: Output,
    start: Start,
    /// Setpoint and measurement of the last cycle, if they were valid.
    trends: Option<[Trend; 2]>,
    integral: f64,
    last: f64,
    /// The output that the next valid cycle is to give.
    resume_from: Option<f64>,
}

fn prepare(parameters: &Parameters) -> Result<Gains, Problem> {
    let [kp, ki, kd, setpoint_weight, derivative_weight] =
        ["kp", "ki", "kd", "setpoint_weight", "derivative_weight"]
            .map(|key| parameters.number(key));
    let usual = if kp == 0.0 { 0.0 } else { (kd / kp / 10.0).abs() };
    let filter = parameters.optional_number("derivative_filter").unwrap_or(usual);
    let period = parameters.period();
    let (low, high) = parameters.limits("limits");
    Ok(Gains {
        kp,
        ki: ki * period,
        kd,
        setpoint_weight,
        derivative_weight,
        memory: 1.0 - period / (filter + period),
        slope: 1.0 / (filter + period),
        kept: if ki == 0.0 { (-period / FADE).exp() } else { 1.0 },
        low,
        high,
    })
}

fn build(setup: &mut Setup<'_>, gains: &Gains) -> Result<Pid, Problem> {
    let (manual, manual_value) =
        (setup.optional_input("manual"), setup.optional_input("manual_value"));
    if manual.is_none() && manual_value.is_some() {
        let problem = Problem::new("`manual_value` is never used", "add `manual`");
        return Err(problem.at("manual_value"));
    }
    if gains.kp * gains.ki < 0.0 {
        let fix = "give both the same sign: negative if more output lowers the measurement";
        setup.warn(Problem::new("`kp` and `ki` work against each other", fix).at("ki"));
    }
    Ok(Pid {
        setpoint: setup.input("setpoint"),
        measured: setup.optional_input("measured"),
        feedforward: setup.optional_input("feedforward"),
        manual,
        manual_value,
        output: setup.output("", Shape::NUMBER),
        error_output: setup.output("error", Shape::NUMBER),
        integral_output: setup.output("integral", Shape::NUMBER),
        limited: setup.output("limited", Shape::FLAG),
        start: Start::read(setup.parameters()),
        trends: None,
        integral: 0.0,
        last: 0.0,
        resume_from: None,
    })
}

impl Gains {
    fn proportional_and_derivative(&self, [setpoint, measured]: [Trend; 2]) -> f64 {
        self.kp * (self.setpoint_weight * setpoint.value - measured.value)
            + self.kd * (self.derivative_weight * setpoint.rate - measured.rate)
    }
}

impl Pid {
    fn follow(&mut self, gains: &Gains, values: [f64; 2]) -> [Trend; 2] {
        let trends = std::array::from_fn(|index| {
            let value = values[index];
            let last = self.trends.map_or(Trend { value, rate: 0.0 }, |trends| trends[index]);
            let rate = gains.memory * last.rate + gains.slope * (value - last.value);
            Trend { value, rate: flushed(rate) }
        });
        *self.trends.insert(trends)
    }

    /// Stops where the output reaches a limit, but is never pushed back by one.
    fn integrate(&self, gains: &Gains, error: f64, rest: f64) -> f64 {
        let now = flushed(self.integral * gains.kept);
        (now + gains.ki * error).min(now.max(gains.high - rest)).max(now.min(gains.low - rest))
    }
}

impl Block for Pid {
    type Tuning = Gains;

    fn step(&mut self, gains: &Gains, cycle: &Cycle, signals: &mut Signals) {
        let or_zero = |input: Option<Input>| input.map_or(0.0, |input| signals.number(input));
        let (setpoint, measured) = (signals.number(self.setpoint), or_zero(self.measured));
        let error = setpoint - measured;
        let trends = self.follow(gains, [setpoint, measured]);
        let rest = gains.proportional_and_derivative(trends) + or_zero(self.feedforward);
        if !rest.is_finite() {
            self.trends = None;
        }
        let wanted = match self.manual.map_or(Some(false), |manual| signals.flag(manual)) {
            None => f64::NAN,
            // This needs no measurement, so the plant can be run by hand when its sensor fails.
            Some(true) => {
                let value = self.manual_value.map_or(self.last, |value| signals.number(value));
                self.resume_from = Some(if value.is_nan() { self.last } else { value });
                value
            }
            Some(false) if !rest.is_finite() => f64::NAN,
            Some(false) => {
                self.integral = match self.resume_from.take() {
                    Some(output) => output.clamp(gains.low, gains.high) - rest,
                    None if cycle.is_armed() => self.integrate(gains, error, rest),
                    None => self.integral,
                };
                rest + self.integral
            }
        };
        let output = wanted.clamp(gains.low, gains.high);
        if output.is_finite() {
            self.last = output;
        }
        signals.set(self.output, output);
        signals.set(self.error_output, error);
        signals.set(self.integral_output, self.integral);
        let slack = 4.0 * f64::EPSILON * rest.abs().max(output.abs());
        signals.set_flag(self.limited, wanted >= gains.high - slack || wanted <= gains.low + slack);
    }

    fn reset(&mut self, _: &Gains, _: &Cycle, signals: &Signals) {
        self.resume_from = signals.get(self.output.as_input());
        let from_zero = self.start == Start::Zero && self.resume_from.is_none();
        self.trends = from_zero.then(Default::default);
        (self.integral, self.last) = (0.0, self.resume_from.unwrap_or(0.0));
    }

    fn retune(&mut self, old: &Gains, new: &Gains) {
        let Some(trends) = self.trends else { return };
        let change =
            new.proportional_and_derivative(trends) - old.proportional_and_derivative(trends);
        let cut_off = self.last - self.last.clamp(new.low, new.high);
        if change.is_finite() {
            self.integral -= change + cut_off;
        }
    }
}
