//! The event channel.

mod replay;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tactum_corba::client::{Error, Object, Options, Transport};
use tactum_corba::events::Dialect::{self, Cos, RealTime};
use tactum_corba::events::{
    Channel, Consumer, Event, Header, Overflow, RunningChannel, Settings, Supplier, kind,
};
use tactum_corba::exception::{ExceptionKind, SystemException};
use tactum_corba::ior::Ior;
use tactum_corba::priority;
use tactum_corba::server::{Config, Lane, Pool, Servant, Server, Upcall};
use tactum_corba::typecode::Any;
use tactum_rt::{Cpus, Placement, Process, Scheduler, Wait};
use tactum_testkit::eventually;

use crate::stage::{Stage, patient, plain};

const EVERYTHING: &[Header] = &[Header::new(kind::NULL, 0)];

fn channel_with(config: Config, settings: Settings) -> (RunningChannel, Object) {
    let (channel, tasks) =
        Channel::open(Server::listen(config).unwrap(), b"Events", settings).unwrap();
    let process = Process::ordinary(Cpus::discover().unwrap());
    let (cpu, scheduler) = (process.cpus.best(), Scheduler::Other);
    let placement = Placement { cpu, scheduler, priority: 10, clock: Default::default() };
    let object = Object::new(channel.ior.clone(), patient());
    (channel.start(tasks, &process, placement, Wait::Sleep).unwrap(), object)
}

fn channel(settings: Settings) -> (RunningChannel, Object) {
    channel_with(Config::loopback(), settings)
}

fn numbered(number: i32) -> Event {
    let mut event = Event::new(Header::new(20, 1));
    event.set_any(&Any::new(&number).unwrap());
    event
}

/// A consumer with a server of its own.
struct Listener {
    consumer: Consumer,
    events: Arc<Mutex<Vec<Event>>>,
    is_held: Arc<AtomicBool>,
    stage: Stage,
}

impl Listener {
    fn with(config: Config, channel: &Object, dialect: Dialect, wanted: &[Header]) -> Self {
        let (events, is_held) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<AtomicBool>::default());
        let (stage, noted, held) = (Stage::new(config), events.clone(), is_held.clone());
        let take = move |event: &Event| {
            noted.lock().unwrap().push(event.clone());
            eventually("the consumer is released", || !held.load(SeqCst));
        };
        let consumer = Consumer::connect(channel, &stage.server.adapter, dialect, wanted, take);
        Self { consumer: consumer.unwrap(), events, is_held, stage }
    }

    fn new(channel: &Object, dialect: Dialect) -> Self {
        Self::with(Config::loopback(), channel, dialect, EVERYTHING)
    }

    fn await_events(&self, count: usize) -> Vec<Event> {
        eventually("the events arrive", || self.events.lock().unwrap().len() >= count);
        self.events.lock().unwrap().clone()
    }

    fn await_numbers(&self, count: usize) -> Vec<i32> {
        self.await_events(count).iter().map(|event| event.value().read().unwrap()).collect()
    }
}

#[test]
fn events_of_any_size_pass_in_order_between_all_dialects_and_transports() {
    let (running, object) = channel(Settings { queue_bytes: 8 << 20, ..Settings::default() });
    let listener = |dialect, shared_memory| {
        Listener::with(Config { shared_memory, ..Config::loopback() }, &object, dialect, EVERYTHING)
    };
    let listeners = [Cos, RealTime].map(|it| [listener(it, false), listener(it, true)]);
    let sizes = [0, 1, 1 << 20, 1021, 70_000, 3];
    let mut sent = Vec::new();
    for (dialect, transport) in [(Cos, Transport::Tcp), (RealTime, Transport::SharedMemory)] {
        let object = Object::new(object.ior().clone(), Options { transport, ..patient() });
        let supplier = Supplier::connect(&object, dialect, &[]).unwrap();
        for size in sizes {
            let (mut event, bytes) =
                (numbered(0), Vec::from_iter((0..size).map(|it| (it % 251) as u8)));
            event.set_any(&Any::new(&bytes).unwrap());
            supplier.push(&event).unwrap();
            sent.push(bytes);
        }
    }
    let mut only_payload = Event::new(Header::new(21, 1));
    only_payload.payload = vec![1, 2, 3];
    Supplier::connect(&object, RealTime, &[]).unwrap().push(&only_payload).unwrap();
    for listener in listeners.as_flattened() {
        let events = listener.await_events(13);
        assert!(events.iter().zip(&sent).all(|(it, sent)| it.value().octets().unwrap() == sent));
    }
    assert_eq!(listeners[0][0].await_events(13)[12].value().octets().unwrap(), [1, 2, 3]);
    let real_time = listeners[1][0].await_events(13);
    assert_eq!([real_time[0].header, real_time[12].header], [Header::OF_COS, only_payload.header]);
    eventually("all are counted", || running.channel.counts().delivered == 4 * 13);
}

