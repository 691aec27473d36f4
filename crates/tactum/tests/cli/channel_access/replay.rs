//! The requests of real captures, sent to `tactum ioc`: the answers must be those of `softIoc`.

use std::collections::HashMap;

use tactum_epics::ca::wire::{Command, Header};
use tactum_testkit::epics::Site;
use tactum_testkit::samples;

use super::raw::{Answer, Raw};
use super::recorded::{Captured, messages};
use crate::support::Place;

/// One IOC served them in this order.
const CASES: &str = "caget cainfo caput-completion errors camonitor pyepics-ctrl-time all-dbr-types enum \
    long-string small-array large-array name-server caproto-client";
const NAMING_A_CHANNEL: [Command; 6] = [
    Command::READ_NOTIFY,
    Command::WRITE,
    Command::WRITE_NOTIFY,
    Command::EVENT_ADD,
    Command::EVENT_CANCEL,
    Command::CLEAR_CHANNEL,
];

struct Circuit {
    raw: Raw,
    /// Ours for each of theirs.
    sids: HashMap<u32, u32>,
    /// Answers that have come before their turn.
    early: Vec<Answer>,
}

impl Circuit {
    fn send(&mut self, Answer { mut header, payload }: Answer) {
        if NAMING_A_CHANNEL.contains(&header.command) {
            header.p1 = self.sids[&header.p1];
        }
        self.raw.send(header, &payload);
    }

    /// Answers of different kinds may overtake each other, in an IOC too.
    fn next(&mut self, command: Command) -> Answer {
        loop {
            match self.early.iter().position(|answer| answer.header.command == command) {
                Some(position) => return self.early.remove(position),
                None => self.early.push(self.raw.receive().unwrap()),
            }
        }
    }

    /// Both, but for what differs between two runs of one IOC.
    fn comparable(&mut self, mut theirs: Answer) -> [Answer; 2] {
        let Header { command, p1, p2, .. } = theirs.header;
        let mut ours = self.next(command);
        // An IOC drops an update that it has not sent by the time of the cancellation.
        if command == Command::EVENT_ADD && theirs.payload.is_empty() && !ours.payload.is_empty() {
            ours = self.next(command);
        }
        match command {
            Command::CREATE_CHANNEL => {
                theirs.header.p2 = *self.sids.entry(p2).or_insert(ours.header.p2)
            }
            Command::SEARCH => theirs.header.data_type = ours.header.data_type,
            Command::ERROR => theirs.payload[8..12].copy_from_slice(&ours.payload[8..12]),
            Command::CLEAR_CHANNEL => theirs.header.p1 = self.sids[&p1],
            Command::EVENT_ADD if theirs.payload.is_empty() => theirs.header.p1 = self.sids[&p1],
            Command::EVENT_ADD | Command::READ_NOTIFY => return [theirs.cleaned(), ours.cleaned()],
            _ => {}
        }
        [theirs, ours]
    }
}

#[test]
fn captured_requests_get_the_captured_answers() {
    let Some(folder) = samples("epics/captures") else { return };
    let (place, site) = (Place::new(), Site::new());
    place.write("capture.db", std::fs::read(folder.join("capture.db")).unwrap());
    let _ioc = super::start(&place, &site, "ioc -m P=t: -d capture.db");
    let (mut compared, mut differences) = (0, Vec::new());
    for case in CASES.split(' ') {
        let mut captured = messages(&folder.join(case).with_extension("pcap"));
        // What a counter has reached depends on the moment.
        let counting =
            captured.iter().find(|one| one.tcp && one.message.payload.starts_with(b"t:count"));
        let counting = counting.map_or(0, |one| one.ports[0]);
        captured.retain(|one| one.tcp && !one.ports.contains(&counting));
        let mut circuits = HashMap::new();
        for Captured { ports: [from, to], message, .. } in captured {
            let circuit = circuits.entry(from.max(to)).or_insert_with(|| Circuit {
                raw: Raw::connect(site.port),
                sids: HashMap::new(),
                early: Vec::new(),
            });
            if to == 5064 {
                circuit.send(message);
            } else if message.header.command != Command::VERSION {
                let [theirs, ours] = circuit.comparable(message);
                if theirs != ours {
                    differences
                        .push(format!("{case}, to port {to}:\n {theirs:02x?}\n {ours:02x?}"));
                }
                compared += 1;
            }
        }
        let spare = circuits.values().flat_map(|circuit| &circuit.early);
        differences.extend(spare.map(|answer| format!("{case}, only ours: {answer:02x?}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > 400, "{compared}");
}
