//! The yardstick for everything that sends frames: a bare `sendmmsg`/`recvmmsg` loop.
//!
//! Two real-time threads, each on a CPU of its own, wake once in a cycle to send and receive over
//! the virtual wire. The kernel's receive path runs in the sender's time, so each is charged one
//! whole trip.

use std::os::fd::AsFd;

use tactum_core::{CpuSet, Nanos};
use tactum_net::{Interface, SocketKind, VirtualWire, WireConfig};
use tactum_sys::batch::{ReceiveBatch, Request, SendBatch};
use tactum_sys::clock::{Clock, thread_cpu_time};
use tactum_sys::sched::{self, Policy};
use tactum_sys::{socket, sockopt};

/// What each end sends.
#[derive(Clone, Copy)]
pub struct Load {
    pub frames: usize,
    pub length: usize,
    pub cycle: Nanos,
    pub cycles: i64,
}

/// Does one cycle's work, and returns the frames that it received.
pub type End = Box<dyn FnMut() -> usize + Send>;
pub type Opener<'a> = &'a dyn Fn(&Interface, Load) -> Option<End>;

impl Load {
    /// Tagged, with PROFINET's EtherType.
    pub fn frame(self) -> Vec<u8> {
        let mut frame = b"\x02\0\0\0\0\x09\x02\0\0\0\0\x08\x81\0\xc0\x64\x88\x92".to_vec();
        frame.resize(self.length, 0);
        frame
    }
}

pub fn open(interface: &Interface, load @ Load { frames, length, .. }: Load) -> Option<End> {
    let socket = interface.socket(SocketKind::PACKET).ok()?;
    sockopt::grow_buffers(&socket, 1 << 22, 1 << 25).ok()?;
    socket::bind_to_link(&socket, interface.index(), None).ok()?;
    let mut outgoing = SendBatch::new(frames, length, None);
    while let Some(buffer) = outgoing.push(length, Request::default()) {
        buffer.copy_from_slice(&load.frame());
    }
    let mut incoming = ReceiveBatch::new(4 * frames, length, false);
    Some(Box::new(move || {
        outgoing.send(socket.as_fd(), 0..frames).expect("the link is up");
        incoming.receive(socket.as_fd(), 2 * frames).map_or(0, |messages| messages.len())
    }))
}

/// Nanoseconds of CPU time for each frame received. With [`open`], it is the bare loop's.
pub fn cost(open: Opener, load: Load) -> Result<f64, String> {
    let wire = VirtualWire::create(&WireConfig::default()).map_err(|error| error.to_string())?;
    let [a, b] = wire.ends.each_ref().map(|end| open(&Interface::wire(end).ok()?, load));
    let (a, b) = a.zip(b).ok_or("a port cannot be opened here")?;
    let cpus: Vec<_> = sched::affinity().unwrap_or_default().iter().collect();
    let [first, .., last] = cpus[..] else { return Err("there is only one CPU".into()) };
    let start = Clock::Monotonic.now() + load.cycle;
    let threads = [(a, first, start), (b, last, start + load.cycle / 2)];
    let threads = threads.map(|(mut end, cpu, start)| {
        std::thread::spawn(move || {
            sched::set_affinity(&CpuSet::one(cpu))?;
            sched::set_policy(Policy::Fifo { priority: 80 })?;
            let (mut received, before) = (0, thread_cpu_time());
            for _ in 0..load.cycles {
                // Missed cycles are skipped, so that it sleeps in each.
                let passed = (Clock::Monotonic.now() - start).0.div_euclid(load.cycle.0);
                Clock::Monotonic.sleep_until(start + load.cycle * (passed + 1));
                received += end();
            }
            std::io::Result::Ok((received, thread_cpu_time() - before, end))
        })
    });
    let [a, b] = threads.map(|thread| {
        thread.join().expect("no end panics").map_err(|error| format!("not real-time: {error}"))
    });
    let (a, b) = (a?, b?);
    Ok((a.1 + b.1).0 as f64 / (a.0 + b.0) as f64)
}
