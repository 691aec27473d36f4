//! The yardstick for a call: two threads that poll, each on a CPU of its own, and only pass bytes.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use tactum_core::CpuSet;
use tactum_sys::ring::Rings;
use tactum_sys::{sched, stream};

use crate::support::median;

/// The sizes of the GIOP messages of a call with 1 KiB.
const REQUEST: usize = 1089;
const REPLY: usize = 24;
const EXCHANGES: usize = 20_000;
const PATIENCE: Duration = Duration::from_secs(10);

trait End: Send {
    fn send(&mut self, bytes: &[u8]) -> io::Result<usize>;
    fn receive(&mut self, room: &mut [u8]) -> io::Result<usize>;
}

impl End for Rings {
    fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write(bytes)
    }

    fn receive(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.read(room)
    }
}

impl End for TcpStream {
    fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        stream::send(&*self, bytes)
    }

    fn receive(&mut self, room: &mut [u8]) -> io::Result<usize> {
        stream::receive(&*self, room)
    }
}

/// The median round trip in ns.
pub fn through_shared_memory() -> io::Result<f64> {
    let (client, file) = Rings::create()?;
    round_trip(client, Rings::join(file)?)
}

pub fn through_tcp() -> io::Result<f64> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let ends = [TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0];
    ends.iter().try_for_each(|end| end.set_nodelay(true))?;
    let [client, server] = ends;
    round_trip(client, server)
}

fn round_trip(mut client: impl End, mut server: impl End) -> io::Result<f64> {
    let give_up = Instant::now() + PATIENCE;
    let serve = || {
        sched::set_affinity(&CpuSet::one(0))?;
        let mut bytes = [0; REQUEST];
        (0..EXCHANGES).try_for_each(|_| {
            fill(&mut server, &mut bytes, give_up)?;
            server.send(&bytes[..REPLY]).map(drop)
        })
    };
    let call = || {
        sched::set_affinity(&CpuSet::one(1))?;
        let mut bytes = [0; REQUEST];
        let time = |_| {
            let began = Instant::now();
            client.send(&bytes)?;
            fill(&mut client, &mut bytes[..REPLY], give_up)?;
            Ok(began.elapsed().as_nanos() as f64)
        };
        (0..EXCHANGES).map(time).collect::<io::Result<Vec<_>>>().map(median)
    };
    std::thread::scope(|scope| {
        scope.spawn(serve);
        scope.spawn(call).join().map_err(|_| io::Error::other("it panicked"))?
    })
}

fn fill(end: &mut impl End, mut room: &mut [u8], give_up: Instant) -> io::Result<()> {
    for look in 1_u64.. {
        let count = end.receive(room)?;
        room = &mut room[count..];
        if room.is_empty() {
            return Ok(());
        } else if look % (1 << 16) == 0 && Instant::now() > give_up {
            break;
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}
