//! How the clocks stand at one moment.

use tactum_core::Nanos;

use super::PortState;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub interface: String,
    pub port: PortState,
    /// Without them ptp4l works on the system clock itself.
    pub hardware_stamps: bool,
    /// Whether the other end of the link answers in time. Always true outside gPTP.
    pub as_capable: bool,
    pub grandmaster: String,
    pub is_grandmaster: bool,
    /// From the master's clock. At a grandmaster it is that of the clock that follows it.
    pub offset: Option<Nanos>,
    /// Changes whenever `offset` has been measured anew.
    pub measurement: i64,
    pub path_delay: Nanos,
    /// TAI minus UTC, in seconds.
    pub utc_offset: i16,
    /// CLOCK_TAI minus the card's clock.
    pub system_offset: Option<Nanos>,
}

impl State {
    /// What can be reached with the kind of timestamps in use.
    pub fn usual_tolerance(&self) -> Nanos {
        Nanos::from_micros(if self.hardware_stamps { 5 } else { 100 })
    }

    /// What keeps this host's clock from being known to agree with the others.
    pub fn obstacle(&self, tolerance: Nanos) -> Option<String> {
        let is_far = |offset: &Nanos| offset.0.unsigned_abs() > tolerance.0.unsigned_abs();
        let (interface, port) = (&self.interface, self.port);
        Some(match (self.offset, self.system_offset) {
            _ if port == PortState::Faulty => {
                format!("the port on {interface} is FAULTY: it has no link, or gets no timestamps")
            }
            _ if !self.as_capable => format!(
                "no gPTP neighbour answers on {interface}, or not within `neighborPropDelayThresh`"
            ),
            (None, _) if self.is_grandmaster && port == PortState::Master => {
                "this host is the grandmaster, and no clock reports that it follows".into()
            }
            (None, _) => {
                format!("the port on {interface} is {port} and has measured no master yet")
            }
            (Some(offset), _) if is_far(&offset) => {
                let whose = if self.is_grandmaster { "the other end's" } else { "this" };
                format!("{whose} clock is {offset} from the master's, more than {tolerance}")
            }
            _ => return self.system_obstacle(tolerance),
        })
    }

    pub(super) fn system_obstacle(&self, tolerance: Nanos) -> Option<String> {
        match self.system_offset {
            _ if !self.hardware_stamps => None,
            None => Some("the card's clock, /dev/ptpN, cannot be read".into()),
            Some(offset) if offset.0.unsigned_abs() <= tolerance.0.unsigned_abs() => None,
            Some(offset) => {
                let is_leap = (offset.as_secs_f64() + f64::from(self.utc_offset)).abs() < 0.5;
                let cause = match is_leap && self.utc_offset != 0 {
                    true => "the kernel has not been told the UTC offset",
                    false => "phc2sys is not running, or has not settled",
                };
                Some(format!("CLOCK_TAI is {offset} from the card's clock: {cause}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_link_of_the_chain_must_hold() {
        let locked = State {
            interface: "eth0".into(),
            port: PortState::Slave,
            hardware_stamps: true,
            as_capable: true,
            grandmaster: "001122.fffe.334455".into(),
            is_grandmaster: false,
            offset: Some(Nanos(-20)),
            measurement: 1,
            path_delay: Nanos(30),
            utc_offset: 37,
            system_offset: Some(Nanos(400)),
        };
        let with = || locked.clone();
        assert_eq!(locked.obstacle(Nanos(400)), None);
        for (state, words) in [
            (State { port: PortState::Faulty, ..with() }, "no link"),
            (State { as_capable: false, ..with() }, "no gPTP neighbour"),
            (State { offset: None, port: PortState::Listening, ..with() }, "LISTENING"),
            (
                State { offset: None, port: PortState::Master, is_grandmaster: true, ..with() },
                "follows",
            ),
            (State { offset: Some(Nanos(-401)), ..with() }, "-401 ns from the master"),
            (State { system_offset: None, ..with() }, "cannot be read"),
            (State { system_offset: Some(Nanos(401)), ..with() }, "phc2sys"),
            (State { system_offset: Some(Nanos::from_secs(-37)), ..with() }, "UTC offset"),
        ] {
            let obstacle = state.obstacle(Nanos(400)).unwrap_or_default();
            assert!(obstacle.contains(words), "{words}: {obstacle}");
        }
    }
}
