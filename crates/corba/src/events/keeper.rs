//! The channel's ordinary threads, which do all that may have to wait.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tactum_core::sync::lock;
use tactum_core::{Instant, Nanos};

use super::channel::{Shared, now};
use super::lane::Letter;
use super::proxy::{Departure, Proxy, Side};
use crate::client::{Object, Options, Route};

const ROUND: Duration = Duration::from_secs(1);
/// Between two attempts to connect to a consumer.
const PAUSE: Duration = Duration::from_millis(100);
const CONNECTING: Duration = Duration::from_secs(2);
const FAREWELL: Duration = Duration::from_secs(2);
/// A queue that keeps overflowing is reported this often.
const REMINDER: Nanos = Nanos::from_secs(10);

pub(super) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("tactum-events".into()).stack_size(128 << 10).spawn(work)
}

pub(super) fn keep(shared: &Arc<Shared>) {
    let (mut reported, mut farewells) = (HashMap::new(), Vec::new());
    loop {
        let (is_closed, proxies) = (shared.is_closed.load(SeqCst), lock(&shared.proxies).clone());
        for proxy in proxies {
            if is_closed {
                proxy.depart(Departure::Closed);
            }
            if let Some(reason) = proxy.departure() {
                reported.remove(&proxy.number);
                farewells.extend(dismiss(shared, &proxy, reason));
            } else if proxy.side == Side::Consumer {
                begin_dialling(shared, &proxy);
                report_overflow(shared, &proxy, reported.entry(proxy.number).or_insert((0, now())));
            }
        }
        if is_closed {
            return farewells.into_iter().for_each(|it: JoinHandle<()>| _ = it.join());
        }
        farewells.retain(|farewell| !farewell.is_finished());
        thread::park_timeout(ROUND);
    }
}

fn report_overflow(shared: &Shared, proxy: &Proxy, (reported, next): &mut (u64, Instant)) {
    let dropped = proxy.tally.overflowed.load(Relaxed);
    if dropped > *reported && now() >= *next {
        shared.tell(format!("{proxy} does not keep up: {dropped} dropped so far"));
        (*reported, *next) = (dropped, now() + REMINDER);
    }
}

/// Returns the thread that tells the peer, if it is to be told.
fn dismiss(shared: &Shared, proxy: &Proxy, reason: Departure) -> Option<JoinHandle<()>> {
    shared.adapter.deactivate(&proxy.key);
    lock(&shared.proxies).retain(|it| it.number != proxy.number);
    shared.lanes.iter().for_each(|lane| lane.bell.ring());
    let ((_, peer), counts) = (proxy.peer.get()?, proxy.tally.counts());
    let (operation, figures) = match proxy.side {
        Side::Supplier => ("disconnect_push_supplier", format!("{} received", counts.received)),
        Side::Consumer => (
            "disconnect_push_consumer",
            format!("{} delivered, {} overflowed", counts.delivered, counts.overflowed),
        ),
    };
    shared.tell(format!("{proxy} {reason}: {figures}"));
    if peer.is_nil() || !matches!(reason, Departure::Closed | Departure::Displaced) {
        return None;
    }
    let peer = Object::new(peer.clone(), Options { timeout: FAREWELL, ..Options::default() });
    spawn(move || _ = peer.call(operation, |_| Ok(()), |_| Ok(()))).ok()
}

/// On a thread each, so that a host that does not answer holds up no other.
fn begin_dialling(shared: &Arc<Shared>, proxy: &Arc<Proxy>) {
    for (lane, line) in proxy.lines.iter().enumerate() {
        let Some(route) = line.wanted.swap(None) else { continue };
        let job = (Arc::clone(shared), Arc::clone(proxy), Arc::clone(&route));
        if spawn(move || dial(&job.0, &job.1, lane, &job.2)).is_err() {
            line.wanted.store(Some(route));
        }
    }
}

fn dial(shared: &Shared, proxy: &Proxy, index: usize, route: &Route) {
    let (lane, line) = (&shared.lanes[index], &proxy.lines[index]);
    let given_up = now() + Nanos::from(shared.settings.patience);
    while proxy.departure().is_none() {
        // Also keeps a peer that accepts and closes at once from being called without end.
        if now() - Instant(line.last_dialled.load(Relaxed)) < Nanos::from(PAUSE) {
            thread::sleep(PAUSE);
        }
        line.last_dialled.store(now().0, Relaxed);
        let link = route.connect(lane.priority, CONNECTING);
        if link.is_ok_and(|link| lane.post(Letter::Link(proxy.number, link))) {
            return;
        } else if now() >= given_up {
            proxy.depart(Departure::Unreachable);
            shared.keeper.unpark();
        }
    }
}
