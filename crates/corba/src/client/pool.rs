//! The calling thread's connections.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use super::connection::Connection;
use super::{Inner, Route};

/// Of one thread. Beyond it, the one that has rested longest is closed.
const MAX_CONNECTIONS: usize = 256;

/// A connection is taken out for a call, so a call made within that call gets another.
pub(super) struct Pooled {
    pub connection: Connection,
    pub route: Arc<Route>,
    /// That of the latest caller.
    pub priority: Option<i16>,
    /// The object, if the connection is private.
    pub owner: Option<Weak<Inner>>,
}

thread_local! {
    /// The one used last comes last.
    #[expect(clippy::vec_box, reason = "they move in and out at every call")]
    static RESTING: RefCell<Vec<Box<Pooled>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(super) fn take(route: &Arc<Route>, owner: Option<&Arc<Inner>>) -> Option<Box<Pooled>> {
    let fits = |it: &Pooled| {
        it.route == *route && it.owner.as_ref().map(Weak::as_ptr) == owner.map(Arc::as_ptr)
    };
    let taken = RESTING.try_with(|resting| {
        let mut resting = resting.borrow_mut();
        resting.iter().rposition(|it| fits(it)).map(|index| resting.remove(index))
    });
    taken.ok().flatten()
}

#[inline]
pub(super) fn put_back(pooled: Box<Pooled>) {
    // A thread that is ending closes it instead.
    let _ = RESTING.try_with(|resting| {
        let mut resting = resting.borrow_mut();
        if resting.len() == MAX_CONNECTIONS {
            resting.remove(0);
        }
        resting.push(pooled);
    });
}

/// Closes the private connections whose objects have gone.
pub(super) fn close_orphans() {
    let is_wanted = |it: &Pooled| it.owner.as_ref().is_none_or(|owner| owner.strong_count() > 0);
    let _ = RESTING.try_with(|resting| resting.borrow_mut().retain(|it| is_wanted(it)));
}
