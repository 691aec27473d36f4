//! One suite for every implementation of `Port`.

use tactum_core::Nanos;
use tactum_core::port::{Filter, PortError, Rule, SendOptions, Tagging, Unsent};
use tactum_net::PortConfig;
use tactum_sys::clock::Clock;
use tactum_testkit::eventually;

use crate::rig::{Maker, PLAIN, collect, frame, numbered, send, stamped};

macro_rules! suite {
    ($($maker:ident),*: $tests:tt) => { $(suite!(@one $maker $tests);)* };
    (@one $maker:ident [$($test:ident),*]) => {
        mod $maker {
            $(#[test] fn $test() { let _ = super::$test(crate::rig::$maker); })*
        }
    };
}

suite!(simulated, packet, xdp_native, xdp_generic, xdp_busy_poll, captured: [
    frames_cross_whole_and_in_order,
    the_filter_admits_what_its_rules_say,
    what_does_not_fit_is_refused_or_counted,
    timestamps_are_on_the_ports_clock,
    a_link_may_go_down_and_return,
    nothing_is_lost_or_allocated_in_a_stall
]);

fn frames_cross_whole_and_in_order(make: Maker) -> Option<()> {
    let config = PortConfig { batch: 100, ..PortConfig::default() };
    let mut rig = make([&config; 2])?;
    let mut frames: Vec<_> = (0..95).map(|number| numbered(number, 60 + 15 * number)).collect();
    frames.extend([
        numbered(0, 1514),
        frame(&[0x81, 0, 0xd0, 100, 0x88, 0x92], 1518),
        frame(&[0x81, 0, 0, 0, 0x88, 0x92], 64),
        frame(&[0x88, 0xa8, 0, 7, 0x81, 0, 0, 9, 0x88, 0x92], 64),
        frame(&[0x88, 0xab], 14),
    ]);
    rig.a.queue_copy(&numbered(99, 60), SendOptions::default()).unwrap();
    rig.a.discard();
    for (number, frame) in (0..).zip(&frames) {
        rig.a.queue_copy(frame, SendOptions::priority(number / 7 % 8)).unwrap();
    }
    rig.a.warm_up();
    let mut queued = Vec::new();
    rig.a.for_each_queued(&mut |frame| queued.push(frame.to_vec()));
    assert_eq!(queued, frames);
    assert_eq!(rig.b.receive(1, &mut |_| ()), Ok(0));
    rig.a.flush().unwrap();
    assert_eq!(rig.b.receive(0, &mut |_| ()), Ok(0));
    let mut first = |got: tactum_core::port::Received| assert_eq!(got.frame, frames[0]);
    eventually("one frame arrives", || rig.b.receive(1, &mut first) == Ok(1));
    assert_eq!(collect(&mut *rig.b, 99), frames[1..]);
    send(&mut *rig.b, &frames[..1]);
    assert_eq!(collect(&mut *rig.a, 1), frames[..1]);
    let counted = [rig.a.counters(), rig.b.counters()].map(|c| (c.sent, c.received, c.dropped));
    assert_eq!(counted, [(100, 1, 0), (1, 100, 0)]);
    Some(())
}

fn the_filter_admits_what_its_rules_say(make: Maker) -> Option<()> {
    let filter = Filter::AnyOf(vec![
        Rule::new(0x8892).field(200, 0..=0xffff),
        Rule::new(0x8892).tagging(Tagging::Vid(100)).field(0, 0x0100..=0x01ff),
        Rule::new(0x8892).tagging(Tagging::Vid(0)).field(0, 0x8000..=0xbbff),
        Rule::new(0x88ab).tagging(Tagging::Untagged),
        Rule::new(0xb62c).tagging(Tagging::Tagged),
        Rule::new(0x88b5),
    ]);
    let config = PortConfig { filter, batch: 1024, backlog: 1024, ..PortConfig::default() };
    let mut rig = make([&config; 2])?;
    let tags: [&[u8]; 5] = [
        &[],
        &[0x81, 0, 0xc0, 100],
        &[0x81, 0, 0, 101],
        &[0x81, 0, 0x80, 0],
        &[0x88, 0xa8, 0, 100],
    ];
    let mut frames = Vec::new();
    for tag in tags {
        for ether_type in [0x8892u16, 0x88ab, 0xb62c, 0x88cc, 0x88b5] {
            for id in [0x00ffu16, 0x0100, 0x01ff, 0x0200, 0x8000, 0xbbff, 0xbc00] {
                let rest = [tag, &ether_type.to_be_bytes(), &id.to_be_bytes()].concat();
                frames.extend([60, 215, 216].map(|len| frame(&rest, len + tag.len())));
            }
        }
    }
    frames.push(numbered(0, 60));
    send(&mut *rig.a, &frames);
    frames.retain(|frame| config.filter.admits(frame));
    assert_eq!(frames.len(), 28 + 4 + 4 + 21 + 63 + 84 + 1);
    assert_eq!(collect(&mut *rig.b, frames.len()), frames);
    Some(())
}

fn what_does_not_fit_is_refused_or_counted(make: Maker) -> Option<()> {
    let small = PortConfig { max_frame_len: 100, batch: 2, backlog: 8, ..PortConfig::default() };
    let mut rig = make([&PortConfig::default(), &small])?;
    assert_eq!(rig.b.queue(101, PLAIN), Err(PortError::TooLong { len: 101, max: 100 }));
    assert_eq!(rig.b.queue(13, PLAIN), Err(PortError::TooShort { len: 13 }));
    let queued = [(); 3].map(|()| rig.b.queue_copy(&numbered(0, 100), PLAIN));
    assert_eq!(queued, [Ok(()), Ok(()), Err(PortError::Full)]);
    rig.b.flush().unwrap();
    assert_eq!(collect(&mut *rig.a, 2).len(), 2);

    let tagged = frame(&[0x81, 0, 0, 1, 0x88, 0x92], 101);
    send(&mut *rig.a, &[numbered(1, 1000), tagged, numbered(2, 100)]);
    assert_eq!(collect(&mut *rig.b, 1), [numbered(2, 100)]);
    assert_eq!(rig.b.counters().dropped, 2);
    (0..10).for_each(|_| send(&mut *rig.a, &vec![numbered(3, 60); 50]));
    eventually("every frame is received or counted", || {
        rig.b.receive(usize::MAX, &mut |_| ()).unwrap();
        let counters = rig.b.counters();
        counters.received + counters.dropped == 503
    });
    assert!(rig.b.counters().received > 8 && rig.b.counters().dropped > 2);
    Some(())
}

fn timestamps_are_on_the_ports_clock(make: Maker) -> Option<()> {
    for clock in [Clock::Monotonic, Clock::Tai] {
        let config = PortConfig { clock, ..PortConfig::default() };
        let mut rig = make([&config; 2])?;
        // The offset between two clocks is only known as well as they can be read.
        let slack = Nanos::from_micros(100);
        let before = (rig.now)() - slack;
        for stamp in [None, Some(70), None, Some(u64::MAX), Some(5)] {
            rig.a.queue_copy(&numbered(0, 60), SendOptions { stamp, ..PLAIN }).unwrap();
        }
        rig.a.flush().unwrap();
        let mut sent = Vec::new();
        eventually("the timestamps return", || {
            rig.a.transmit_stamps(&mut |token, stamp| sent.push((token, stamp)));
            sent.len() >= 3
        });
        let received = stamped(&mut *rig.b, 5);
        let span = before..(rig.now)() + slack;
        assert_eq!(sent.iter().map(|(token, _)| *token).collect::<Vec<_>>(), [70, u64::MAX, 5]);
        assert!(sent.iter().all(|(_, stamp)| span.contains(&stamp.at)), "{sent:?} {span:?}");
        assert!(
            received.iter().all(|(_, stamp)| span.contains(&stamp.at)),
            "{received:?} {span:?}"
        );
    }
    Some(())
}

fn a_link_may_go_down_and_return(make: Maker) -> Option<()> {
    let mut rig = make([&PortConfig::default(); 2])?;
    assert!(rig.a.link_is_up());
    (rig.set_link)(false);
    assert!(!rig.a.link_is_up());
    for stamp in [None, Some(1)] {
        rig.a.queue_copy(&numbered(1, 60), SendOptions { stamp, ..PLAIN }).unwrap();
    }
    assert_eq!(rig.a.flush(), Err(Unsent { frames: 2, cause: PortError::LinkDown }));
    assert!(matches!(rig.a.receive(1, &mut |_| ()), Ok(0) | Err(PortError::LinkDown)));
    rig.b.queue_copy(&numbered(1, 60), PLAIN).unwrap();
    assert!(matches!(rig.b.flush(), Ok(()) | Err(Unsent { frames: 1, .. })));
    (rig.set_link)(true);
    eventually("the link is up", || rig.a.link_is_up() && rig.b.link_is_up());
    // The kernel shows the carrier a moment before it lets frames through.
    eventually("frames cross again", || {
        let fresh = numbered(2, 60);
        rig.a.queue_copy(&fresh, SendOptions { stamp: Some(2), ..PLAIN }).unwrap();
        rig.b.queue_copy(&fresh, PLAIN).unwrap();
        let _ = (rig.a.flush(), rig.b.flush());
        for port in [&mut rig.a, &mut rig.b] {
            port.receive(usize::MAX, &mut |got| assert_eq!(got.frame, fresh)).unwrap();
        }
        rig.a.counters().received > 0 && rig.b.counters().received > 0
    });
    let mut tokens = Vec::new();
    rig.a.transmit_stamps(&mut |token, _| tokens.push(token));
    assert!(!tokens.is_empty() && tokens.iter().all(|&token| token == 2), "{tokens:?}");
    assert!(rig.a.counters().unsent >= 2);
    Some(())
}

/// The receiver sleeps through 100 cycles of 256 frames, twice, so that its ring wraps.
fn nothing_is_lost_or_allocated_in_a_stall(make: Maker) -> Option<()> {
    let receiver = PortConfig::for_traffic(256, 128, Nanos::from_millis(1));
    let mut rig = make([&PortConfig { backlog: 1, ..receiver.clone() }, &receiver])?;
    let (template, mut sent, mut received) = (numbered(0, 128), 0u32, 0u32);
    let allocations = tactum_sys::allocator::allocations_in(|| {
        for cycle in 1..=200 {
            for index in 0..256 {
                let options = SendOptions { stamp: (index == 0).then_some(cycle), ..PLAIN };
                let buffer = rig.a.queue(128, options).unwrap();
                buffer.copy_from_slice(&template);
                buffer[14..18].copy_from_slice(&sent.to_be_bytes());
                sent += 1;
            }
            rig.a.flush().unwrap();
            rig.a.transmit_stamps(&mut |token, _| assert!(token <= cycle));
            if cycle % 100 == 0 {
                eventually("all frames arrive", || {
                    let mut check = |got: tactum_core::port::Received| {
                        assert_eq!(got.frame[14..18], received.to_be_bytes());
                        received += 1;
                    };
                    rig.b.receive(usize::MAX, &mut check).unwrap();
                    received == sent
                });
            }
        }
        assert!(rig.b.counters().dropped == 0 && rig.b.link_is_up());
    });
    assert_eq!(allocations, Some(0));
    Some(())
}
