//! What must hold between the settings of one process.

use std::ops::RangeInclusive;

use tactum_config::Diagnostics;
use tactum_core::units::counted;
use tactum_core::{Nanos, Refused};

use super::{Class, Kind, Origin, Scenario, ScenarioFile, Security};

const CYCLE: &str = "ApplicationBaseCycleTimeNS";
const SHORTEST_CYCLE: Nanos = Nanos::from_micros(1);
const LONGEST_CYCLE: Nanos = Nanos::from_secs(60);
const SHORTEST_INTERVAL: Nanos = Nanos::from_millis(1);
/// A million bins for each class, all in locked memory.
const WIDEST_HISTOGRAM: Nanos = Nanos::from_secs(1);
/// EtherCAT has no jumbo frames, and its length fields have 11 bits.
const ETHERCAT_FRAME: RangeInclusive<usize> = 36..=1514;
const UNIT_FIX: &str = "a number without unit is in nanoseconds: write it like 1ms or 250us";

pub fn file(file: &ScenarioFile) -> Diagnostics {
    let mut found = Diagnostics::default();
    timing(&file.scenario, file.origin(), &mut found);
    histogram(&file.scenario, file.origin(), &mut found);
    for (class, origin) in file.classes() {
        length(class, origin, &mut found);
        security(class, origin, &mut found);
        workload(class, origin, &mut found);
        if class.kind.is_burst() && class.burst_period <= Nanos::ZERO {
            let cause = format!("{} must be more than zero", origin.name("BurstPeriodNS"));
            found.push(origin.place("BurstPeriodNS").error(cause, "write it like 200ms"));
        }
    }
    distinct(file, &mut found);
    found
}

fn timing(scenario: &Scenario, origin: &Origin, found: &mut Diagnostics) {
    let cycle = scenario.cycle;
    if !(SHORTEST_CYCLE..=LONGEST_CYCLE).contains(&cycle) {
        let cause = format!("`{CYCLE}` is {cycle}, outside {SHORTEST_CYCLE} to {LONGEST_CYCLE}");
        return found.push(origin.place(CYCLE).error(cause, UNIT_FIX));
    }
    for (key, offset) in [
        ("ApplicationTxBaseOffsetNS", scenario.tx_offset),
        ("ApplicationRxBaseOffsetNS", scenario.rx_offset),
    ] {
        if !(Nanos::ZERO..=cycle).contains(&offset) {
            let cause = format!("{} is {offset}, outside the cycle of {cycle}", origin.name(key));
            let fix =
                "set both offsets within the cycle; 80 % of it for Tx and 30 % for Rx is usual";
            found.push(origin.first_of(&[key, CYCLE]).error(cause, fix));
        }
    }
    if scenario.stats_interval < SHORTEST_INTERVAL {
        let (key, interval) = ("StatsCollectionIntervalNS", scenario.stats_interval);
        let cause = format!("`{key}` is {interval}, less than {SHORTEST_INTERVAL}");
        found.push(origin.place(key).error(cause, UNIT_FIX));
    }
}

fn histogram(scenario: &Scenario, origin: &Origin, found: &mut Diagnostics) {
    let (minimum, maximum) = (scenario.histogram.minimum, scenario.histogram.maximum);
    if scenario.histogram.enabled
        && !(Nanos::ZERO..=WIDEST_HISTOGRAM).contains(&(maximum - minimum))
    {
        let place = origin.first_of(&["StatsHistogramMaximumNS", "StatsHistogramMinimumNS"]);
        let fix = format!("put the maximum above the minimum, by at most {WIDEST_HISTOGRAM}");
        found.push(place.error(format!("a histogram cannot go from {minimum} to {maximum}"), fix));
    }
}

fn length(class: &Class, origin: &Origin, found: &mut Diagnostics) {
    let (length, overhead, pattern) = (class.frame_length, class.overhead(), class.pattern.len());
    let place = origin.first_of(&["FrameLength", "PayloadPattern"]);
    let name = origin.name("FrameLength");
    let needed = overhead + pattern;
    if length < needed {
        let parts = if class.security.is_on() { "headers and tag" } else { "headers" };
        let cause = format!(
            "{name} is {length}, too short for {overhead} bytes of {parts} and a pattern of {}",
            counted(pattern as u64, "byte")
        );
        let shorten = format!("shorten `{}PayloadPattern`", class.kind);
        let fix = match needed <= Class::MAX_FRAME_LENGTH {
            true => format!("make it at least {needed}, or {shorten}"),
            false => format!("{shorten}: a frame has at most {} bytes", Class::MAX_FRAME_LENGTH),
        };
        found.push(place.error(cause, fix));
    } else if class.is_ethercat() && !ETHERCAT_FRAME.contains(&length) {
        let fix = format!("make it {} to {}", ETHERCAT_FRAME.start(), ETHERCAT_FRAME.end());
        found.push(place.error(format!("{name} is {length}, which no EtherCAT frame is"), fix));
    }
}

