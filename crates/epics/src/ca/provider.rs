//! What the server asks of whatever has channels.
//!
//! The server keeps nothing about a record until a client connects to it. It calls all of this
//! from its one ordinary thread, so a method may allocate but should not wait for long.

use super::{Kind, Metadata, Snapshot, Topic, Values, Watch, WriteTicket};

pub trait Provider: Send + Sync {
    /// `field` is `VAL` if the client named none. The server has taken off `$` and filters.
    fn open(&self, record: &str, field: &str) -> Option<Box<dyn Channel>>;

    /// Answers searches, most of which are for other servers' names.
    fn has(&self, record: &str, field: &str) -> bool {
        self.open(record, field).is_some()
    }

    /// Follows each batch of a client's requests. Until then [`Channel::write`] need wake nobody.
    fn hand_over_writes(&self) {}
}

/// One field of one record, opened for one client.
pub trait Channel: Send {
    fn shape(&self) -> Shape;

    /// Fills in a snapshot whose values are empty: as many as there are now, of the shape's kind.
    fn read(&self, into: &mut Snapshot);

    fn metadata(&self) -> Metadata;

    /// That of its metadata, and all that a number needs to be read as a string.
    fn precision(&self) -> Option<i16> {
        self.metadata().precision
    }

    /// The values are of the shape's kind, and within its capacity. That client's next request
    /// waits until the ticket is accepted or finished, which any thread may do, now or later.
    fn write(&self, values: &Values, ticket: WriteTicket);

    /// The queue that a write would join now, if that has plenty of room and is worked off in
    /// order. A client's writes into one queue need not wait for each other.
    fn write_queue(&self) -> Option<u16> {
        None
    }

    /// Sees a single string before the server converts it for [`Channel::write`], and may deal
    /// with it instead of giving the ticket back.
    fn write_text(&self, _text: &[u8], ticket: WriteTicket) -> Option<WriteTicket> {
        Some(ticket)
    }

    /// Whether [`Channel::write`] takes values as the client sent them, so that it can refuse
    /// what base's conversions would cut or wrap.
    fn converts_writes(&self) -> bool {
        false
    }

    /// What updates of this channel are posted under, and its record's watch.
    fn topic(&self) -> (Topic, &Watch);

    fn access(&self) -> Access;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub kind: Kind,
    /// The most elements that it can hold; 1 for a scalar.
    pub capacity: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The record's ASG. One that is empty or unknown means `DEFAULT`.
    pub group: String,
    /// 0 for what operators write, such as VAL; 1 for the other fields.
    pub level: u8,
    /// If not, nobody may write, whatever the access file says.
    pub writable: bool,
}
