//! EPICS's files, and Channel Access in both directions.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use tactum_core::{Instant, Nanos, text};
use tactum_epics::ca::fuzzing::Hearer;
use tactum_epics::ca::wire::{Command, Header, Message, status};
use tactum_epics::ca::{AccessRules, ClientConfig, Server, ServerConfig};
use tactum_epics::calc::{self, Machine};
use tactum_epics::db::{Database, Loader, Moment, NoPlant, Scanner};

use crate::Seeds;
use crate::input::{Folder, accepted, assert_printable, joined, names_a_device, source, split};
use crate::seeds::{example, texts};

/// One of each type of record, linked.
const RECORDS: &str = include_str!("records.db");

/// A client that searches nowhere, and registers with a socket of ours.
fn lonely_client() -> ClientConfig {
    static REPEATER: LazyLock<UdpSocket> =
        LazyLock::new(|| UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port"));
    let usual = ClientConfig::from_variables(&quiet).expect("sound settings");
    let repeater_port = REPEATER.local_addr().expect("an address").port();
    ClientConfig { search: Vec::new(), repeater_port, ..usual }
}

fn quiet(variable: &str) -> Option<String> {
    variable.contains("_AUTO_").then(|| "NO".into())
}

struct Ioc {
    database: Arc<Database>,
    names: Vec<String>,
    scanners: Vec<Scanner>,
    now: Instant,
}

impl Ioc {
    fn start(loader: Loader) -> Option<Self> {
        let loaded = loader.finish(&mut NoPlant, true);
        let findings = loaded.as_ref().map_or_else(|found| found, |loaded| &loaded.findings);
        assert_printable(&findings.diagnostics.to_string());
        findings.lacks.iter().for_each(|lack| assert_printable(&lack.to_string()));
        // Large arrays are a user's right, and would only slow the fuzzer down.
        let loaded = loaded.ok().filter(|loaded| loaded.memory().0 < 4 << 20)?;
        let names = loaded.records().map(|(name, _)| name.into()).collect();
        let now = Instant(0);
        let (database, scanners) =
            loaded.start(lonely_client(), Moment { now, wall: now }, &mut NoPlant).ok()?;
        Some(Self { database: database.into(), names, scanners, now })
    }

    fn of(text: &str) -> Option<Self> {
        let mut loader = Loader::default();
        loader.load_text("a.db", text, "P=a:,R=b,M=$(P)c");
        Self::start(loader)
    }

    fn step(&mut self) {
        self.now = self.now + Nanos::from_millis(100);
        let moment = Moment { now: self.now, wall: self.now };
        for scanner in &mut self.scanners {
            if scanner.period().is_some() {
                scanner.scan(moment, &mut NoPlant);
            }
            scanner.serve(moment, &mut NoPlant);
        }
    }

    fn exercise(mut self) {
        for (field, value) in [("PROC", "1"), ("VAL", "3")] {
            self.names
                .iter()
                .for_each(|name| _ = self.database.put(&format!("{name}.{field}"), value));
            self.step();
        }
        self.names.iter().for_each(|name| _ = self.database.get(name));
    }
}

pub fn epics_database(input: &[u8]) -> bool {
    !names_a_device(input) && Ioc::of(&text::decode(input)).map(Ioc::exercise).is_some()
}

pub fn database_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let pairs = RECORDS.lines().map(|line| format!("record(ao, o)\n{line}").into_bytes());
    [texts(&[RECORDS]), pairs.collect(), seeds.files(&["epics"], &["db", "template"])].concat()
}

/// A start-up script, and then the substitutions, template and access file that it may name.
pub fn epics_script(input: &[u8]) -> bool {
    if names_a_device(input) {
        return false;
    }
    let (folder, mut loader) = (Folder::new(), Loader::default());
    let names = ["st.cmd", "a.substitutions", "a.db", "a.acf"];
    names.iter().zip(split::<4>(input)).for_each(|(name, file)| _ = folder.write(name, file));
    loader.run_script(&folder.path().join(names[0]));
    Ioc::start(loader).map(Ioc::exercise).is_some()
}

