//! Whether the traffic gets through its gates.

use std::collections::BTreeSet;

use tactum_config::Diagnostics;
use tactum_core::Nanos;
use tactum_core::ethernet::MIN_FRAME_LEN;

use super::layout::Layout;
use super::schedule::Window;
use crate::check::{LinkSpeed, expected_one_way, utilisation, wire_bytes, wire_time};
use crate::scenario::{Class, Scenario};

/// The kernel refuses a gate that is shorter than the shortest frame.
const SHORTEST_FRAME: u64 = MIN_FRAME_LEN as u64;
/// With tag, preamble, checksum and gap.
const LONGEST_FRAME: u64 = 1542;

pub(super) struct Fit<'a> {
    pub scenario: &'a Scenario,
    pub layout: &'a Layout<'a>,
    /// Not empty, and as long as the cycle.
    pub windows: &'a [Window],
    pub offset: Nanos,
    pub speed: LinkSpeed,
}

impl Fit<'_> {
    pub fn check(&self, found: &mut Diagnostics) {
        let shortest = self.speed.time_of(SHORTEST_FRAME);
        for window in self.windows.iter().filter(|window| window.length < shortest) {
            let cause =
                format!("a gate of {} is shorter than any frame at {}", window.length, self.speed);
            found.push(window.place.error(cause, format!("make it at least {shortest}")));
        }
        let singles = (0..self.layout.queues).map(|queue| 1 << queue);
        let fitting = singles.filter(|&queue| !self.queue_fits(queue, found)).count() == 0;
        // Queues that are open together share that time.
        let shared: BTreeSet<_> = self.windows.iter().map(|window| window.open).collect();
        if fitting {
            shared
                .into_iter()
                .chain([self.layout.all()])
                .all(|queues| self.has_room(queues, found));
        }
    }

    fn queue_fits(&self, queue: u16, found: &mut Diagnostics) -> bool {
        let (names, speed) = (self.layout.describe(queue), self.speed);
        let has_rest = queue == 1 << self.layout.rest;
        let own = self.layout.sending(queue).map(|(class, _)| longest_frame(class)).max();
        if own.is_none() && !has_rest {
            return true;
        }
        let Some(first) = self.windows.iter().find(|window| window.open & queue != 0) else {
            let rest = if has_rest { "; `rest` carries PTP" } else { "" };
            let fix = format!("add a gate, or name it under `open` in one{rest}");
            found.push(self.windows[0].place.error(format!("no gate opens for {names}"), fix));
            return false;
        };
        let stretch = self.longest_stretch(queue);
        let too_short = |bytes| {
            let time = speed.time_of(bytes);
            (stretch < time).then(|| {
                format!("the gate for {names} is open for {stretch} at most, but a frame takes {time} at {speed}")
            })
        };
        if let Some(cause) = own.and_then(too_short) {
            found.push(first.place.error(cause, "lengthen it: that frame would block its queue"));
            return false;
        }
        if let Some(cause) = too_short(LONGEST_FRAME).filter(|_| has_rest) {
            found.push(
                first.place.warning(cause, "lengthen it: a full frame would block its queue"),
            );
        }
        let fits = self.has_room(queue, found);
        if fits {
            self.check_arrival(queue, first, found);
        }
        fits
    }

    fn has_room(&self, queues: u16, found: &mut Diagnostics) -> bool {
        let (cycle, speed) = (self.scenario.cycle, self.speed);
        let classes = self.layout.sending(queues);
        let share: f64 = classes.map(|(class, _)| utilisation(self.scenario, class, speed).0).sum();
        let needed = Nanos((cycle.0 as f64 * share).round() as i64);
        let windows = || self.windows.iter().filter(|window| window.open & queues != 0);
        let open: Nanos = windows().map(|window| window.length).sum();
        let Some(first) = windows().next().filter(|_| needed > open) else { return true };
        let cause = format!(
            "the frames of {} cannot fit their gate: they take {needed} of each cycle at {speed}, \
             and it is open for {open}",
            self.layout.describe(queues)
        );
        found.push(first.place.error(cause, "lengthen the gate, or send fewer or shorter frames"));
        false
    }

    /// Neighbouring gates add up, also across the end of the cycle.
    fn longest_stretch(&self, queue: u16) -> Nanos {
        let twice = self.windows.iter().chain(self.windows);
        let stretches = twice.scan(Nanos::ZERO, |stretch, window| {
            *stretch =
                if window.open & queue != 0 { *stretch + window.length } else { Nanos::ZERO };
            Some(*stretch)
        });
        stretches.max().unwrap_or_default()
    }

    /// Follows the real-time frames from the send offset through their gates.
    fn check_arrival(&self, queue: u16, gate: &Window, found: &mut Diagnostics) {
        let (scenario, cycle) = (self.scenario, self.scenario.cycle);
        let real_time = self.layout.sending(queue).filter(|(class, _)| class.kind.is_real_time());
        let mut unsent: Nanos = real_time.map(|(class, _)| wire_time(class, self.speed)).sum();
        let phase = [scenario.start_offset, scenario.tx_offset, Nanos::ZERO - self.offset];
        let sent =
            Nanos(phase.iter().map(|part| part.0 % cycle.0).sum::<i64>().rem_euclid(cycle.0));
        let (mut start, mut gone) = (Nanos::ZERO, sent);
        for window in self.windows.iter().chain(self.windows) {
            let (from, end) = (start.max(sent), start + window.length);
            if window.open & queue != 0 && end > from && unsent > Nanos::ZERO {
                let used = unsent.min(end - from);
                (unsent, gone) = (unsent - used, from + used);
            }
            start = end;
        }
        let (took, allowed) = (gone - sent, expected_one_way(scenario, scenario));
        if took > allowed {
            let cause = format!(
                "the last frame of {} leaves {took} after it is sent, but an end with the same \
                 offsets receives after {allowed}, so it comes a cycle late",
                self.layout.describe(queue)
            );
            found.push(gate.place.warning(cause, "open its gate earlier, or receive later"));
        }
    }
}

/// A long datagram leaves in fragments.
fn longest_frame(class: &Class) -> u64 {
    if class.kind.is_udp() { wire_bytes(class).min(LONGEST_FRAME) } else { wire_bytes(class) }
}
