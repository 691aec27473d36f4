//! One datagram for each message.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use crate::progress::Progress;
use crate::{Delivery, Exporter, QUEUE_LENGTH};

pub struct UdpSender {
    queue: SyncSender<String>,
    progress: Arc<Progress>,
    name: String,
}

impl UdpSender {
    /// Fails only if no thread can be started. The thread resolves the name, since that can block.
    pub fn start(host: &str, port: u16) -> io::Result<Self> {
        let (queue, messages) = sync_channel(QUEUE_LENGTH);
        let name = format!("the UDP receiver at {host} port {port}");
        let sender = Self { queue, progress: Arc::default(), name: name.clone() };
        let (host, progress) = (host.to_owned(), sender.progress.clone());
        let thread = std::thread::Builder::new().name("tactum-udp".into());
        thread.spawn(move || forward(&messages, (&host, port), &name, &progress))?;
        Ok(sender)
    }
}

fn forward(messages: &Receiver<String>, target: (&str, u16), name: &str, progress: &Progress) {
    let mut route = None;
    for message in messages {
        let sent = route.take().map_or_else(|| open(target), Ok).and_then(|(socket, address)| {
            socket.send_to(message.as_bytes(), address)?;
            route = Some((socket, address));
            Ok(())
        });
        progress.update(|state| match sent {
            Ok(()) => {
                state.delivery.delivered += 1;
                state.is_down = false;
            }
            Err(error) => {
                state.dropped += 1;
                state.fail(format!("cannot send to {name}: {error}\nfix: check host and port"));
            }
        });
    }
}

/// A name with both kinds of address gets IPv4, on which most listeners wait.
fn open(target: (&str, u16)) -> io::Result<(UdpSocket, SocketAddr)> {
    let address = target.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    let address = address.ok_or_else(|| io::Error::other("the name has no address"))?;
    let own: IpAddr = match address.ip() {
        ip if ip.is_loopback() => ip,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    Ok((UdpSocket::bind((own, 0))?, address))
}

impl Exporter for UdpSender {
    fn send(&mut self, message: String) {
        self.progress.offered(self.queue.try_send(message).is_ok(), &self.name);
    }

    fn warnings(&mut self) -> Vec<String> {
        self.progress.warnings()
    }

    fn flush(&mut self, patience: Duration) -> Delivery {
        self.progress.flush(patience)
    }
}
