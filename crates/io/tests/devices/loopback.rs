use std::time::Duration;

use tactum_io::{Devices, ErrorKind, Interrupts};
use tactum_sys::process::readable;

use crate::named;

fn is_readable(source: &dyn Interrupts, timeout: Duration) -> bool {
    readable([source.descriptor()], timeout).unwrap()[0]
}

#[test]
fn an_output_is_safe_before_and_after_and_has_one_owner() {
    let (devices, name) = (Devices::live(), named("loopback:safe"));
    let mut input = devices.input(&name).unwrap();
    let mut output = devices.output(&named("loopback:safe+active-low"), false).unwrap();
    assert!(input.is_active().unwrap());
    output.set(true).unwrap();
    assert!(!input.is_active().unwrap());
    assert_eq!(devices.output(&name, false).err().unwrap().kind, ErrorKind::Busy);
    drop(output);
    assert!(input.is_active().unwrap());
}

#[test]
fn edges_are_chosen_by_voltage_and_reported_by_state() {
    let cases = [
        ("", vec![true]),
        ("+falling", vec![false]),
        ("+active-low", vec![true]),
        ("+active-low+rising", vec![false]),
        ("+active-low+both", vec![false, true]),
    ];
    for (options, expected) in cases {
        let mut output = Devices::live().output(&named("loopback:edges"), false).unwrap();
        let mut edges =
            Devices::live().interrupts(&named(&format!("loopback:edges{options}"))).unwrap();
        [true, true, false].into_iter().try_for_each(|active| output.set(active)).unwrap();
        let seen = std::iter::from_fn(|| edges.next().unwrap()).map(|edge| edge.active);
        assert_eq!(Vec::from_iter(seen), expected, "{options}");
    }
}

#[test]
fn the_descriptor_is_readable_just_while_edges_wait_and_the_oldest_are_lost() {
    let name = named("loopback:queue");
    let mut output = Devices::live().output(&name, false).unwrap();
    let mut edges = Devices::live().interrupts(&name).unwrap();
    (0..200).try_for_each(|step| output.set(step % 2 == 0)).unwrap();
    let mut losses = Vec::new();
    while is_readable(edges.as_ref(), Duration::ZERO) {
        losses.push(edges.next().unwrap().unwrap().lost);
        edges.rearm().unwrap();
    }
    assert_eq!((losses.len(), losses[0], losses.iter().sum()), (63, 37, 37));
}

#[test]
fn no_edge_of_another_thread_goes_unaccounted() {
    const EDGES: u64 = 50_000;
    let name = named("loopback:threads+both");
    let mut edges = Devices::live().interrupts(&name).unwrap();
    let mut output = Devices::live().output(&named("loopback:threads"), false).unwrap();
    let writer = std::thread::spawn(move || (0..EDGES).try_for_each(|n| output.set(n % 2 == 0)));
    let mut accounted = 0;
    while accounted < EDGES {
        assert!(is_readable(edges.as_ref(), Duration::from_secs(30)));
        while let Some(edge) = edges.next().unwrap() {
            accounted += 1 + edge.lost;
            assert_eq!(edge.active, accounted % 2 == 1);
        }
    }
    writer.join().unwrap().unwrap();
}
