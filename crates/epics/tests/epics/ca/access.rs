use std::sync::Mutex;

use tactum_config::Source;
use tactum_epics::ca::wire::{Command, status};
use tactum_epics::ca::{AccessRules, Mask, ServerConfig};
use tactum_testkit::epics::{Site, need_base};

use super::plant::{Plant, config};
use super::raw::{DBR_DOUBLE, Raw};

const RULES: &str = r#"
UAG(operators) { ann }
HAG(consoles) { BENCH }
ASG(DEFAULT) {
    RULE(1, READ)
    RULE(0, WRITE, TRAPWRITE) { UAG(operators) HAG(consoles) }
}
ASG(secret) { RULE(1, READ) { UAG(operators) } }
ASG(gated) {
    INPA(permit)
    RULE(1, WRITE) { CALC("A = 1") }
}
"#;

fn guarded(site: &Site) -> ServerConfig {
    ServerConfig {
        rules: Some(AccessRules::parse(&Source::new("rules", RULES)).unwrap()),
        ..config(site)
    }
}

#[test]
fn the_rules_grant_what_they_grant_in_soft_ioc() {
    if !need_base() {
        return;
    }
    let names = ["permit", "secret", "gated"];
    let (folder, sites) = (tempfile::tempdir().unwrap(), [Site::new(), Site::new()]);
    let [rules, database] = ["rules.acf", "x.db"].map(|name| folder.path().join(name));
    std::fs::write(&rules, RULES).unwrap();
    std::fs::write(
        &database,
        names.map(|name| format!("record(ao, {name}) {{ field(ASG, {name}) }}\n")).concat(),
    )
    .unwrap();
    let _ioc = sites[0].soft_ioc(&["-a".as_ref(), &*rules, "-d".as_ref(), &database]);
    let _server = Plant::of_doubles(&names).serve_with(guarded(&sites[1]));
    for (user, name) in ["ann", "bob"].into_iter().flat_map(|user| names.map(|name| (user, name))) {
        let [theirs, ours] = sites.each_ref().map(|site| {
            let mut client = Raw::connect_as(site.port, user);
            let (rights, channel) = client.try_open(name).unwrap();
            (
                rights,
                client.read(channel.p2, DBR_DOUBLE, 1),
                client.write(channel.p2, DBR_DOUBLE, 1, &[0; 8]),
            )
        });
        assert_eq!(theirs, ours, "{user}, {name}");
    }
}

#[test]
fn rights_follow_an_input_here_or_on_another_server() {
    for local in [true, false] {
        let site = Site::new();
        let (permits, plant) = (
            Plant::of_doubles(&["permit"]),
            Plant::of_doubles(&["gated", "permit"][..1 + usize::from(local)]),
        );
        let _servers = (plant.serve_with(guarded(&site)), permits.serve(&site));
        let permit = if local { plant.record("permit") } else { permits.record("permit") };
        let mut client = Raw::connect(site.port);
        let sid = client.open("gated");
        assert_eq!(client.subscribe(sid, 1, Mask::VALUE).header.p1, status::NO_READ_ACCESS);
        plant.record("gated").set(5.0, Mask::VALUE);

        permit.set(1.0, Mask::VALUE);
        assert_eq!(client.expect(Command::ACCESS_RIGHTS).header.p2, 3);
        assert_eq!(client.updates_until((1, 5.0)).len(), 1);
        permit.set(0.0, Mask::VALUE);
        assert_eq!(client.expect(Command::ACCESS_RIGHTS).header.p2, 0);
        let last = client.expect(Command::EVENT_ADD);
        assert_eq!((last.header.p1, last.double()), (status::NO_READ_ACCESS, 0.0));
        assert_eq!(client.write(sid, DBR_DOUBLE, 1, &[0; 8]), status::NO_WRITE_ACCESS);
    }
}

#[test]
fn a_trapped_write_is_logged() {
    static LOG: Mutex<String> = Mutex::new(String::new());
    let site = Site::new();
    let config = ServerConfig { log: |line| LOG.lock().unwrap().push_str(line), ..guarded(&site) };
    let (_server, mut client) =
        (Plant::of_doubles(&["x"]).serve_with(config), Raw::connect_as(site.port, "ann"));
    let sid = client.open("x");
    assert_eq!(client.write(sid, DBR_DOUBLE, 1, &2.5_f64.to_be_bytes()), status::OK);
    let log = LOG.lock().unwrap();
    assert!(
        log.starts_with("ann@bench (127.0.0.1:") && log.ends_with(") writes 2.5 to x.VAL"),
        "{log}"
    );
}
