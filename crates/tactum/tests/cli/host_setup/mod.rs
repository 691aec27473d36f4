//! `tsn setup` and `tsn time`. Whatever changes a host runs in a namespace of its own or in the guest.

mod guest;
mod plans;
mod time;
mod traffic;
mod tune;

use std::process::Command;

use tactum_testkit::{need, need_program};

use crate::support::{Place, TACTUM, run};

const VETH: &str =
    "ip link add name a numtxqueues 4 numrxqueues 4 type veth peer name b numtxqueues 4 numrxqueues 4
ip link set dev a addrgenmode none up; ip link set dev b addrgenmode none up";

/// Runs a script beside the veth pair `a` and `b`, and returns whether that was possible. The user
/// namespace gives no power over this host or its clock, and the script's children end with it.
fn in_namespace(place: &Place, script: &str) -> bool {
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["-Urnpf", "--mount-proc", "--kill-child"]).current_dir(place.path(""));
        command
    };
    let possible = need_program("ip")
        && need_program("unshare")
        && need(run(unshare().arg("true")).status == Some(0), "user namespaces");
    if possible {
        let script = format!("{VETH}\n{script}");
        run(unshare().args(["timeout", "100", "sh", "-ec", &script]).env("tactum", TACTUM))
            .expect_status(0);
    }
    possible
}

fn json(place: &Place, name: &str) -> serde_json::Value {
    serde_json::from_str(&place.read(name)).unwrap()
}
