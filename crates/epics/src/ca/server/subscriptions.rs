//! Subscriptions, and the flow of updates to them.
//!
//! An update for a client that cannot take it now is held back, and replaces the one held before.
//! So a slow client costs one update per subscription, and always gets the latest in the end.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, SeqCst};
use std::time::{Duration, Instant};

use super::Context;
use super::circuit::{Circuit, Fault, Open, find};
use super::view::{View, refuse_read};
use crate::ca::dbr::Dbr;
use crate::ca::name::Filters;
use crate::ca::wire::{Header, MASK_AT, Message, status};
use crate::ca::{Events, Mask, Scalar, Snapshot, Update, Watch};

const MOST_PER_CHANNEL: usize = 10_000;
/// A thread that has just found a field unwatched posts nothing, and its change may still be in its
/// CPU's store buffer. So the first subscriber's first read waits this long. A fence in that thread
/// would slow down every record, and `membarrier` would interrupt the real-time CPUs.
const STORES_ARRIVE: Duration = Duration::from_micros(5);

pub(super) struct Subscription {
    request: Header,
    dbr: Dbr,
    mask: Mask,
    /// Where the queue stood while the channel was last read. Updates before that are older than
    /// what the client has, and those within may be.
    read_during: Range<u64>,
    held: Option<Held>,
    /// What the filters remember: the last value let through, and the updates seen.
    last: f64,
    seen: u32,
}

enum Held {
    Update(Update),
    /// Whatever the channel holds when there is room.
    Latest,
}

/// The channels that have subscriptions, in the order of their topics.
#[derive(Default)]
pub(super) struct Subscribers(BTreeSet<Subscriber>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subscriber {
    pub record: u32,
    field: u16,
    pub circuit: usize,
    pub sid: u32,
}

impl Subscribers {
    fn insert(&mut self, view: &View, circuit: usize, sid: u32) {
        let (topic, watch) = view.channel.topic();
        self.0.insert(Subscriber { record: topic.record, field: topic.field, circuit, sid });
        let bit = Watch::bit(topic.field);
        if watch.wanted.fetch_or(bit, SeqCst) & bit == 0 {
            let since = Instant::now();
            while since.elapsed() < STORES_ARRIVE {
                std::hint::spin_loop();
            }
        }
    }

    pub fn remove(&mut self, view: &View, circuit: usize, sid: u32) {
        let (topic, watch) = view.channel.topic();
        let (record, field) = (topic.record, topic.field);
        if self.0.remove(&Subscriber { record, field, circuit, sid })
            && self.of(record, Some(field)).next().is_none()
        {
            let wanted =
                self.of(record, None).fold(0, |bits, other| bits | Watch::bit(other.field));
            watch.wanted.store(wanted, SeqCst);
        }
    }

    /// Of one field, or else of all.
    pub fn of(&self, record: u32, field: Option<u16>) -> impl Iterator<Item = &Subscriber> {
        let first = Subscriber { record, field: field.unwrap_or(0), circuit: 0, sid: 0 };
        let last = (record, field.unwrap_or(u16::MAX));
        self.0.range(first..).take_while(move |next| (next.record, next.field) <= last)
    }

    /// After the queue has overflowed: has everything that lost an update sent afresh.
    pub fn recover(&self, circuits: &mut [Option<Circuit>], head: impl Fn() -> u64) {
        let (mut record, mut lost) = (None, 0);
        for subscriber in &self.0 {
            let Some(circuit) = &mut circuits[subscriber.circuit] else { continue };
            let Some(open) = &mut circuit.channels[subscriber.sid as usize] else { continue };
            if record.replace(subscriber.record) != Some(subscriber.record) {
                lost = open.view.channel.topic().1.lost.swap(0, AcqRel);
            }
            if lost & Watch::bit(subscriber.field) != 0 {
                open.refresh(head());
                circuit.behind.insert(subscriber.sid);
            }
        }
    }
}

impl Subscription {
    fn wants(&mut self, update: &Update, position: u64, filters: &Filters) -> bool {
        let mut mask = update.mask;
        if position < self.read_during.start || !mask.meets(self.mask) {
            return false;
        }
        if let (Some(deadband), Some(Scalar::Number(number))) = (filters.deadband, update.value) {
            if deadband.is_exceeded(self.last, number.as_f64()) {
                self.last = number.as_f64();
            } else {
                mask.0 &= (Mask::ALARM | Mask::PROPERTY).0;
            }
        }
        match filters.decimation {
            _ if !mask.meets(self.mask) => false,
            Some(every) if !mask.meets(Mask::PROPERTY) => {
                self.seen = (self.seen + 1) % every;
                self.seen == 0
            }
            _ => true,
        }
    }

    fn send(&mut self, view: &View, update: Option<&Update>, outlet: &mut Outlet) {
        let (count, before) = (self.request.count as usize, outlet.events.head());
        view.read(update, count, outlet.snapshot);
        if update.is_none() {
            self.read_during = before..outlet.events.head();
            self.last = outlet.snapshot.values.number(0).map_or(f64::NAN, |number| number.as_f64());
        }
        view.answer(self.request, self.dbr, outlet.snapshot, outlet.out);
    }
}

struct Outlet<'a> {
    events: &'a Events,
    snapshot: &'a mut Snapshot,
    out: &'a mut Vec<u8>,
}

