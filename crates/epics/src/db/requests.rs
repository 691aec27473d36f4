//! What clients ask of a scanner. Requests go back when they are done, to be freed off the cycle.

use std::sync::Arc;

use rtrb::{Consumer, Producer, RingBuffer};

use super::link::Link;
use super::record::Record;
use super::remote::Port;
use super::schema::Field;
use super::values::Data;
use crate::ca::{Scalar, Values, WriteTicket};

/// The most that may be under way to one scanner, those that wait for completion included.
pub const UNDER_WAY: usize = 4096;
/// Up to so many, a client may have several under way. The rest of the room is for those who have
/// one each, and who would wait behind a long queue.
const ROOMY: usize = UNDER_WAY / 16;

pub struct Request {
    pub record: u32,
    pub field: &'static Field,
    pub action: Action,
    pub ticket: Option<WriteTicket>,
}

pub enum Action {
    Write(Payload),
    /// The port is exchanged for the one that the link had.
    Relink {
        link: Link,
        port: Option<(usize, Option<Port>)>,
        constant: Option<f64>,
    },
    /// For a reader that keeps finding the record in the middle of a change.
    Copy(Arc<Record>),
}

/// A single number, the usual case, needs no memory of its own.
pub enum Payload {
    One(Scalar),
    Many(Values),
}

impl Payload {
    pub fn new(values: &Values) -> Self {
        match values.number(0) {
            Some(number) if values.len() == 1 => Self::One(Scalar::Number(number)),
            _ => Self::Many(values.clone()),
        }
    }

    pub fn data(&self) -> Data<'_> {
        match self {
            Self::One(scalar) => Data::One(scalar),
            Self::Many(values) => Data::Many(values),
        }
    }
}

pub struct Sender {
    fresh: Producer<Box<Request>>,
    spent: Consumer<Box<Request>>,
    under_way: usize,
}

pub struct Receiver {
    pub fresh: Consumer<Box<Request>>,
    spent: Producer<Box<Request>>,
}

pub fn queue() -> (Sender, Receiver) {
    let ((send, receive), (give_back, take_back)) =
        (RingBuffer::new(UNDER_WAY), RingBuffer::new(UNDER_WAY));
    (
        Sender { fresh: send, spent: take_back, under_way: 0 },
        Receiver { fresh: receive, spent: give_back },
    )
}

impl Sender {
    pub fn free_spent(&mut self) {
        self.under_way -= std::iter::from_fn(|| self.spent.pop().ok()).count();
    }

    /// Whether a client may have several requests under way.
    pub fn is_roomy(&mut self) -> bool {
        if self.under_way >= ROOMY {
            self.free_spent();
        }
        self.under_way < ROOMY
    }

    /// If there is no room, the request is dropped, which fails its ticket.
    pub fn send(&mut self, request: Request) -> bool {
        let has_room = self.is_roomy() || self.under_way < UNDER_WAY;
        let sent = has_room && self.fresh.push(Box::new(request)).is_ok();
        self.under_way += usize::from(sent);
        sent
    }
}

impl Receiver {
    pub fn finish(&mut self, mut request: Box<Request>, succeeded: bool) {
        if let Some(ticket) = request.ticket.take() {
            ticket.finish(succeeded);
        }
        // There is room for all that are under way.
        let _ = self.spent.push(request);
    }
}
