//! The virtual wire on the real kernel.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use tactum_net::{SocketKind, VirtualWire, WireConfig, WireEnd};
use tactum_sys::socket::{bind_to_link, set_receive_timeout};
use tactum_testkit::{is_root, need, need_program, need_root};

const PATIENCE: Duration = Duration::from_secs(30);

/// A refusal is a skip only where `unshare` is refused too.
fn wire(config: &WireConfig) -> Option<[WireEnd; 2]> {
    match VirtualWire::create(config) {
        Ok(wire) => Some(wire.ends),
        Err(refusal) => {
            let unshare = Command::new("unshare").args(["-Urn", "true"]).output();
            assert!(!unshare.is_ok_and(|output| output.status.success()), "{refusal}");
            let _ = need(false, &format!("network namespaces ({})", refusal.cause));
            None
        }
    }
}

fn tap(end: &WireEnd) -> File {
    let socket = end.socket(SocketKind::PACKET).unwrap();
    bind_to_link(&socket, end.index(), None).unwrap();
    set_receive_timeout(&socket, PATIENCE).unwrap();
    socket.into()
}

#[test]
fn the_first_frame_crosses_in_either_direction() {
    for (from, to) in [(0, 1), (1, 0)].repeat(5) {
        let Some(ends) = wire(&WireConfig::default()) else { return };
        let (mut sender, mut receiver) = (tap(&ends[from]), tap(&ends[to]));
        let frame = [&ends[to].mac()[..], &ends[from].mac(), &[0x88, 0xab], &[7; 46]].concat();
        sender.write_all(&frame).unwrap();
        let mut seen = [0; 100];
        let len = receiver.read(&mut seen).unwrap();
        assert_eq!(seen[..len], frame);
    }
}

#[test]
fn udp_crosses_the_link_and_nothing_else_does() {
    let Some([a, b]) = wire(&WireConfig::default()) else { return };
    let mut tap = tap(&b);
    let (sender, receiver) = (a.udp(0).unwrap(), b.udp(4840).unwrap());
    receiver.set_read_timeout(Some(PATIENCE)).unwrap();
    sender.send_to(b"hello", (b.address(), 4840)).unwrap();
    let mut seen = [0; 100];
    assert_eq!(receiver.recv_from(&mut seen).unwrap(), (5, sender.local_addr().unwrap()));
    let len = tap.read(&mut seen).unwrap();
    assert_eq!(seen[..14], [&b.mac()[..], &a.mac(), &[0x08, 0]].concat());
    assert!(seen[..len].ends_with(b"hello"));
    // IPv6 would check its address for duplicates within a second.
    set_receive_timeout(&tap, Duration::from_millis(1200)).unwrap();
    assert_eq!(tap.read(&mut seen).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn the_caller_keeps_its_namespaces_and_its_descriptors() {
    let ours = || ["net", "user"].map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).ok());
    let before = ours();
    let (mut reader, writer) = std::io::pipe().unwrap();
    let Some([end, _]) = wire(&WireConfig::default()) else { return };
    assert_eq!(ours(), before);
    assert!(!fs::read_to_string("/proc/self/net/dev").unwrap().contains(end.name()));
    // This would block if the wire's process had kept its copy.
    drop(writer);
    assert_eq!(reader.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_refused_socket_or_setting_is_an_error() {
    let Some([end, _]) = wire(&WireConfig::default()) else { return };
    assert!(end.socket(SocketKind::new(-1, 0, 0)).is_err());
    assert!(end.udp(0).is_ok());
    let error = VirtualWire::create(&WireConfig { mtu: 1, ..WireConfig::default() }).unwrap_err();
    assert!(error.fix.contains("MTU"), "{error}");
}

#[test]
fn iproute2_sees_what_was_asked_for() {
    if !(need_root() && need_program("ip") && need_program("nsenter")) {
        return;
    }
    let mut config = WireConfig { mtu: 4000, queues: 4, prefix_len: 30, ..WireConfig::default() };
    config.ends[1].name = "plant".into();
    let Some([_, end]) = wire(&config) else { return };
    let namespace =
        format!("--net=/proc/{}/fd/{}", std::process::id(), end.namespace().as_raw_fd());
    let show = [&namespace, "ip", "-details", "address", "show", "plant"];
    let shown = String::from_utf8(Command::new("nsenter").args(show).output().unwrap().stdout);
    let shown = shown.unwrap();
    let index = format!("{}: plant", end.index());
    for fact in [&index, "state UP", "mtu 4000", "numtxqueues 4", "inet 198.18.0.2/30", "veth"] {
        assert!(shown.contains(fact), "no `{fact}` in {shown}");
    }
    assert!(shown.contains("ether 02:00:00:00:00:02") && !shown.contains("inet6"), "{shown}");
}

#[test]
fn an_ordinary_user_gets_a_wire_too() {
    if !is_root() {
        // Then the other tests have just shown it.
        return;
    }
    let mut tests = Command::new("/proc/self/exe");
    let output = tests.arg("crosses").uid(65534).gid(65534).current_dir("/").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    std::io::stderr().write_all(&output.stderr).unwrap();
    assert!(report.contains("ok. 2 passed"), "{report}");
}
