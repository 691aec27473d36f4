//! What becomes of frames between `a` and `b` once `a` is set up. An emulated CPU may delay any
//! frame, but nothing can make one early.

use std::io::Read;
use std::time::Duration;

use tactum_core::port::{Filter, Port, SendOptions};
use tactum_core::{Instant, Nanos};
use tactum_net::{Interface, PacketPort, PortConfig};
use tactum_sys::clock::Clock;
use tactum_sys::socket::{self, SocketKind};

const EXPERIMENTAL: u16 = 0x88b5;
const CYCLE: i64 = 100_000_000;

fn port(name: &str, launch_time: bool) -> PacketPort {
    let filter = Filter::ether_type(EXPERIMENTAL);
    let config = PortConfig { clock: Clock::Tai, launch_time, filter, ..PortConfig::default() };
    PacketPort::open(&Interface::host(name).unwrap(), &config).unwrap()
}

fn frame(tag: &[u8], mark: u8) -> Vec<u8> {
    [&[0xff; 6][..], &[2; 6], tag, &EXPERIMENTAL.to_be_bytes(), &[mark; 1000]].concat()
}

/// Sends marked frames from `a` 70 ms into a cycle, and returns the marks that arrive, each with
/// the time since that cycle began.
fn arrivals(
    launch_time: bool,
    frames: impl Fn(Instant) -> Vec<(u8, SendOptions)>,
) -> Vec<(u8, Nanos)> {
    let (mut sender, mut receiver) = (port("a", launch_time), port("b", false));
    let start = Instant((Clock::Tai.now().0 / CYCLE + 1) * CYCLE);
    Clock::Tai.sleep_until(start + Nanos::from_millis(70));
    for (mark, options) in frames(start) {
        sender.queue_copy(&frame(&[], mark), options).unwrap();
    }
    let _ = sender.flush();
    Clock::Tai.sleep_until(start + Nanos::from_millis(450));
    let mut arrived = Vec::new();
    receiver.receive(64, &mut |got| arrived.push((got.frame[20], got.stamp.at - start))).unwrap();
    arrived
}

/// TsnHigh has the first 20 ms of a cycle, Rtc 40 to 60 ms, and the rest all after that.
pub fn frames_wait_for_their_gates() {
    let overtaken = (0..5).filter(|_| {
        let arrived =
            arrivals(false, |_| [5, 7, 0].map(|it| (it, SendOptions::priority(it))).into());
        assert_eq!(arrived.len(), 3, "{arrived:?}");
        for (priority, opens) in [(7, 100), (5, 140)] {
            assert!(
                arrived.iter().any(|it| it.0 == priority && it.1 >= Nanos::from_millis(opens)),
                "{arrived:?}"
            );
        }
        arrived.iter().map(|it| it.0).eq([0, 7, 5])
    });
    assert!(overtaken.count() >= 3);
}

/// The same gates, beside a queue that takes only frames with a launch time.
pub fn gates_still_move() {
    let arrived = arrivals(false, |_| [5, 0].map(|it| (it, SendOptions::priority(it))).into());
    let has_waited = |it: &(u8, Nanos)| it.0 == 5 && it.1 >= Nanos::from_millis(140);
    assert!(arrived.len() == 2 && arrived.iter().any(has_waited), "{arrived:?}");
}

/// With a lead of 30 ms. etf drops a frame that it wakes too late for.
pub fn frames_leave_at_their_launch_time() {
    let in_order = (0..5).filter(|_| {
        let arrived = arrivals(true, |start| {
            let at = |millis: u8| Some(start + Nanos::from_millis(millis.into()));
            [250, 170]
                .map(|it| (it, SendOptions { launch: at(it), ..SendOptions::priority(7) }))
                .into()
        });
        assert!(
            arrived.iter().all(|it| it.1 >= Nanos::from_millis(i64::from(it.0) - 30)),
            "{arrived:?}"
        );
        arrived.iter().map(|it| it.0).eq([170, 250])
    });
    assert!(in_order.count() >= 3);
}

/// How many of 50 frames from `b` get past the ingress filters of `a`.
pub fn admitted(tag: &[u8]) -> usize {
    let receiver = SocketKind::PACKET.open().unwrap();
    socket::bind_to_link(&receiver, Interface::host("a").unwrap().index(), Some(EXPERIMENTAL))
        .unwrap();
    socket::set_receive_timeout(&receiver, Duration::from_millis(500)).unwrap();
    let mut sender = port("b", false);
    (0..50).for_each(|_| sender.queue_copy(&frame(tag, 0), SendOptions::default()).unwrap());
    sender.flush().unwrap();
    let mut receiver = std::fs::File::from(receiver);
    std::iter::from_fn(|| receiver.read(&mut [0; 64]).ok()).count()
}
