//! SDO over UDP.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use tactum_core::Instant;
use tactum_powerlink::backup::{Remote, TransferError};
use tactum_powerlink::sdo::{Client, Settings};
use tactum_powerlink::wire::{Address, Body, MAX_FRAME_LEN, Message, NodeId};
use tactum_sys::clock::Clock;

use super::LONGEST_VALUE;

pub struct UdpNode {
    socket: UdpSocket,
    peer: SocketAddr,
    client: Client,
}

impl UdpNode {
    /// It sends nothing yet.
    pub fn new(peer: SocketAddr) -> Result<Self, TransferError> {
        let any: IpAddr = if peer.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind((any, 0)).and_then(|s| s.connect(peer).map(|()| s));
        let client = Client::new(Settings { capacity: LONGEST_VALUE, ..Settings::default() });
        Ok(Self { socket: socket.map_err(|error| unsent(peer, &error))?, peer, client })
    }

    fn send(&mut self, now: Instant) -> io::Result<()> {
        let mut buffer = [0; MAX_FRAME_LEN];
        while let Some(sdo) = self.client.next_frame(now) {
            let message = Message { to: NodeId::NONE, from: NodeId::NONE, body: Body::Sdo(sdo) };
            let len = message.write(&mut buffer).map_err(io::Error::other)?;
            self.socket.send(&buffer[..len])?;
        }
        Ok(())
    }

    /// Sends what is due, and waits for one datagram or the next deadline.
    fn step(&mut self) -> io::Result<()> {
        self.send(now())?;
        let pause = self.client.next_deadline().map_or(0, |deadline| (deadline - now()).0);
        self.socket.set_read_timeout(Some(Duration::from_nanos(pause.max(1000).unsigned_abs())))?;
        let mut buffer = [0; MAX_FRAME_LEN];
        match self.socket.recv(&mut buffer).map(|len| Message::parse(&buffer[..len])) {
            Ok(Ok(Message { body: Body::Sdo(sdo), .. })) => self.client.on_sdo(now(), &sdo),
            Err(e) if !matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                return Err(e);
            }
            _ => {}
        }
        self.client.on_time(now());
        Ok(())
    }
}

impl Remote for UdpNode {
    fn transfer(
        &mut self,
        address: Address,
        value: Option<&[u8]>,
    ) -> Result<Vec<u8>, TransferError> {
        match value {
            Some(value) => self.client.write(now(), address, value),
            None => self.client.read(now(), address),
        }
        .map_err(|refusal| TransferError::Unsent(refusal.to_string()))?;
        loop {
            self.step().map_err(|error| unsent(self.peer, &error))?;
            if let Some(outcome) = self.client.take_outcome() {
                return Ok(outcome?.into());
            }
        }
    }
}

impl Drop for UdpNode {
    fn drop(&mut self) {
        self.client.close();
        let _ = self.send(now());
    }
}

fn now() -> Instant {
    Clock::default().now()
}

fn unsent(peer: SocketAddr, error: &io::Error) -> TransferError {
    let fix = "check the address and the route to it, and that the node has SDO by UDP";
    TransferError::Unsent(format!("cannot reach {peer}: {error}\nfix: {fix}"))
}
