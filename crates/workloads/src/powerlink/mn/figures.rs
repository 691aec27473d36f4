//! A managing node's part of a run.

use serde_json::json;
use tactum_powerlink::mn::NodeStatus;
use tactum_powerlink::network::{Network, Schedule};
use tactum_powerlink::wire::{NmtState, NodeId};
use tactum_results::{Node, Run, Series};

use super::{MnReport, handle};
use crate::powerlink::journal::Journal;

/// To the managing node, a node is off while it has not been heard.
pub fn state_name(state: NmtState) -> String {
    if state == NmtState::Off { Node::SILENT.into() } else { state.to_string() }
}

pub fn fill(
    run: &mut Run,
    network: &Network,
    report: &MnReport,
    series: &handle::Series,
    journal: &Journal,
) {
    let (status, counters) = (&report.status, &report.status.counters);
    let sum = |count: fn(&NodeStatus) -> u64| report.nodes.iter().map(count).sum();
    for (name, count) in [
        ("operational", status.operational as u64),
        ("pres_received", counters.pres_received),
        ("pres_lost", counters.pres_lost),
        ("pres_late", sum(|node| node.counters.pres_late)),
        ("incomplete_cycles", report.incomplete_cycles),
        ("resets", counters.resets),
        ("errors", sum(|node| node.counters.error_entries)),
        ("malformed", counters.malformed),
        ("unsent", counters.unsent + report.port.unsent),
        ("dropped", report.port.dropped),
    ] {
        run.set_counter(name, count);
    }
    run.counters.extend(report.boot_time.map(|time| ("time_to_operational_ns".into(), time.0)));
    for (name, series) in [
        ("soc_jitter", &series.soc_jitter),
        ("soc_interval", &series.soc_interval),
        ("polled_response", &series.polled_response),
        ("chained_response", &series.chained_response),
    ] {
        let series = Series::read(&series.histogram, &series.timeline);
        run.series.extend((series.count > 0).then(|| (name.into(), series)));
    }
    run.settings.extend(report.stamps.map(|kind| ("soc_timestamps".into(), json!(kind.name()))));
    run.role = Some("mn".into());
    let node = |(status, node): (&NodeStatus, _)| of_node(status, node, journal);
    let schedules = network.nodes.iter().map(|node| node.schedule);
    run.nodes = report.nodes.iter().zip(schedules).map(node).collect();
    run.nodes.push(journal.node(NodeId::MN, Node::MANAGING));
    journal.add_events(run);
    if counters.events_dropped > 0 {
        run.set_counter("events_dropped", counters.events_dropped);
    }
}

fn of_node(status: &NodeStatus, schedule: Schedule, journal: &Journal) -> Node {
    let NodeStatus { id, counters, response, .. } = *status;
    let role = match schedule {
        Schedule::Polled | Schedule::Multiplexed(_) => "polled",
        Schedule::Chained => "chained",
        Schedule::AsyncOnly => "async-only",
    };
    let counters = [
        ("responses", counters.pres_received),
        ("lost", counters.pres_lost),
        ("resets", counters.resets),
        ("errors", counters.error_entries),
    ];
    Node {
        identity: status.found.map(|found| found.identity.describe(&found.host_name)),
        state: Some(state_name(status.state)),
        counters: counters.map(|(name, count)| (name.into(), count)).into(),
        response: response.mean().map(|mean| Series {
            count: response.count,
            min_ns: Some(response.min.0),
            mean_ns: Some(mean.0),
            max_ns: Some(response.max.0),
            ..Series::default()
        }),
        ..journal.node(id, role)
    }
}