#[test]
fn an_event_that_is_too_large_for_a_consumer_costs_only_itself() {
    let (running, object) = channel(Settings::default());
    let mut config = Config::loopback();
    config.limits.message = 1024;
    let listener = Listener::with(config, &object, Cos, EVERYTHING);
    let (supplier, mut large) = (Supplier::connect(&object, Cos, &[]).unwrap(), numbered(0));
    large.set_any(&Any::new(&vec![0_u8; 3 << 20]).unwrap());
    supplier.push(&large).unwrap();
    supplier.push(&numbered(1)).unwrap();
    assert_eq!((listener.await_numbers(1), running.channel.counts().lost), (vec![1], 1));
}

#[test]
fn a_full_queue_drops_by_its_rule_and_counts() {
    for (overflow, kept) in
        [(Overflow::DropOldest, [0, 7, 8, 9]), (Overflow::DropNewest, [0, 1, 2, 3])]
    {
        let (running, object) =
            channel(Settings { queue_events: 3, overflow, ..Settings::default() });
        let (slow, supplier) =
            (Listener::new(&object, Cos), Supplier::connect(&object, Cos, &[]).unwrap());
        slow.is_held.store(true, SeqCst);
        (0..10).for_each(|number| supplier.push(&numbered(number)).unwrap());
        slow.is_held.store(false, SeqCst);
        assert_eq!(slow.await_numbers(4), kept);
        assert_eq!(running.channel.counts().overflowed, 6);
    }
}

#[test]
fn an_event_keeps_its_priority_and_passes_those_that_wait_in_a_lower_lane() {
    let lanes = [10_000, 20_000].map(|priority| Lane { priority, pool: Pool::default() });
    let config = || Config { lanes: lanes.into(), ..Config::loopback() };
    let (_running, object) = channel_with(config(), Settings::default());
    let stage = Stage::new(config());
    let (sluggish, seen) =
        (Arc::new(Sluggish::default()), |it: &Sluggish| it.seen.lock().unwrap().clone());
    connect(&object, &stage.server.adapter.activate(b"Sluggish", sluggish.clone())).unwrap();
    let supplier = Supplier::connect(&object, Cos, &[]).unwrap();
    for (priority, number) in [(10_000, 1), (10_000, 2), (20_000, 3)] {
        priority::set_current(Some(priority));
        supplier.push(&numbered(number)).unwrap();
    }
    eventually("the urgent event arrives", || !seen(&sluggish).is_empty());
    sluggish.is_released.store(true, SeqCst);
    eventually("the others follow", || seen(&sluggish).len() == 3);
    assert_eq!(seen(&sluggish), [(3, 20_000), (1, 10_000), (2, 10_000)]);
}

/// A CosEvent consumer whose low lane is stuck.
#[derive(Default)]
struct Sluggish {
    seen: Mutex<Vec<(i32, i16)>>,
    is_released: AtomicBool,
    forward_to: Option<Ior>,
}

impl Servant for Sluggish {
    fn type_id(&self) -> &str {
        "IDL:omg.org/CosEventComm/PushConsumer:1.0"
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        let priority = priority::current().unwrap_or(0);
        eventually("it is released", || priority == 20_000 || self.is_released.load(SeqCst));
        if let Some(ior) = &self.forward_to {
            return call.forward(ior);
        }
        self.seen.lock().unwrap().push((call.read::<Any>()?.get().unwrap(), priority));
        Ok(())
    }
}

fn follow(object: &Object, operation: &str) -> Result<Object, Error> {
    Ok(Object::new(object.call(operation, |_| Ok(()), |reply| reply.read())?, patient()))
}

fn connect(channel: &Object, consumer: &Ior) -> Result<(), Error> {
    let proxy = follow(&follow(channel, "for_consumers")?, "obtain_push_supplier")?;
    proxy.call("connect_push_consumer", |out| out.write(consumer), |_| Ok(()))
}

#[test]
fn a_consumer_is_followed_where_it_forwards_to_and_given_up_once_it_is_gone() {
    let ((running, object), stage) = (channel(Settings::default()), Stage::new(Config::loopback()));
    let (adapter, real) = (&stage.server.adapter, Arc::new(Sluggish::default()));
    let forward_to = Some(adapter.activate(b"a much longer key", real.clone()));
    let front = Arc::new(Sluggish { forward_to, ..Sluggish::default() });
    connect(&object, &adapter.activate(b"front", front.clone())).unwrap();
    let supplier = Supplier::connect(&object, Cos, &[]).unwrap();
    (0..3).for_each(|number| supplier.push(&numbered(number)).unwrap());
    [&front, &real].iter().for_each(|it| it.is_released.store(true, SeqCst));
    eventually("all arrive", || *real.seen.lock().unwrap() == [(0, 0), (1, 0), (2, 0)]);

    adapter.deactivate(b"a much longer key");
    supplier.push(&numbered(3)).unwrap();
    eventually("it is given up", || running.channel.consumers().is_empty());
    assert_eq!((running.channel.counts().delivered, running.channel.counts().lost), (3, 1));
}

