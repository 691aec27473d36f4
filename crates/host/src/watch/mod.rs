//! What happens to the machine during a run: heat, firmware, the hypervisor and the kernel's log.

mod fault;
mod log;
mod sensors;

use tactum_core::CpuSet;
use tactum_results::Environment;

use self::log::Log;
use self::sensors::Sensors;
use crate::facts;
use crate::machine::counters::{self, PerCpu, rise};
use crate::machine::{CLOCK_SOURCE, Machine};

/// Follows a run in constant memory. Only `start` and `finish` may interrupt the measured CPUs.
pub struct Watch {
    machine: Machine,
    cpus: CpuSet,
    sensors: Sensors,
    log: Log,
    temperature_start: Option<f64>,
    temperature_max: Option<f64>,
    throttles: Counter,
    steal: Counter,
    smis: Counter,
    clock_source: Option<String>,
    clock_source_changed_to: Option<String>,
}

struct Counter {
    first: PerCpu,
    latest: PerCpu,
}

impl Counter {
    fn from(first: PerCpu) -> Self {
        Self { latest: first.clone(), first }
    }

    fn rise(&self, cpu: Option<usize>) -> Option<u64> {
        rise(&self.first, &self.latest, cpu)
    }
}

impl Watch {
    pub fn start(machine: &Machine, cpus: &CpuSet) -> Self {
        let sensors = Sensors::find(machine, cpus);
        let temperature = sensors.hottest(machine);
        let intel = facts::is_intel(&facts::cpuinfo(machine));
        let smis = if intel { smis(machine, cpus.iter()) } else { PerCpu::new() };
        Self {
            machine: machine.clone(),
            cpus: cpus.clone(),
            sensors,
            temperature_start: temperature,
            temperature_max: temperature,
            throttles: Counter::from(counters::throttles(machine, cpus)),
            steal: Counter::from(counters::steal(machine, cpus)),
            smis: Counter { first: smis, latest: PerCpu::new() },
            clock_source: machine.read(CLOCK_SOURCE).ok(),
            clock_source_changed_to: None,
            log: Log::start(machine),
        }
    }

    /// Takes the readings that leave the measured CPUs alone. Once a second is enough.
    pub fn sample(&mut self) {
        self.record_temperature(self.sensors.hottest_quiet(&self.machine));
        self.throttles.latest.extend(counters::throttles(&self.machine, &self.cpus));
        self.steal.latest.extend(counters::steal(&self.machine, &self.cpus));
        if let (Some(first), Ok(now)) = (&self.clock_source, self.machine.read(CLOCK_SOURCE))
            && (*first != now || self.clock_source_changed_to.is_some())
        {
            self.clock_source_changed_to = Some(now);
        }
        self.log.sample(&self.machine);
    }

    /// Takes every reading. Call it once the measurement has stopped.
    pub fn finish(&mut self) {
        self.record_temperature(self.sensors.hottest(&self.machine));
        self.smis.latest = smis(&self.machine, self.smis.first.keys().copied());
        self.sample();
    }

    /// Counts are those of `cpu`, or else the highest on any measured CPU. SMIs are unknown until
    /// `finish`.
    pub fn so_far(&self, cpu: Option<usize>) -> Environment {
        Environment {
            temperature_start_c: self.temperature_start,
            temperature_max_c: self.temperature_max,
            thermal_throttles: self.throttles.rise(cpu),
            smis: self.smis.rise(cpu),
            steal_ns: self.steal.rise(cpu).map(|ticks| counters::ticks_to_time(ticks).0),
            clock_source_changed_to: self.clock_source_changed_to.clone(),
            kernel_warnings: self.log.warnings(),
            kernel_faults: self.log.faults(),
            kernel_messages: self.log.messages().to_vec(),
        }
    }

    fn record_temperature(&mut self, celsius: Option<f64>) {
        self.temperature_max = self.temperature_max.into_iter().chain(celsius).reduce(f64::max);
    }
}

fn smis(machine: &Machine, cpus: impl Iterator<Item = usize>) -> PerCpu {
    cpus.filter_map(|cpu| Some((cpu, counters::smis(machine, cpu).ok()?))).collect()
}
