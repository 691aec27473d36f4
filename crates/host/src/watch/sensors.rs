//! The processor's temperature sensors, and which of them can be read during a measurement.
//!
//! Sensors of disks, fans and graphics are left alone: reading some enters the firmware.

use tactum_core::CpuSet;

use crate::machine::{Machine, cpu_path};

pub(super) struct Sensors(Vec<Sensor>);

struct Sensor {
    path: String,
    /// Reading it neither interrupts a measured CPU nor runs firmware.
    quiet: bool,
}

impl Sensors {
    pub fn find(machine: &Machine, cpus: &CpuSet) -> Self {
        let core_of = |cpu| machine.parse::<u32>(&cpu_path(cpu, "topology/core_id"));
        let measured_cores: Option<Vec<u32>> = cpus.iter().map(core_of).collect();
        // Intel's sensors are registers of a core. The package's is read on whichever core.
        let on_another_core = |input: &str| {
            let label = machine.read(&input.replace("_input", "_label")).ok()?;
            Some(!measured_cores.as_ref()?.contains(&label.strip_prefix("Core ")?.parse().ok()?))
        };
        let mut sensors = Vec::new();
        for chip in machine.children("/sys/class/hwmon", "hwmon") {
            let driver = machine.read(&format!("{chip}/name")).unwrap_or_default();
            for path in
                machine.children(&chip, "temp").into_iter().filter(|p| p.ends_with("_input"))
            {
                let quiet = match driver.as_str() {
                    "coretemp" => on_another_core(&path).unwrap_or(false),
                    "k10temp" | "zenpower" => true,
                    _ => continue,
                };
                sensors.push(Sensor { path, quiet });
            }
        }
        for zone in machine.children("/sys/class/thermal", "thermal_zone") {
            let kind = machine.read(&format!("{zone}/type")).unwrap_or_default().to_lowercase();
            let on_chip = kind.ends_with("thermal") && !kind.starts_with("int34")
                || ["cpu", "soc-", "imx"].iter().any(|start| kind.starts_with(start));
            if on_chip || kind == "x86_pkg_temp" || kind == "acpitz" {
                sensors.push(Sensor { path: format!("{zone}/temp"), quiet: on_chip });
            }
        }
        Self(sensors)
    }

    pub fn hottest(&self, machine: &Machine) -> Option<f64> {
        hottest(machine, self.0.iter())
    }

    pub fn hottest_quiet(&self, machine: &Machine) -> Option<f64> {
        hottest(machine, self.0.iter().filter(|sensor| sensor.quiet))
    }
}

fn hottest<'a>(machine: &Machine, sensors: impl Iterator<Item = &'a Sensor>) -> Option<f64> {
    let millidegrees = sensors.filter_map(|sensor| machine.parse::<i32>(&sensor.path));
    // A sensor that is not wired up reports a value far outside what silicon survives.
    let hottest = millidegrees.filter(|value| (-60_000..=150_000).contains(value)).max()?;
    Some(f64::from(hottest) / 1000.0)
}
