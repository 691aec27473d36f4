//! What carries GIOP: TCP, or memory shared by two processes of one user. Nothing here blocks.

use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tactum_sys::ring::Rings;
use tactum_sys::{inet, socket, stream};

#[derive(Debug)]
pub enum Link {
    Tcp(TcpStream),
    Shared(SharedLink),
}

/// A Unix socket brings the memory, wakes a peer that sleeps, and closes when the peer dies.
#[derive(Debug)]
pub struct SharedLink {
    socket: OwnedFd,
    /// A server has none until its client has sent them.
    rings: Option<Rings>,
    peer_has_gone: bool,
}

/// The abstract socket at which a lane takes clients of its own host.
pub fn rendezvous(server: u64, lane_port: u16) -> String {
    format!("tactum-orb-{server:016x}-{lane_port}")
}

impl Link {
    pub fn tcp(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        inet::keep_alive(&stream)?;
        Ok(Self::Tcp(stream))
    }

    pub fn connect_shared(rendezvous: &str) -> io::Result<Self> {
        let socket = of_own_user(stream::connect_locally(rendezvous)?)?;
        let (rings, file) = Rings::create()?;
        stream::send_descriptor(&socket, file.as_fd())?;
        Ok(Self::Shared(SharedLink { socket, rings: Some(rings), peer_has_gone: false }))
    }

    pub fn accept_shared(socket: OwnedFd) -> io::Result<Self> {
        Ok(Self::Shared(SharedLink {
            socket: of_own_user(socket)?,
            rings: None,
            peer_has_gone: false,
        }))
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_))
    }

    /// 0 if there is no room now.
    #[inline]
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(socket) => stream::send(socket, bytes),
            Self::Shared(link) if link.peer_has_gone => Err(io::ErrorKind::BrokenPipe.into()),
            Self::Shared(link) => link.transfer(true, |rings| rings.write(bytes)),
        }
    }

    /// 0 if there is nothing now. The end of the stream is an error.
    #[inline]
    pub fn receive(&mut self, room: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(socket) => stream::receive(socket, room),
            Self::Shared(link) => match link.transfer(false, |rings| rings.read(room))? {
                0 if link.peer_has_gone => Err(io::ErrorKind::UnexpectedEof.into()),
                count => Ok(count),
            },
        }
    }

    /// Whether shared memory has input, or else room. It makes no system call, so TCP says no.
    #[inline]
    pub fn is_ready(&self, for_room: bool) -> bool {
        let Self::Shared(SharedLink { rings: Some(rings), peer_has_gone, .. }) = self else {
            return false;
        };
        *peer_has_gone || if for_room { rings.has_room() } else { rings.has_input() }
    }

    /// Comes before waiting on the descriptor. False if what is waited for has come already.
    #[inline]
    pub fn may_sleep(&self, for_room: bool) -> bool {
        if let Self::Shared(SharedLink { rings: Some(rings), .. }) = self {
            rings.ask_for_bell(for_room);
        }
        !self.is_ready(for_room)
    }

    /// Whether to wait for the descriptor to be writable, when waiting for room.
    pub fn signals_room_by_writability(&self) -> bool {
        !self.is_shared()
    }

    /// Comes after the descriptor was ready. Only this finds out that a sharing peer has died.
    pub fn answer_bell(&mut self) {
        let Self::Shared(link) = self else { return };
        let answered = match link.rings {
            Some(_) => stream::receive(&link.socket, &mut [0; 64]).map(drop),
            None => stream::receive_descriptor(&link.socket).and_then(|file| {
                link.rings = file.map(|file| Rings::join(file.into())).transpose()?;
                Ok(())
            }),
        };
        link.peer_has_gone |= answered.is_err();
    }
}

impl SharedLink {
    #[inline]
    fn transfer(
        &mut self,
        writes: bool,
        transfer: impl FnOnce(&mut Rings) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let Some(rings) = &mut self.rings else { return Ok(0) };
        let count = transfer(rings)?;
        if count > 0 && rings.peer_wants_bell(writes) {
            // A full socket is ringing already.
            self.peer_has_gone |= stream::send(&self.socket, &[0]).is_err();
        }
        Ok(count)
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Tcp(socket) => socket.as_fd(),
            Self::Shared(link) => link.socket.as_fd(),
        }
    }
}

fn of_own_user(socket: OwnedFd) -> io::Result<OwnedFd> {
    let is_own = socket::peer_user(&socket)? == socket::own_user();
    if is_own { Ok(socket) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
