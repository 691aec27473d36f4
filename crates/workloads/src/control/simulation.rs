//! A loop in virtual time.

use std::sync::Arc;

use tactum_control::Problem;
use tactum_control::runtime::{Launch, Panel, RecordTo, Replay, Started, simulate};
use tactum_results::{Run, Status, store};
use tactum_rt::Length;
use tactum_sys::signal::Interrupt;

use super::probe::{LoopProbe, outline};

pub struct Simulation {
    pub panel: Arc<Panel>,
    pub length: Length,
    pub record: Option<RecordTo>,
    /// In place of all devices and all threads but the main one.
    pub replay: Option<Replay>,
    pub interrupt: Interrupt,
}

impl Simulation {
    /// The run has counts and events, but no series, since nothing was timed.
    pub fn run(self) -> Result<Run, Problem> {
        let Self { panel, length, record, replay, interrupt } = self;
        let launch = Launch {
            virtual_time: true,
            without_devices: replay.is_some(),
            record,
            interrupt,
            watch: None,
        };
        let (period, started) = (panel.plan().threads[0].period, store::now());
        let Started { mut runners, recording, .. } = panel.start(&launch)?;
        let mut probe = LoopProbe::new(&panel, recording.zip(launch.record));
        let cycles = match replay {
            Some(replay) => {
                let limit = length.deadlines(period);
                let cycles = replay.run(&panel, &mut runners[0], limit, &mut || probe.follow());
                drop(runners);
                cycles?
            }
            None => simulate(runners, length, &mut || probe.follow())[0],
        };
        let interrupted = launch.interrupt.is_requested();
        let devices = panel.plan().devices().map(|(name, _)| name);
        let mut run = Run {
            id: "control-1.1".into(),
            status: if interrupted { Status::Interrupted } else { Status::Complete },
            reason: interrupted.then(|| "it was ended early".into()),
            simulated: ["time"].into_iter().chain(devices).map(Into::into).collect(),
            started: Some(started),
            duration_ns: Some(Length::Cycles(cycles).duration(period).0),
            cycles,
            ..outline(panel.plan())
        };
        probe.fill(&mut run);
        Ok(run)
    }
}