#[test]
fn a_suspended_consumer_misses_events_and_destroy_dismisses_it() {
    let (running, object) = channel(Settings::default());
    let (listener, supplier) =
        (Listener::new(&object, RealTime), Supplier::connect(&object, Cos, &[]).unwrap());
    for (operation, number) in [("suspend_connection", 1), ("resume_connection", 2)] {
        plain(&listener.consumer.proxy, operation).unwrap();
        supplier.push(&numbered(number)).unwrap();
    }
    assert_eq!(listener.await_numbers(1), [2]);
    plain(&object, "destroy").unwrap();
    assert!(running.channel.is_destroyed() && supplier.push(&numbered(3)).is_err());
    eventually("it is told", || listener.consumer.is_dismissed());
}

#[test]
fn what_passes_a_limit_is_refused_and_named() {
    let (running, object) = channel(Settings { consumers: 2, suppliers: 1, ..Settings::default() });
    let listener = Listener::new(&object, Cos);
    let refusal = |wanted: &[Header]| {
        let adapter = &listener.stage.server.adapter;
        Consumer::connect(&object, adapter, RealTime, wanted, |_| {}).err().and_then(|it| it.kind())
    };
    assert_eq!(refusal(&[Header::new(20, 0); 1025]), Some(ExceptionKind::ImpLimit));
    assert_eq!(refusal(&[Header::new(kind::INTERVAL_TIMEOUT, 0)]), Some(ExceptionKind::BadParam));
    assert_eq!(
        connect(&object, &Ior::default()).unwrap_err().kind(),
        Some(ExceptionKind::BadParam)
    );
    assert_eq!(refusal(EVERYTHING), Some(ExceptionKind::ImpLimit));
    let supplier = Supplier::connect(&object, Cos, &[]).unwrap();
    assert!(Supplier::connect(&object, Cos, &[]).is_err());
    let damaged = supplier.proxy.call("push", |out| out.write(&99_u32), |_| Ok(()));
    assert_eq!(damaged.unwrap_err().kind(), Some(ExceptionKind::Marshal));
    let news = running.channel.news().join("\n");
    for words in ["1024 entries", "timeout is shorter", "limit on consumers", "cannot be read"] {
        assert!(news.contains(words), "{news}");
    }
}

#[test]
fn the_idlest_supplier_makes_room() {
    let (_running, object) =
        channel(Settings { suppliers: 2, idle: Duration::ZERO, ..Settings::default() });
    let [first, second] = [0; 2].map(|_| Supplier::connect(&object, Cos, &[]).unwrap());
    first.push(&numbered(0)).unwrap();
    let _third = Supplier::connect(&object, Cos, &[]).unwrap();
    assert_eq!([&first, &second].map(|it| it.push(&numbered(0)).is_ok()), [true, false]);
}

#[test]
fn an_event_allocates_nothing_in_supplier_channel_or_consumer() {
    // Setting up allocates, and about as much each time.
    let allocations = |events: u64| {
        let (mut running, object) = channel(Settings::default());
        let (mut stage, taken) = (Stage::new(Config::loopback()), Arc::<AtomicU64>::default());
        let both = [(kind::CONJUNCTION, 2), (20, 0), (21, 0)]
            .map(|(kind, source)| Header::new(kind, source));
        let consumers = [Cos, RealTime].map(|dialect| {
            let taken = taken.clone();
            let count = move |_: &Event| _ = taken.fetch_add(1, SeqCst);
            Consumer::connect(&object, &stage.server.adapter, dialect, &both, count).unwrap()
        });
        let (supplier, mut event) =
            (Supplier::connect(&object, RealTime, &[]).unwrap(), numbered(0));
        event.set_any(&Any::new(&vec![vec![1.5; 3]; 2]).unwrap());
        let of_supplier = tactum_sys::allocator::allocations_in(|| {
            for number in 0..events {
                event.header.kind = 20 + number as i32 % 2;
                supplier.push(&event).unwrap();
            }
        });
        assert_eq!(of_supplier, Some(0));
        eventually("all arrive", || taken.load(SeqCst) == 2 * events);
        drop((supplier, consumers));
        running.threads[0].monitor.request_stop();
        stage.server.threads[0].monitor.request_stop();
        let of_channel = running.threads[0].join().unwrap().allocations.unwrap();
        of_channel + stage.server.threads[0].join().unwrap().allocations.unwrap()
    };
    let (few, many) = (allocations(10), allocations(1000));
    assert!(many < few + 200, "{few} for 10 events, {many} for 1000");
}
