//! The AF_XDP port.

mod open;
mod program;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use tactum_core::Instant;
use tactum_core::port::{
    Port, PortCounters, PortError, Received, SendOptions, StampKind, Timestamp, Unsent,
};
use tactum_sys::clock::Clock;
use tactum_sys::xdp::XdpSocket;

use self::open::Attachment;
use super::PortConfig;
use super::error::port_error;
use super::stamps::Clocks;
use crate::Interface;

/// What the kernel sends in one call in copy mode.
const FRAMES_PER_KICK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct XdpConfig {
    /// For both directions. The card must be told to steer the frames to it.
    pub queue: u32,
    /// Runs the filter in the network stack, for drivers without XDP.
    pub generic: bool,
    /// Demands zero-copy. There is no silent fallback to copying.
    pub zero_copy: bool,
    /// Lets the driver say when it needs a system call, and sleep otherwise.
    pub need_wakeup: bool,
    /// Runs the driver from the port's calls rather than from interrupts.
    pub busy_poll: bool,
}

impl Default for XdpConfig {
    fn default() -> Self {
        Self { queue: 0, generic: false, zero_copy: false, need_wakeup: true, busy_poll: false }
    }
}

/// Frames that its filter admits reach neither the network stack nor other ports.
pub struct XdpPort {
    socket: XdpSocket,
    _attachment: Arc<Attachment>,
    interface: Interface,
    xdp: XdpConfig,
    config: PortConfig,
    receive_clocks: Clocks,
    transmit_clocks: Clocks,
    /// The kernel has not taken all that was submitted.
    backed_up: bool,
    stamps: Vec<(u64, Timestamp)>,
    counters: PortCounters,
}

impl XdpPort {
    fn new(
        socket: XdpSocket,
        attachment: Arc<Attachment>,
        interface: &Interface,
        xdp: &XdpConfig,
        config: &PortConfig,
    ) -> Self {
        Self {
            socket,
            _attachment: attachment,
            interface: interface.clone(),
            xdp: *xdp,
            config: config.clone(),
            receive_clocks: Clocks::new(config.clock, Clock::Monotonic),
            transmit_clocks: Clocks::new(config.clock, Clock::Tai),
            backed_up: false,
            stamps: Vec::with_capacity(4 * config.batch),
            counters: PortCounters::default(),
        }
    }

    /// Kicks until the kernel has taken about `frames` frames, and returns how many the driver
    /// dropped. What a busy driver leaves in the ring goes with the next call.
    fn drive(&mut self, frames: usize) -> usize {
        let XdpConfig { zero_copy, need_wakeup, busy_poll, .. } = self.xdp;
        if zero_copy && need_wakeup && !busy_poll && !self.socket.needs_kick() {
            return 0;
        }
        let (mut dropped, mut kicks) = (0, frames / FRAMES_PER_KICK + 2);
        self.backed_up = loop {
            match self.socket.kick().map_err(|error| error.raw_os_error()) {
                Ok(()) => break false,
                Err(Some(libc::EAGAIN)) if kicks > 0 => kicks -= 1,
                Err(Some(libc::EBUSY)) if !zero_copy && dropped < frames => dropped += 1,
                Err(_) => break true,
            }
        };
        dropped
    }

    fn resume(&mut self) {
        if self.backed_up {
            let dropped = self.drive(4 * self.config.batch) as u64;
            self.counters.sent = self.counters.sent.saturating_sub(dropped);
            self.counters.unsent += dropped;
        }
    }

    fn send_staged(&mut self, frames: usize) -> Result<(), Unsent> {
        // Nothing can be taken back from the ring, where it would wait for the link to return.
        if !self.interface.is_up() {
            self.socket.discard_staged();
            return Err(Unsent { frames, cause: PortError::LinkDown });
        }
        self.socket.submit();
        let dropped = self.drive(frames);
        let earlier = self.stamps.len();
        self.complete();
        if dropped == 0 {
            return Ok(());
        }
        // The kernel also stamps the frames that it drops, and does not say which those are.
        self.stamps.truncate(earlier);
        let cause = if self.interface.is_up() { PortError::Full } else { PortError::LinkDown };
        Err(Unsent { frames: dropped, cause })
    }

    fn complete(&mut self) {
        self.socket.complete(|token, at| {
            if self.stamps.len() < self.stamps.capacity() {
                let (kernel, card) = if self.xdp.zero_copy { (None, at) } else { (at, None) };
                let converter = self.transmit_clocks.for_batch(StampKind::Hardware);
                self.stamps.push((token, converter.best(kernel, card)));
            }
        });
    }
}

impl Port for XdpPort {
    fn queue(&mut self, len: usize, options: SendOptions) -> Result<&mut [u8], PortError> {
        PortError::check_len(len, self.config.max_frame_len)?;
        let launch = match options.launch {
            Some(_) if !self.config.launch_time => return Err(PortError::NoLaunchTime),
            launch => launch.map(|at| at - self.transmit_clocks.tai.current()),
        };
        let staged = self.socket.staged().len();
        if staged == 0 {
            self.complete();
        } else if staged == self.config.batch {
            return Err(PortError::Full);
        }
        self.socket.stage(len, launch, options.stamp).ok_or(PortError::Full)
    }

    fn for_each_queued(&self, each: &mut dyn FnMut(&[u8])) {
        self.socket.staged().for_each(each);
    }

    fn flush(&mut self) -> Result<(), Unsent> {
        self.resume();
        let frames = self.socket.staged().len();
        let outcome = if frames == 0 { Ok(()) } else { self.send_staged(frames) };
        self.counters.count_flush(frames, outcome);
        outcome
    }

    fn discard(&mut self) {
        self.socket.discard_staged();
    }

    fn receive(
        &mut self,
        limit: usize,
        each: &mut dyn FnMut(Received<'_>),
    ) -> Result<usize, PortError> {
        self.resume();
        let wake = self.xdp.busy_poll || self.socket.receiver_sleeps();
        let woken = if wake { self.socket.wake_receiver() } else { Ok(()) };
        let converter = self.receive_clocks.for_batch(self.config.receive_stamps);
        let mut count = 0;
        if limit > 0 {
            self.socket.receive(|frame, note| {
                if frame.len() <= self.config.max_frame_len {
                    let kernel = (note != 0).then_some(Instant(note as i64));
                    each(Received { frame, stamp: converter.best(kernel, None) });
                    count += 1;
                } else {
                    self.counters.dropped += 1;
                }
                count < limit
            });
        }
        self.counters.received += count as u64;
        match woken.map_err(|error| port_error(&error)) {
            Err(error) if count == 0 && error != PortError::Full => Err(error),
            _ => Ok(count),
        }
    }

    fn transmit_stamps(&mut self, each: &mut dyn FnMut(u64, Timestamp)) {
        self.complete();
        self.stamps.drain(..).for_each(|(token, stamp)| each(token, stamp));
    }

    fn counters(&mut self) -> PortCounters {
        let dropped = self.counters.dropped + self.socket.drops().unwrap_or(0);
        PortCounters { dropped, ..self.counters }
    }

    fn link_is_up(&mut self) -> bool {
        self.interface.is_up()
    }
}

impl AsFd for XdpPort {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
