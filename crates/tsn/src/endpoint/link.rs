//! A port, and the classes that use it.

use tactum_core::ethernet::MacAddress;
use tactum_core::port::{Port, PortError, SendOptions};

use super::{Event, Observer, Totals};
use crate::check::LinkSpeed;

/// Classes are given by their position in the scenario.
pub struct Link {
    pub port: Box<dyn Port>,
    pub address: MacAddress,
    pub speed: LinkSpeed,
    /// Each class sends on exactly one link.
    pub sends: Vec<usize>,
    /// Those whose frames may arrive here. A UDP class has a link to itself.
    pub hears: Vec<usize>,
}

pub(super) struct Attached {
    pub link: Link,
    pub number: usize,
    /// The most frames of one pass, so that no flood holds up the cycle for good.
    pub limit: usize,
    pub failure: Option<PortError>,
    pub queued: usize,
}

impl Attached {
    /// Sends what is queued if the batch is full.
    #[inline]
    pub fn send(
        &mut self,
        (length, options): (usize, SendOptions),
        write: impl FnOnce(&mut [u8]),
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        let error = match self.link.port.queue(length, options) {
            Ok(frame) => {
                self.queued += 1;
                return write(frame);
            }
            Err(error) => error,
        };
        if error == PortError::Full && self.queued > 0 {
            self.flush(totals, observer);
            return self.send((length, options), write, totals, observer);
        }
        totals.unsent += 1;
        self.fail(error, totals, observer);
    }

    #[inline]
    pub fn flush(&mut self, totals: &mut Totals, observer: &mut impl Observer) {
        if std::mem::take(&mut self.queued) == 0 {
            return;
        }
        if let Err(unsent) = self.link.port.flush() {
            totals.unsent += unsent.frames as u64;
            self.fail(unsent.cause, totals, observer);
        }
    }

    #[cold]
    pub fn fail(&mut self, error: PortError, totals: &mut Totals, observer: &mut impl Observer) {
        // While the link is down, every other failure follows from that.
        if self.failure != Some(error) && self.failure != Some(PortError::LinkDown) {
            self.failure = Some(error);
            totals.link_losses += u64::from(error == PortError::LinkDown);
            observer.event(Event::Failure { link: self.number, error });
        }
    }

    pub fn inspect(&mut self, totals: &mut Totals, observer: &mut impl Observer) {
        let counters = self.link.port.counters();
        totals.dropped += counters.dropped;
        totals.launch_missed += counters.launch_missed;
        if !self.link.port.link_is_up() {
            self.fail(PortError::LinkDown, totals, observer);
        } else if self.failure.take() == Some(PortError::LinkDown) {
            observer.event(Event::LinkUp { link: self.number });
        }
    }
}
