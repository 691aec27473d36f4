//! RT-CORBA priorities, and what they mean to the scheduler and to the network.

use std::cell::Cell;
use std::io;
use std::net::TcpStream;

use tactum_sys::{sockopt, stream};

/// From 0 to this; higher is more urgent.
pub const MAX: i16 = i16::MAX;

thread_local! {
    static CURRENT: Cell<Option<i16>> = const { Cell::new(None) };
}

/// The priority that this thread's calls carry. In an upcall it is that of the request.
#[inline]
pub fn current() -> Option<i16> {
    CURRENT.get()
}

/// Returns the old one. The thread's own scheduling is not changed.
#[inline]
pub fn set_current(priority: Option<i16>) -> Option<i16> {
    CURRENT.replace(priority)
}

/// From a CORBA priority to one of `SCHED_FIFO`, under TAO's names. It is never sent, so both
/// ends have to be set alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mapping {
    /// The whole range onto 1 to 99.
    #[default]
    Linear,
    /// 0 to 98 onto 1 to 99.
    Continuous,
    /// The same number.
    Direct,
}

impl Mapping {
    pub fn to_native(self, priority: i16) -> Option<u8> {
        let priority = i32::from(Some(priority).filter(|priority| *priority >= 0)?);
        let native = match self {
            Self::Linear => 1 + 98 * priority / i32::from(MAX),
            Self::Continuous => priority + 1,
            Self::Direct => priority,
        };
        u8::try_from(native).ok().filter(|native| (1..=99).contains(native))
    }
}

/// How the packets of a connection are marked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marking {
    pub code_point: Option<CodePoint>,
    /// Picks the queue of the network card. Above 6 it needs `CAP_NET_ADMIN`.
    pub socket_priority: Option<u8>,
}

/// For DiffServ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodePoint {
    /// From 0 to 63.
    Fixed(u8),
    /// By the connection's priority, spread evenly from best effort to expedited forwarding.
    ByPriority,
}

/// In TAO's order: the default, CS1 to CS7, AF11 to AF43, EF.
const CODE_POINTS: [u8; 21] =
    [0, 8, 16, 24, 32, 40, 48, 56, 10, 12, 14, 18, 20, 22, 26, 28, 30, 34, 36, 38, 46];

impl Marking {
    pub fn apply(self, socket: &TcpStream, priority: Option<i16>) -> io::Result<()> {
        let slot = priority.unwrap_or(0).max(0) as usize * CODE_POINTS.len() / MAX as usize;
        match self.code_point {
            Some(CodePoint::Fixed(64..)) => return Err(io::ErrorKind::InvalidInput.into()),
            Some(CodePoint::Fixed(code_point)) => stream::set_code_point(socket, code_point)?,
            Some(CodePoint::ByPriority) => {
                stream::set_code_point(socket, CODE_POINTS[slot.min(20)])?
            }
            None => {}
        }
        self.socket_priority.map_or(Ok(()), |priority| sockopt::set_priority(socket, priority))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linear_mapping_is_what_tao_was_seen_to_do() {
        let natives = [5000, 10_000, 20_000, 30_000].map(|it| Mapping::Linear.to_native(it));
        assert_eq!(natives, [15, 30, 60, 90].map(Some));
        for (mapping, lowest, highest) in
            [(Mapping::Linear, 0, MAX), (Mapping::Continuous, 0, 98), (Mapping::Direct, 1, 99)]
        {
            let natives = [lowest - 1, lowest, highest].map(|it| mapping.to_native(it));
            assert_eq!(natives, [None, Some(1), Some(99)]);
        }
    }
}