impl Open {
    /// Makes every subscription due for the present value, and deaf to updates before `head`.
    pub fn refresh(&mut self, head: u64) {
        for subscription in &mut self.subscriptions {
            (subscription.read_during, subscription.held) = (head..head, Some(Held::Latest));
        }
    }
}

impl Circuit {
    pub fn subscribe(&mut self, message: Message, context: &mut Context) -> Result<(), Fault> {
        let request = message.header;
        let Some(&mask) = message.payload.get(MASK_AT) else {
            return Err(Fault::new(request, status::INTERNAL, "a subscription lacks its mask"));
        };
        let Some(dbr) = self.admit(request, context)? else { return Ok(()) };
        self.count_one_more(request)?;
        let open = find(&mut self.channels, request)?;
        if open.subscriptions.len() == MOST_PER_CHANNEL {
            let cause = format!("a channel has more than {MOST_PER_CHANNEL} subscriptions");
            return Err(Fault::new(request, status::NO_MEMORY, cause));
        }
        context.subscribers.insert(&open.view, self.number, request.p1);
        let (mask, read_during) = (Mask(mask), context.events.head()..0);
        let mut subscription =
            Subscription { request, dbr, mask, read_during, held: None, last: f64::NAN, seen: 0 };
        if !self.updates_wanted {
            subscription.held = Some(Held::Latest);
            self.behind.insert(request.p1);
        } else if open.rights.read {
            let Context { events, snapshot, .. } = context;
            subscription.send(
                &open.view,
                None,
                &mut Outlet { events, snapshot, out: &mut self.stream.output },
            );
        } else {
            refuse_read(request, dbr, status::NO_READ_ACCESS, &mut self.stream.output);
        }
        // Most channels have one.
        open.subscriptions.reserve_exact(usize::from(open.subscriptions.is_empty()));
        open.subscriptions.push(subscription);
        Ok(())
    }

    pub fn unsubscribe(&mut self, request: Header, context: &mut Context) -> Result<(), Fault> {
        let open = find(&mut self.channels, request)?;
        let Some(at) = open.subscriptions.iter().position(|one| one.request.p2 == request.p2)
        else {
            let cause = format!("{} has no subscription {}", open.view.record, request.p2);
            return Err(Fault::new(request, status::BAD_SUBSCRIPTION, cause));
        };
        open.subscriptions.remove(at).request.write(&[], &mut self.stream.output);
        self.open_count -= 1;
        if open.subscriptions.is_empty() {
            context.subscribers.remove(&open.view, self.number, request.p1);
        }
        Ok(())
    }

    /// Passes on the update that stood at `position` in the queue.
    pub fn offer(
        &mut self,
        sid: u32,
        update: &Update,
        position: u64,
        events: &Events,
        snapshot: &mut Snapshot,
    ) {
        let Some(open) = self.channels[sid as usize].as_mut().filter(|open| open.rights.read)
        else {
            return;
        };
        for subscription in &mut open.subscriptions {
            if !subscription.wants(update, position, &open.view.filters) {
                continue;
            }
            if self.stream.is_congested() {
                // A failure shows again at the end of the round.
                let _ = self.stream.flush();
            }
            let update = Some(update).filter(|_| !subscription.read_during.contains(&position));
            if self.updates_wanted && subscription.held.is_none() && !self.stream.is_congested() {
                subscription.send(
                    &open.view,
                    update,
                    &mut Outlet { events, snapshot, out: &mut self.stream.output },
                );
            } else if subscription
                .held
                .replace(update.copied().map_or(Held::Latest, Held::Update))
                .is_none()
            {
                self.behind.insert(sid);
            }
        }
    }

    pub fn can_catch_up(&self) -> bool {
        !self.behind.is_empty() && self.updates_wanted && !self.stream.is_congested()
    }

    /// Sends what was held back while there is room. The channels take turns.
    pub fn catch_up(&mut self, context: &mut Context) {
        while self.can_catch_up() {
            let next = self.behind.range(self.resume_at..).next().or(self.behind.first());
            let Some(&sid) = next else { return };
            self.resume_at = sid + 1;
            if let Some(open) = &mut self.channels[sid as usize] {
                for (at, subscription) in open.subscriptions.iter_mut().enumerate() {
                    if self.stream.is_congested() {
                        return open.subscriptions.rotate_left(at);
                    }
                    let Context { events, snapshot, .. } = context;
                    let outlet = &mut Outlet { events, snapshot, out: &mut self.stream.output };
                    match subscription.held.take() {
                        None => {}
                        Some(_) if !open.rights.read => {
                            refuse_read(
                                subscription.request,
                                subscription.dbr,
                                status::NO_READ_ACCESS,
                                outlet.out,
                            );
                        }
                        Some(Held::Update(update)) => {
                            subscription.send(&open.view, Some(&update), outlet)
                        }
                        Some(Held::Latest) => subscription.send(&open.view, None, outlet),
                    }
                }
            }
            self.behind.remove(&sid);
        }
    }
}
