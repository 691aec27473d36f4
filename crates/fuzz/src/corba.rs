//! GIOP, CDR, references and IDL, and the services that take them from strangers.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tactum_corba::cdr::{self, ByteOrder, Decoder, Encode, Encoder, Encoding, Version, WString};
use tactum_corba::client::{Object, Options};
use tactum_corba::dynamic::{self, Arguments};
use tactum_corba::events::{
    Channel, Consumer, Dialect, Event, Header, RunningChannel, Settings, Supplier, kind,
};
use tactum_corba::exception::SystemException;
use tactum_corba::giop::{Contexts, Inbox, Message, Reply, ReplyStatus, Request, Response};
use tactum_corba::idl::{Specification, Type};
use tactum_corba::ior::{Ior, Reference};
use tactum_corba::naming::{Name, Service, read_reference};
use tactum_corba::server::{Adapter, Config, Running, Servant, Server, Upcall};
use tactum_corba::typecode::Any;
use tactum_core::sync::lock;
use tactum_core::text;
use tactum_rt::{Cpus, Placement, Process, Scheduler, Wait};

use crate::Seeds;
use crate::input::{Folder, accepted, framed, frames, joined, names_a_device, split};
use crate::seeds::{in_repository, texts};
use crate::stage::Stage;

static PROCESS: LazyLock<Process> =
    LazyLock::new(|| Process::ordinary(Cpus::discover().expect("this machine's CPUs")));

fn placement() -> Placement {
    let (cpu, clock) = (PROCESS.cpus.best(), Default::default());
    Placement { cpu, scheduler: Scheduler::Other, priority: 10, clock }
}

fn listen() -> Server {
    Server::listen(Config::loopback()).expect("a free port")
}

fn start(server: Server) -> Running {
    server.start(&PROCESS, placement(), Wait::Sleep).expect("a thread")
}

fn object(ior: Ior) -> Object {
    Object::new(ior, Options { timeout: Duration::from_secs(60), ..Options::default() })
}

fn encoded(value: &impl Encode, encoding: Encoding) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::new(&mut bytes, encoding).write(value).expect("what was read can be written");
    bytes
}

fn some_reference() -> Ior {
    let Ok(Reference::Object(ior)) = "corbaloc::1.2@127.0.0.1:1/Key".parse() else {
        unreachable!()
    };
    ior
}

/// The size of each read, and then what arrives on a connection.
pub fn giop(input: &[u8]) -> bool {
    let Some((&size, stream)) = input.split_first() else { return false };
    let (mut inbox, mut whole) = (Inbox::new(64, 1 << 16), false);
    for mut piece in stream.chunks(usize::from(size) + 1) {
        while !piece.is_empty() {
            let count = piece.read(inbox.room()).expect("memory");
            inbox.received(count);
            loop {
                match inbox.next_message().map_err(|error| error.to_string()) {
                    Ok(Some(message)) => {
                        let Ok((_, mut body)) = Message::parse(message) else { continue };
                        let _ = body.clone().read::<Ior>();
                        let _ = body.read::<SystemException>().map(|it| it.to_string());
                        whole = true;
                    }
                    Ok(None) => break,
                    Err(_) => return whole,
                }
            }
        }
    }
    whole
}

fn request(key: &[u8], operation: &str, version: Version, arguments: &impl Encode) -> Vec<u8> {
    let contexts = Contexts { priority: Some(5), ..Contexts::default() };
    let request = Request { id: 1, response: Response::Result, key, operation, contexts };
    let (mut bytes, encoding) = (Vec::new(), Encoding { version, ..Encoding::NATIVE });
    request.write(&mut bytes, encoding, |to| to.write(arguments)).expect("plain arguments");
    bytes
}

pub fn giop_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let own = Version::ALL.map(|version| {
        let mut bytes = request(b"Key", "op", version, &"text");
        let reply = Reply { id: 1, status: ReplyStatus::Forward, contexts: Contexts::default() };
        let encoding = Encoding { version, order: ByteOrder::Big, ..Encoding::NATIVE };
        reply.write(&mut bytes, encoding, |to| to.write(&some_reference())).expect("a reply");
        bytes
    });
    let real = seeds.files(&["corba"], &["pcap"]).into_iter().flat_map(|file| {
        let mut reader = tactum_sim::capture::Reader::new(&file[..]).expect("a capture");
        let mut messages = Vec::new();
        while let Ok(Some(packet)) = reader.next_packet() {
            let start = packet.data.windows(4).position(|window| window == b"GIOP");
            messages.extend(start.map(|start| packet.data[start..].to_vec()));
        }
        messages.chunks(4).map(<[_]>::concat).collect::<Vec<_>>()
    });
    own.into_iter().chain(real).map(|stream| [vec![200], stream].concat()).collect()
}

/// Answers every call with the same bytes.
#[derive(Default)]
struct Parrot(Mutex<Vec<u8>>);

impl Servant for Parrot {
    fn type_id(&self) -> &str {
        "IDL:example.org/Parrot:1.0"
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        call.reply_with(|to| put(to, &lock(&self.0)))
    }
}

