//! The ordinary threads between a loop's cycle and an event channel. They do all the waiting.

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tactum_control::Problem;
use tactum_corba::cdr::Decoder;
use tactum_corba::client::{Object, Options};
use tactum_corba::events::{Consumer, Dialect, Event, Header, Supplier, kind};
use tactum_corba::naming;
use tactum_corba::server::{Config, Running, Server};
use tactum_corba::typecode::{Any, Basic, Kind};
use tactum_core::Refused;
use tactum_core::sync::lock;
use tactum_rt::{Cpus, Placement, Process, Scheduler, Wait};
use triple_buffer::{Input, Output, triple_buffer};

/// Between two attempts to connect, and between two questions whether the channel is still there.
const PULSE: Duration = Duration::from_millis(200);

/// What a loop file asks of a channel. Each header comes with its number of elements.
pub(super) struct Contract {
    pub channel: String,
    pub dialect: Dialect,
    pub taken: Vec<(Header, usize)>,
    pub sent: Vec<(Header, usize)>,
    pub timeout: Duration,
    pub listen: Config,
}

#[derive(Clone)]
pub(super) struct Taken {
    pub values: Vec<f64>,
    pub connection: u64,
}

#[derive(Default)]
pub(super) struct Status {
    /// Counts from 1, and is 0 while there is none.
    pub connection: AtomicU64,
    pub disconnections: AtomicU64,
    pub sent: AtomicU64,
    pub taken: AtomicU64,
    pub unreadable: AtomicU64,
    stops: AtomicBool,
}

/// Dropping it sends the last values.
pub(super) struct Bridge {
    pub status: Arc<Status>,
    thread: Option<JoinHandle<()>>,
}

/// Runs a server under the ordinary scheduler, on one of the calling thread's CPUs.
pub fn serve_beside(server: Server) -> io::Result<Running> {
    let cpu = tactum_sys::sched::affinity()?.iter().next().unwrap_or(0);
    let placement =
        Placement { cpu, scheduler: Scheduler::Other, priority: 1, clock: Default::default() };
    server.start(&Process::ordinary(Cpus::discover()?), placement, Wait::Sleep)
}

/// The cycle's ends of what is taken, and of what is sent.
type Started = (Bridge, Vec<Output<Taken>>, Vec<Input<Vec<f64>>>);

impl Bridge {
    pub fn start(contract: Arc<Contract>) -> Result<Started, Problem> {
        let no_thread = |error| {
            Problem::new(
                format!("cannot start a thread: {error}"),
                "check the limits (`ulimit -a`)",
            )
        };
        let server = (!contract.taken.is_empty()).then(|| Server::listen(contract.listen.clone()));
        let server = server.transpose().map_err(|error| {
            let Refused { cause, fix } =
                Refused::from_message(&error.to_string(), "give another address");
            Problem::new(cause, fix).at("listen")
        })?;
        let nothing = |(_, len): &(Header, usize)| vec![f64::NAN; *len];
        let untaken = |it| triple_buffer(&Taken { values: nothing(it), connection: u64::MAX });
        let (takers, taken): (Vec<_>, _) = contract.taken.iter().map(untaken).unzip();
        let (sent, senders) = contract.sent.iter().map(|it| triple_buffer(&nothing(it))).unzip();
        let status = Arc::<Status>::default();
        let worker = Worker {
            server: server.map(serve_beside).transpose().map_err(no_thread)?,
            takers: Arc::new(takers.into()),
            senders,
            status: Arc::clone(&status),
            contract,
        };
        let thread = thread::Builder::new().name("tactum-events".into()).stack_size(256 << 10);
        let thread = thread.spawn(move || worker.run()).map_err(no_thread)?;
        Ok((Self { status, thread: Some(thread) }, taken, sent))
    }

