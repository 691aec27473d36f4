//! `tactum devices`

use clap::Args;
use serde_json::{Value, json};
use tactum_core::text;
use tactum_io::{Device, Devices, Point};

use crate::cli::console;
use crate::cli::failure::{Failure, Outcome};

const HOW_TO_NAME: &str = "A name from either of the first two columns goes into --pin, --input, \
--stimulus and loop files.
Options follow it, as in GPIO27+falling+pull-up:
  any pin     +active-low
  GPIO        +rising +falling +both +pull-up +pull-down +no-pull +open-drain +open-source \
+debounce=5ms
  UIO         +ack=REGISTER:VALUE +mask=0x4 +map=1
  IIO input   +trigger=NAME +rate=1000 +direct
";
const NO_DEVICES: &str = "This machine shows no GPIO chip, parallel port, UIO or IIO device. \
Its driver may not be loaded\n(ppdev and parport_pc for a parallel port), or a container may hide it.
";

#[derive(Args)]
pub struct Arguments {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let devices = Devices::live().list();
    let printed = if arguments.json {
        format!("{:#}\n", json!({ "devices": Vec::from_iter(devices.iter().map(as_json)) }))
    } else {
        let only_simulated = devices.iter().all(|device| device.kind == "loopback");
        let ending = if only_simulated { NO_DEVICES } else { HOW_TO_NAME };
        devices.iter().map(as_text).chain([ending.into()]).collect::<Vec<_>>().join("\n")
    };
    console::print(&printed).map(|()| Outcome::Done)
}

fn as_json(device: &Device) -> Value {
    let point = |point: &Point| {
        let Point { name, alias, uses, holder, detail } = point;
        json!({ "name": name, "alias": alias, "uses": uses, "holder": holder, "detail": detail })
    };
    json!({
        "kind": device.kind,
        "name": device.name,
        "description": device.description,
        "problem": device.problem.as_ref().map(|p| json!({ "cause": p.cause, "fix": p.fix })),
        "points": Vec::from_iter(device.points.iter().map(point)),
    })
}

fn as_text(device: &Device) -> String {
    let cells = |point: &Point| {
        let holder = point.holder.as_ref().map(|holder| format!("held by {holder}"));
        let detail = Some(point.detail.clone()).filter(|detail| !detail.is_empty());
        let remark = Vec::from_iter(holder.into_iter().chain(detail)).join("; ");
        [point.name.clone(), point.alias.clone().unwrap_or_default(), point.uses.join(", "), remark]
    };
    let rows = text::columns(device.points.iter().map(cells), &[]);
    let problem = device.problem.iter().flat_map(|problem| {
        [format!("  not usable: {}", problem.cause), format!("  fix: {}", problem.fix)]
    });
    let title = format!("{}  {}", device.name, device.description);
    let lines = [title].into_iter().chain(problem).chain(rows.iter().map(|row| format!("  {row}")));
    lines.map(|line| format!("{}\n", text::printable(line.trim_end()))).collect()
}
