//! The faults of the simulated wire. What all ports have in common is tested in `tactum-net`.

use tactum_core::port::{Port, PortError, SendOptions};
use tactum_core::{Instant, Nanos};
use tactum_sim::{Faults, Hub, Injected, SimConfig, SimPort};

const FRAMES: u64 = 2000;

fn drain(port: &mut SimPort) -> Vec<(Instant, Vec<u8>)> {
    let mut frames = Vec::new();
    port.receive(usize::MAX, &mut |got| frames.push((got.stamp.at, got.frame.to_vec()))).unwrap();
    frames
}

/// Sends a frame of zeroes every microsecond, with its number in the destination address.
fn run(seed: u64, faults: Faults) -> (Vec<(Instant, Vec<u8>)>, Injected) {
    let (hub, [mut a, mut b]) = Hub::link(seed, faults);
    for number in 0..FRAMES as u16 {
        hub.advance_to(Instant(1000 * i64::from(number)));
        let frame = [&number.to_be_bytes()[..], &[0; 58]].concat();
        a.queue_copy(&frame, SendOptions::default()).unwrap();
        a.flush().unwrap();
    }
    hub.advance_to(Instant::NEVER);
    (drain(&mut b), hub.injected(b.number()))
}

#[test]
fn faults_come_at_their_rates_and_are_counted() {
    let faults = Faults { loss: 0.1, duplication: 0.2, corruption: 0.05, ..Faults::NONE };
    let (frames, Injected { lost, duplicated, corrupted }) = run(1, faults);
    assert_eq!(frames.len() as u64, FRAMES - lost + duplicated);
    let flipped = frames.iter().flat_map(|(_, frame)| &frame[14..]).map(|byte| byte.count_ones());
    assert_eq!(u64::from(flipped.sum::<u32>()), corrupted);
    assert!((150..250).contains(&lost) && (300..420).contains(&duplicated), "{lost} {duplicated}");
    assert!((70..150).contains(&corrupted), "{corrupted}");
    assert_eq!(run(1, faults).0, frames);
    assert_ne!(run(2, faults).0, frames);
}

#[test]
fn jitter_reorders_within_its_bounds() {
    let (frames, _) = run(1, Faults { delay: Nanos(500), jitter: Nanos(3000), ..Faults::NONE });
    assert!(frames.is_sorted_by_key(|(at, _)| *at) && !frames.is_sorted_by_key(|(_, frame)| frame));
    for (at, frame) in frames {
        let sent = 1000 * i64::from(u16::from_be_bytes([frame[0], frame[1]]));
        assert!((500..=3500).contains(&(at.0 - sent)));
    }
}

#[test]
fn a_hub_reaches_every_port_that_is_plugged_in() {
    let hub = Hub::new(1, Faults::NONE);
    let mut ports: Vec<_> = (0..240).map(|_| hub.port(&SimConfig::default())).collect();
    hub.set_plugged(7, false);
    hub.set_faults_towards(9, Some(Faults { loss: 1.0, ..Faults::NONE }));
    let outcomes = [0, 7].map(|sender| {
        ports[sender].queue_copy(&[1; 60], SendOptions::default()).unwrap();
        ports[sender].flush().map_err(|unsent| unsent.cause)
    });
    assert_eq!(outcomes, [Ok(()), Err(PortError::LinkDown)]);
    ports.pop();
    for port in &mut ports {
        assert_eq!(drain(port).len(), usize::from(![0, 7, 9].contains(&port.number())));
    }
    assert_eq!(hub.next_arrival(), None);
}

#[test]
fn a_frame_waits_for_its_launch_time_and_is_dropped_after_it() {
    let (hub, [mut a, mut b]) = Hub::link(1, Faults::NONE);
    hub.advance_to(Instant(100));
    for launch in [99, 200] {
        let options = SendOptions { priority: 0, launch: Some(Instant(launch)), stamp: None };
        a.queue_copy(&[1; 60], options).unwrap();
    }
    a.flush().unwrap();
    assert_eq!((drain(&mut b).len(), b.next_arrival()), (0, Some(Instant(200))));
    hub.advance_to(Instant(200));
    assert_eq!((drain(&mut b).len(), a.counters().launch_missed), (1, 1));
}
