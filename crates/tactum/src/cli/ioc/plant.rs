//! The loop that gives records their signals.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tactum_control::file::Loop;
use tactum_control::plugin;
use tactum_control::runtime::Panel;
use tactum_workloads::control::{ControlJob, operate};
use tactum_workloads::ioc::{ScanThread, Surroundings};

use crate::cli::control;
use crate::cli::failure::Failure;
use crate::cli::measure::Measure;

#[derive(Args)]
#[command(next_help_heading = "Devices and code")]
pub struct PlantFlags {
    /// A loop file, whose block `records` gives signals to the records with DTYP "Signal"
    #[arg(long = "loop", value_name = "LOOP.yaml")]
    file: Option<PathBuf>,
    /// Let the loop drive real outputs. Until then they hold their safe values
    #[arg(long, requires = "file")]
    arm: bool,
    /// A library with blocks in C, which sub and aSub records name in SNAM. May repeat
    #[arg(long, value_name = "FILE.so")]
    plugin: Vec<PathBuf>,
}

impl PlantFlags {
    pub fn read(&self, surroundings: &mut Surroundings) -> Result<Option<Arc<Panel>>, Failure> {
        let plan = self.file.as_ref().map(|file| Loop::load(file, &surroundings.registry, None));
        let plan = plan.transpose().map_err(Failure::in_files)?;
        if let Some(file) = self.file.as_ref().filter(|_| surroundings.dock.period().is_none()) {
            return Err(Failure::bad_input(
                format!("{} has no block of type `records`", file.display()),
                "add one, as in db: { type: records, inputs: { level: adc.0 }, outputs: [valve] }",
            ));
        }
        for path in &self.plugin {
            plugin::load(path, &mut surroundings.registry)
                .map_err(|problem| Failure::bad_input(problem.cause(), problem.fix()))?;
        }
        Ok(plan.map(|plan| Arc::new(Panel::new(plan, self.arm, false))))
    }

    /// `main` is where the loop's main thread runs. Its other threads run where its file says.
    pub fn job(
        &self,
        panel: Arc<Panel>,
        main: ScanThread,
        measure: &mut Measure,
    ) -> Result<ControlJob, Failure> {
        let plan = panel.plan();
        let others = plan.threads[1..]
            .iter()
            .map(|thread| thread.cpu.as_ref().map_or(main.cpu, |(cpu, _)| *cpu));
        let cpus: Vec<_> = [main.cpu].into_iter().chain(others).collect();
        super::placing::claim(measure, cpus.iter().copied())?;
        if plan.has_real_outputs() && !self.arm {
            measure.notes.push(
                "The outputs hold their safe values until --arm or `tactum loop arm`.".into(),
            );
        }
        measure.live = Some(panel.clone());
        Ok(ControlJob {
            cpus,
            wait: measure.flags.threads.wait,
            socket: Some(operate::usual_socket(&plan.name)),
            interrupt: control::run::interrupt()?,
            ..ControlJob::new(Arc::clone(&panel), main.options, main.timing)
        })
    }
}
