//! CPU time per frame of each port, beside a bare `sendmmsg`/`recvmmsg` loop.
//!
//! Two threads each send and receive 256 frames of 128 bytes every millisecond over the virtual
//! wire. The kernel's receive path runs in the sender's time, so each is charged one whole trip.

use std::os::fd::AsFd;

use tactum_core::Nanos;
use tactum_core::port::{Filter, Port, SendOptions, StampKind};
use tactum_net::{
    Interface, PacketPort, PortConfig, SocketKind, VirtualWire, WireConfig, XdpConfig, XdpPort,
};
use tactum_sys::batch::{ReceiveBatch, Request, SendBatch};
use tactum_sys::clock::{Clock, thread_cpu_time};
use tactum_sys::{socket, sockopt};

const FRAMES: usize = 256;
const LEN: usize = 128;
const CYCLE: Nanos = Nanos::from_millis(1);
const CYCLES: i64 = 400;
const ROUNDS: usize = 5;

/// Does one cycle's work, and returns the frames that it received.
type End = Box<dyn FnMut() -> usize + Send>;
type Opener<'a> = &'a dyn Fn(&Interface) -> Option<End>;

fn frame() -> [u8; LEN] {
    let mut frame = [0; LEN];
    frame[..18].copy_from_slice(b"\x02\0\0\0\0\x09\x02\0\0\0\0\x08\x81\0\xc0\x64\x88\x92");
    frame
}

fn bare(interface: &Interface) -> Option<End> {
    let socket = interface.socket(SocketKind::PACKET).ok()?;
    sockopt::grow_buffers(&socket, 1 << 22, 1 << 25).ok()?;
    socket::bind_to_link(&socket, interface.index(), None).ok()?;
    let mut outgoing = SendBatch::new(FRAMES, LEN, None);
    while let Some(buffer) = outgoing.push(LEN, Request::default()) {
        buffer.copy_from_slice(&frame());
    }
    let mut incoming = ReceiveBatch::new(4 * FRAMES, LEN, false);
    Some(Box::new(move || {
        outgoing.send(socket.as_fd(), 0..FRAMES).expect("the link is up");
        incoming.receive(socket.as_fd(), 2 * FRAMES).map_or(0, |messages| messages.len())
    }))
}

fn driven(mut port: impl Port + 'static) -> End {
    let frame = frame();
    Box::new(move || {
        for _ in 0..FRAMES {
            port.queue_copy(&frame, SendOptions::default()).expect("the batch has room");
        }
        let _ = port.flush();
        let mut read = |got: tactum_core::port::Received| assert_eq!(got.frame, frame);
        port.receive(usize::MAX, &mut read).unwrap_or(0)
    })
}

/// Nanoseconds for each frame received.
fn measure(open: Opener) -> Option<i64> {
    let wire = VirtualWire::create(&WireConfig::default()).ok()?;
    let [a, b] = wire.ends.each_ref().map(|end| open(&Interface::wire(end).ok()?));
    let start = Clock::Monotonic.now() + CYCLE;
    let threads = [(a?, start), (b?, start + CYCLE / 2)].map(|(mut end, start)| {
        std::thread::spawn(move || {
            let cycle = |number| {
                Clock::Monotonic.sleep_until(start + CYCLE * number);
                end()
            };
            ((0..CYCLES).map(cycle).sum::<usize>(), thread_cpu_time(), end)
        })
    });
    let [a, b] = threads.map(|thread| thread.join().expect("no end panics"));
    (a.1 + b.1).0.checked_div((a.0 + b.0) as i64)
}

fn main() {
    let config = |receive_stamps, bypass_qdisc| PortConfig {
        filter: Filter::ether_type(0x8892),
        receive_stamps,
        bypass_qdisc,
        ..PortConfig::for_traffic(FRAMES, LEN, CYCLE)
    };
    let packet = |bypass| {
        move |end: &_| PacketPort::open(end, &config(StampKind::Kernel, bypass)).ok().map(driven)
    };
    let xdp = |generic, stamps| {
        let xdp = XdpConfig { generic, ..XdpConfig::default() };
        move |end: &_| XdpPort::open(end, &xdp, &config(stamps, false)).ok().map(driven)
    };
    let cases: [(_, Opener); 7] = [
        ("bare loop", &bare),
        ("AF_PACKET", &packet(false)),
        ("AF_PACKET, no qdisc", &packet(true)),
        ("AF_XDP native", &xdp(false, StampKind::Kernel)),
        ("AF_XDP native, no stamps", &xdp(false, StampKind::User)),
        ("AF_XDP generic", &xdp(true, StampKind::Kernel)),
        ("AF_XDP generic, no stamps", &xdp(true, StampKind::User)),
    ];
    let rounds = [(); ROUNDS].map(|()| cases.map(|(_, open)| measure(open)));
    let median = |case: usize| {
        let mut costs = rounds.map(|round| round[case]);
        costs.sort();
        costs[ROUNDS / 2]
    };
    for (case, (name, _)) in cases.iter().enumerate() {
        match median(case).zip(median(0)) {
            Some((cost, bare)) => {
                println!("{name:26} {cost:5} ns per frame  {:.2}", cost as f64 / bare as f64);
            }
            None => println!("{name:26} cannot be opened here"),
        }
    }
}
