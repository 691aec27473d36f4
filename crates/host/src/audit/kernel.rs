//! How the kernel was built and started.

use tactum_core::Nanos;

use super::probe::{Check, Judgement, Probe, bad, good, unknown, warn};
use crate::facts::is_preempt_rt;
use crate::machine::{CLOCK_SOURCE, field};

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "preempt-rt",
        title: "Real-time kernel",
        why: "Only PREEMPT_RT lets a waking thread interrupt nearly all kernel code. Other kernels \
              can keep it waiting for milliseconds under load.",
        judge: preemption,
    },
    Check {
        id: "high-res-timers",
        title: "High-resolution timers",
        why: "Without them every sleep is rounded up to the kernel's tick of 1 to 10 ms.",
        judge: timers,
    },
    Check {
        id: "kernel-debug",
        title: "Kernel debugging options",
        why: "Lock and memory checkers slow every kernel path, often with interrupts off.",
        judge: debugging,
    },
    Check {
        id: "clock-source",
        title: "Clock source",
        why: "A counter in the processor is read in nanoseconds. A timer chip takes a microsecond \
              or more, for every time stamp and timer.",
        judge: clock_source,
    },
    Check {
        id: "skew-tick",
        title: "Staggered ticks",
        why: "CPUs that all take their tick at the same instant wait for each other's locks.",
        judge: skew_tick,
    },
    Check {
        id: "tracer",
        title: "Kernel tracer",
        why: "A tracer left running adds work to kernel paths, and some occupy a CPU themselves.",
        judge: tracer,
    },
    Check {
        id: "serial-console",
        title: "Serial console",
        why: "A kernel message to a serial port takes about 7 ms a line at 115200 baud, and most \
              drivers send it with interrupts off.",
        judge: serial_console,
    },
];

fn preemption(probe: &mut Probe) -> Judgement {
    probe.fix = "boot a PREEMPT_RT kernel (on Debian, linux-image-rt-amd64 or -arm64); failing \
                 that, boot with `preempt=full threadirqs`"
        .into();
    let build =
        probe.understand("/proc/sys/kernel/version", |t| t.starts_with('#').then(|| t.to_owned()));
    if build.as_deref().is_some_and(is_preempt_rt) || probe.parse("/sys/kernel/realtime") == Some(1)
    {
        return good("PREEMPT_RT");
    }
    let mode = match build? {
        build if build.contains("PREEMPT_DYNAMIC") => dynamic_mode(probe),
        build if build.contains("PREEMPT") => Some("full".into()),
        _ => return bad("not PREEMPT_RT, and kernel code is not preemptible"),
    };
    match mode.as_deref() {
        Some(mode @ ("none" | "voluntary")) => bad(format!("not PREEMPT_RT, and preempt={mode}")),
        Some(mode) => warn(format!("not PREEMPT_RT, but preempt={mode}")),
        None => warn("not PREEMPT_RT; its preemption mode cannot be read"),
    }
}

/// The mode set while running, else at boot, else when the kernel was built.
fn dynamic_mode(probe: &mut Probe) -> Option<String> {
    let set = probe.choice("/sys/kernel/debug/sched/preempt");
    set.or_else(|| probe.boot_parameter("preempt")?).or_else(|| {
        let defaults = [
            ("PREEMPT_NONE", "none"),
            ("PREEMPT_VOLUNTARY", "voluntary"),
            ("PREEMPT_LAZY", "lazy"),
            ("PREEMPT", "full"),
        ];
        let chosen = defaults.iter().find(|(option, _)| probe.built_with(option) == Some(true));
        Some(chosen?.1.into())
    })
}

fn timers(probe: &mut Probe) -> Judgement {
    probe.fix = "use a kernel built with CONFIG_HIGH_RES_TIMERS, and boot it without \
                 `highres=off` and with a clock source other than jiffies"
        .into();
    match resolution(probe) {
        Some(Nanos(1)) => good("timers resolve 1 ns"),
        Some(step) => bad(format!("timers resolve only {step}")),
        None if !probe.built_with("HIGH_RES_TIMERS")? => bad("not in this kernel"),
        None if probe.boot_parameter("highres").flatten().as_deref() == Some("off") => {
            bad("switched off at boot")
        }
        None => good("built into the kernel"),
    }
}

/// What `clock_getres` answers, from a file that a copy of the machine can hold too.
fn resolution(probe: &mut Probe) -> Option<Nanos> {
    const PATH: &str = "/proc/timer_list";
    let lines = probe.attempt(PATH, probe.machine.lines(PATH))?;
    let nanos = |line: String| field(&line, ".resolution")?.strip_suffix(" nsecs")?.parse().ok();
    let step = Nanos(lines.take(20).find_map(nanos).map(|nanos: u32| nanos.into())?);
    probe.note(format!("{PATH}: .resolution"), step);
    Some(step)
}

