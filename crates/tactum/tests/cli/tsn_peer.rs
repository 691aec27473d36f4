//! Each of our ends against the other end of the real RTC-Testbench.
//!
//! `TACTUM_RTC_TESTBENCH=FOLDER cargo test -p tactum --test cli tsn_peer`, as root. The machine
//! may stall, so frames may be late.

mod stage;

use std::path::PathBuf;

use tactum_core::Nanos;
use tactum_testkit::{built_peer, eventually, need_program, need_root};
use tactum_tsn::scenario::Role;

use crate::namespace::Process;
use crate::support::{Place, TACTUM, number};
use stage::{PEER, PROFINET, Program, Stage, Traffic};

/// Of each class, before a run may end.
const BURSTS: u32 = 25;
const CIPHERS: [(&str, usize); 3] =
    [("AES128-GCM", 16), ("AES256-GCM", 32), ("CHACHA20-POLY1305", 32)];

/// The peer, and the machine for this test alone.
fn peer() -> Option<(PathBuf, Place)> {
    let folder = built_peer(PEER).filter(|_| need_root() && need_program("nsenter"))?;
    Some((folder, Place::new()))
}

/// Slow enough for a debug build, and for the peer's small socket buffers to outlast a stall.
fn traffic(classes: &[&'static str], xdp: bool, more: String) -> Traffic {
    Traffic {
        cycle: Nanos::from_millis(10),
        burst_period: Nanos::from_millis(20),
        interval: Nanos::from_millis(100),
        classes: classes.iter().copied().zip([3, 2, 4, 2, 1, 1, 2, 1]).collect(),
        xdp,
        more,
    }
}

/// Lets frames return, ends both programs, and checks that neither log has a complaint.
fn exchange(traffic: &Traffic, reference: &mut Process, mirror: &mut Process) -> [Option<i32>; 2] {
    eventually("frames of every class have returned", || {
        assert!(reference.id().and(mirror.id()).is_some(), "an end has died");
        traffic.classes.iter().all(|(class, frames)| {
            let received = |end: &Process| end.logged(&format!("{class}Received"));
            received(reference).min(received(mirror)) >= f64::from(BURSTS * frames)
        })
    });
    let statuses = [reference.stop(), mirror.stop()];
    for log in [reference.read("log"), mirror.read("log")] {
        let complaints: Vec<_> = log.lines().filter(|line| !line.contains("[INFO]")).collect();
        assert!(complaints.is_empty(), "{}", complaints.join("\n"));
    }
    statuses
}

/// Our reference against their mirror and the reverse. Returns what our ends logged last.
fn both_ways(peer: &std::path::Path, traffic: &Traffic) -> [Vec<(String, String)>; 2] {
    [Role::Reference, Role::Mirror].map(|our_role| {
        println!("our {our_role}, AF_XDP {}", traffic.xdp);
        let stage = Stage::new(peer, traffic);
        let program = |role| if role == our_role { Program::Tactum("") } else { Program::Peer };
        let mut mirror = stage.start(Role::Mirror, program(Role::Mirror));
        let mut reference = stage.start(Role::Reference, program(Role::Reference));
        exchange(traffic, &mut reference, &mut mirror);

        let ours = if our_role == Role::Reference { reference } else { mirror };
        let run = ours.run();
        let counter = |name: &str| number(&run["counters"][name]);
        for name in ["lost", "damaged", "unauthentic", "duplicated", "reordered", "foreign"] {
            assert_eq!(counter(name), 0, "{name} in {:#}", run["counters"]);
        }
        for (class, frames) in &traffic.classes {
            assert!(counter(&format!("{class}.received")) >= i64::from(BURSTS * frames));
        }
        let limitations = run["limitations"].to_string();
        assert!(!limitations.contains("AF_XDP"), "{limitations}");
        ours.statistics()
    })
}

fn over_both_sockets(classes: &[&'static str], more: &str) {
    let Some((peer, _place)) = peer() else { return };
    for xdp in [false, true] {
        both_ways(&peer, &traffic(classes, xdp, more.into()));
    }
}

#[test]
fn all_eight_profinet_classes_return() {
    over_both_sockets(&PROFINET, "");
}

#[test]
fn generic_layer_2_frames_return() {
    over_both_sockets(&["GenericL2"], "GenericL2EtherType: 0xb62c\n");
}

/// The four classes that can be secured, with the ciphers in turn.
fn secured(mode: &str) -> String {
    let keys = |(class, (cipher, key_length)): (&&str, &(&str, usize))| {
        let key = &format!("{class}0123456789abcdefghijklmnopqrstuv")[..*key_length];
        format!(
            "{class}SecurityMode: {mode}\n{class}SecurityAlgorithm: {cipher}\n\
             {class}SecurityKey: {key}\n{class}SecurityIvPrefix: 012345\n"
        )
    };
    PROFINET[..4].iter().zip(CIPHERS.iter().cycle()).map(keys).collect()
}

#[test]
fn frames_authenticated_with_each_cipher_return() {
    over_both_sockets(&PROFINET[..4], &secured("AO"));
}

#[test]
fn frames_encrypted_with_each_cipher_return() {
    over_both_sockets(&PROFINET[..4], &secured("AE"));
}

/// Shows that the other tests' silence means something.
#[test]
fn another_key_is_noticed_at_both_ends() {
    let Some((peer, _place)) = peer() else { return };
    let stage = Stage::new(&peer, &traffic(&PROFINET[..1], false, secured("AE")));
    let mirror = stage.start(Role::Mirror, Program::Peer);
    let key = "TsnHighSecurityKey: not-the-same-key\n";
    let mut ours =
        stage.start_binary(Role::Reference, TACTUM.as_ref(), "tsn reference --json", key);
    let complains = |end: &Process| end.read("log").contains("Not authentificated and decrypted");
    eventually("both ends complain", || complains(&mirror) && complains(&ours));
    assert_eq!(ours.stop(), Some(1));
    assert!(number(&ours.run()["counters"]["unauthentic"]) > 0);
}

fn pointer_chasing(peer: &std::path::Path) -> String {
    let library = peer.join("tests/workloads/pointer_chasing/pointer_chasing.so");
    let keys = [
        ("Enabled", "true"),
        ("File", library.to_str().unwrap()),
        ("SetupFunction", "ptr_chase_setup"),
        ("SetupArguments", "\"0x20000 0x20000\""),
        ("Function", "run_ptr_chasing"),
        ("TeardownFunction", "ptr_chase_teardown"),
        ("ThreadCpu", &stage::cpu_of(Role::Mirror).to_string()),
        ("ThreadPriority", "60"),
    ];
    keys.map(|(key, value)| format!("TsnHighRxWorkload{key}: {value}\n")).concat()
}

#[test]
fn the_peers_example_workload_runs_at_both_of_our_ends() {
    let Some((peer, _place)) = peer() else { return };
    for fields in both_ways(&peer, &traffic(&PROFINET[..1], false, pointer_chasing(&peer))) {
        let longest = fields.iter().find(|(name, _)| name == "TsnHighRxWorkloadMax");
        // No machine follows 8,192 pointers in less than a microsecond.
        assert!(longest.is_some_and(|(_, time)| time != "0 [us]"), "{fields:?}");
    }
}

/// The last line of statistics, with `0` for each whole part of a number and `9` for each decimal.
fn shape(end: &Process) -> Vec<String> {
    let log = end.read("log");
    let line = log.lines().rfind(|line| line.ends_with(" | ")).unwrap();
    let field = |field: &str| {
        let (mut shape, mut decimals) = (String::new(), false);
        for character in field.replace("=-", "=").chars() {
            match character {
                '0'..='9' if decimals => shape.push('9'),
                '0'..='9' if shape.ends_with('0') => {}
                '0'..='9' => shape.push('0'),
                other => {
                    decimals = other == '.';
                    shape.push(other);
                }
            }
        }
        shape
    };
    line.split(" | ").map(field).collect()
}

#[test]
fn under_the_peers_names_we_take_its_flags_and_write_its_log_line() {
    let Some((peer, place)) = peer() else { return };
    let traffic = traffic(&PROFINET, false, pointer_chasing(&peer));
    let [we_lead, they_lead] = [Role::Reference, Role::Mirror].map(|our_role| {
        let (stage, name) = (Stage::new(&peer, &traffic), place.path(&our_role.to_string()));
        std::os::unix::fs::symlink(TACTUM, &name).unwrap();
        let start = |role| match role == our_role {
            true => stage.start_binary(role, &name, "", ""),
            false => stage.start(role, Program::Peer),
        };
        let (mut mirror, mut reference) = (start(Role::Mirror), start(Role::Reference));
        assert_eq!(exchange(&traffic, &mut reference, &mut mirror), [Some(0); 2]);
        // The schedule fixes the shortest round trip at one and a half cycles, whoever measures.
        let cycles = reference.logged("TsnHighRttMin") * 1e3 / traffic.cycle.0 as f64;
        assert!((0.4..2.0).contains(&cycles), "{cycles}");
        [shape(&reference), shape(&mirror)]
    });
    assert_eq!(we_lead[0], they_lead[0]);
    assert_eq!(they_lead[1], we_lead[1]);

    for role in ["reference", "mirror"] {
        let [ours, theirs] = [place.path(role), peer.join("build").join(role)].map(|binary| {
            let run = |flags: &[&str]| {
                crate::support::run(std::process::Command::new(&binary).args(flags))
            };
            let flags: [&[&str]; 5] =
                [&[], &["-h"], &["--help"], &["--version"], &["--config=absent.yaml"]];
            (run(&["-V"]).stdout, flags.map(|flags| run(flags).status))
        });
        assert!(ours.0.starts_with(theirs.0.split('"').next().unwrap()), "{ours:?} {theirs:?}");
        assert_eq!(ours.1, theirs.1);
    }
}
