use tactum_epics::ca::{Kind, Mask};
use tactum_testkit::epics::{Peer, Site, need_python_clients, python};

use super::plant::{DOUBLE, Plant};

fn reads_writes_subscribes_and_survives_a_restart(library: &str) {
    if !need_python_clients() {
        return;
    }
    let site = Site::new();
    let fresh = || {
        Plant::new(
            64,
            &[("x", DOUBLE, 1), ("wave", DOUBLE, 20_000), ("story", Kind::Text { size: 100 }, 1)],
        )
    };
    let plant = fresh();
    plant.record("x").metadata.lock().unwrap().units = "mm".into();
    let server = plant.serve(&site);
    let mut client =
        Peer::start(site.command(python()).args(["-c", include_str!("clients.py"), library]));
    client.await_line("ready for the restart");
    assert_eq!(plant.record("x").number(), Some(2.5));

    drop(server);
    let plant = fresh();
    plant.record("x").set(7.0, Mask::VALUE);
    let _server = plant.serve(&site);
    client.await_line("survived");
    assert_eq!(plant.record("x").number(), Some(8.0));
}

#[test]
fn pyepics_reads_writes_subscribes_and_survives_a_restart() {
    reads_writes_subscribes_and_survives_a_restart("pyepics");
}

#[test]
fn caproto_reads_writes_subscribes_and_survives_a_restart() {
    reads_writes_subscribes_and_survives_a_restart("caproto");
}
