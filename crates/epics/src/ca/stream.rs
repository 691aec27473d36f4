//! A non-blocking TCP connection with its two buffers.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use tactum_sys::reactor::{Interest, Reactor};

/// The most that is read at once, and the backlog past which a connection counts as congested.
pub(super) const BATCH: usize = 64 << 10;

pub(super) struct Stream {
    socket: TcpStream,
    pub key: u64,
    pub input: Vec<u8>,
    pub output: Vec<u8>,
    sent: usize,
    /// The kernel took no more, and has not said since that it would.
    pub blocked: bool,
    interest: Interest,
}

impl Stream {
    pub fn new(socket: TcpStream, reactor: &Reactor, key: u64) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        tactum_sys::inet::keep_alive(&socket)?;
        let interest = Interest::READ;
        reactor.add(&socket, key, interest)?;
        Ok(Self {
            socket,
            key,
            input: Vec::new(),
            output: Vec::new(),
            sent: 0,
            blocked: false,
            interest,
        })
    }

    /// The end of the stream is an error too.
    pub fn receive(&mut self, scratch: &mut [u8]) -> io::Result<()> {
        match self.socket.read(scratch) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(length) => self.input.extend_from_slice(&scratch[..length]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Gives back the input that was taken, of which the last `unread` bytes are still to be read.
    pub fn keep_unread(&mut self, mut input: Vec<u8>, unread: usize) {
        input.drain(..input.len() - unread);
        if input.is_empty() {
            input.shrink_to(2 * BATCH);
        }
        self.input = input;
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while !self.blocked && self.sent < self.output.len() {
            match self.socket.write(&self.output[self.sent..]) {
                Ok(length) => self.sent += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.blocked = true,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        if !self.is_congested() {
            self.output.drain(..std::mem::take(&mut self.sent));
            self.output.shrink_to(4 * BATCH);
        }
        Ok(())
    }

    pub fn is_congested(&self) -> bool {
        self.output.len() - self.sent >= BATCH
    }

    /// Asks to be told of room for output if that is lacking, and of input if it is wanted.
    pub fn watch(&mut self, reactor: &Reactor, wants_input: bool) -> io::Result<()> {
        let interest = Interest { read: wants_input, write: self.blocked };
        if std::mem::replace(&mut self.interest, interest) == interest {
            return Ok(());
        }
        reactor.change(&self.socket, self.key, interest)
    }

    /// A child process that is being started may share the descriptor, so closing is not enough.
    pub fn close(self, reactor: &Reactor) {
        let _ = reactor.remove(&self.socket);
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
    }
}