fn security(class: &Class, origin: &Origin, found: &mut Diagnostics) {
    let Security { cipher, key, iv_prefix, .. } = &class.security;
    for (name, secret, wanted) in [
        ("SecurityKey", key, cipher.key_length()),
        ("SecurityIvPrefix", iv_prefix, Security::IV_PREFIX_LENGTH),
    ] {
        let bytes = secret.expose();
        if !class.security.is_on() || bytes.len() == wanted {
            continue;
        }
        let length = counted(bytes.len() as u64, "byte");
        let cause = format!("{} has a length of {length}, but needs {wanted}", origin.name(name));
        let fix = if bytes.ends_with(b"\n") {
            "write it on the key's own line: a `|` block adds a newline".into()
        } else if bytes.len() == 2 * wanted && bytes.iter().all(u8::is_ascii_hexdigit) {
            format!("write exactly {wanted} characters: they are taken as they are, not as hex")
        } else if name == "SecurityKey" {
            format!("write exactly {wanted} characters; AES128-GCM takes 16, the other ciphers 32")
        } else {
            format!("write exactly {wanted} characters")
        };
        found.push(origin.first_of(&[name, "SecurityMode"]).error(cause, fix));
    }
}

fn workload(class: &Class, origin: &Origin, found: &mut Diagnostics) {
    let workload = &class.workload;
    for (key, is_set) in [
        ("RxWorkloadFile", workload.file.is_some()),
        ("RxWorkloadFunction", workload.function.is_some()),
    ] {
        if workload.enabled && !is_set {
            let cause = format!("the workload lacks `{}{key}`", class.kind);
            found.push(origin.place("RxWorkloadEnabled").error(cause, "add it"));
        }
    }
}

/// A receiver must be able to tell which class a frame belongs to, and a reader which a figure.
pub fn distinct(file: &ScenarioFile, found: &mut Diagnostics) {
    for (index, (class, origin)) in file.classes().enumerate() {
        for (earlier, earlier_origin) in file.classes().take(index) {
            let (key, clash, fix) = if look_alike(class, earlier) {
                likeness(class)
            } else if class.name == earlier.name {
                ("Name", "have the same name", "change `GenericL2Name`")
            } else {
                continue;
            };
            let cause = format!("{} and {} {clash}", earlier.name, class.name);
            found.push(origin.place(key).error(cause, fix).against(earlier_origin.place(key)));
        }
    }
}

impl Scenario {
    /// For a scenario that was moved to one interface: its classes may have differed in that alone.
    pub fn check_distinct(&self) -> Result<(), Refused> {
        for (index, class) in self.classes.iter().enumerate() {
            if let Some(earlier) = self.classes[..index].iter().find(|it| look_alike(class, it)) {
                let (_, clash, fix) = likeness(class);
                let cause =
                    format!("on one interface, {} and {} {clash}", earlier.name, class.name);
                return Err(Refused::new(cause, fix));
            }
        }
        Ok(())
    }
}

/// The key at fault, the cause and the fix, where another class looks like this one.
fn likeness(class: &Class) -> (&'static str, &'static str, &'static str) {
    match (class.kind.is_udp(), class.is_tagged()) {
        (true, _) => ("Port", "listen on the same UDP port", "give each its own port"),
        (_, true) => ("Vid", "send frames that look alike", "give each its own VID"),
        _ => ("Enabled", "send frames that look alike", "enable only one"),
    }
}

fn look_alike(a: &Class, b: &Class) -> bool {
    if a.kind.is_udp() && b.kind.is_udp() {
        return (&a.udp.source, a.udp.port) == (&b.udp.source, b.udp.port);
    }
    let on_the_wire = |class: &Class| {
        let tag = class.is_tagged().then_some(class.vid);
        let ether_type = tag.filter(|_| class.kind == Kind::GenericL2).map(|_| class.ether_type);
        (class.kind, tag, ether_type)
    };
    a.interface == b.interface && on_the_wire(a) == on_the_wire(b)
}