pub fn script_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let script = b"epicsEnvSet(\"P\", \"a:\")\ndbLoadRecords a.db, \"N=$(P)x\"\n\
        dbLoadTemplate(\"a.substitutions\")\nasSetFilename(a.acf)\niocInit\ndbpf ${P}x 2 # set\n";
    let own =
        b"global { V=1 }\nfile a.db { pattern { N, V } { y, \"2\" } }\nfile \"a.db\" { { N=z } }";
    let template = b"record(ao, \"$(N)\") { field(VAL, \"$(V=$(W=3))\") }";
    let substitutions = [vec![own.to_vec()], seeds.files(&["epics"], &["substitutions"])].concat();
    substitutions
        .iter()
        .map(|it| joined(&[script, it, template, b"ASG(DEFAULT) { RULE(1, READ) }"]))
        .collect()
}

pub fn epics_access(input: &[u8]) -> bool {
    let rules = source("a.acf", input).and_then(|source| accepted(AccessRules::parse(&source)));
    rules.map(|rules| assert_printable(&rules.warnings().to_string())).is_some()
}

pub fn access_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let all = b"UAG(u) { a, \"b c\" } HAG(h) { pc }\n\
        ASG(DEFAULT) { INPA(x) RULE(1, WRITE, TRAPWRITE) { UAG(u) HAG(h) CALC(\"A=1\") } }";
    vec![all.into(), example("epics/heater.acf")]
}

pub fn epics_calc(input: &[u8]) -> bool {
    let Ok(program) = calc::compile(input).map_err(|error| error.to_string()) else { return false };
    let mut inputs = [2.0; calc::INPUTS];
    inputs[1..7].copy_from_slice(&[0.0, -1.0, f64::NAN, f64::INFINITY, -2_147_483_648.0, 1e300]);
    Machine::default().evaluate(&mut (program, inputs), 1.0);
    true
}

pub fn calc_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    texts(&[
        "A:=B+1e3; MAX(A,C,0x1f)%C",
        "(A<=F)?NOT G:ATAN2(D,E)>>>3",
        "F<<C XOR -VAL**NINT(G)#PI",
    ])
}

/// Lines such as `EPICS_CA_SERVER_PORT=5064`.
pub fn epics_variables(input: &[u8]) -> bool {
    let text = text::decode(input);
    let lookup = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
        // A host's name would be looked up.
        let lists_hosts =
            !name.contains("_AUTO_") && (name.ends_with("_LIST") || name.ends_with("_SERVERS"));
        Some(value.replace(|c: char| lists_hosts && (c.is_alphabetic() || "-_%".contains(c)), ""))
    };
    accepted(ServerConfig::from_variables(&lookup)).is_some()
}

pub fn variable_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    texts(&[
        "EPICS_CA_SERVER_PORT=6000\nEPICS_CAS_BEACON_PORT=6001\nEPICS_CAS_BEACON_PERIOD=1.5\n\
         EPICS_CAS_INTF_ADDR_LIST=127.0.0.1\nEPICS_CAS_BEACON_ADDR_LIST=127.0.0.2:7 127.0.0.3\n",
        "EPICS_CA_AUTO_ADDR_LIST=NO\nEPICS_CA_ADDR_LIST=127.0.0.1\nEPICS_CA_CONN_TMO=30\n\
         EPICS_CA_NAME_SERVERS=127.0.0.1:1\nEPICS_CA_AUTO_ARRAY_BYTES=no\nEPICS_CA_MAX_ARRAY_BYTES=9\n",
    ])
}

fn serve(port: u16) -> (Ioc, Server) {
    let ioc = Ioc::of(RECORDS).expect("a sound database");
    let usual = ServerConfig::from_variables(&quiet).expect("sound settings");
    let config =
        ServerConfig { port, beacons: Vec::new(), client: lonely_client(), log: |_| {}, ..usual };
    let server =
        Server::start(ioc.database.clone(), ioc.database.events(), config).expect("a port");
    (ioc, server)
}