fn put(to: &mut Encoder<'_>, bytes: &[u8]) -> cdr::Result<()> {
    to.put(bytes);
    Ok(())
}

fn every_type_text() -> String {
    let path = in_repository("crates/corba/tests/corba/idl/mapping.idl");
    let text = std::fs::read_to_string(path).expect("the tests' IDL");
    text + "interface Parrot { any say(in any words); };"
}

fn read_types(text: &str) -> Specification {
    Specification::from_text("mapping.idl", text).expect("sound IDL")
}

/// Calls with JSON, as `orb call` does, and reads the reply as JSON. Says whether that worked.
fn call(argument: Value, reply: &[u8]) -> bool {
    static STAGE: Stage<(Arc<Parrot>, Object, Specification, Running)> = Stage::new(|| {
        let (server, parrot) = (listen(), Arc::<Parrot>::default());
        let ior = server.adapter.activate(b"Parrot", parrot.clone());
        (parrot, object(ior), read_types(&every_type_text()), start(server))
    });
    STAGE.with(|(parrot, object, types, _)| {
        *lock(&parrot.0) = reply.into();
        let called = dynamic::call(types, object, "say", Arguments::Json(json!([argument])));
        called.map_err(|error| error.to_string()).is_ok()
    })
}

/// An `any`, and so any type code and any value. It must be the same after it was sent on.
pub fn corba_any(input: &[u8]) -> bool {
    let Ok(any) = Decoder::new(input, Encoding::NATIVE).read::<Any>() else { return false };
    for order in [ByteOrder::Big, ByteOrder::Little] {
        let encoding = Encoding { order, ..Encoding::NATIVE };
        // What a value may cost depends on the length of its message.
        let message = [encoded(&any, encoding), vec![0; input.len()]].concat();
        let again: Any = Decoder::new(&message, encoding).read().expect("an any");
        assert!(again.type_code().is_equivalent(any.type_code()));
    }
    call(json!({ "type": "long", "value": 1 }), input)
}

pub fn any_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let types = read_types(&every_type_text());
    let codes = types.ids().map(|id| types.type_code(&Type::Named(id)));
    let codes = codes.map(|code| [encoded(&code, Encoding::NATIVE), vec![0; 48]].concat());
    let values =
        [Any::new(&[1.5, 2.5]), Any::new(&WString("é".into())), Any::new(&vec![some_reference()])];
    codes.chain(values.iter().flatten().map(|any| encoded(any, Encoding::NATIVE))).collect()
}

/// An argument of `orb call`.
pub fn corba_json(input: &[u8]) -> bool {
    let Ok(argument) = serde_json::from_slice::<Value>(input) else { return false };
    // Such a reference would be looked up, wherever it points.
    let text = argument.to_string().to_lowercase();
    !text.contains("corbaname") && !names_a_device(text.as_bytes()) && call(argument, &[0; 4])
}

pub fn json_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let values = [
        ("unsigned long long", json!(u64::MAX)),
        ("sequence<wchar, 2>", json!(["é"])),
        ("sequence<float>", json!([1.5, "NaN"])),
        ("sequence<octet>", json!([1, 255])),
        ("Object", json!("corbaloc::127.0.0.1:1/Key")),
        ("Lab::Tags", json!(["abc"])),
        ("Lab::Level", json!({ "_d": -1, "pose": { "at": [1, 2, 3, 4], "type": "RED" } })),
        ("Lab::Level", json!({ "_d": 2, "raw": { "type": "TypeCode", "value": "Lab::Tree" } })),
    ];
    values.map(|(name, value)| json!({ "type": name, "value": value }).to_string().into()).into()
}

/// As text, as a file, as an encapsulation, and as a name.
pub fn corba_reference(input: &[u8]) -> bool {
    let text = text::decode(input);
    if let Some(name) = accepted(text.parse::<Name>()) {
        assert_eq!(name.to_string().parse(), Ok(name));
    }
    let file = Folder::new();
    accepted(read_reference(&file.write("a.ior", input).to_string_lossy()));
    let ior = match accepted(text.parse()) {
        Some(Reference::Object(ior) | Reference::Named { context: ior, .. }) => Ok(ior),
        None => Decoder::encapsulated(input).and_then(|mut decoder| decoder.read::<Ior>()),
    };
    let Ok(ior) = ior else { return false };
    ior.explain();
    ior.to_json();
    ior.iiop_profiles().flatten().for_each(|profile| _ = profile.to_tagged());
    true
}

pub fn reference_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let ior = listen().adapter.reference(b"Key", "IDL:Put:1.0").to_string();
    let own = texts(&[&ior, "corbaloc:iiop:1.2@[::1]:2809,:b/a%20b", "corbaname::a#b.c/d\\.e"]);
    let written = [own, seeds.files(&["corba"], &["ior"])].concat();
    let binary = written.iter().filter_map(|it| match text::decode(it).trim().parse() {
        Ok(Reference::Object(ior)) => Encoder::encapsulate(|to| to.write(&ior)).ok(),
        _ => None,
    });
    binary.chain(written.clone()).collect()
}

