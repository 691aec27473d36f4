//! UDP behind the port interface.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};

use tactum_core::port::{
    Port, PortCounters, PortError, Received, SendOptions, StampKind, Timestamp, Unsent,
};
use tactum_sys::batch::ReceiveBatch;
use tactum_sys::clock::Clock;
use tactum_sys::socket::{self, SocketKind};
use tactum_sys::sockopt;

use super::error::port_error;
use super::sender::{FRAME_OVERHEAD, Sender};
use super::stamps::Clocks;
use super::{Obstacle, OpenError, PortConfig};
use crate::Interface;

const DATAGRAMS_PER_CALL: usize = 32;

/// A port whose "frames" are the payloads of datagrams: to one destination, and from anyone.
///
/// Filter and addresses of the configuration do not apply. Transmit timestamps are the user's,
/// since the kernel's would get out of step when a route or a neighbour is missing. Without
/// CAP_NET_ADMIN, `net.core.rmem_max` caps the backlog.
pub struct UdpPort {
    interface: Option<Interface>,
    sender: Sender,
    incoming: ReceiveBatch,
    clocks: Clocks,
    receive_stamps: StampKind,
    max_len: usize,
    kernel_drops: u32,
}

impl UdpPort {
    /// Without an interface, the host's routes decide. Port 0 in `source` picks a free one.
    pub fn open(
        interface: Option<&Interface>,
        source: SocketAddr,
        destination: SocketAddr,
        config: &PortConfig,
    ) -> Result<Self, OpenError> {
        config.validate()?;
        if source.is_ipv4() != destination.is_ipv4() {
            let cause = format!("cannot send from {source} to {destination}");
            return Err(OpenError::new(Obstacle::Invalid, cause, "use IPv4 or IPv6 for both"));
        }
        Self::set_up(interface, source, destination, config).map_err(|error| {
            let action = format!("open a UDP socket on {source}");
            OpenError::of_system(&action, &error, "cap_net_admin,cap_net_bind_service")
        })
    }

    fn set_up(
        interface: Option<&Interface>,
        source: SocketAddr,
        destination: SocketAddr,
        config: &PortConfig,
    ) -> io::Result<Self> {
        let domain = if source.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
        let kind = SocketKind { domain, ..SocketKind::UDP };
        let udp = UdpSocket::from(interface.map_or_else(|| kind.open(), |on| on.socket(kind))?);
        if let Some(interface) = interface {
            sockopt::bind_to_device(&udp, interface.name())?;
        }
        let stamped = config.receive_stamps > StampKind::User;
        sockopt::enable_stamps(&udp, stamped)?;
        sockopt::grow_buffers(&udp, 0, config.backlog * (config.max_frame_len + FRAME_OVERHEAD))?;
        socket::bind(&udp, source)?;
        let per_call = DATAGRAMS_PER_CALL.min(config.batch + 1);
        Ok(Self {
            interface: interface.cloned(),
            sender: Sender::new(udp.into(), None, Some(destination), config)?,
            incoming: ReceiveBatch::new(per_call, config.max_frame_len, stamped),
            clocks: Clocks::new(config.clock, Clock::Realtime),
            receive_stamps: config.receive_stamps,
            max_len: config.max_frame_len,
            kernel_drops: 0,
        })
    }
}

impl Port for UdpPort {
    fn queue(&mut self, len: usize, options: SendOptions) -> Result<&mut [u8], PortError> {
        if len > self.max_len {
            return Err(PortError::TooLong { len, max: self.max_len });
        }
        self.sender.queue(len, options)
    }

    fn for_each_queued(&self, each: &mut dyn FnMut(&[u8])) {
        self.sender.for_each_queued(each);
    }

    fn flush(&mut self) -> Result<(), Unsent> {
        self.sender.flush(|| self.interface.as_ref().is_none_or(Interface::is_up))
    }

    fn discard(&mut self) {
        self.sender.discard();
    }

    fn receive(
        &mut self,
        limit: usize,
        each: &mut dyn FnMut(Received<'_>),
    ) -> Result<usize, PortError> {
        let mut count = 0;
        while count < limit {
            let wanted = self.incoming.capacity().min(limit - count);
            let messages = self
                .incoming
                .receive(self.sender.as_fd(), wanted)
                .map_err(|error| port_error(&error))?;
            let got = messages.len();
            if got == 0 {
                break;
            }
            let converter = self.clocks.for_batch(self.receive_stamps);
            for message in messages {
                if message.truncated {
                    self.sender.counters.dropped += 1;
                    continue;
                }
                let stamp = converter.best(message.kernel_stamp, message.card_stamp);
                each(Received { frame: message.bytes, stamp });
                self.sender.counters.received += 1;
                count += 1;
            }
            if got < wanted {
                break;
            }
        }
        if count == 0 {
            // An unread report would keep the descriptor ready.
            self.sender.read_reports();
        }
        Ok(count)
    }

    fn transmit_stamps(&mut self, each: &mut dyn FnMut(u64, Timestamp)) {
        self.sender.transmit_stamps(each);
    }

    fn counters(&mut self) -> PortCounters {
        self.sender.read_reports();
        if let Ok(drops) = sockopt::drops(&self.sender) {
            self.sender.counters.dropped += u64::from(drops.wrapping_sub(self.kernel_drops));
            self.kernel_drops = drops;
        }
        self.sender.counters
    }

    fn link_is_up(&mut self) -> bool {
        self.interface.as_ref().is_none_or(Interface::is_up)
    }
}

impl AsFd for UdpPort {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.sender.as_fd()
    }
}
