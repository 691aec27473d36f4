//! A client that sends exactly what a test says.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use tactum_epics::ca::Mask;
use tactum_epics::ca::dbr::{Base, Dbr, Family};
use tactum_epics::ca::wire::{Command, Header, Message, status};

pub const STRING: u16 = 0;
pub const DBR_DOUBLE: u16 = 6;

pub struct Raw {
    pub stream: TcpStream,
    input: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub header: Header,
    pub payload: Vec<u8>,
}

impl Answer {
    pub fn double(&self) -> f64 {
        f64::from_be_bytes(*self.payload.first_chunk().unwrap())
    }

    /// Zeroes the time, and the bytes in which an IOC sends whatever its buffer held before.
    pub fn cleaned(mut self) -> Self {
        let Some(dbr) =
            Dbr::from_number(self.header.data_type).filter(|_| !self.payload.is_empty())
        else {
            return self;
        };
        let (offset, payload) = (dbr.offset(), &mut self.payload);
        let after_nul = |text: &mut [u8]| {
            text.iter_mut().skip_while(|byte| **byte != 0).for_each(|byte| *byte = 0)
        };
        match (dbr.family, dbr.base) {
            (Family::Status | Family::Time, _) => payload[4..offset].fill(0),
            (Family::Graphic | Family::Control, Base::Float | Base::Double) => {
                payload[6..8].fill(0)
            }
            (Family::Graphic | Family::Control, Base::Char) => payload[offset - 1] = 0,
            _ => {}
        }
        if dbr.base == Base::String {
            payload[offset..].chunks_mut(40).for_each(after_nul);
        }
        payload[dbr.size(self.header.count as usize)..].fill(0);
        self
    }
}

impl Raw {
    pub fn connect(port: u16) -> Self {
        Self::connect_as(port, "tester")
    }

    pub fn connect_as(port: u16, user: &str) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut raw = Self { stream, input: Vec::new() };
        raw.send(Header::version(None), &[]);
        raw.send(Command::CLIENT_NAME.with(0, 0), format!("{user}\0").as_bytes());
        raw.send(Command::HOST_NAME.with(0, 0), b"bench\0");
        raw.expect(Command::VERSION);
        raw
    }

    pub fn send(&mut self, header: Header, payload: &[u8]) {
        let mut bytes = Vec::new();
        header.write(payload, &mut bytes);
        self.stream.write_all(&bytes).unwrap();
    }

    /// `None` once the server has closed the circuit.
    pub fn receive(&mut self) -> Option<Answer> {
        loop {
            if let Some((Message { header, payload }, rest)) =
                Message::split(&self.input, usize::MAX).unwrap()
            {
                let answer = Answer { header, payload: payload.into() };
                self.input.drain(..self.input.len() - rest.len());
                return Some(answer);
            }
            let mut chunk = [0; 16_384];
            match self.stream.read(&mut chunk) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => panic!("no answer"),
                Ok(0) | Err(_) => return None,
                Ok(length) => self.input.extend_from_slice(&chunk[..length]),
            }
        }
    }

    #[track_caller]
    pub fn expect(&mut self, command: Command) -> Answer {
        let answer = self.receive().expect("an open circuit");
        assert_eq!(answer.header.command, command, "{answer:?}");
        answer
    }

    /// The rights, and the server's description with the SID as `p2`.
    pub fn try_open(&mut self, name: &str) -> Option<(u32, Header)> {
        self.send(Command::CREATE_CHANNEL.with(77, 13), format!("{name}\0").as_bytes());
        let first = self.receive().unwrap().header;
        (first.command == Command::ACCESS_RIGHTS)
            .then(|| (first.p2, self.expect(Command::CREATE_CHANNEL).header))
    }

    pub fn open(&mut self, name: &str) -> u32 {
        self.try_open(name).unwrap_or_else(|| panic!("no channel {name}")).1.p2
    }

    pub fn read(&mut self, sid: u32, data_type: u16, count: u32) -> Answer {
        self.send(Header { data_type, count, ..Command::READ_NOTIFY.with(sid, 5) }, &[]);
        self.expect(Command::READ_NOTIFY)
    }

    /// With completion. Returns the status.
    pub fn write(&mut self, sid: u32, data_type: u16, count: u32, payload: &[u8]) -> u32 {
        self.send(Header { data_type, count, ..Command::WRITE_NOTIFY.with(sid, 6) }, payload);
        self.expect(Command::WRITE_NOTIFY).header.p1
    }

    pub fn send_double(&mut self, command: Command, sid: u32, id: u32, number: f64) {
        self.send(
            Header { data_type: DBR_DOUBLE, count: 1, ..command.with(sid, id) },
            &number.to_be_bytes(),
        );
    }

    /// To doubles. Returns the first update.
    pub fn subscribe(&mut self, sid: u32, id: u32, mask: Mask) -> Answer {
        let mut payload = [0; 16];
        payload[13] = mask.0;
        self.send(Header { data_type: DBR_DOUBLE, ..Command::EVENT_ADD.with(sid, id) }, &payload);
        self.expect(Command::EVENT_ADD)
    }

    /// The subscription and value of each update, up to this one.
    pub fn updates_until(&mut self, last: (u32, f64)) -> Vec<(u32, f64)> {
        let mut updates = Vec::new();
        while updates.last() != Some(&last) {
            let update = self.expect(Command::EVENT_ADD);
            assert_eq!(update.header.p1, status::OK);
            updates.push((update.header.p2, update.double()));
        }
        updates
    }

    /// Shows that nothing else was on its way.
    pub fn echo(&mut self) {
        self.send(Command::ECHO.with(0, 0), &[]);
        self.expect(Command::ECHO);
    }
}