    /// Takes no lock, and never waits.
    #[inline]
    pub fn wake(&self) {
        self.thread.iter().for_each(|it| it.thread().unpark());
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.status.stops.store(true, SeqCst);
        self.wake();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

type Failure = Box<dyn std::error::Error>;

impl Contract {
    /// The reference is read anew each time, since a channel that was restarted has another.
    fn reach(&self) -> Result<Object, Failure> {
        let options = Options { timeout: self.timeout, ..Options::default() };
        Ok(Object::new(naming::resolve(&self.channel, &options)?, options))
    }

    fn supply(&self, channel: &Object) -> Result<(Supplier, Vec<Event>), Failure> {
        let (headers, mut events) = (Vec::from_iter(self.sent.iter().map(|it| it.0)), Vec::new());
        for &(header, len) in &self.sent {
            let mut event = Event::new(header);
            event.set_any(&if len == 1 { Any::new(&0.0_f64) } else { Any::new(&[0.0_f64][..]) }?);
            events.push(event);
        }
        Ok((Supplier::connect(channel, self.dialect, &headers)?, events))
    }

    pub fn send_once(&self, values: &[&[f64]]) -> Result<(), Failure> {
        if !values.iter().any(|values| is_valid(values)) {
            return Ok(());
        }
        let (supplier, mut events) = self.supply(&self.reach()?)?;
        events
            .iter_mut()
            .zip(values)
            .try_for_each(|(event, values)| send(&supplier, event, values).map(drop))
    }
}

fn is_valid(values: &[f64]) -> bool {
    !values.iter().any(|value| value.is_nan())
}

/// False if the values are invalid, and so are not sent.
fn send(supplier: &Supplier, event: &mut Event, values: &[f64]) -> Result<bool, Failure> {
    match values {
        _ if !is_valid(values) => return Ok(false),
        [only] => event.set_value(only)?,
        _ => event.set_value(values)?,
    }
    supplier.push(event)?;
    Ok(true)
}

struct Worker {
    contract: Arc<Contract>,
    status: Arc<Status>,
    takers: Arc<Mutex<Vec<Input<Taken>>>>,
    senders: Vec<Output<Vec<f64>>>,
    server: Option<Running>,
}

impl Worker {
    fn run(mut self) {
        for connection in 1.. {
            let outcome = self.converse(connection);
            if outcome.is_ok() {
                return;
            } else if self.status.stops.load(SeqCst) {
                break;
            }
            thread::park_timeout(PULSE);
        }
        // The plant may still have what was sent before the connection was lost.
        if self.status.sent.load(Relaxed) > 0 {
            let values: Vec<_> = self.senders.iter_mut().map(|it| it.read().as_slice()).collect();
            let _ = self.contract.send_once(&values);
        }
    }

    /// Returns when the loop has stopped, or the connection is lost.
    fn converse(&mut self, connection: u64) -> Result<(), Failure> {
        let channel = self.contract.reach()?;
        let consumer = self.consume(&channel, connection)?;
        let supplying = (!self.senders.is_empty()).then(|| self.contract.supply(&channel));
        let mut supplying = supplying.transpose()?;
        if !self.status.stops.load(SeqCst) {
            // A cycle that still runs hands over its values anew.
            self.senders.iter_mut().for_each(|sender| _ = sender.update());
        }
        self.status.connection.store(connection, Relaxed);
        let outcome = self.keep_up(&channel, consumer.as_ref(), supplying.as_mut());
        // Before the goodbyes, which may have to wait.
        self.status.connection.store(0, Relaxed);
        self.status.disconnections.fetch_add(outcome.is_err().into(), Relaxed);
        outcome
    }

    fn keep_up(
        &mut self,
        channel: &Object,
        consumer: Option<&Consumer>,
        mut supplying: Option<&mut (Supplier, Vec<Event>)>,
    ) -> Result<(), Failure> {
        let mut asked = Instant::now();
        loop {
            let stops = self.status.stops.load(SeqCst);
            if let Some((supplier, events)) = supplying.as_deref_mut() {
                for (latest, event) in self.senders.iter_mut().zip(events) {
                    if (latest.updated() || stops) && send(supplier, event, latest.read())? {
                        self.status.sent.fetch_add(1, Relaxed);
                    }
                }
            }
            if stops || asked.elapsed() >= PULSE {
                let proxies = consumer.map(|it| &it.proxy).into_iter();
                for object in proxies.chain([supplying.as_ref().map_or(channel, |it| &it.0.proxy)])
                {
                    object.exists()?.then_some(()).ok_or("the channel has given us up")?;
                }
                asked = Instant::now();
            }
            if stops {
                return Ok(());
            }
            thread::park_timeout(PULSE.saturating_sub(asked.elapsed()));
        }
    }

    fn consume(&self, channel: &Object, connection: u64) -> Result<Option<Consumer>, Failure> {
        let Some(server) = &self.server else { return Ok(None) };
        let (contract, status, takers) =
            (self.contract.clone(), self.status.clone(), self.takers.clone());
        let mut subscription = vec![Header::new(kind::DISJUNCTION, contract.taken.len() as i32)];
        subscription.extend(contract.taken.iter().map(|(header, _)| *header));
        let take = move |event: &Event| {
            let (mut takers, header) = (lock(&takers), event.header);
            for (taker, (wanted, _)) in takers.iter_mut().zip(&contract.taken) {
                if wanted.kind == header.kind && [0, header.source].contains(&wanted.source) {
                    let taken = taker.input_buffer_mut();
                    let is_read = read_numbers(event, &mut taken.values).is_some();
                    taken.connection = if is_read { connection } else { u64::MAX };
                    taker.publish();
                    [&status.unreadable, &status.taken][usize::from(is_read)].fetch_add(1, Relaxed);
                }
            }
        };
        Ok(Some(Consumer::connect(
            channel,
            &server.adapter,
            self.contract.dialect,
            &subscription,
            take,
        )?))
    }
}

/// `None` unless the `any` holds just that many numbers, alone or in a sequence or array.
fn read_numbers(event: &Event, numbers: &mut [f64]) -> Option<()> {
    let (types, mut value) = (event.type_code(), event.value());
    let (element, count) = match types.resolved(types.root()) {
        Kind::Sequence { element, .. } => (*element, value.read().ok()?),
        Kind::Array { element, length } => (*element, *length),
        _ => (types.root(), 1),
    };
    (count as usize == numbers.len()).then_some(())?;
    let kind = types.resolved(element);
    numbers.iter_mut().try_for_each(|number| read_number(kind, &mut value).map(|it| *number = it))
}

fn read_number(kind: &Kind, value: &mut Decoder<'_>) -> Option<f64> {
    match kind {
        Kind::Basic(Basic::Double) => value.read().ok(),
        Kind::Basic(Basic::Float) => value.read::<f32>().ok().map(f64::from),
        whole => whole.read_discriminator(value).ok().map(|number| number as f64),
    }
}
