//! `tactum powerlink analyze`

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::path::PathBuf;

use clap::Args;
use tactum_core::units::counted;
use tactum_core::{Instant, Nanos, Refused};
use tactum_powerlink::analyze::{Analyzer, Frame};
use tactum_results::{FORMAT, Host, Limitation, ResultFile, Run, store};
use tactum_sim::capture::{CaptureError, Packet, Reader};

use crate::cli::console::Console;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::flags;
use crate::cli::output::OutputFlags;

/// Each may take 20 MB.
const MOST_NETWORKS: usize = 16;

#[derive(Args)]
pub struct Arguments {
    /// A pcap or pcapng file, gzipped or not
    capture: PathBuf,
    /// The cycle time to judge the SoC by [default: detected]
    #[arg(long, value_name = "T", value_parser = flags::cycle_time, allow_hyphen_values = true)]
    cycle: Option<Nanos>,
    /// The requirement: the worst SoC jitter allowed. Exit status 1 if it was missed
    #[arg(long, value_name = "T", value_parser = flags::positive_time, allow_hyphen_values = true)]
    budget: Option<Nanos>,
    /// Take all interfaces as one network, as for a tap that has one for each direction
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    output: OutputFlags,
}

struct Network {
    name: String,
    resolution: Nanos,
    analyzer: Analyzer,
}

#[derive(Default)]
struct Survey {
    /// By interface and device.
    networks: BTreeMap<(usize, Option<u32>), Network>,
    start: Option<Instant>,
    packets: u64,
    /// The link type of a packet that could not be looked into.
    foreign_link: Option<u16>,
    cut_short: Option<CaptureError>,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let survey = Survey::read(&arguments)?;
    let mut console = Console::new(arguments.output.json);
    if let Some(cut) = &survey.cut_short {
        let cause = cause_and_fix(cut).cause;
        console.line(&format!(
            "warning: {} {cause}; it is analysed up to there",
            arguments.capture.display()
        ));
    }
    let result = survey.into_result(&arguments);
    arguments.output.deliver(&result, &arguments.output.folder()?, &mut console)
}

impl Survey {
    fn read(arguments: &Arguments) -> Result<Self, Failure> {
        let path = arguments.capture.display();
        let refuse = |error: CaptureError| Failure::BadInput(format!("{path} {error}"));
        let file = File::open(&arguments.capture).map_err(CaptureError::Unreadable);
        let mut reader = file.and_then(Reader::new).map_err(refuse)?;
        let mut survey = Self::default();
        loop {
            match reader.next_packet() {
                Ok(Some(packet)) => survey.add(&packet, arguments)?,
                Ok(None) => break,
                Err(cut @ CaptureError::CutShort { .. }) if !survey.networks.is_empty() => {
                    survey.cut_short = Some(cut);
                    break;
                }
                Err(error) => return Err(refuse(error)),
            }
        }
        let packets = counted(survey.packets, "packet");
        match survey.foreign_link {
            _ if !survey.networks.is_empty() => Ok(survey),
            Some(link) if link != 1 => Err(Failure::bad_input(
                format!("{path} has link type {link}, which is not Ethernet"),
                "capture on the Ethernet interface that is connected to the POWERLINK network",
            )),
            _ => Err(Failure::bad_input(
                format!("{path} has no POWERLINK frame (EtherType 0x88ab) among its {packets}"),
                "capture on the interface that is connected to the POWERLINK network, without a \
                 filter",
            )),
        }
    }

    fn add(&mut self, packet: &Packet, arguments: &Arguments) -> Result<(), Failure> {
        let Packet { number, at, snapped, interface, interface_index, .. } = *packet;
        let start = *self.start.get_or_insert(at);
        self.packets = number;
        let Some(link) = packet.link() else {
            self.foreign_link = Some(interface.link_type);
            return Ok(());
        };
        let (source, ether_type, payload) = (link.source, link.ether_type, link.payload);
        let frame = Frame { number, at, source, ether_type, payload, snapped };
        if frame.message().is_none() {
            return Ok(());
        }
        let key = if arguments.merge { (0, None) } else { (interface_index, link.device) };
        let full = self.networks.len() == MOST_NETWORKS;
        let network = match self.networks.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if full => {
                let path = arguments.capture.display();
                return Err(Failure::bad_input(
                    format!("{path} has POWERLINK on more than {MOST_NETWORKS} interfaces"),
                    "give --merge, or split it with `tshark -Y frame.interface_id==N -w FILE`",
                ));
            }
            Entry::Vacant(new) => new.insert(Network {
                name: match (link.device, &interface.name) {
                    (Some(device), _) => format!("device {device}"),
                    (None, Some(name)) => format!("{interface_index} ({name})"),
                    (None, None) => interface_index.to_string(),
                },
                resolution: interface.resolution(),
                analyzer: Analyzer::new(start, arguments.cycle),
            }),
        };
        network.analyzer.add(&frame);
        Ok(())
    }

    fn into_result(self, arguments: &Arguments) -> ResultFile {
        let path = &arguments.capture;
        let host = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        let started = self.start.and_then(store::unix_time);
        let several = self.networks.len() > 1;
        let runs = (1..).zip(self.networks.into_values()).map(|(place, network)| {
            let mut run = Run {
                id: format!("capture-{place}"),
                host: host.clone(),
                role: Some(if several {
                    format!("capture {}", network.name)
                } else {
                    "capture".into()
                }),
                started: started.clone(),
                ..network.analyzer.finish(network.resolution)
            };
            if let Some(Limitation { cause, fix }) = self.cut_short.as_ref().map(cause_and_fix) {
                run.limitations
                    .insert(0, Limitation { cause: format!("the capture {cause}"), fix });
            }
            if let Some(budget) = arguments.budget {
                run.settings.insert("budget_ns".into(), budget.0.into());
                run.require_at_most("soc_jitter", budget);
            }
            run
        });
        let mut result = ResultFile {
            format: FORMAT,
            producer: Some(concat!("tactum ", env!("CARGO_PKG_VERSION")).into()),
            command: std::env::args_os().map(|word| word.to_string_lossy().into()).collect(),
            runs: runs.collect(),
            started,
            hosts: [(host, Host::default())].into(),
            ..ResultFile::default()
        };
        result.conclude();
        result
    }
}

fn cause_and_fix(error: &CaptureError) -> Limitation {
    Refused::from_message(&error.to_string(), "").into()
}
