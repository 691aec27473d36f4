//! What becomes of a frame whose headers are those of a class.

use tactum_core::ethernet::{Header, MacAddress};
use tactum_core::port::{Received, StampKind};
use tactum_core::{Instant, Nanos};

use super::order::Sighting;
use super::stream::{Held, Stream};
use super::window::{Arrival, Burst};
use super::{Common, Contact, Event, Measure, Observer, Pass};
use crate::frame::{Decoded, Flaw, Meta};
use crate::peer::Warning;
use crate::scenario::{Kind, Role};

/// The bit of the source address by which an EtherCAT device marks a frame as processed.
const PROCESSED: u8 = 0x02;

impl Stream {
    #[inline]
    pub fn accept(
        &mut self,
        Received { frame, stamp: arrived }: Received<'_>,
        link: usize,
        pass: Pass,
        common: &mut Common,
        observer: &mut impl Observer,
    ) {
        let Some(decoded @ Decoded { meta, flaw }) = self.format.read(frame) else {
            return self.wrong_length(frame.len(), common, observer);
        };
        let sequence = self.format.sequence(meta);
        let clues = &mut self.counts.clues;
        clues.burst_size = clues.burst_size.max(u64::from(meta.index) + 1);
        let fits = meta.index < self.frames;
        if common.role == Role::Mirror {
            self.hold(
                frame,
                Decoded { flaw: flaw.or((!fits).then_some(Flaw::Pattern)), ..decoded },
                common,
            );
        }
        if flaw.is_some() || !fits {
            return self.reject(flaw, sequence, observer);
        }

        let place = match (common.role, self.ethercat) {
            (Role::Reference, true) => self.window.find_sent_at(meta.stamp),
            (Role::Reference, false) => self.window.find(meta.burst).map(|n| (n, meta.index)),
            // Without numbers, an echo cannot tell what is missing.
            (Role::Mirror, true) => return self.counts.received += 1,
            (Role::Mirror, false) => self.follow(meta, pass, common).map(|n| (n, meta.index)),
        };
        let Some((number, index)) = place else { return common.totals.foreign += 1 };
        self.check_sequence(sequence, observer);
        match self.window.mark(number, index) {
            Arrival::Duplicate => return self.counts.duplicated += 1,
            Arrival::Reordered => self.counts.reordered += 1,
            Arrival::InOrder => {}
        }
        let pass = Pass { now: self.time_of_reading(pass, number, observer), ..pass };
        self.counts.received += 1;
        self.counts.bypassed_xdp += u64::from(link != self.home);
        self.counts.last_received = pass.now;

        let (class, cycle) = (self.class, common.schedule.cycle);
        let mut sample = |measure, time| observer.sample(class, measure, time, sequence);
        let (sent, due, late) = if common.role == Role::Reference {
            let Burst { opened, due, .. } = *self.window.burst(number);
            if let Contact::Awaited { first_sent } = common.contact {
                let at_once = first_sent == Some(opened);
                common.contact = if at_once { Contact::Always } else { Contact::After(opened) };
            }
            sample(Measure::RoundTrip, pass.now - opened);
            (opened, due, pass.now - opened > cycle * 2)
        } else {
            // It was due at the first slot after it was sent.
            let way = pass.slot - meta.stamp;
            let slots_missed = if way > cycle { (way.0 - 1) / cycle.0 } else { 0 };
            (meta.stamp, pass.slot - cycle * slots_missed, pass.now - arrived.at > cycle)
        };
        self.counts.late += u64::from(late && self.kind.is_real_time());
        if !self.ethercat {
            sample(Measure::OneWay, pass.now - meta.stamp);
        }
        if arrived.kind > StampKind::User {
            sample(Measure::Margin, due - arrived.at);
        } else {
            let allowed = if common.role == Role::Reference { cycle * 2 } else { cycle };
            sample(Measure::Margin, sent + allowed - pass.now);
            self.counts.unstamped += 1;
        }
        if let Some(stamping) = &mut self.stamping
            && arrived.kind == StampKind::Hardware
        {
            sample(Measure::Rx, (pass.now - arrived.at).max(Nanos::ZERO));
            if common.role == Role::Mirror {
                stamping.next_arrived.get_or_insert(arrived.at);
            }
        }
        let inverted = common.order.is_inverted(self.kind, Sighting { sent, link, arrived });
        common.inversions += u64::from(inverted);
    }

    /// A pass can stall after its start, and then finds frames that came much later. Reading the
    /// clock for each burst shows that, at less cost than for each frame.
    #[inline]
    fn time_of_reading(&mut self, pass: Pass, burst: u64, observer: &mut impl Observer) -> Instant {
        match self.reading {
            Some((of, time)) if of == (pass.now, burst) => time,
            _ => self.reading.insert(((pass.now, burst), observer.time(pass.now))).1,
        }
    }

