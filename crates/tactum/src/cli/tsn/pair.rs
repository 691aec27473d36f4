//! `tactum tsn pair`, and both ends on the virtual wire for `qualify` and `study`.

use std::path::{Path, PathBuf};

use clap::Args;
use tactum_config::Severity;
use tactum_core::Nanos;
use tactum_net::{Interface, VirtualWire, WireConfig};
use tactum_results::Limitation;
use tactum_rt::Length;
use tactum_tsn::adapt::{self, Adapted, Target, adapt};
use tactum_tsn::check::mismatches;
use tactum_tsn::scenario::{Role, Scenario};
use tactum_workloads::tsn::{Side, TsnJob, xdp_works_on};

use super::run::{self, Files, TrafficFlags};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::measure::{Measure, MeasureFlags, Ready};

const DEFAULT_DURATION: Nanos = Nanos::from_secs(10);

#[derive(Args)]
#[command(
    after_help = "Without flags: 10s, idle. --cpu takes the mirror's CPU and the reference's, or one for both."
)]
pub struct Arguments {
    /// The reference's scenario, which may be written for real hardware
    reference: PathBuf,
    /// The mirror's [default: the same traffic]
    mirror: Option<PathBuf>,
    /// A further reference scenario to run in the same process, such as another middleware
    #[arg(long, value_name = "FILE", conflicts_with = "mirror")]
    with: Vec<PathBuf>,
    /// Let the scenario's MQTT and JSON exports go to this host, and not only to this machine
    #[arg(long, value_name = "HOST")]
    export_to: Vec<String>,
    #[command(flatten)]
    traffic: TrafficFlags,
    #[command(flatten)]
    measure: MeasureFlags,
}

/// Two ends that are to run on the virtual wire.
pub struct Pair<'a> {
    pub reference: &'a Scenario,
    pub mirror: Option<&'a Scenario>,
    /// The reference's, then the mirror's.
    pub cpus: [usize; 2],
    pub length: Length,
    pub export_hosts: &'a [String],
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let (measure, job, traffic) = check(arguments)?;
    run::carry_out(measure, job, &traffic, Files::UnderOut)
}

/// `judged` lets the scenario's own requirements count.
pub fn prepare(arguments: Arguments, judged: bool) -> Result<Ready, Failure> {
    let (mut measure, job, _) = check(arguments)?;
    (measure.threads.cpus, measure.memory) = (job.cpus(), job.memory());
    Ok((measure, Box::new(TsnJob { judged, ..job })))
}

fn check(arguments: Arguments) -> Result<(Measure, TsnJob, TrafficFlags), Failure> {
    let Arguments { reference, mirror, with, export_to, traffic, measure } = arguments;
    let mut reference = run::load(&reference, &with)?;
    let mut mirror = mirror.map(|path| run::load(&path, &[])).transpose()?;
    let mut measure = Measure::check(measure, "idle")?;
    for file in mirror.iter_mut().chain([&mut reference]) {
        traffic.apply(&mut file.scenario, measure.flags.run.cycle);
    }
    let pair = Pair {
        reference: &reference.scenario,
        mirror: mirror.as_ref().map(|file| &file.scenario),
        cpus: two_cpus(&measure)?,
        length: measure.flags.run.length(reference.scenario.cycle, DEFAULT_DURATION)?,
        export_hosts: &export_to,
    };
    let job = pair
        .job(&measure)
        .map_err(|Limitation { cause, fix }| Failure::machine_cannot(cause, fix))?;
    for side in &job.sides {
        side.scenario.check_distinct().map_err(|error| Failure::BadInput(error.to_string()))?;
    }
    measure.notes.push("Adapted to the virtual wire:".into());
    measure.notes.extend(job.adapted.iter().map(|change| format!("  {change}")));
    let found = mirror.map(|mirror| mismatches(&reference, &mirror)).unwrap_or_default();
    let errors = found.iter().filter(|found| found.severity == Severity::Error);
    measure.notes.extend(errors.map(|found| format!("warning: {}", found.cause)));
    Ok((measure, job, traffic))
}

/// The reference gets the best, and the mirror another if there is one.
pub fn two_cpus(measure: &Measure) -> Result<[usize; 2], Failure> {
    let (chosen, cpus) = (&measure.threads.cpus, &measure.cpus);
    let best = chosen.iter().next_back().unwrap_or(0);
    let others = match measure.flags.threads.cpu {
        Some(_) if chosen.len() > 2 => {
            return Err(Failure::bad_input(
                "two ends have two real-time threads",
                "give --cpu one or two CPUs",
            ));
        }
        Some(_) => chosen.clone(),
        None if cpus.isolated.contains(best) => cpus.inherited.union(&cpus.isolated),
        None => cpus.inherited.clone(),
    };
    let second =
        others.iter().filter(|cpu| *cpu != best).max_by_key(|cpu| cpus.isolated.contains(*cpu));
    Ok([best, second.unwrap_or(best)])
}

impl Pair<'_> {
    /// Makes the wire, which forks: call it before the measurement is set up.
    pub fn job(&self, measure: &Measure) -> Result<TsnJob, Limitation> {
        let classes =
            || self.mirror.into_iter().chain([self.reference]).flat_map(|end| &end.classes);
        let layer2 = classes().filter(|class| !class.kind.is_udp());
        let payloads = layer2.map(|class| {
            class.frame_length.saturating_sub(if class.is_tagged() { 18 } else { 14 })
        });
        let config =
            WireConfig { mtu: payloads.fold(1500, usize::max) as u32, ..WireConfig::default() };
        let wire =
            VirtualWire::create(&config).map_err(|e| Limitation { cause: e.cause, fix: e.fix })?;
        let interface = |side: usize| {
            Interface::wire(&wire.ends[side]).map_err(|e| Limitation { cause: e.cause, fix: e.fix })
        };
        let interfaces = [interface(0)?, interface(1)?];
        let xdp = classes().any(|class| class.xdp.enabled).then(|| xdp_works_on(&interfaces[0]));
        let no_xdp = xdp.and_then(Result::err);

        let end = |side: usize| adapt::End {
            interface: interfaces[side].name().into(),
            mac: interfaces[side].mac(),
            address: wire.ends[side].address().into(),
            cpu: self.cpus[side],
        };
        let target = Target {
            reference: end(0),
            mirror: end(1),
            queues: config.queues,
            xdp: no_xdp.is_none(),
            out: measure.flags.output.out.as_deref().unwrap_or(Path::new("OUT")),
            export_hosts: self.export_hosts,
            has_library: &Path::is_file,
        };
        let Adapted { reference, mirror, mut changes } =
            adapt(self.reference, self.mirror, &target);
        changes.extend(no_xdp.map(|error| format!("for AF_XDP: {}; {}", error.cause, error.fix)));

        let flags = &measure.flags.threads;
        let mut threads = measure.threads.clone();
        // No auxiliary clock is left after adapting.
        threads.clock = flags.clock.or(run::clock_of(&reference).ok()).unwrap_or_default();
        let timing = flags.timing(reference.cycle, self.length);
        let side = |number: usize, role, scenario: Scenario| {
            let priority = flags.priority.unwrap_or(scenario.classes[0].threads.tx.priority);
            Side {
                wire: Some(interfaces[number].clone()),
                ..Side::new(role, scenario, self.cpus[number], priority)
            }
        };
        let sides = vec![side(0, Role::Reference, reference), side(1, Role::Mirror, mirror)];
        Ok(TsnJob { sides, threads, timing, judged: true, clocks_agree: true, adapted: changes })
    }
}
