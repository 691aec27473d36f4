//! The sending half that AF_PACKET and UDP ports share.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tactum_core::port::{PortCounters, PortError, SendOptions, StampKind, Timestamp, Unsent};
use tactum_sys::batch::{ReceiveBatch, Report, Request, SendBatch, Stamper};
use tactum_sys::clock::Clock;
use tactum_sys::sockopt;

use super::PortConfig;
use super::error::port_error;
use super::stamps::Clocks;
use crate::Interface;

/// What the kernel charges to a socket's buffer for a frame, beyond its bytes.
pub(super) const FRAME_OVERHEAD: usize = 1024;
/// Batches that may still wait for their gate or launch time, or to have their stamps read.
const BATCHES_IN_FLIGHT: usize = 4;
/// Up to here in a batch, a frame that names its own priority costs less than the two system calls
/// that change the socket's and send again.
const SHORT_BATCH: usize = 16;

pub(super) struct Sender {
    socket: OwnedFd,
    batch: SendBatch,
    /// Each with the priority that the socket is to have for it.
    queued: Vec<SendOptions>,
    priority: u8,
    takes_priority_per_frame: bool,
    launch_time: bool,
    clocks: Clocks,
    stamper: Option<Stamper>,
    reports: ReceiveBatch,
    /// By the kernel's number for the timestamp, which wraps. The length is a power of two.
    tokens: Vec<(u32, u64)>,
    next_number: u32,
    stamps: Vec<(u64, Timestamp)>,
    pub counters: PortCounters,
}

impl Sender {
    pub fn new(
        socket: OwnedFd,
        interface: Option<&Interface>,
        destination: Option<SocketAddr>,
        config: &PortConfig,
    ) -> io::Result<Self> {
        let in_flight = (BATCHES_IN_FLIGHT * config.batch).next_power_of_two();
        let bytes = in_flight * (config.max_frame_len + FRAME_OVERHEAD);
        sockopt::grow_buffers(&socket, bytes, bytes)?;
        if config.launch_time {
            sockopt::enable_launch_time(&socket)?;
        }
        Ok(Self {
            takes_priority_per_frame: sockopt::takes_priority_per_message(&socket),
            socket,
            batch: SendBatch::new(config.batch, config.max_frame_len, destination),
            queued: Vec::with_capacity(config.batch),
            priority: 0,
            launch_time: config.launch_time,
            clocks: Clocks::new(config.clock, Clock::Realtime),
            stamper: interface.and_then(|interface| stamper(interface, config.transmit_stamps)),
            reports: ReceiveBatch::new(16, 0, true),
            tokens: vec![(u32::MAX, 0); in_flight],
            next_number: 0,
            stamps: Vec::with_capacity(in_flight),
            counters: PortCounters::default(),
        })
    }

    #[inline]
    pub fn queue(&mut self, len: usize, options: SendOptions) -> Result<&mut [u8], PortError> {
        let launch = match options.launch {
            Some(_) if !self.launch_time => return Err(PortError::NoLaunchTime),
            launch => launch.map(|at| at - self.clocks.tai.current()),
        };
        let may_join = self.takes_priority_per_frame && self.queued.len() < SHORT_BATCH;
        let priority = self.queued.last().filter(|_| may_join).unwrap_or(&options).priority;
        let own = Some(options.priority).filter(|own| *own != priority);
        let request = Request { launch, stamp: options.stamp.and(self.stamper), priority: own };
        let buffer = self.batch.push(len, request).ok_or(PortError::Full)?;
        self.queued.push(SendOptions { priority, ..options });
        Ok(buffer)
    }

    pub fn for_each_queued(&self, each: &mut dyn FnMut(&[u8])) {
        self.batch.iter().for_each(each);
    }

    /// `link_is_up` tells a full queue from a lost carrier, which drivers report alike.
    pub fn flush(&mut self, link_is_up: impl FnOnce() -> bool) -> Result<(), Unsent> {
        let mut unsent: Option<Unsent> = None;
        let mut next = 0;
        while next < self.queued.len() {
            next += self.send_run(next).unwrap_or_else(|error| {
                unsent.get_or_insert(Unsent { frames: 0, cause: port_error(&error) }).frames += 1;
                1
            });
        }
        let outcome = match unsent {
            None => Ok(()),
            Some(Unsent { frames, cause: PortError::Full }) if !link_is_up() => {
                Err(Unsent { frames, cause: PortError::LinkDown })
            }
            Some(unsent) => Err(unsent),
        };
        self.counters.count_flush(self.queued.len(), outcome);
        self.discard();
        outcome
    }

    #[inline]
    pub fn discard(&mut self) {
        self.queued.clear();
        self.batch.clear();
    }

    /// Sends the frames from `first` on that have its priority. One that wants a timestamp always
    /// begins a run: only then is its error seen, which decides whether it used up a number.
    fn send_run(&mut self, first: usize) -> io::Result<usize> {
        let SendOptions { priority, stamp, .. } = self.queued[first];
        let alike = |other: &&SendOptions| other.priority == priority && other.stamp.is_none();
        let end = first + 1 + self.queued[first + 1..].iter().take_while(alike).count();
        if priority != self.priority {
            sockopt::set_priority(&self.socket, priority)?;
            self.priority = priority;
        }
        let Some(token) = stamp else { return self.batch.send(self.socket.as_fd(), first..end) };
        let before = self.clocks.for_batch(StampKind::User).best(None, None);
        let outcome = self.batch.send(self.socket.as_fd(), first..end);
        if self.stamper.is_none() {
            if outcome.is_ok() && self.stamps.len() < self.stamps.capacity() {
                self.stamps.push((token, before));
            }
        } else if outcome.as_ref().err().is_none_or(tactum_sys::socket::is_congestion) {
            let slot = self.next_number as usize % self.tokens.len();
            self.tokens[slot] = (self.next_number, token);
            self.next_number = self.next_number.wrapping_add(1);
        }
        outcome
    }

    pub fn transmit_stamps(&mut self, each: &mut dyn FnMut(u64, Timestamp)) {
        self.read_reports();
        self.stamps.drain(..).for_each(|(token, stamp)| each(token, stamp));
    }

    /// Empties the error queue into the timestamps and counters.
    pub fn read_reports(&mut self) {
        let full = self.reports.capacity();
        while (self.launch_time || self.next_number != 0)
            && let Ok(messages) = self.reports.reports(self.socket.as_fd())
        {
            let count = messages.len();
            for message in messages {
                match message.report {
                    Some(Report::LaunchMissed) => self.counters.launch_missed += 1,
                    Some(Report::Stamp { number }) => {
                        let (expected, token) = self.tokens[number as usize % self.tokens.len()];
                        if expected == number && self.stamps.len() < self.stamps.capacity() {
                            let converter = self.clocks.for_batch(StampKind::Hardware);
                            let stamp = converter.best(message.kernel_stamp, message.card_stamp);
                            self.stamps.push((token, stamp));
                        }
                    }
                    None => {}
                }
            }
            if count < full {
                break;
            }
        }
    }
}

impl AsFd for Sender {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn stamper(interface: &Interface, wanted: StampKind) -> Option<Stamper> {
    let card = || interface.device().card_stamps_transmit().unwrap_or(false);
    match wanted {
        StampKind::User => None,
        StampKind::Hardware if card() => Some(Stamper::Card),
        _ => interface.timestamping().kernel_transmit.then_some(Stamper::Kernel),
    }
}