fn debugging(probe: &mut Probe) -> Judgement {
    const SEVERE: [&str; 6] =
        ["LOCKDEP", "KASAN", "KCSAN", "DEBUG_OBJECTS", "DEBUG_KMEMLEAK", "SLUB_DEBUG_ON"];
    const COSTLY: [&str; 3] = ["DEBUG_PREEMPT", "DEBUG_RT_MUTEXES", "DEBUG_ATOMIC_SLEEP"];
    probe.fix = "use a production kernel, built without these options".into();
    let mut enabled = Vec::new();
    for option in SEVERE.into_iter().chain(COSTLY) {
        if probe.built_with(option)? {
            enabled.push(option);
        }
    }
    let found = format!("built with {}", enabled.join(", "));
    match enabled.first() {
        None => good("no costly ones"),
        Some(first) if SEVERE.contains(first) => bad(found),
        Some(_) => warn(found),
    }
}

fn clock_source(probe: &mut Probe) -> Judgement {
    probe.fix = "see why the kernel chose it with `dmesg | grep -i -e clocksource -e tsc`; if it \
                 wrongly distrusted the TSC, boot with `tsc=reliable`"
        .into();
    let source = probe.word(CLOCK_SOURCE)?;
    match source.as_str() {
        "tsc"
        | "arch_sys_counter"
        | "timebase"
        | "riscv_clocksource"
        | "kvm-clock"
        | "hyperv_clocksource_tsc_page"
        | "arm_global_timer" => good(source),
        "jiffies" | "refined-jiffies" => bad(format!("{source}, which advances only at each tick")),
        "hpet" | "acpi_pm" | "pit" => warn(format!("{source}, which is slow to read")),
        _ => unknown(format!("{source}, whose cost is not known")),
    }
}

fn skew_tick(probe: &mut Probe) -> Judgement {
    probe.fix = "boot with `skew_tick=1`".into();
    match probe.boot_parameter("skew_tick")?.as_deref() {
        None | Some("0" | "") => warn("all CPUs tick together"),
        Some(_) => good("staggered"),
    }
}

fn tracer(probe: &mut Probe) -> Judgement {
    const PATHS: [&str; 2] =
        ["/sys/kernel/tracing/current_tracer", "/sys/kernel/debug/tracing/current_tracer"];
    let path = PATHS.into_iter().find(|path| probe.machine.exists(path)).unwrap_or(PATHS[0]);
    probe.fix = format!("run `echo nop > {path}`");
    let judgement = probe.word(path).and_then(|tracer| match tracer.as_str() {
        "nop" => good("none"),
        // It spins with interrupts off for half of every second.
        "hwlat" => bad("hwlat is running"),
        _ => warn(format!("{tracer} is running")),
    });
    probe.unless_absent("FTRACE", judgement)
}

fn serial_console(probe: &mut Probe) -> Judgement {
    probe.fix = "run `dmesg -n 4` and boot with `quiet`, or take the serial port out of the \
                 `console=` boot parameters"
        .into();
    let row = |line: &str| line.is_ascii() && line.contains(" (") && line.contains(')');
    let listed = |text: &str| text.lines().all(row).then(|| text.to_owned());
    let consoles = probe.understand("/proc/consoles", listed)?;
    let ports = serial_ports(&consoles);
    let Some((name, _)) = ports.iter().find(|(_, threaded)| !threaded) else {
        return good(if ports.is_empty() { "none" } else { "printed by a thread of its own" });
    };
    let first_number = |text: &str| text.split_whitespace().next()?.parse::<u8>().ok();
    match probe.understand("/proc/sys/kernel/printk", first_number)? {
        0..=4 => good(format!("{name} prints only errors")),
        level => warn(format!("{name} prints messages below level {level}")),
    }
}

/// The enabled ones in `/proc/consoles`, each with whether it has a thread of its own.
pub(crate) fn serial_ports(consoles: &str) -> Vec<(String, bool)> {
    let serial = |line: &str| {
        let name = line.split_whitespace().next()?;
        let flags = line.split_once('(')?.1.split_once(')')?.0;
        let port = name.strip_prefix("tty")?.starts_with(char::is_alphabetic);
        (port && flags.contains('E')).then(|| (name.to_owned(), flags.contains('N')))
    };
    consoles.lines().filter_map(serial).collect()
}
