//! Comparing a network card's clock with the system's. Nothing here can steer either.

use std::fs::File;
use std::io;

use rustix::ioctl::{Opcode, Updater, ioctl, opcode};
use tactum_core::Nanos;

use crate::clock::Clock;

/// `ptp_clock_time`
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Time {
    seconds: i64,
    nanos: u32,
    reserved: u32,
}

/// `ptp_sys_offset_precise`
#[repr(C)]
#[derive(Default)]
struct Precise {
    card: Time,
    realtime: Time,
    raw: Time,
    reserved: [u32; 4],
}

/// `ptp_sys_offset` with 51 times, and `ptp_sys_offset_extended` with 75.
#[repr(C)]
struct Readings<const TIMES: usize> {
    count: u32,
    reserved: [u32; 3],
    times: [Time; TIMES],
}

const PLAIN: Opcode = opcode::write::<Readings<51>>(b'=', 5);
const PRECISE: Opcode = opcode::read_write::<Precise>(b'=', 8);
const EXTENDED: Opcode = opcode::read_write::<Readings<75>>(b'=', 9);
const READINGS: usize = 5;

#[derive(Debug)]
pub struct CardClock(File);

impl CardClock {
    pub fn open(index: u32) -> io::Result<Self> {
        File::open(format!("/dev/ptp{index}")).map(Self)
    }

    /// Whether the hardware reads both clocks at one instant, as PCIe PTM lets it.
    pub fn is_cross_stamped(&self) -> bool {
        self.precise().is_ok()
    }

    /// How far CLOCK_TAI is ahead of the card, by the best method that the driver has.
    pub fn system_offset(&self) -> io::Result<Nanos> {
        let realtime = (self.precise())
            .or_else(|_| self.bracketed::<EXTENDED, 75>(3))
            .or_else(|_| self.bracketed::<PLAIN, 51>(2))?;
        let leap = (Clock::Tai.now() - Clock::Realtime.now()).as_secs_f64().round();
        Ok(realtime + Nanos::from_secs(leap as i64))
    }

    fn precise(&self) -> io::Result<Nanos> {
        let mut times = Precise::default();
        // SAFETY: the request takes this structure, whose size is part of its number.
        unsafe { ioctl(&self.0, Updater::<PRECISE, _>::new(&mut times)) }?;
        Ok(times.realtime.nanos() - times.card.nanos())
    }

    fn bracketed<const REQUEST: Opcode, const TIMES: usize>(
        &self,
        stride: usize,
    ) -> io::Result<Nanos> {
        let mut readings =
            Readings { count: READINGS as u32, reserved: [0; 3], times: [Time::default(); TIMES] };
        // SAFETY: both callers pair the request with the structure whose size is in its number.
        unsafe { ioctl(&self.0, Updater::<REQUEST, _>::new(&mut readings)) }?;
        Ok(narrowest(&readings.times.map(Time::nanos), stride))
    }
}

impl Time {
    fn nanos(self) -> Nanos {
        Nanos(self.seconds.saturating_mul(1_000_000_000).saturating_add(self.nanos.into()))
    }
}

/// Each reading of the card lies between two of the system. The quickest was disturbed least.
fn narrowest(times: &[Nanos], stride: usize) -> Nanos {
    let readings = times.windows(3).step_by(stride).take(READINGS);
    let best = readings.min_by_key(|reading| reading[2] - reading[0]);
    best.map_or(Nanos::ZERO, |reading| reading[0] + (reading[2] - reading[0]) / 2 - reading[1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quickest_reading_gives_the_offset() {
        let times = [0, 7, 100, 103, 110, 150, 300].map(Nanos);
        assert_eq!(narrowest(&times, 2), Nanos(2));
    }
}
