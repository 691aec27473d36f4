//! A server on loopback, and a client that reads the DAC's value from it at a steady rate.

use std::any::Any;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tactum_core::live::Live;
use tactum_epics::ca::wire::{Command, Header, MINOR_VERSION};
use tactum_epics::ca::{self, ServerConfig};
use tactum_epics::db::Database;
use tactum_results::Limitation;
use tactum_serve::http::{self, Access, Address, Token};

use super::cannot;
use super::records::OUTPUT;

/// For an answer. Under a load, an ordinary thread may wait long for a CPU.
const PATIENCE: Duration = Duration::from_secs(5);
/// Where memory is locked, the whole of a stack is resident.
const STACK: usize = 128 << 10;
const DBR_DOUBLE: u16 = 6;

type Connection = BufReader<TcpStream>;

/// Both threads inherit the caller's CPUs, and end when it is dropped.
pub struct Reader {
    answers: Arc<AtomicU64>,
    started: Instant,
    stop: Arc<AtomicBool>,
    client: Option<JoinHandle<io::Result<()>>>,
    _server: Box<dyn Any>,
}

impl Reader {
    pub fn over_http(live: Arc<dyn Live>, rate: u32) -> Result<Self, Limitation> {
        let start = || {
            let listener = http::Listener::bind(Address((Ipv4Addr::LOCALHOST, 0).into()))?;
            let address = listener.address();
            let server = listener.serve(Access { token: Token::random()?, hosts: Vec::new() })?;
            server.show(live);
            let request =
                format!("GET /api/v1/values?name={OUTPUT} HTTP/1.1\r\nHost: {address}\r\n\r\n");
            Self::start(Box::new(server), connect(address)?, request.into(), take_response, rate)
        };
        start().map_err(unreadable)
    }

    pub fn over_channel_access(database: Database, rate: u32) -> Result<Self, Limitation> {
        // It announces itself to nobody, and no search finds it.
        let usual = ServerConfig::from_variables(&|_| None).map_err(cannot)?;
        let (config, events) =
            (ServerConfig { port: 0, broadcast_beacons: false, ..usual }, database.events());
        let server = ca::Server::start(Arc::new(database), events, config).map_err(cannot)?;
        let start = || {
            let mut connection = connect((Ipv4Addr::LOCALHOST, server.circuit_port()).into())?;
            let (mut greeting, mut request) = (Vec::new(), Vec::new());
            Header::version(None).write(&[], &mut greeting);
            Command::CREATE_CHANNEL.with(1, MINOR_VERSION.into()).write_text(OUTPUT, &mut greeting);
            connection.get_mut().write_all(&greeting)?;
            let channel = take_message(&mut connection, Command::CREATE_CHANNEL)?.p2;
            Header { data_type: DBR_DOUBLE, count: 1, ..Command::READ_NOTIFY.with(channel, 1) }
                .write(&[], &mut request);
            let take = |connection: &mut Connection| {
                take_message(connection, Command::READ_NOTIFY).map(drop)
            };
            Self::start(Box::new(server), connection, request, take, rate)
        };
        start().map_err(unreadable)
    }

    /// Over its own life, which is a little longer than the run.
    pub fn answers_per_second(&self) -> u64 {
        (self.answers.load(Relaxed) as f64 / self.started.elapsed().as_secs_f64()).round() as u64
    }

    fn start(
        server: Box<dyn Any>,
        mut connection: Connection,
        request: Vec<u8>,
        take_answer: fn(&mut Connection) -> io::Result<()>,
        rate: u32,
    ) -> io::Result<Self> {
        let (answers, stop) = (Arc::<AtomicU64>::default(), Arc::<AtomicBool>::default());
        let (counted, stopped) = (Arc::clone(&answers), Arc::clone(&stop));
        let read = move || {
            let mut due = Instant::now();
            while !stopped.load(Relaxed) {
                connection.get_mut().write_all(&request)?;
                take_answer(&mut connection)?;
                counted.fetch_add(1, Relaxed);
                due += Duration::from_secs(1) / rate;
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
            }
            Ok(())
        };
        let client = std::thread::Builder::new().name("tactum-reader".into()).stack_size(STACK);
        Ok(Self {
            answers,
            started: Instant::now(),
            stop,
            client: Some(client.spawn(read)?),
            _server: server,
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        // A client that has failed shows in the count of its answers.
        let _ = self.client.take().map(JoinHandle::join);
    }
}

fn unreadable(error: io::Error) -> Limitation {
    Limitation {
        cause: format!("cannot read from a server on loopback: {error}"),
        fix: "bring the interface `lo` up, and check the limits on files and threads".into(),
    }
}

fn connect(address: SocketAddr) -> io::Result<Connection> {
    let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(BufReader::new(stream))
}

fn skip(connection: &mut Connection, bytes: u64) -> io::Result<()> {
    io::copy(&mut connection.take(bytes), &mut io::sink()).map(drop)
}

fn take_response(connection: &mut Connection) -> io::Result<()> {
    let mut head = String::new();
    while connection.read_line(&mut head)? > "\r\n".len() {}
    let head = head.to_ascii_lowercase();
    let length =
        head.lines().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
    skip(
        connection,
        length.filter(|_| head.starts_with("http/1.1 200")).ok_or(io::ErrorKind::InvalidData)?,
    )
}

/// Passes over other messages.
fn take_message(connection: &mut Connection, wanted: Command) -> io::Result<Header> {
    loop {
        let mut bytes = [0; 16];
        connection.read_exact(&mut bytes)?;
        let (header, size, _) = Header::read(&bytes).ok_or(io::ErrorKind::InvalidData)?;
        skip(connection, size as u64)?;
        if header.command == wanted {
            return Ok(header);
        }
    }
}
