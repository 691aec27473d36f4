//! The AF_PACKET port.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tactum_core::port::{
    Port, PortCounters, PortError, Received, SendOptions, StampKind, Timestamp, Unsent,
};
use tactum_sys::clock::Clock;
use tactum_sys::packet::{self, ReceiveRing, RingFrame};
use tactum_sys::socket::{SocketKind, bind_to_link};
use tactum_sys::{batch, sockopt};

use super::error::port_error;
use super::sender::Sender;
use super::stamps::Clocks;
use super::{OpenError, PortConfig, classic};
use crate::Interface;

/// Receives through a mapped ring and sends with `sendmmsg`. Each has its own socket, so that an
/// unread transmit timestamp does not wake whoever waits for frames.
pub struct PacketPort {
    interface: Interface,
    sender: Sender,
    receiver: OwnedFd,
    ring: ReceiveRing,
    clocks: Clocks,
    receive_stamps: StampKind,
    max_frame_len: usize,
}

impl PacketPort {
    pub fn open(interface: &Interface, config: &PortConfig) -> Result<Self, OpenError> {
        config.validate_on(interface)?;
        Self::set_up(interface, config).map_err(|error| {
            let action = format!("open a packet socket on {}", interface.name());
            OpenError::of_system(&action, &error, "cap_net_raw,cap_net_admin")
        })
    }

    fn set_up(interface: &Interface, config: &PortConfig) -> io::Result<Self> {
        let outgoing = interface.socket(SocketKind::PACKET)?;
        sockopt::enable_stamps(&outgoing, false)?;
        if config.bypass_qdisc {
            packet::bypass_qdisc(&outgoing)?;
        }
        // Bound to no protocol, it receives nothing.
        bind_to_link(&outgoing, interface.index(), Some(0))?;

        let receiver = interface.socket(SocketKind::PACKET)?;
        packet::attach_filter(&receiver, &classic::compile(&config.filter))?;
        packet::ignore_outgoing(&receiver)?;
        let by_card = config.receive_stamps == StampKind::Hardware;
        let ring = ReceiveRing::new(&receiver, config.backlog, config.max_frame_len, by_card)?;
        join_all(&receiver, interface, config)?;
        // Bound to one EtherType, it would get frames only after their tag is gone for good.
        bind_to_link(&receiver, interface.index(), None)?;
        Ok(Self {
            interface: interface.clone(),
            sender: Sender::new(outgoing, Some(interface), None, config)?,
            receiver,
            ring,
            clocks: Clocks::new(config.clock, Clock::Realtime),
            receive_stamps: config.receive_stamps,
            max_frame_len: config.max_frame_len,
        })
    }
}

/// The card accepts the configured addresses for as long as this packet socket is open.
pub(super) fn join_all(
    socket: &OwnedFd,
    interface: &Interface,
    config: &PortConfig,
) -> io::Result<()> {
    let addresses = config.addresses.iter().copied().map(Some);
    let mut wanted = addresses.chain(config.promiscuous.then_some(None));
    wanted.try_for_each(|address| packet::join(socket, interface.index(), address))
}

impl Port for PacketPort {
    fn queue(&mut self, len: usize, options: SendOptions) -> Result<&mut [u8], PortError> {
        PortError::check_len(len, self.max_frame_len)?;
        self.sender.queue(len, options)
    }

    fn for_each_queued(&self, each: &mut dyn FnMut(&[u8])) {
        self.sender.for_each_queued(each);
    }

    fn flush(&mut self) -> Result<(), Unsent> {
        self.sender.flush(|| self.interface.is_up())
    }

    fn warm_up(&mut self) {
        batch::send_empty_frame(self.sender.as_fd());
    }

    fn discard(&mut self) {
        self.sender.discard();
    }

    fn receive(
        &mut self,
        limit: usize,
        each: &mut dyn FnMut(Received<'_>),
    ) -> Result<usize, PortError> {
        let converter = self.clocks.for_batch(self.receive_stamps);
        let mut deliver = |frame: RingFrame<'_>| {
            let fits = !frame.truncated && frame.bytes.len() <= self.max_frame_len;
            if fits {
                let at = Some(frame.stamp);
                let (kernel, card) = if frame.by_card { (None, at) } else { (at, None) };
                each(Received { frame: frame.bytes, stamp: converter.best(kernel, card) });
            }
            fits
        };
        let mut count = 0;
        while count < limit {
            match self.ring.pop(&mut deliver) {
                Some(true) => count += 1,
                Some(false) => self.sender.counters.dropped += 1,
                None => break,
            }
        }
        self.sender.counters.received += count as u64;
        if count == 0 {
            sockopt::take_error(&self.receiver).map_err(|error| port_error(&error))?;
        }
        Ok(count)
    }

    fn transmit_stamps(&mut self, each: &mut dyn FnMut(u64, Timestamp)) {
        self.sender.transmit_stamps(each);
    }

    fn counters(&mut self) -> PortCounters {
        self.sender.read_reports();
        self.sender.counters.dropped += packet::take_drops(&self.receiver).map_or(0, u64::from);
        self.sender.counters
    }

    fn link_is_up(&mut self) -> bool {
        self.interface.is_up()
    }
}

impl AsFd for PacketPort {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.receiver.as_fd()
    }
}
