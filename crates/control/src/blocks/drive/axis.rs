//! The drive's side of CiA 402, with an axis that follows its commands ideally. Positions are in
//! counts and times in seconds.

use super::profile::{self, Command, Mode, State};

#[derive(Clone, Copy, Debug)]
pub struct Mechanics {
    pub period: f64,
    pub max_velocity: f64,
    /// In a quick stop, a fault reaction, and when operation is disabled.
    pub deceleration: f64,
    pub following_window: f64,
    pub home_switch: f64,
    pub homing_velocity: f64,
}

/// What the drive receives in a cycle.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub control: u16,
    pub mode: i8,
    pub position: i32,
    pub velocity: i32,
    /// The cause of a fault is present.
    pub trouble: bool,
}

#[derive(Clone, Debug)]
pub struct Axis {
    state: State,
    pub mode: i8,
    /// Where the axis really is. Homing does not change what this counts from.
    pub shaft: f64,
    pub velocity: f64,
    origin: f64,
    homing: bool,
    homed: bool,
    lagged: bool,
    earlier_control: u16,
}

const HOMING: i8 = Mode::Homing as i8;
const CYCLIC_POSITION: i8 = Mode::CyclicPosition as i8;
const CYCLIC_VELOCITY: i8 = Mode::CyclicVelocity as i8;

impl Axis {
    pub fn at(shaft: f64) -> Self {
        Self {
            state: State::NotReadyToSwitchOn,
            mode: 0,
            shaft,
            velocity: 0.0,
            origin: 0.0,
            homing: false,
            homed: false,
            lagged: false,
            earlier_control: 0,
        }
    }

    /// Wraps, as an encoder's count does.
    pub fn position(&self) -> i32 {
        (self.shaft - self.origin).round() as i64 as i32
    }

    pub fn status(&self) -> u16 {
        let bit = |bit: u16, set: bool| if set { bit } else { 0 };
        let stands = bit(profile::TARGET_REACHED, self.velocity == 0.0 && !self.homing);
        let of_mode = match (self.state, self.mode) {
            (State::OperationEnabled, HOMING) => stands | bit(profile::HOMING_ATTAINED, self.homed),
            (State::OperationEnabled, CYCLIC_POSITION | CYCLIC_VELOCITY) => {
                profile::FOLLOWS_COMMAND
            }
            (State::QuickStopActive, _) => stands,
            _ => bit(profile::FOLLOWING_ERROR, self.lagged),
        };
        self.state.status() | profile::VOLTAGE_ENABLED | profile::REMOTE | of_mode
    }

    pub fn step(&mut self, mechanics: &Mechanics, received: Received) {
        let risen = received.control & !self.earlier_control;
        self.earlier_control = received.control;
        if matches!(received.mode, HOMING | CYCLIC_POSITION | CYCLIC_VELOCITY) {
            self.mode = received.mode;
        }
        let command = Command::of(received.control);
        self.state = self.next_state(command, risen & profile::FAULT_RESET != 0, received.trouble);
        self.lagged &= self.state.is_faulty();
        let operates = self.state == State::OperationEnabled && command == Command::EnableOperation;
        self.homing = operates
            && self.mode == HOMING
            && received.control & profile::START_HOMING != 0
            && (self.homing || risen & profile::START_HOMING != 0);

        let Mechanics { period, max_velocity, .. } = *mechanics;
        let braking = mechanics.deceleration * period;
        let braked = self.velocity - self.velocity.clamp(-braking, braking);
        let wanted = match self.mode {
            CYCLIC_POSITION if operates => {
                let error = f64::from(received.position.wrapping_sub(self.position()));
                self.lagged = error.abs() > mechanics.following_window;
                if self.lagged { braked } else { error / period }
            }
            CYCLIC_VELOCITY if operates => received.velocity.into(),
            _ if self.homing => {
                let speed = mechanics.homing_velocity;
                ((mechanics.home_switch - self.shaft) / period).clamp(-speed, speed)
            }
            _ => braked,
        };
        self.velocity = wanted.clamp(-max_velocity, max_velocity);
        self.shaft += self.velocity * period;
        if self.homing {
            self.homed = (mechanics.home_switch - self.shaft).abs() < 0.5;
            if self.homed {
                (self.origin, self.velocity, self.homing) = (self.shaft, 0.0, false);
            }
        }
    }

    fn next_state(&self, command: Command, reset: bool, trouble: bool) -> State {
        let stands = self.velocity == 0.0;
        match self.state {
            State::Fault if reset && !trouble => State::SwitchOnDisabled,
            State::FaultReactionActive if stands => State::Fault,
            state if !state.is_faulty() && (trouble || self.lagged) => State::FaultReactionActive,
            State::QuickStopActive if stands => State::SwitchOnDisabled,
            State::OperationEnabled if command == Command::SwitchOn && !stands => self.state,
            state => state.after(command),
        }
    }
}
