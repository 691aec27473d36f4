//! `probe.idl` through generated code, against other ORBs, their captures and tshark.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use tactum_corba::giop::Message;
use tactum_corba::ior::{IiopProfile, Ior};
use tactum_corba::naming::resolve;
use tactum_testkit::corba::{
    ON_LOOPBACK, Peer, jacorb_peer, omniorb_peer, peer_source, rustc_with_corba, succeed,
};
use tactum_testkit::{need_program, samples};

use crate::captures::messages;

fn idl() -> Option<PathBuf> {
    samples("corba").map(|folder| folder.join("probe.idl"))
}

/// Our end, `probe.rs`.
fn ours(idl: &Path) -> Command {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    Command::new(PROGRAM.get_or_init(|| {
        let [stubs, program] =
            ["probe_stubs.rs", "probe"].map(|it| Path::new(env!("CARGO_TARGET_TMPDIR")).join(it));
        fs::write(&stubs, crate::idl::read(idl.into()).to_rust(crate::idl::RUNTIME)).unwrap();
        let mut rustc = rustc_with_corba("rustc");
        succeed(
            rustc.env("PROBE_STUBS", stubs).arg(peer_source("probe.rs")).arg("-o").arg(&program),
        );
        program
    }))
}

fn both_ways(idl: &Path, theirs: impl Fn() -> Command, on_loopback: &[&str]) {
    let server = Peer::start(theirs().arg("serve").args(on_loopback));
    succeed(ours(idl).args(["call", &server.line()]));
    let server = Peer::start(ours(idl).arg("serve"));
    succeed(theirs().arg("call").args([(); 3].map(|()| server.line())));
}

#[test]
fn omniorb_calls_us_and_we_call_it_in_each_version() {
    let Some(idl) = idl() else { return };
    let Some(program) = omniorb_peer("probe", std::slice::from_ref(&idl)) else { return };
    both_ways(&idl, || Command::new(&program), &ON_LOOPBACK);
}

#[test]
fn jacorb_calls_us_and_we_call_it_in_each_version() {
    let Some(idl) = idl() else { return };
    let Some(java) = jacorb_peer("Probe", &idl) else { return };
    both_ways(&idl, java, &[]);
}

#[test]
fn the_library_starts_lanes_and_a_call_runs_in_its_own() {
    if let Some(idl) = idl() {
        succeed(ours(&idl).arg("lanes"));
    }
}

#[test]
fn a_build_script_writes_the_code_and_tells_cargo_what_it_read() {
    let (Some(idl), folder) = (idl(), tempfile::tempdir().unwrap()) else { return };
    fs::write(folder.path().join("a.idl"), "#include \"b.idl\"\nnative N;").unwrap();
    fs::write(folder.path().join("b.idl"), "typedef TYPE T;").unwrap();
    let told =
        succeed(ours(&idl).args(["build", "a.idl"]).env("OUT_DIR", ".").current_dir(&folder));
    let expected = "cargo::rerun-if-changed=a.idl\ncargo::rerun-if-changed=b.idl\ncargo::warning=a.idl:2:8: `N`";
    assert!(told.starts_with(expected), "{told}");
    assert!(
        fs::read_to_string(folder.path().join("made.rs")).unwrap().contains("pub type T = i32;")
    );
}

fn profile_of(reference: &str) -> (Ior, IiopProfile) {
    let ior = resolve(reference, &Default::default()).unwrap();
    let profile = ior.iiop_profiles().next().unwrap().unwrap();
    (ior, profile)
}