/// A datagram to the port on which a server is searched for.
pub fn ca_search(input: &[u8]) -> bool {
    const LAST: u32 = 0x7e57_ed00;
    static STAGE: LazyLock<Mutex<(UdpSocket, Server)>> = LazyLock::new(|| {
        let bind = || UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let (socket, address) = (bind(), bind().local_addr().expect("an address"));
        let (_, server) = serve(address.port());
        socket.connect(address).expect("loopback");
        socket.set_read_timeout(Some(Duration::from_secs(60))).expect("a time above zero");
        Mutex::new((socket, server))
    });
    let (socket, _) = &*STAGE.lock().expect("no panic so far");
    let _ = socket.send(input);
    // The answer to this tells that the input has been dealt with.
    socket.send(&message(Header::search(LAST), 10, 13, b"o\0")).expect("loopback");
    let (mut answer, mut found) = ([0; 2048], false);
    loop {
        let length = socket.recv(&mut answer).expect("an answer");
        if Message::all(&answer[..length]).any(|message| message.header.p2 == LAST) {
            return found;
        }
        found = true;
    }
}

/// All that a client sends on one circuit.
pub fn ca_server(input: &[u8]) -> bool {
    let (mut ioc, server) = serve(0);
    let mut stream =
        TcpStream::connect((Ipv4Addr::LOCALHOST, server.circuit_port())).expect("a server");
    let (mut answer, mut answered) = ([0; 1 << 14], 0);
    let _ = stream.write_all(input).and_then(|()| stream.shutdown(Shutdown::Write));
    // The circuit may rightly wait for ever, for a write to a record that is delayed.
    for _ in 0..100 {
        match stream.read(&mut answer) {
            Ok(length @ 1..) => answered += length,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => break,
        }
        let _ = stream.set_read_timeout(Some(Duration::from_micros(200)));
        ioc.step();
    }
    answered > 0
}

fn message(header: Header, data_type: u16, count: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Header { data_type, count, ..header }.write(payload, &mut bytes);
    bytes
}

pub fn server_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let names = [
        "o",
        "o.DESC$",
        "o.SCAN",
        "c.CALC",
        "c.INPA",
        "m",
        "w.[1:2:-1]",
        "w.NELM",
        "s",
        "o.PROC",
        r#"o.{"dbnd":{"d":1.5},"dec":{"n":2},"ts":{}}"#,
        r#"w.{arr:{s:1,i:2,e:-1}}"#,
    ];
    let seed = |(number, name): (u16, &str)| {
        let (name, mut mask) = ([name.as_bytes(), &[0]].concat(), [0; 16]);
        mask[13] = 15;
        let uses = (0..2).flat_map(|sid| {
            [
                message(Command::EVENT_ADD.with(sid, 1), 14 + number % 7, 0, &mask),
                message(Command::READ_NOTIFY.with(sid, 2), 3 * number, 1, &[]),
                message(Command::WRITE.with(sid, 3), 6, 1, &2.5_f64.to_be_bytes()),
                message(Command::WRITE_NOTIFY.with(sid, 4), 0, 1, b"1\0"),
                message(Command::EVENT_CANCEL.with(sid, 1), 14, 0, &[]),
                message(Command::CLEAR_CHANNEL.with(sid, 1), 0, 0, &[]),
            ]
        });
        let opening = [
            message(Header::version(None), 0, 13, &[]),
            message(Command::CLIENT_NAME.with(0, 0), 0, 0, b"user\0"),
            message(Header::search(1), 10, 13, &name),
            message(Command::CREATE_CHANNEL.with(1, 13), 0, 0, &name),
        ];
        opening.into_iter().chain(uses).flatten().collect()
    };
    (0..).zip(names).map(seed).collect()
}

/// All that a server sends on one circuit.
pub fn ca_client(input: &[u8]) -> bool {
    static CIRCUIT: LazyLock<Mutex<(Hearer, TcpListener)>> = LazyLock::new(|| {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let Ok(SocketAddr::V4(address)) = listener.local_addr() else { unreachable!() };
        Mutex::new((Hearer::connect(address).expect("a socket"), listener))
    });
    let mut inputs = CIRCUIT.lock().expect("no panic so far").0.hear(input);
    inputs.iter_mut().any(|input| input.latest().is_some())
}

pub fn client_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let seed = |data_type: u16| {
        let cid = u32::from(data_type % 2) + 1;
        [
            message(Header::version(None), 0, 13, &[]),
            message(Command::ACCESS_RIGHTS.with(cid, 3), 0, 0, &[]),
            message(Command::CREATE_CHANNEL.with(cid, 9), data_type % 7, 2, &[]),
            message(Command::EVENT_ADD.with(status::OK, cid), data_type, 2, &[1; 104]),
        ]
        .concat()
    };
    (0..35).step_by(3).map(seed).collect()
}
