//! Loop files and what goes with them, and the requests that a running loop takes.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use tactum_config::Source;
use tactum_control::expression::{Expression, Operand};
use tactum_control::file::{Loop, Origin};
use tactum_control::record::{self, Column, Table};
use tactum_control::runtime::{Beat, Launch, Panel, Replay, Started};
use tactum_control::{Registry, ScalarType, Value, describe};
use tactum_core::{Nanos, text};
use tactum_serve::http::{Access, Listener, Server, Token};
use tactum_workloads::{control, powerlink};

use crate::Seeds;
use crate::input::{Folder, accepted, assert_printable, names_a_device, source};
use crate::seeds::{example, in_repository, texts};
use crate::stage::Stage;

static EVERYTHING: LazyLock<Registry> = LazyLock::new(control::registry);
/// These reach nothing outside the process in virtual time.
static BASIC: LazyLock<Registry> = LazyLock::new(Registry::basic);

fn read(text: &str, registry: &Registry) -> Option<Loop> {
    let path = in_repository("examples/epics/fuzzed.yaml").into();
    accepted(Loop::read(Origin { path, text: text.into(), cycle: None }, registry))
}

fn step(panel: &Panel) {
    let Some(mut started) =
        accepted(panel.start(&Launch { virtual_time: true, ..Launch::default() }))
    else {
        return;
    };
    for number in 0..10 {
        for runner in &mut started.runners {
            runner.cycle(Beat { number, ..Beat::default() });
            runner.publish();
        }
    }
}

pub fn loop_file(input: &[u8]) -> bool {
    let Some(source) = source("loop.yaml", input) else { return false };
    let loads_code = source.yaml().is_ok_and(|root| {
        root.entries(&mut Default::default()).iter().any(|entry| &*entry.key == "plugins")
    });
    if loads_code || names_a_device(input) {
        return false;
    }
    let harmless = read(source.text(), &BASIC);
    let may_run = harmless.is_some();
    let Some(plan) = harmless.or_else(|| read(source.text(), &EVERYTHING)) else { return false };
    assert_printable(&describe::summary(&plan).concat());
    describe::dot(&plan);
    describe::mermaid(&plan);
    let panel = Panel::new(plan, true, true);
    if may_run {
        step(&panel);
    }
    true
}

/// The examples, and each type of block on its own.
pub fn loop_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let blocks = include_str!("blocks.txt").lines().map(|block| {
        format!(
            "cycle: 1ms\nblocks:\n  x: {{ type: constant, value: 0.5 }}\n  y: {{ type: {block} }}\n"
        )
    });
    let examples = seeds.files(&["control", "corba", "epics"], &["yaml"]);
    blocks.map(String::into_bytes).chain(examples).collect()
}

pub fn expression(input: &[u8]) -> bool {
    let text = text::decode(input);
    let compiled = Expression::compile(&text, &mut |name| match name.text {
        "unknown" => Err(name.unknown(["x"])),
        _ => Ok(name.index.map_or(Operand::Slot(name.text.len()), |_| Operand::Constant(2.0))),
    });
    match compiled {
        Ok(expression) => _ = expression.evaluate(|slot| slot as f64),
        Err(error) => return text.get(error.span).map(|_| false).expect("a span within the text"),
    }
    true
}

pub fn expression_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    texts(&[
        "1 + 2 * x - 8e-1 / 4 % -x^2",
        "'valve-1' * array[2] > 0x10 && !(adc.in0 & 0b10 == 2) || unknown",
        "min(x, pi) <= 3 ? sin(x) : clamp(x, 1, 2) ** 2",
    ])
}

fn motor() -> Panel {
    let text = String::from_utf8(example("control/motor.yaml")).expect("UTF-8");
    Panel::new(read(&text, &BASIC).expect("a sound example"), false, true)
}

/// The motor's loop, whose cycles the caller turns.
struct Turning {
    panel: Arc<Panel>,
    started: Started,
    cycles: u64,
}

impl Turning {
    fn new() -> Self {
        let (panel, launch) =
            (Arc::new(motor()), Launch { virtual_time: true, ..Launch::default() });
        let started = accepted(panel.start(&launch)).expect("a sound example");
        Self { panel, started, cycles: 0 }
    }

    /// The start of an answer. Cycles pass meanwhile, since a change is refused unless one takes it.
    fn answer(&mut self, mut never_blocking: impl Read) -> Vec<u8> {
        let mut start = [0; 16];
        loop {
            self.started.runners[0].cycle(Beat { number: self.cycles, ..Beat::default() });
            self.started.runners[0].publish();
            self.cycles += 1;
            match never_blocking.read(&mut start) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    thread::sleep(Duration::from_micros(200));
                }
                outcome => return start[..outcome.unwrap_or(0)].into(),
            }
        }
    }
}

/// The file of `run --parameters`.
pub fn parameters(input: &[u8]) -> bool {
    let (folder, mut panel) = (Folder::new(), motor());
    let restored = accepted(panel.restore(&folder.write("saved.yaml", input), false));
    restored.map(|_| step(&panel)).is_some()
}

pub fn parameter_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    texts(&[
        "format: 1\nparameters:\n  drive.kp: 3\n  drive.limits: [-5, 5]\n  motor.time_constant: 20ms\n",
    ])
}