    #[inline]
    fn hold(&mut self, frame: &[u8], Decoded { meta, flaw }: Decoded, common: &mut Common) {
        let header = Header::parse(frame).filter(|_| !self.kind.is_udp());
        let addresses = header.map(|(Header { destination, source, .. }, _)| match self.kind {
            _ if self.ethercat => {
                let [first, b, c, d, e, f] = source.0;
                [destination, MacAddress([first ^ PROCESSED, b, c, d, e, f])]
            }
            Kind::Dcp | Kind::Lldp => [destination, self.address],
            // A switch would drop a frame that comes from a group.
            _ if destination.is_multicast() => [source, self.address],
            _ => [source, destination],
        });
        if self.held.len() == self.held.capacity() {
            self.held.pop_front();
            common.totals.unsent += 1;
        }
        self.held.push_back(Held { meta, addresses, damaged: flaw.is_some() });
    }

    /// Keeps a mirror's window in step with the reference, and returns the burst's number.
    /// `None` for a straggler from before the window.
    #[inline]
    fn follow(&mut self, meta: Meta, pass: Pass, common: &Common) -> Option<u64> {
        let burst = Burst { opened: pass.now, ..Burst::default() };
        if let Some(newest_stamp) = self.newest_stamp {
            let (next, elapsed) = (self.window.next(), meta.stamp - newest_stamp);
            // An old number with a new time is no duplicate: the reference has begun anew.
            if let Some(number) = self.window.find(meta.burst)
                && (elapsed <= Nanos::ZERO || !self.window.has(number, meta.index))
            {
                return Some(number);
            }
            // Nor can more bursts be missing than there was time for.
            let skipped = u64::from(meta.burst.wrapping_sub(next as u32));
            let capacity = self.window.capacity();
            if skipped < capacity
                || (skipped < 1 << 31 && self.period * skipped as i64 <= elapsed * 2)
            {
                self.newest_stamp = Some(meta.stamp);
                if skipped < capacity {
                    (0..=skipped).for_each(|_| self.open(burst, common));
                } else {
                    self.counts.lost += skipped * u64::from(self.frames);
                    self.begin_at(meta, burst, common);
                }
                return Some(self.window.next() - 1);
            }
            let behind = u64::from((next as u32).wrapping_sub(meta.burst));
            if elapsed < Nanos::ZERO && behind < 2 * capacity {
                return None;
            }
            self.counts.restarts += 1;
        }
        self.expected = None;
        self.begin_at(meta, Burst { joined_midway: meta.burst != 0, ..burst }, common);
        Some(self.window.next() - 1)
    }

    #[cold]
    fn begin_at(&mut self, meta: Meta, burst: Burst, common: &Common) {
        self.give_up_while(|_, _| true, common);
        self.window.restart_at(meta.burst);
        self.newest_stamp = Some(meta.stamp);
        self.open(burst, common);
    }

    /// One warning for each break, so that the log is in step again with the next frame.
    #[inline]
    fn check_sequence(&mut self, sequence: u64, observer: &mut impl Observer) {
        if let Some(expected) = self.expected.replace(sequence + 1)
            && expected != sequence
            && expected != sequence + (u64::from(self.frames) << 32)
            && !self.ethercat
        {
            self.counts.sequence_errors += 1;
            let warning = Warning::Sequence { sequence, expected };
            observer.event(Event::Frame { class: self.class, warning });
        }
    }

    #[cold]
    fn reject(&mut self, flaw: Option<Flaw>, sequence: u64, observer: &mut impl Observer) {
        let counts = &mut self.counts;
        let warning = match flaw {
            Some(Flaw::Unauthentic) => Warning::Unauthentic { sequence },
            Some(Flaw::FrameId { expected }) => Warning::FrameId { sequence, expected },
            Some(Flaw::Pattern) => Warning::Pattern { sequence },
            None => Warning::Sequence { sequence, expected: self.expected.unwrap_or(0) },
        };
        match warning {
            Warning::Unauthentic { .. } => counts.unauthentic += 1,
            _ => counts.damaged += 1,
        }
        counts.frame_id_errors += u64::from(matches!(warning, Warning::FrameId { .. }));
        counts.clues.pattern |= flaw == Some(Flaw::Pattern);
        self.excused += 1;
        self.expected = self.expected.map(|expected| expected + 1);
        observer.event(Event::Frame { class: self.class, warning });
    }

    #[cold]
    fn wrong_length(&mut self, length: usize, common: &mut Common, observer: &mut impl Observer) {
        self.counts.clues.length = Some(length);
        // Switches and devices send the real thing, and anyone can send to a UDP port.
        if matches!(self.kind, Kind::Dcp | Kind::Lldp | Kind::UdpHigh | Kind::UdpLow) {
            return common.totals.foreign += 1;
        }
        self.counts.damaged += 1;
        self.excused += 1;
        observer.event(Event::Frame { class: self.class, warning: Warning::WrongLength });
    }
}