/// The captured requests go to our own server, which has the captured keys.
#[test]
fn the_captured_arguments_reach_a_servant_as_they_were_meant() {
    let Some(idl) = idl() else { return };
    let captures =
        fs::read_dir(idl.with_file_name("pcap")).unwrap().map(|entry| entry.unwrap().path());
    let captures: Vec<_> =
        captures.filter(|path| path.to_string_lossy().contains("/probe-")).collect();
    assert_eq!(captures.len(), 10);
    for capture in captures {
        let (mut keys, mut requests) = (BTreeSet::new(), Vec::new());
        for captured in messages(&capture) {
            if let (Message::Request(request), _) = Message::parse(&captured.bytes).unwrap() {
                keys.insert(request.key.to_vec());
                requests.extend_from_slice(&captured.bytes);
            }
        }
        let (folder, mut command) = (tempfile::tempdir().unwrap(), ours(&idl));
        command.arg("serve");
        for (index, key) in keys.iter().enumerate() {
            fs::write(folder.path().join(index.to_string()), key).unwrap();
            command.arg(folder.path().join(index.to_string()));
        }
        let server = Peer::start(&mut command);
        let [_, _, reference] = [(); 3].map(|()| server.line());
        let mut link =
            TcpStream::connect(("127.0.0.1", profile_of(&reference).1.address.port)).unwrap();
        link.write_all(&requests).unwrap();
        let told: Vec<_> =
            std::iter::repeat_with(|| server.line()).take_while(|line| line != "end").collect();
        let wide = capture
            .to_string_lossy()
            .contains("giop12")
            .then_some(r#"(WChar('€'), WString("A€"))"#);
        let sample = "Sample { o: 1, d: 1.5, b: true, s: -2, c: 'c', ll: 72623859790382856, f: 0.25, \
            name: \"axis\", m: Fault, g: [[1, 2, 3], [4, 5, 6]], ul: 3735928559 }";
        let others = [
            "7",
            r#"T(3, "hi")"#,
            "(5, 1.5)",
            "([], 9)",
            "([1.0, 2.0], 9)",
            r#"("any", 3735928559)"#,
            "Node { id: 1, kids: [Node { id: 2, kids: [] }] }",
            r#""café""#,
            "3",
        ];
        for expected in others.into_iter().chain([sample]).chain(wide) {
            assert!(
                told.iter().any(|line| line == expected),
                "{capture:?}: {expected} in {told:#?}"
            );
        }
        assert!(told.iter().any(|line| line == "X(9, 2.5)" || line == "X(0, 2.5)"), "{told:#?}");
    }
}

/// Passes connections on to `port`, and writes down what crosses them, as `text2pcap` reads it.
fn relay(port: u16, dump: Arc<Mutex<String>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    let pump = move |direction: char, mut from: TcpStream, mut to: TcpStream| {
        let mut buffer = [0; 16_384];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let hex: String = buffer[..count].iter().map(|byte| format!(" {byte:02x}")).collect();
            *dump.lock().unwrap() += &format!("{direction} 000000{hex}\n");
            to.write_all(&buffer[..count]).unwrap();
        }
        let _ = to.shutdown(Shutdown::Write);
    };
    std::thread::spawn(move || {
        for near in listener.incoming().take(3).map(Result::unwrap) {
            let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (direction, from, to) in [('I', &near, &far), ('O', &far, &near)] {
                let (pump, from, to) =
                    (pump.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                to.set_nodelay(true).unwrap();
                std::thread::spawn(move || pump(direction, from, to));
            }
        }
    });
    own
}

#[test]
fn tshark_decodes_what_our_client_and_server_send() {
    let Some(idl) = idl().filter(|_| need_program("tshark") && need_program("text2pcap")) else {
        return;
    };
    let (server, dump) = (Peer::start(ours(&idl).arg("serve")), Arc::<Mutex<String>>::default());
    let [_, _, reference] = [(); 3].map(|()| server.line());
    let (mut ior, mut profile) = profile_of(&reference);
    profile.address.port = relay(profile.address.port, Arc::clone(&dump));
    ior.profiles = vec![profile.to_tagged().unwrap()];
    succeed(ours(&idl).args(["call", &ior.to_string()]));

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("dump"), &*dump.lock().unwrap()).unwrap();
    let run = |line: &str| {
        let mut words = line.split(' ');
        succeed(Command::new(words.next().unwrap()).args(words).current_dir(folder.path()))
    };
    run("text2pcap -q -D -T 40000,2809 dump calls.pcap");
    let fields = "-e giop.minor_version -e giop.request_op -e giop.replystatus -e giop.exceptionid -e _ws.malformed -e _ws.expert.message";
    let decoded = run(&format!(
        "tshark -n -r calls.pcap -d tcp.port==2809,giop -Y giop||_ws.malformed -T fields {fields}"
    ));
    let rows: Vec<Vec<_>> = decoded.lines().map(|line| line.split('\t').collect()).collect();
    assert!(rows.iter().all(|row| row[4..].concat().is_empty()), "{decoded}");
    for minor in ["0", "1", "2"] {
        let has = |column: usize, text| {
            rows.iter().any(|row| row[0].starts_with(minor) && row[column].contains(text))
        };
        assert!(
            ["_set_gain", "copy", "boxed", "bulk", "note", "self"].iter().all(|it| has(1, *it)),
            "{decoded}"
        );
        assert!(has(2, "0") && has(3, "probe/Refused") && has(3, "NO_RESOURCES"), "{decoded}");
    }
}
