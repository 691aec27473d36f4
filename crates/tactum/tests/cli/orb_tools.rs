//! `orb idl`, `call`, `ior` and `names`, and the library's examples.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tactum_testkit::corba::{Peer, succeed};
use tactum_testkit::{need, samples, workspace};

use crate::support::{Place, TACTUM, list};

fn example(name: &str) -> Option<PathBuf> {
    let path = Path::new(TACTUM).with_file_name("examples").join(name);
    need(path.exists(), "`cargo build --examples`").then_some(path)
}

fn with_axis() -> Place {
    let place = Place::new();
    std::fs::copy(workspace().join("examples/corba/axis.idl"), place.path("axis.idl")).unwrap();
    place
}

#[test]
fn idl_is_compiled_and_no_other_file_is_replaced() {
    let place = with_axis();
    let expected = include_str!("../../examples/corba/axis.rs");
    assert_eq!(place.run("orb idl axis.idl").expect_status(0).stdout, expected);
    for _ in 0..2 {
        place.run("orb idl axis.idl -o axis.rs").expect_status(0);
    }
    assert_eq!(place.read("axis.rs"), expected);
    assert!(
        place.run("orb idl axis.idl -o axis.idl").expect_status(2).stderr.contains("not made by")
    );

    std::fs::create_dir(place.path("in")).unwrap();
    place.write("in/a.idl", "#include <axis.idl>\ntypedef TYPE T;\nnative N;");
    let refused = place.run("orb idl in/a.idl -I .").expect_status(2);
    assert!(refused.stderr.contains("in/a.idl:2:9: error: `TYPE` is not declared"));
    let made = place.run("orb idl in/a.idl -I. -DTYPE=plant::Mode").expect_status(0);
    assert!(made.stdout.contains("pub type T = plant::Mode;"));
    assert!(made.stderr.contains("in/a.idl:3:8: warning: `N` is left out"));
}

#[test]
fn the_examples_meet_through_a_name_and_can_be_called_from_the_shell() {
    let Some((server, client)) = example("corba_server").zip(example("corba_client")) else {
        return;
    };
    let place = with_axis();
    let names = Peer::start(&mut place.command("orb names serve --listen 127.0.0.1:0"));
    let name = format!("{}#plant/x", [names.line(), names.line()][1]);
    let server = Peer::start(Command::new(server).arg(&name));
    place.write("axis.ior", server.line());
    let said = succeed(Command::new(client).arg(&name));
    assert_eq!(said, "Status { mode: Holding, position: 0.25 }\n2 is beyond 0.5\n");

    let call = |words: &str| place.run(&format!("orb call --idl axis.idl --timeout 30s {words}"));
    assert_eq!(call(&format!("{name} move_to -0.125")).expect_status(0).stdout, "null\n");
    let state = call("axis.ior Axis::state").expect_status(0).json();
    assert_eq!(state, json!({ "mode": "HOLDING", "position": -0.125 }));
    place.write("far.json", "\u{feff}{\"position\": 3}\r\n");
    let raised = call("axis.ior move_to --arguments far.json").expect_status(1).json();
    assert_eq!(raised, json!({ "exception": "plant::OutOfRange", "members": { "limit": 0.5 } }));
    assert!(call("axis.ior move_to far").expect_status(2).stderr.contains("give a double"));
    assert!(call(&format!("{name}y state")).expect_status(2).stderr.contains("`xy` is not bound"));
    let explained = place.run(&format!("orb ior {name}")).expect_status(0).stdout;
    assert!(explained.contains("IDL:example.org/plant/Axis:1.0") && explained.contains("tactum"));
    drop(server);
    assert!(call("axis.ior state").expect_status(3).stderr.contains("fix: "));
}

#[test]
fn names_are_bound_listed_and_removed() {
    let place = Place::new();
    let service = Peer::start(&mut place.command("orb names serve --listen 127.0.0.1:0"));
    place.write("root.ior", service.line());
    let address = service.line().replace("corbaname::", "");
    let names =
        |words: &str| place.run(&format!("orb names {words} --service {address} --timeout 30s"));
    names(&format!("bind a/b.kind corbaloc::{address}/First")).expect_status(0);
    assert!(names("bind a/b.kind root.ior").expect_status(2).stderr.contains("bound already"));
    names(&format!("bind a/b.kind corbaloc::{address}/Second --replace")).expect_status(0);
    place.write("b.ior", names("resolve a/b.kind").expect_status(0).stdout);
    assert_eq!(place.result("orb ior b.ior")["profiles"][0]["iiop"]["key"], "Second");
    names("new-context a/c").expect_status(0);
    names("bind a/up root.ior --context").expect_status(0);
    assert_eq!(names("list -r").expect_status(0).stdout, "a/\na/b.kind\na/c/\na/up/\na/up/a/\n");
    assert!(names("remove-context a").expect_status(2).stderr.contains("not empty"));
    assert!(names("remove-context a/b.kind").expect_status(2).stderr.contains("not a context"));
    for words in ["remove-context a/c", "unbind a/up"] {
        names(words).expect_status(0);
    }
    let left = place.result("orb names list a --service root.ior");
    assert_eq!(left, json!([{ "name": "b.kind", "context": false }]));
    names("resolve a//b").expect_status(2);
}

#[test]
fn stored_names_outlast_a_restart_at_another_address() {
    let place = Place::new();
    let start = || {
        let mut service = place.start("orb names serve --listen 127.0.0.1:0 --store names");
        place.write("root.ior", service.first_line());
        service
    };
    let mut service = start();
    place.run("orb names bind a/b/€ root.ior --service root.ior").expect_status(0);
    service.signal("TERM");
    service.finish().expect_status(0);
    let _again = start();
    let listed = place.run("orb names list -r --service root.ior").expect_status(0);
    assert_eq!(listed.stdout, "a/\na/b/\na/b/€\n");

    let whole = std::fs::read(place.path("names")).unwrap();
    for contents in [&whole[..whole.len() - 9], b"notes"] {
        place.write("other", contents);
        place.run("orb names serve --listen 127.0.0.1:0 --store other").expect_status(2);
        assert_eq!(std::fs::read(place.path("other")).unwrap(), contents);
    }
}

#[test]
fn the_references_of_other_orbs_are_explained() {
    let Some(samples) = samples("corba") else { return };
    let place = Place::new();
    for (file, expected) in [
        ("tao-rt-bands", &["TAO", "priority 20000 at 127.0.0.1:2828", "0-14999, 15000-32767"][..]),
        ("omniorb-put-alternates", &["omniORB", "[::1]:2816", "corbaloc::1.2@127.0.0.1:2816/"]),
        ("jacorb-echo", &["JacORB", "UTF-8"]),
    ] {
        let command = format!("orb ior {}", samples.join(format!("ior/{file}.ior")).display());
        let text = place.run(&command).expect_status(0).stdout;
        assert!(expected.iter().all(|words| text.contains(words)), "{text}");
        assert_eq!(list(&place.result(&command)["profiles"])[0]["iiop"]["host"], "127.0.0.1");
    }
    assert!(place.run("orb ior IOR:0100").expect_status(2).stderr.contains("damaged"));
}
