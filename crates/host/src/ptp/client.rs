//! Asking ptp4l, over its Unix socket.

use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tactum_core::Nanos;
use tempfile::TempDir;

use super::State;
use super::management::{
    self, ClockIdentity, EVERY_PORT, Id, PortProperties, PortState, Request, Response, TimeStatus,
};

const PATIENCE: Duration = Duration::from_millis(500);
const MAX_PORTS: u16 = 64;

pub struct Client {
    socket: UnixDatagram,
    server: PathBuf,
    transport: u8,
    domain: u8,
    sequence: u16,
    identity: ClockIdentity,
    ports: u16,
    port: u16,
    _folder: TempDir,
}

impl Client {
    /// Follows the port on `interface`, or else the first.
    pub fn connect(server: &Path, domain: u8, interface: Option<&str>) -> io::Result<Self> {
        // A service with a private /tmp can still answer to a socket beside its own.
        let builder = || tempfile::Builder::new().prefix("tactum-").clone();
        let beside = builder().tempdir_in(server.parent().unwrap_or(Path::new(".")));
        let folder = beside.or_else(|_| builder().tempdir())?;
        let socket = UnixDatagram::bind(folder.path().join("s"))?;
        // A ptp4l that has dropped root can answer only to a socket of its own user, and our umask
        // may close the folder to it too.
        if let Ok(owner) = server.metadata() {
            for path in [&folder.path().join("s"), folder.path()] {
                let _ = lchown(path, Some(owner.uid()), Some(owner.gid()));
            }
        }
        socket.set_write_timeout(Some(PATIENCE))?;
        let mut client = Self {
            socket,
            server: server.into(),
            transport: 1,
            domain,
            sequence: 0,
            identity: ClockIdentity::default(),
            ports: 0,
            port: EVERY_PORT,
            _folder: folder,
        };
        let ask = |client: &mut Self| client.get(Id::DefaultDataSet, management::default_data_set);
        (client.identity, client.ports) = ask(&mut client).or_else(|_| {
            client.transport = 0;
            ask(&mut client)
        })?;
        let mut names = Vec::new();
        for port in 1..=client.ports.min(MAX_PORTS) {
            client.port = port;
            let name = client.get(Id::PortProperties, PortProperties::parse)?.interface;
            if interface.is_none_or(|wanted| wanted == name) {
                return Ok(client);
            }
            names.push(name);
        }
        Err(io::Error::other(format!("it runs only on {}", names.join(", "))))
    }

    /// All but the system clock's offset, which ptp4l does not know.
    pub fn state(&mut self) -> io::Result<State> {
        let port = self.get(Id::PortProperties, PortProperties::parse)?;
        let status = self.get(Id::TimeStatus, TimeStatus::parse)?;
        // Without Announce messages, as in the automotive profile, a follower names itself.
        let follows = matches!(port.state, PortState::Uncalibrated | PortState::Slave);
        let is_grandmaster = status.grandmaster == self.identity && !follows;
        let as_capable = self.get(Id::PortDataSetExtras, management::as_capable)?;
        let measured = match (is_grandmaster, port.state) {
            (true, PortState::Master) if as_capable => self.follower(),
            (false, PortState::Master | PortState::Uncalibrated | PortState::Slave) => Some(status),
            _ => None,
        };
        Ok(State {
            interface: port.interface,
            port: port.state,
            hardware_stamps: port.hardware_stamps,
            as_capable,
            grandmaster: status.grandmaster.to_string(),
            is_grandmaster,
            offset: measured.and_then(|status| status.offset),
            measurement: measured.map_or(0, |status| status.ingress),
            path_delay: match self.get(Id::PortDataSet, management::peer_delay)? {
                Nanos::ZERO => self.get(Id::CurrentDataSet, management::path_delay)?,
                delay => delay,
            },
            utc_offset: self.get(Id::TimeProperties, management::utc_offset)?,
            system_offset: None,
        })
    }

    /// Makes this clock, should it be the grandmaster, announce TAI with a valid UTC offset.
    /// Only then does phc2sys tell the kernel how far CLOCK_TAI is from UTC.
    pub(super) fn announce_tai(&mut self) -> io::Result<()> {
        let (offset_valid, ptp_timescale, traceable) = (1 << 2, 1 << 3, 1 << 4);
        let mut settings: [u8; 8] =
            self.get(Id::GrandmasterSettings, |data| data.first_chunk().copied())?;
        settings[6] |= offset_valid | ptp_timescale | traceable;
        self.exchange(Id::GrandmasterSettings, 0, &settings, |_| Some(()))
    }

    /// A grandmaster has no offset of its own, so the other end of the link is asked for its one.
    /// ptp4l would pass the question on by all its ports, so this is done only if it has one.
    fn follower(&mut self) -> Option<TimeStatus> {
        let own = self.identity;
        let from_follower = |response: Response| {
            let status = TimeStatus::parse(response.data)?;
            (response.from != own).then_some(status)
        };
        let status =
            (self.ports == 1).then(|| self.exchange(Id::TimeStatus, 1, &[], from_follower));
        status?.ok().filter(|status| status.grandmaster == own)
    }

    fn get<T>(&mut self, id: Id, parse: fn(&[u8]) -> Option<T>) -> io::Result<T> {
        self.exchange(id, 0, &[], |response| parse(response.data))
    }

    fn exchange<T>(
        &mut self,
        id: Id,
        hops: u8,
        set: &[u8],
        accept: impl Fn(Response) -> Option<T>,
    ) -> io::Result<T> {
        self.sequence = self.sequence.wrapping_add(1);
        let Self { transport, domain, sequence, .. } = *self;
        let port = if hops == 0 { self.port } else { EVERY_PORT };
        let request = Request { transport, domain, sequence, port, hops, id, set };
        self.socket.send_to(&request.encode(), &self.server)?;
        let (limit, mut message) = (Instant::now() + PATIENCE, [0; 1500]);
        while let Some(left) =
            limit.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())
        {
            self.socket.set_read_timeout(Some(left))?;
            let len = match self.socket.recv(&mut message) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    continue;
                }
                received => received?,
            };
            let response = Response::parse(&message[..len]);
            let answer = response.filter(|it| (it.sequence, it.id) == (sequence, id as u16));
            if let Some(value) = answer.and_then(&accept) {
                return Ok(value);
            }
        }
        Err(io::Error::new(ErrorKind::TimedOut, format!("it does not answer in domain {domain}")))
    }
}
