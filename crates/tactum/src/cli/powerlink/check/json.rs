//! The findings for scripts.

use serde_json::{Value, json};
use tactum_config::Diagnostic;
use tactum_powerlink::dictionary::{DataType, Device, Write};
use tactum_powerlink::network::{Node, Phase, Schedule};

use super::{Carried, CheckedNetwork, Findings, direction_name, schedule_name};

pub fn findings(findings: &Findings) -> Value {
    json!({
        "valid": !findings.problems.has_errors(),
        "networks": findings.networks.iter().map(network).collect::<Value>(),
        "devices": findings.devices.iter().map(|(file, d)| device(file, d)).collect::<Value>(),
        "problems": findings.problems.iter().map(problem).collect::<Value>(),
    })
}

fn network(CheckedNetwork { file, network, budget }: &CheckedNetwork) -> Value {
    let phase = |phase: &Phase| {
        let Phase { name, frames, typical, worst } = phase;
        json!({ "name": name, "frames": frames, "typical_ns": typical.0, "worst_ns": worst.0 })
    };
    json!({
        "file": file,
        "cycle_ns": network.cycle.0,
        "multiplex_cycles": network.multiplex_cycles,
        "pres_mn_limit": network.pres_mn_limit,
        "nodes": network.nodes.iter().map(node).collect::<Value>(),
        "signals": super::signals(network).iter().map(signal).collect::<Value>(),
        "budget": {
            "fits": budget.check().is_ok(),
            "typical_ns": budget.typical().0,
            "worst_ns": budget.worst().0,
            "shortest_cycle_ns": budget.shortest_cycle().0,
            "phases": budget.phases.iter().map(phase).collect::<Value>(),
        },
    })
}

fn node(node: &Node) -> Value {
    let write = |write: &Write| {
        let bytes = DataType::Domain.show(&write.data);
        json!({ "address": write.address.to_string(), "bytes": bytes.trim_start_matches("0x") })
    };
    json!({
        "id": node.id.0,
        "name": node.name,
        "device": node.device.as_ref().map(|device| &device.product_name),
        "mandatory": node.mandatory,
        "schedule": schedule_name(node.schedule),
        "multiplex_cycle": if let Schedule::Multiplexed(cycle) = node.schedule { Some(cycle) } else { None },
        "preq_limit": node.preq_limit,
        "pres_limit": node.pres_limit,
        "pres_timeout_ns": node.pres_timeout.0,
        "listens_to": node.listens_to.iter().map(|id| id.0).collect::<Value>(),
        "writes": node.writes.iter().map(write).collect::<Value>(),
    })
}

fn signal(&Carried { signal, direction, frame, node }: &Carried) -> Value {
    json!({
        "name": signal.name,
        "node": node.map(|node| node.id.0),
        "direction": direction_name(direction),
        "type": signal.scalar_type().name(),
        "frame": frame,
        "bit_offset": signal.bit_offset,
        "bit_length": signal.bit_len,
        "object": signal.object.map(|address| address.to_string()),
        "safe": signal.safe.to_string().parse::<Value>().ok(),
    })
}

fn device(file: &str, device: &Device) -> Value {
    json!({
        "file": file,
        "vendor": device.vendor_name,
        "product": device.product_name,
        "entries": device.entries().len(),
        "configured": device.configured.len(),
        "shortest_cycle_ns": device.shortest_cycle.map(|cycle| cycle.0),
        "longest_cycle_ns": device.longest_cycle.map(|cycle| cycle.0),
        "chaining": device.can_chain,
        "multiplexing": device.can_multiplex,
        "signals": super::carried(&super::device_signals(device)).iter().map(signal).collect::<Value>(),
    })
}

fn problem(problem: &Diagnostic) -> Value {
    json!({
        "severity": format!("{:?}", problem.severity).to_lowercase(),
        "file": problem.place.file_name(),
        "line": problem.place.line(),
        "cause": problem.cause,
        "fix": problem.fix,
    })
}
