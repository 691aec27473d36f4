//! The kernel's clocks.

use tactum_core::{Instant, Nanos};

/// A clock that deadlines can be set on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Monotonic,
    /// The time of day, which can be stepped.
    Realtime,
    /// The time of day without leap seconds, as PTP distributes it.
    Tai,
    /// One of the eight clocks of Linux 6.17 that are steered apart from the others. It must
    /// [exist](Self::exists).
    Auxiliary(u8),
}

/// `CLOCK_AUX`
const FIRST_AUXILIARY: libc::clockid_t = 16;

impl Clock {
    pub const ALL: [Self; 3] = [Self::Monotonic, Self::Realtime, Self::Tai];

    pub fn name(self) -> &'static str {
        match self {
            Self::Monotonic => "monotonic",
            Self::Realtime => "realtime",
            Self::Tai => "tai",
            Self::Auxiliary(_) => "auxiliary",
        }
    }

    #[inline]
    fn id(self) -> libc::clockid_t {
        match self {
            Self::Monotonic => libc::CLOCK_MONOTONIC,
            Self::Realtime => libc::CLOCK_REALTIME,
            Self::Tai => libc::CLOCK_TAI,
            Self::Auxiliary(number) => FIRST_AUXILIARY + libc::clockid_t::from(number),
        }
    }

    /// False for an auxiliary clock that the kernel lacks or has not enabled.
    pub fn exists(self) -> bool {
        // SAFETY: the call only fills the time, which outlives it.
        unsafe { libc::clock_gettime(self.id(), &mut timespec(Nanos::ZERO)) == 0 }
    }

    #[inline]
    pub fn now(self) -> Instant {
        Instant(read(self.id()).0)
    }

    /// A signal can end the sleep early, so callers read the clock afterwards.
    #[inline]
    pub fn sleep_until(self, deadline: Instant) {
        // The kernel has no timers on these. Over one sleep, their rate hardly differs.
        if let Self::Auxiliary(_) = self {
            let monotonic = Self::Monotonic.now();
            return Self::Monotonic.sleep_until(monotonic + (deadline - self.now()));
        }
        let deadline = timespec(Nanos(deadline.0));
        // SAFETY: `deadline` outlives the call, and an absolute sleep reports no remainder.
        unsafe {
            libc::clock_nanosleep(
                self.id(),
                libc::TIMER_ABSTIME,
                &raw const deadline,
                std::ptr::null_mut(),
            )
        };
    }

    /// How far this clock is ahead of the monotonic one.
    pub fn offset(self) -> Nanos {
        if self == Self::Monotonic {
            return Nanos::ZERO;
        }
        // Of a few readings, the one that was least disturbed.
        let reading = |_| {
            let (before, own, after) = (Self::Monotonic.now(), self.now(), Self::Monotonic.now());
            (after - before, own - before - (after - before) / 2)
        };
        (0..5).map(reading).min().map_or(Nanos::ZERO, |(_, offset)| offset)
    }
}

/// The period of the scheduler's tick, which is the step of the coarse clock.
pub fn tick_period() -> Nanos {
    let mut step = timespec(Nanos::ZERO);
    // SAFETY: the call only fills `step`.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &raw mut step) };
    nanos(step)
}

pub fn thread_cpu_time() -> Nanos {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// All threads of this process, without its children.
pub fn process_cpu_time() -> Nanos {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

#[inline]
fn read(clock: libc::clockid_t) -> Nanos {
    let mut time = timespec(Nanos::ZERO);
    // SAFETY: the call only fills `time`. It cannot fail for a clock that exists.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    nanos(time)
}

#[inline]
pub(crate) fn nanos(time: libc::timespec) -> Nanos {
    Nanos::from_secs(time.tv_sec as _) + Nanos(time.tv_nsec as _)
}

#[inline]
pub(crate) fn timespec(span: Nanos) -> libc::timespec {
    let span = span.0.max(0);
    libc::timespec { tv_sec: (span / 1_000_000_000) as _, tv_nsec: (span % 1_000_000_000) as _ }
}
