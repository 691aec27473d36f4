//! TSN scenarios, gate files, and the frames of every class.

use tactum_core::ethernet::MacAddress;
use tactum_core::port::{Port, SendOptions};
use tactum_core::{Instant, Nanos};
use tactum_net::setup::Card;
use tactum_sim::{Faults, Hub, SimConfig};
use tactum_tsn::check::{LinkSpeed, check};
use tactum_tsn::endpoint::{Endpoint, Event, Link, Measure, Observer, Pass, Schedule, Start};
use tactum_tsn::frame::{Format, Meta};
use tactum_tsn::scenario::{
    Class, Kind, Protocol, Role, Scenario, ScenarioFile, Secret, Security, SecurityMode,
};
use tactum_tsn::setup::{GateFile, Plan, Target, check_gates};

use crate::Seeds;
use crate::input::{accepted, assert_printable, framed, frames, joined, source, split};
use crate::seeds::example;

const MAC: MacAddress = MacAddress([2, 0, 0, 0, 0, 1]);

/// A scenario, and then a gate file or a second scenario for the same process.
pub fn tsn_scenario(input: &[u8]) -> bool {
    let [scenario, gates] = split(input);
    let parsed = source("a.yaml", scenario).and_then(|it| accepted(ScenarioFile::parse(it)));
    let Some(file) = parsed else { return false };
    let (files, speed) = (std::slice::from_ref(&file), LinkSpeed::GIGABIT);
    let checked = check(files, speed, None);
    assert_printable(&checked.found.to_string());
    checked.forecasts.iter().for_each(|forecast| assert_printable(&forecast.to_string()));
    tactum_tsn::peer::settings_dump(&file.scenario);
    Schedule::of(&file.scenario);
    for class in &file.scenario.classes {
        let (mut format, meta) = (Format::new(class, MAC), numbered(0));
        let mut frame = vec![0; format.length()];
        format.write(&mut frame, meta, None);
        assert_eq!(format.read(&frame).map(|decoded| decoded.flaw), Some(None));
    }
    let second = source("b.yaml", gates).and_then(|it| ScenarioFile::parse(it).ok());
    if let Some(gates) = source("gates.yaml", gates).and_then(|it| accepted(GateFile::parse(&it))) {
        assert_printable(&check_gates(files, &gates, speed).to_string());
        for card in [Card::i226(), Card::stmmac()] {
            let plan =
                Plan::derive(&file, &gates, &Target { interface: "eth7".into(), card, speed });
            let steps = plan.iter().flat_map(|plan| &plan.steps);
            steps.flat_map(|step| &step.changes).for_each(|change| drop(change.commands()));
        }
    }
    if let Some(second) = second {
        accepted(file.combine(&[second]));
    }
    true
}

pub fn scenario_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let with_gates = ["busy-polling", "netload", "profinet-rt", "profinet-tsn"].map(|name| {
        let scenario = example(&format!("tsn/{name}-reference.yaml"));
        joined(&[&scenario, &example(&format!("tsn/gates/{name}.yaml"))])
    });
    let two =
        ["profinet-rt", "profinet-tsn"].map(|name| example(&format!("tsn/{name}-reference.yaml")));
    [
        with_gates.into(),
        vec![joined(&[&two[0], &two[1]])],
        seeds.files(&["tsn", "rtc-testbench"], &["yaml"]),
    ]
    .concat()
}

fn classes() -> Vec<Class> {
    let plain = |kind| Class { frames_per_cycle: 2, vid: 100, ..Class::new(kind) };
    let secured = |mode| {
        let (key, iv_prefix) = (Secret::new([b'k'; 32]), Secret::new("prefix"));
        let security = Security { mode, key, iv_prefix, ..Security::default() };
        Class { security, ..plain(Kind::Rtc) }
    };
    let ethercat = Class { protocol: Protocol::EtherCat, ..plain(Kind::GenericL2) };
    let secured = [SecurityMode::Authenticate, SecurityMode::Encrypt].map(secured);
    Kind::ALL.map(plain).into_iter().chain(secured).chain([ethercat]).collect()
}

fn numbered(burst: u32) -> Meta {
    Meta { index: 0, burst, stamp: Instant(1000) }
}

struct Deaf;

impl Observer for Deaf {
    fn sample(&mut self, _: usize, _: Measure, _: Nanos, _: u64) {}

    fn event(&mut self, _: Event) {}

    fn time(&mut self, began: Instant) -> Instant {
        began
    }
}

/// A byte that chooses the class, and then a stranger's frames to both ends, each after some cycles.
pub fn tsn_frames(input: &[u8]) -> bool {
    let (Some((choice, input)), mut classes) = (input.split_first(), classes()) else {
        return false;
    };
    let class = classes.swap_remove(usize::from(*choice) % classes.len());
    let scenario = Scenario { classes: vec![class], ..Scenario::default() };
    let (hub, config) =
        (Hub::new(1, Faults::NONE), SimConfig { backlog: 16, ..SimConfig::default() });
    let start = if *choice < 128 { Start::Together } else { Start::Apart };
    let mut ends = [Role::Reference, Role::Mirror].map(|role| {
        let (port, speed) = (Box::new(hub.port(&config)), LinkSpeed::GIGABIT);
        let link = Link { port, address: MAC, speed, sends: vec![0], hears: vec![0] };
        Endpoint::new(&scenario, role, start, vec![link])
    });
    let mut stranger = hub.port(&config);
    for (cycles, frame) in frames(input) {
        let _ = stranger.queue_copy(frame, SendOptions::default());
        let _ = stranger.flush();
        for _ in 0..cycles % 4 {
            let now = hub.now() + Nanos::from_millis(1);
            hub.advance_to(now);
            for end in &mut ends {
                end.receive(Pass { slot: now, now }, &mut Deaf);
                end.send(Pass { slot: now, now }, &mut Deaf);
            }
        }
    }
    ends.iter_mut().for_each(|end| end.finish(hub.now()));
    ends[1].counts(0).received > 0
}

pub fn frame_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let seed = |(choice, class): (u8, Class)| {
        let format = Format::new(&class, MAC);
        let frames = (0..3).flat_map(|burst| {
            let mut frame = vec![0; format.length()];
            format.write(&mut frame, numbered(burst), None);
            framed(1, &frame)
        });
        [choice].into_iter().chain(frames).collect()
    };
    (0..).zip(classes()).map(seed).collect()
}