/// What a client sends to the naming service, and then the file in which that keeps its names.
pub fn corba_naming(input: &[u8]) -> bool {
    name(input).is_some_and(|(answers, _)| answers.starts_with(b"GIOP"))
}

/// The answers, and the file afterwards, which must be one that can be restored.
fn name(input: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    static STAGE: Stage<Running> = Stage::new(|| start(listen()));
    STAGE.with(|running| ask_for_names(&running.adapter, input))
}

fn ask_for_names(adapter: &Adapter, input: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let [requests, stored] = split(input);
    let service = match stored {
        [] => Service::empty(adapter),
        _ => Service::restored(adapter, stored).ok()?,
    };
    let port = adapter.address().port;
    let (mut stream, mut answers) =
        (TcpStream::connect(("127.0.0.1", port)).expect("a server"), Vec::new());
    let _ = stream.write_all(requests).and_then(|()| stream.shutdown(Shutdown::Write));
    let _ = stream.read_to_end(&mut answers);
    let stored = service.snapshot_if_changed().expect("what was read can be written");
    if let Some(stored) = &stored {
        Service::restored(adapter, stored).expect("its own file");
    }
    Some((answers, stored.unwrap_or_default()))
}

pub fn naming_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let named = |text: &str| text.parse::<Name>().expect(text);
    let seeds = Version::ALL.into_iter().flat_map(|version| {
        let key = b"NameService";
        let changes = [
            request(key, "bind_new_context", version, &named("a")),
            request(key, "bind", version, &(named("a/b.c"), some_reference())),
            request(key, "rebind_context", version, &(named("d"), some_reference())),
        ];
        let uses = [
            request(key, "resolve", version, &named("d/e")),
            request(key, "resolve_str", version, &"a/b.c"),
            request(key, "to_url", version, &(":host", "a b")),
            request(key, "list", version, &1_u32),
            request(key, "_is_a", version, &"IDL:a:1.0"),
            request(key, "unbind", version, &named("a")),
        ];
        let (_, stored) = name(&changes.concat()).expect("no file to refuse");
        [[changes.concat(), uses.concat()].concat(), joined(&[&uses.concat(), &stored])]
    });
    seeds.collect()
}

/// A consumer's subscription, and then the arguments of each push to its channel.
pub fn corba_events(input: &[u8]) -> bool {
    let mut parts = frames(input);
    let Some((dialect, subscription)) = parts.next() else { return false };
    let Ok(wanted) = Decoder::new(subscription, Encoding::NATIVE).read::<Vec<Header>>() else {
        return false;
    };
    let dialects = [dialect & 1, dialect & 2]
        .map(|bit| if bit == 0 { Dialect::RealTime } else { Dialect::Cos });
    static STAGE: Stage<(Object, RunningChannel, Running)> = Stage::new(|| {
        let settings = Settings { queue_events: 8, queue_bytes: 1 << 14, ..Settings::default() };
        let (channel, tasks) = Channel::open(listen(), b"Events", settings).expect("a thread");
        let events = object(channel.ior.clone());
        let running = channel.start(tasks, &PROCESS, placement(), Wait::Sleep).expect("a thread");
        (events, running, start(listen()))
    });
    STAGE.with(|(events, _, home)| {
        let _consumer = Consumer::connect(events, &home.adapter, dialects[0], &wanted, |_| {});
        let supplier = Supplier::connect(events, dialects[1], &[]).expect("a free place");
        let push = |(_, pushed)| supplier.proxy.call("push", |to| put(to, pushed), |_| Ok(()));
        parts.map(push).filter(Result::is_ok).count() > 0
    })
}

pub fn event_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let headers = |kinds: &[i32]| {
        let header = |kind: &i32| Header { creation_time: 10_000, ..Header::new(*kind, 1) };
        encoded(&kinds.iter().map(header).collect::<Vec<_>>(), Encoding::NATIVE)
    };
    let any = Any::new(&[1.5, 2.5]).expect("an array");
    let events = [20, 21].map(|kind| {
        let mut event = Event::new(Header::new(kind, 1));
        event.set_any(&any);
        event
    });
    let (set, any) =
        (encoded(&Vec::from(events), Encoding::NATIVE), encoded(&any, Encoding::NATIVE));
    let both = headers(&[kind::CONJUNCTION, 20, 21, kind::DISJUNCTION, kind::INTERVAL_TIMEOUT]);
    let masked = headers(&[kind::DISJUNCTION, kind::BITMASK, 20, kind::NEGATION, 21]);
    let seed = |dialects, wanted, pushed| [framed(dialects, wanted), framed(0, pushed)].concat();
    vec![seed(0, &both, &set), seed(0, &masked, &set), seed(1, &both, &set), seed(2, &masked, &any)]
}

pub fn idl(input: &[u8]) -> bool {
    if names_a_device(input) {
        return false;
    }
    let Some(all) = accepted(Specification::from_text("a.idl", &text::decode(input))) else {
        return false;
    };
    all.to_rust("orb");
    all.ids().for_each(|id| _ = all.type_code(&Type::Named(id)));
    true
}

pub fn idl_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    seeds.files(&["corba", "../crates/corba/tests"], &["idl"])
}
