//! Runs tactum and its peers in turn on this machine, and prints each ratio beside its target.
//!
//! `cargo bench -p tactum [-- NAME…]`, as root and with nothing else running.

mod accounts;
mod bare;
mod channel_access;
mod control;
mod corba;
mod events;
#[path = "../../tests/cli/namespace.rs"]
mod namespace;
mod pins;
mod ports;
mod powerlink;
mod powerlink_analyze;
mod records;
mod support;
mod timer;
mod tsn;

use std::process::ExitCode;

use support::Scores;

type Benchmark = fn(&mut Scores) -> Result<(), String>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("corba-calls", corba::calls),
    ("corba-lanes", corba::lanes),
    ("corba-objects", corba::objects),
    ("corba-memory", corba::memory),
    ("powerlink-analyze", powerlink_analyze::speed_and_memory),
    ("powerlink-table-hybrid-fast", |scores| powerlink::table(scores, "hybrid", false)),
    ("powerlink-table-hybrid-slow", |scores| powerlink::table(scores, "hybrid", true)),
    ("powerlink-table-sleep-fast", |scores| powerlink::table(scores, "sleep", false)),
    ("powerlink-table-sleep-slow", |scores| powerlink::table(scores, "sleep", true)),
    ("powerlink-chained-cost", powerlink::chained_cost),
    ("powerlink-polled-cost", powerlink::polled_cost),
    ("powerlink-jitter", powerlink::jitter),
    ("powerlink-boot", powerlink::boot),
    ("powerlink-growth", powerlink::growth),
    ("powerlink-memory", powerlink::memory),
    ("corba-events", events::cost),
    ("timer-waits", timer::waits),
    ("timer-spin", timer::spin),
    ("timer-memory", timer::memory),
    ("timer-tracing", timer::tracing),
    ("pins-pulse", pins::pulse),
    ("pins-irq", pins::irq),
    ("pins-short-cycle", pins::short_cycle),
    ("control-paper", control::papers_case),
    ("control-blocks", control::further_blocks),
    ("control-short-cycle", control::short_cycle),
    ("control-readers", control::readers),
    ("control-memory", control::memory),
    ("ports", ports::costs),
    ("ca-reads", channel_access::reads),
    ("ca-monitors", channel_access::monitors),
    ("ca-clients", channel_access::clients),
    ("records-chain", records::chain),
    ("records-loading", records::loading),
    ("tsn-cost", tsn::cost),
    ("tsn-loss-packet", tsn::loss::<false>),
    ("tsn-loss-xdp", tsn::loss::<true>),
    ("tsn-classes-bursts", tsn::classes::<20>),
    ("tsn-classes-every-cycle", tsn::classes::<1>),
    ("tsn-short-cycle", tsn::short_cycle),
];

fn main() -> ExitCode {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut scores = Scores::default();
    for (name, benchmark) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| name.contains(wanted)) {
            println!("\n{name}");
            if let Err(reason) = benchmark(&mut scores) {
                println!("  NOT RUN: {reason}");
                scores.missed += 1;
            }
        }
    }
    if scores.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
