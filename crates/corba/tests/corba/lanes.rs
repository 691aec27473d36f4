//! Priorities from end to end.

use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use tactum_corba::client::Transport::Tcp;
use tactum_corba::client::{Object, Options};
use tactum_corba::exception::ExceptionKind;
use tactum_corba::ior::{Ior, PriorityModel};
use tactum_corba::priority::{CodePoint, Marking};
use tactum_corba::server::{Config, Lane, Pool};
use tactum_rt::{Scheduler, Wait};
use tactum_testkit::{eventually, need_program, need_root};

use crate::stage::{Stage, patient, plain};

fn two_lanes(bands: &[(i16, i16)]) -> Config {
    let lanes = [10_000, 20_000].map(|priority| Lane { priority, pool: Pool::default() }).into();
    Config { lanes, bands: bands.into(), ..Config::loopback() }
}

fn at(ior: &Ior, priority: i16) -> Object {
    Object::new(ior.clone(), Options { priority: Some(priority), ..patient() })
}

/// The CORBA and the native priority of the upcall.
fn served_at(ior: &Ior, priority: i16) -> Result<(i16, u8), Option<ExceptionKind>> {
    at(ior, priority).call("priority", |_| Ok(()), |reply| reply.read()).map_err(|it| it.kind())
}

#[test]
fn a_call_takes_the_lane_of_its_priority_or_band() {
    let exact = Stage::new(two_lanes(&[]));
    assert_eq!(served_at(&exact.ior, 20_000), Ok((20_000, 0)));
    assert_eq!(served_at(&exact.ior, 5000), Err(Some(ExceptionKind::Transient)));
    let banded = Stage::new(two_lanes(&[(0, 14_999), (15_000, 30_000)]));
    assert_eq!(served_at(&banded.ior, 5000), Ok((10_000, 0)));
    assert_eq!(served_at(&banded.ior, 30_000), Ok((20_000, 0)));
    assert_eq!(served_at(&banded.ior, 30_001), Err(Some(ExceptionKind::InvPolicy)));
    let declared = banded.server.adapter.activate_at(b"High", banded.probe.clone(), 20_000);
    assert_eq!(served_at(&declared.unwrap(), 5000), Ok((20_000, 0)));
}

#[test]
fn a_blocked_lane_does_not_hold_up_another() {
    let stage = Stage::new(two_lanes(&[]));
    std::thread::scope(|scope| {
        scope.spawn(|| plain(&at(&stage.ior, 10_000), "hold").unwrap());
        eventually("the low lane is held", || stage.probe.held.load(SeqCst) == 1);
        assert!(at(&stage.ior, 20_000).exists().unwrap());
        stage.probe.released.store(true, SeqCst);
    });
}

#[test]
fn the_scheduler_sees_the_priority_up_to_the_ceiling() {
    if !need_root() {
        return;
    }
    let model = Some((PriorityModel::ClientPropagated, 10_000));
    let config = Config { model, ceiling: 70, ..Config::loopback() };
    let stage = Stage::with(config, Scheduler::Fifo, Wait::Sleep);
    let served = [20_000, 5000, 32_767].map(|priority| served_at(&stage.ior, priority));
    assert_eq!(served, [Ok((20_000, 60)), Ok((5000, 15)), Ok((32_767, 70))]);
    assert_eq!(served_at(&stage.ior, -5), Err(Some(ExceptionKind::DataConversion)));
}

#[test]
fn a_shared_connection_takes_the_code_point_of_each_caller() {
    if !need_program("ss") {
        return;
    }
    let stage = Stage::new(Config::loopback());
    let marking = Marking { code_point: Some(CodePoint::ByPriority), socket_priority: None };
    let port = format!(":{}", stage.server.adapter.address().port);
    for (priority, seen) in [(32_767, "tos:0xb8"), (2000, "tos:0x20")] {
        let options = Options { priority: Some(priority), marking, transport: Tcp, ..patient() };
        assert!(Object::new(stage.ior.clone(), options).exists().unwrap());
        let sockets = Command::new("ss").args(["-Htn", "--tos", "dport", &port]).output().unwrap();
        let sockets = String::from_utf8(sockets.stdout).unwrap();
        assert!(sockets.matches("tos:").count() == 1 && sockets.contains(seen), "{sockets}");
    }
}
