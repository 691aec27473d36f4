//! The words and states of the CiA 402 drive profile (IEC 61800-7-201).

/// Of the power state machine. The numbers are what a block's `state` signal shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    NotReadyToSwitchOn = 0,
    SwitchOnDisabled = 1,
    ReadyToSwitchOn = 2,
    SwitchedOn = 3,
    OperationEnabled = 4,
    QuickStopActive = 5,
    FaultReactionActive = 6,
    Fault = 7,
}

/// Each is the control word (6040h) that gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    DisableVoltage = 0x00,
    QuickStop = 0x02,
    Shutdown = 0x06,
    /// Also "disable operation".
    SwitchOn = 0x07,
    EnableOperation = 0x0F,
}

/// Modes of operation (6060h).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Homing = 6,
    CyclicPosition = 8,
    CyclicVelocity = 9,
}

// Bits of the control word. Both act when they rise.
pub const START_HOMING: u16 = 1 << 4;
pub const FAULT_RESET: u16 = 1 << 7;

// Bits of the status word (6041h).
pub const VOLTAGE_ENABLED: u16 = 1 << 4;
pub const REMOTE: u16 = 1 << 9;
/// In a quick stop: the axis stands.
pub const TARGET_REACHED: u16 = 1 << 10;
pub const HOMING_ATTAINED: u16 = 1 << 12;
pub const FOLLOWS_COMMAND: u16 = 1 << 12;
pub const HOMING_ERROR: u16 = 1 << 13;
pub const FOLLOWING_ERROR: u16 = 1 << 13;

/// Each state, the bits of the status word that tell it, and their value.
const PATTERNS: [(State, u16, u16); 8] = [
    (State::NotReadyToSwitchOn, 0x4F, 0x00),
    (State::SwitchOnDisabled, 0x4F, 0x40),
    (State::ReadyToSwitchOn, 0x6F, 0x21),
    (State::SwitchedOn, 0x6F, 0x23),
    (State::OperationEnabled, 0x6F, 0x27),
    (State::QuickStopActive, 0x6F, 0x07),
    (State::FaultReactionActive, 0x4F, 0x0F),
    (State::Fault, 0x4F, 0x08),
];

pub fn may_be_moving(status: u16) -> bool {
    match State::of(status) {
        State::QuickStopActive => status & TARGET_REACHED == 0,
        state => matches!(state, State::OperationEnabled | State::FaultReactionActive),
    }
}

impl State {
    /// A word that the profile does not define counts as a fault if it has the fault bit.
    pub fn of(status: u16) -> Self {
        let known = PATTERNS.iter().find(|(_, mask, value)| status & mask == *value);
        let otherwise = if status & 0x08 != 0 { Self::Fault } else { Self::NotReadyToSwitchOn };
        known.map_or(otherwise, |(state, ..)| *state)
    }

    pub fn status(self) -> u16 {
        PATTERNS[self as usize].2
    }

    pub fn is_faulty(self) -> bool {
        matches!(self, Self::FaultReactionActive | Self::Fault)
    }

    /// Where a command leads. The comments give the profile's numbers of the transitions.
    pub fn after(self, command: Command) -> Self {
        use Command::*;
        use State::*;
        match (self, command) {
            (NotReadyToSwitchOn, _) => SwitchOnDisabled, // 1
            (FaultReactionActive | Fault, _) => self,
            (_, DisableVoltage) => SwitchOnDisabled, // 7, 9, 10, 12
            (OperationEnabled, QuickStop) | (QuickStopActive, _) => QuickStopActive, // 11
            (_, QuickStop) => SwitchOnDisabled,      // 7, 10
            (_, Shutdown) => ReadyToSwitchOn,        // 2, 6, 8
            (SwitchOnDisabled, SwitchOn | EnableOperation) => self,
            (_, SwitchOn) | (ReadyToSwitchOn, EnableOperation) => SwitchedOn, // 3, 5
            (SwitchedOn | OperationEnabled, EnableOperation) => OperationEnabled, // 4
        }
    }
}

impl Command {
    pub fn of(control: u16) -> Self {
        match [1, 2, 0, 3].map(|bit| control >> bit & 1 == 1) {
            [false, ..] => Self::DisableVoltage,
            [_, false, ..] => Self::QuickStop,
            [_, _, false, _] => Self::Shutdown,
            [.., false] => Self::SwitchOn,
            [.., true] => Self::EnableOperation,
        }
    }
}
