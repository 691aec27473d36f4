//! The controller's side of CiA 402: from what the drive reports and what the loop asks for, to
//! what the drive is told. Positions are in counts and times in seconds.

use super::profile::{self, Command, Mode, State};

/// For how long the fault reset bit stays set, unless the fault goes sooner.
const RESET_TIME: f64 = 1.0;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub mode: Mode,
    pub period: f64,
    pub max_velocity: f64,
    pub max_acceleration: f64,
    /// What the drive is told for one count a second.
    pub velocity_unit: f64,
    pub homing_timeout: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Feedback {
    pub status: u16,
    pub position: i32,
    /// `None` if the drive's display of its mode is not wired.
    pub mode: Option<i8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Whether the orders reach the drive. If not, it is being told to stop.
    pub heard: bool,
    pub enable: bool,
    pub quick_stop: bool,
    pub reset: bool,
    pub home: bool,
    /// NaN if it is invalid; `None` to stay where the axis is.
    pub target: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Orders {
    pub control: u16,
    pub mode: Mode,
    /// `None` until the drive has said where it is.
    pub position: Option<i32>,
    pub velocity: i32,
}

/// Why the axis was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Asked = 1,
    DriveFault = 2,
    FeedbackLost = 3,
    TargetInvalid = 4,
    DroppedOut = 5,
    HomingFailed = 6,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Off,
    /// Enabled, and waiting for the drive to take up the cyclic mode.
    Entering,
    Following,
    EnteringHoming,
    /// Until `begun`, "attained" and "error" may be left over from an earlier homing.
    Homing {
        begun: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Master {
    phase: Phase,
    time_in_phase: f64,
    stop: Option<Stop>,
    homed: bool,
    /// Homing begins as soon as the axis stands.
    wants_home: bool,
    /// Followed through the overflows of the drive's 32 bits.
    position: Option<i64>,
    commanded_position: f64,
    commanded_velocity: f64,
    /// How much longer the fault reset bit stays set.
    resetting: f64,
    earlier: Request,
}

impl Settings {
    /// Long enough for a word to reach the drive, and for its answer to come back.
    fn round_trip(&self) -> f64 {
        (10.0 * self.period).max(0.1)
    }
}

impl Master {
    pub fn stop(&self) -> Option<Stop> {
        self.stop
    }

    pub fn is_following(&self) -> bool {
        self.phase == Phase::Following
    }

    pub fn is_homed(&self) -> bool {
        self.homed
    }

    pub fn position(&self) -> Option<i64> {
        self.position
    }

    /// After a time in which the drive heard nothing from this master.
    pub fn restart(&mut self) {
        self.stop = None;
        self.enter(Phase::Off);
    }

    /// Forgets why the axis stopped, and resets the drive's fault as soon as the drive hears it.
    pub fn acknowledge(&mut self) {
        (self.stop, self.resetting) = (None, RESET_TIME);
    }

    /// `feedback` is `None` while it is invalid.
    pub fn step(&mut self, set: &Settings, feedback: Option<Feedback>, request: Request) -> Orders {
        self.time_in_phase += set.period;
        if request.heard {
            self.resetting -= set.period;
        }
        if request.reset && !self.earlier.reset {
            self.resetting = RESET_TIME;
        }
        if !request.enable {
            self.stop = None;
        }
        self.wants_home |= request.home && !(self.earlier.home && (self.homed || self.is_homing()));
        self.wants_home &= request.home || self.phase != Phase::Off;
        let control = match feedback {
            Some(feedback) => {
                self.track(feedback.position);
                self.supervise(State::of(feedback.status), request);
                self.advance(set, feedback, request);
                self.control(feedback.status, request)
            }
            None => {
                if self.phase != Phase::Off {
                    self.halt(Stop::FeedbackLost);
                }
                // The drive may be starting again, without its origin.
                self.homed = false;
                Command::QuickStop as u16
            }
        };
        self.command_motion(set, request.target.filter(|_| !self.wants_home));
        self.earlier = request;
        Orders {
            control,
            mode: if self.is_homing() { Mode::Homing } else { set.mode },
            // The drive's position wraps, and so does this.
            position: self.position.map(|_| self.commanded_position.round() as i64 as i32),
            velocity: (self.commanded_velocity * set.velocity_unit).round() as i32,
        }
    }

    fn is_homing(&self) -> bool {
        matches!(self.phase, Phase::EnteringHoming | Phase::Homing { .. })
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.time_in_phase) = (phase, 0.0);
    }

    fn halt(&mut self, why: Stop) {
        self.stop.get_or_insert(why);
        self.enter(Phase::Off);
    }

    fn track(&mut self, reported: i32) {
        self.position = Some(match self.position {
            Some(last) if !self.is_homing() => last + i64::from(reported.wrapping_sub(last as i32)),
            _ => reported.into(),
        });
    }

    fn supervise(&mut self, state: State, request: Request) {
        if request.heard && !state.is_faulty() {
            self.resetting = 0.0;
        }
        if state.is_faulty() && self.resetting <= 0.0 {
            self.halt(Stop::DriveFault);
        } else if request.quick_stop {
            self.halt(Stop::Asked);
        } else if !request.enable || !request.heard {
            self.enter(Phase::Off);
        } else if self.phase != Phase::Off && state != State::OperationEnabled {
            self.halt(Stop::DroppedOut);
        } else if self.is_following() && request.target.is_some_and(|target| !target.is_finite()) {
            self.halt(Stop::TargetInvalid);
        }
    }

    fn advance(&mut self, set: &Settings, feedback: Feedback, request: Request) {
        let answered = self.time_in_phase >= set.round_trip();
        let shows = |mode: Mode| feedback.mode.map_or(answered, |shown| shown == mode as i8);
        let has = |bits: u16| feedback.status & bits == bits;
        let may_run = request.heard && request.enable && self.stop.is_none();
        match self.phase {
            Phase::Off if may_run && State::of(feedback.status) == State::OperationEnabled => {
                self.enter(Phase::Entering);
            }
            Phase::Entering | Phase::Following
                if self.wants_home && self.commanded_velocity == 0.0 =>
            {
                (self.homed, self.wants_home) = (false, false);
                self.enter(Phase::EnteringHoming);
            }
            Phase::Entering if shows(set.mode) && request.target.is_none_or(f64::is_finite) => {
                self.enter(Phase::Following);
            }
            Phase::Following if feedback.mode.is_some() && !shows(set.mode) => {
                self.halt(Stop::DroppedOut);
            }
            _ if self.is_homing() && self.time_in_phase > set.homing_timeout => {
                self.halt(Stop::HomingFailed);
            }
            Phase::EnteringHoming if shows(Mode::Homing) => {
                self.enter(Phase::Homing { begun: false });
            }
            Phase::Homing { begun: false } => {
                let cleared = !has(profile::HOMING_ATTAINED) && !has(profile::HOMING_ERROR);
                self.phase = Phase::Homing { begun: cleared || answered };
            }
            Phase::Homing { .. } if has(profile::HOMING_ERROR) => self.halt(Stop::HomingFailed),
            Phase::Homing { .. } if has(profile::HOMING_ATTAINED | profile::TARGET_REACHED) => {
                self.homed = true;
                self.enter(Phase::Entering);
            }
            Phase::Off
            | Phase::Entering
            | Phase::Following
            | Phase::EnteringHoming
            | Phase::Homing { .. } => {}
        }
    }

    fn control(&self, status: u16, request: Request) -> u16 {
        let command = match State::of(status) {
            State::Fault if self.resetting > 0.0 => return profile::FAULT_RESET,
            _ if self.stop.is_some() || !request.heard => Command::QuickStop,
            State::OperationEnabled if !request.enable => Command::SwitchOn,
            _ if !request.enable => Command::QuickStop,
            State::SwitchOnDisabled => Command::Shutdown,
            State::ReadyToSwitchOn => Command::SwitchOn,
            State::SwitchedOn | State::OperationEnabled => Command::EnableOperation,
            // Some drives stay in a quick stop. Leaving it while the axis moves would let it coast.
            State::QuickStopActive if !profile::may_be_moving(status) => Command::DisableVoltage,
            State::QuickStopActive
            | State::NotReadyToSwitchOn
            | State::FaultReactionActive
            | State::Fault => Command::QuickStop,
        };
        let homing = matches!(self.phase, Phase::Homing { .. });
        command as u16 | if homing { profile::START_HOMING } else { 0 }
    }

    fn command_motion(&mut self, set: &Settings, target: Option<f64>) {
        let actual = self.position.unwrap_or(0) as f64;
        if !self.is_following() {
            // A target that followed the position of an enabled axis would let a load drag it away.
            let holds = match self.phase {
                Phase::Entering => self.time_in_phase > 0.0,
                phase => phase == Phase::EnteringHoming,
            };
            self.commanded_position = if holds { self.commanded_position } else { actual };
            self.commanded_velocity = 0.0;
            return;
        }
        let change = set.max_acceleration * set.period;
        let wanted = match (set.mode, target) {
            (Mode::CyclicPosition, Some(target)) => {
                let distance = target - self.commanded_position;
                approach_speed(distance.abs() / set.period, change).copysign(distance)
            }
            (_, target) => target.unwrap_or(0.0),
        };
        let now = self.commanded_velocity;
        self.commanded_velocity =
            wanted.clamp(-set.max_velocity, set.max_velocity).clamp(now - change, now + change);
        self.commanded_position = match set.mode {
            Mode::CyclicPosition => self.commanded_position + self.commanded_velocity * set.period,
            _ => actual,
        };
    }
}

/// The highest speed from which losing `change` a cycle ends exactly at a target that the speed
/// `direct` would reach in one cycle.
fn approach_speed(direct: f64, change: f64) -> f64 {
    if direct <= change {
        return direct;
    }
    let cycles = ((2.0 * direct / change + 0.25).sqrt() + 0.5).floor();
    direct / cycles + change * (cycles - 1.0) / 2.0
}