pub fn recording(input: &[u8]) -> bool {
    static PANEL: LazyLock<Panel> = LazyLock::new(motor);
    let Some(table) = accepted(Table::decode("run", input)) else { return false };
    let Some(rows) = accepted(table.rows(table.columns())) else { return false };
    if let Some(last) = rows.len().checked_sub(1) {
        (0..table.columns().len()).for_each(|at| _ = rows.values(last, at).map(Iterator::count));
    }
    let folder = Folder::new();
    accepted(Replay::open(&PANEL, &folder.write("run", input)));
    true
}

pub fn recording_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let recorded = [record::Format::Csv, record::Format::Arrow].map(|format| {
        let folder = Folder::new();
        let (path, period) = (folder.path().join("run"), Nanos::from_millis(1));
        let pair = Column { len: 2, unit: "V".into(), ..Column::scalar("pair", ScalarType::I16) };
        let columns = vec![Column::scalar("drive.kp", ScalarType::F64), pair];
        let (window, waits, replace) = (None, true, false);
        let settings = record::Settings {
            path: path.clone(),
            format,
            columns,
            period,
            window,
            waits,
            replace,
        };
        let (mut recorder, recording) = record::start(settings).expect("a temporary file");
        for row in 0..3 {
            recorder.set_array(0, Some([Value::F64(0.5)]));
            recorder.set_array(1, (row != 1).then_some([Value::I16(-1); 2]));
            recorder.commit(row, period, false);
        }
        drop(recording);
        std::fs::read(path).expect("a recording")
    });
    [recorded.into(), texts(&["# note\n\"a b\";c [V]\n1,5;true\n\n;0x10\n"])].concat()
}

/// A conversion must be YAML.
pub fn marte(input: &[u8]) -> bool {
    let converted = source("a.cfg", input).map(|source| tactum_control::marte::convert(&source));
    let Some(conversion) = converted.and_then(accepted) else { return false };
    assert_printable(&conversion.remarks.to_string());
    Source::new("loop.yaml", &conversion.yaml).yaml().unwrap_or_else(|error| panic!("{error}"));
    true
}

pub fn marte_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    seeds.files(&["marte", "epics/marte"], &["cfg"])
}

/// A request to a loop's socket and to a managing node's.
pub fn control_socket(input: &[u8]) -> bool {
    type Servers = (control::operate::Server, powerlink::operate::Server);
    static STAGE: Stage<(Servers, Turning, Folder)> = Stage::new(|| {
        let (turning, folder) = (Turning::new(), Folder::new());
        let for_loop = control::operate::Server::open(&folder.path().join("loop"), &turning.panel);
        let for_node = powerlink::operate::Server::open(&folder.path().join("mn"));
        ((for_loop.expect("a socket"), for_node.expect("a socket")), turning, folder)
    });
    STAGE.with(|(_, turning, folder)| {
        let [answer, _] = ["loop", "mn"].map(|name| {
            let mut stream = UnixStream::connect(folder.path().join(name)).expect("a socket");
            let _ = stream.write_all(input).and_then(|()| stream.shutdown(Shutdown::Write));
            stream.set_nonblocking(true).expect("a socket");
            turning.answer(stream)
        });
        answer.starts_with(b"{\"Ok\"")
    })
}

pub fn socket_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    texts(&[
        r#"{"set": [], "get": []}"#,
        r#"{"set": [["drive.kp", "3"], ["drive.limits", "[-5, 5]"]], "get": ["motor"]}"#,
        "[1, {\"sdo\": {\"node\": 1, \"index\": 4102, \"sub\": 0, \"value\": [1]}}]\n",
    ])
}

/// What follows `/api/v1/` in a request, and on further lines a body that makes it a POST.
pub fn http(input: &[u8]) -> bool {
    static STAGE: Stage<(SocketAddr, Server, Turning)> = Stage::new(|| {
        let listener = Listener::bind("0".parse().expect("a port")).expect("a free port");
        let (address, token) = (listener.address(), Token::new(TOKEN).expect("a long token"));
        let server = listener.serve(Access { token, hosts: Vec::new() }).expect("a thread");
        let turning = Turning::new();
        server.show(turning.panel.clone());
        (address, server, turning)
    });
    STAGE.with(|(address, _, turning)| {
        turning.answer(request(*address, input)).starts_with(b"HTTP/1.1 200")
    })
}

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

fn request(address: SocketAddr, input: &[u8]) -> TcpStream {
    let (path, body) =
        input.split_at(input.iter().position(|it| *it == b'\n').unwrap_or(input.len()));
    let method = if body.is_empty() { "GET /api/v1/" } else { "POST /api/v1/" };
    let head = format!(
        " HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let mut stream = TcpStream::connect(address).expect("a server");
    let _ = stream.write_all(&[method.as_bytes(), path, head.as_bytes(), body].concat());
    stream.set_nonblocking(true).expect("a socket");
    stream
}

pub fn http_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    texts(&[
        "values?kind=parameter&name=motor",
        "traces?name=motor&span=60",
        "events?from=0",
        "values\n{\"drive.kp\": 0.1, \"drive.limits\": [-5, \"5\"]}",
    ])
}
