//! `--far`: the other end of a workload on a second machine.

pub mod agent;
pub mod files;

use std::path::PathBuf;

use clap::Args;
use tactum_core::Nanos;
use tactum_host::load;
use tactum_plans::far::{Far, FarError, FarLoads, Order, Ssh, Summons};
use tactum_sys::signal::Interrupt;
use tactum_workloads::Job;

use super::console::Console;
use super::failure::Failure;
use super::flags;
use super::measure::{Measure, MeasureFlags};

pub const HEADING: &str = "Second machine";
const USUAL_TIMEOUT: Nanos = Nanos::from_secs(10);
/// Four heartbeats.
const LEAST_TIMEOUT: Nanos = Nanos::from_secs(2);
/// The near end decides these, or they would leave something on the far machine.
const NEAR_FLAGS: [&str; 14] = [
    "bare", "capture", "config", "cycles", "duration", "epics", "force", "help", "http", "json",
    "listen", "load", "out", "store",
];

#[derive(Args, Clone, Default)]
#[command(next_help_heading = HEADING)]
pub struct FarFlags {
    /// Start the other end on this machine, through ssh, and bring its runs into the result
    #[arg(long, value_name = "[USER@]HOST", value_parser = destination)]
    far: Option<String>,
    /// The CPU of its real-time thread [default: as --cpu is chosen there]
    #[arg(long, value_name = "LIST", requires = "far", value_parser = cpu_list)]
    far_cpu: Option<String>,
    /// Its load in every run, such as idle [default: each --load, without usb:, network:PEER and
    /// cmd:]
    #[arg(long, value_name = "A+B", requires = "far", value_parser = one_mix)]
    far_load: Option<String>,
    /// A further flag for its command, such as --far-flag=--wait=spin. May repeat
    #[arg(long, value_name = "FLAG", requires = "far", allow_hyphen_values = true)]
    #[arg(value_parser = far_flag)]
    far_flag: Vec<String>,
    /// Where tactum is installed there [default: tactum, on its $PATH]
    #[arg(long, value_name = "PROGRAM", requires = "far", value_parser = program)]
    far_program: Option<String>,
    /// Start it with sudo, which must need no password
    #[arg(long, requires = "far")]
    far_sudo: bool,
    /// Each end gives the other up after this long a silence [default: 10s]
    #[arg(long, value_name = "T", requires = "far", value_parser = timeout)]
    far_timeout: Option<Nanos>,
    /// For ssh to read in place of ~/.ssh/config
    #[arg(long, value_name = "FILE", requires = "far")]
    ssh_config: Option<PathBuf>,
    /// An option of ssh, such as Port=2222. May repeat
    #[arg(long, value_name = "NAME=VALUE", requires = "far")]
    ssh_option: Vec<String>,
}

impl FarFlags {
    pub fn is_given(&self) -> bool {
        self.far.is_some()
    }

    /// Logs in and has the order checked, which starts no run.
    pub fn prepare(&self, order: Order, measure: &mut Measure) -> Result<Far, Failure> {
        await_answer(self.summon(order, &measure.flags)?, &Interrupt::default(), measure)
    }

    /// The far thread is set up like the near one, unless the order or the user says otherwise.
    pub fn summon(&self, mut order: Order, near: &MeasureFlags) -> Result<Summons, Failure> {
        if let Some(path) = &self.ssh_config {
            std::fs::File::open(path).map_err(|error| {
                let cause = format!("--ssh-config: cannot read {}: {error}", path.display());
                Failure::bad_input(cause, "check the path")
            })?;
        }
        let own = flag("cpu", self.far_cpu.as_ref()).into_iter().chain(self.far_flag.clone());
        order.flags = alike(near).chain(order.flags).chain(own).collect();
        let ssh = Ssh {
            destination: self.far.clone().unwrap_or_default(),
            config: self.ssh_config.clone(),
            options: self.ssh_option.clone(),
            program: self.far_program.clone().unwrap_or_else(|| "tactum".into()),
            sudo: self.far_sudo,
        };
        let loads = self.far_load.clone().map_or(FarLoads::Alike, FarLoads::Always);
        Ok(Summons::send(ssh, order, self.far_timeout.unwrap_or(USUAL_TIMEOUT).into(), loads)?)
    }
}

pub fn await_answer(
    summons: Summons,
    interrupt: &Interrupt,
    measure: &mut Measure,
) -> Result<Far, Failure> {
    let mut console = Console::new(measure.flags.output.json);
    let far = summons.answer(interrupt, &mut |line| console.line(line))?;
    let ready = far.ready();
    measure.notes.push(format!("The far end runs on {}, on CPU {}.", ready.name, ready.cpus));
    measure.notes.extend(ready.notes.iter().map(|note| match note.strip_prefix("warning: ") {
        Some(warning) => format!("warning: on {}: {warning}", ready.name),
        None => format!("On {}: {note}", ready.name),
    }));
    Ok(far)
}

pub fn joined(near: impl Job + 'static, far: Option<Far>) -> Box<dyn Job> {
    match far {
        Some(far) => far.beside(Box::new(near)),
        None => Box::new(near),
    }
}

fn alike(near: &MeasureFlags) -> impl Iterator<Item = String> {
    let MeasureFlags { run, threads, .. } = near;
    let flags = [
        flag("priority", threads.priority),
        flag("policy", threads.policy.map(|policy| policy.name())),
        flag("wait", threads.wait.map(|wait| wait.name())),
        flag("spin-budget", threads.spin_budget.map(|share| format!("{}%", share.0 * 100.0))),
        flag("clock", threads.clock.map(|clock| clock.name())),
        switch("allow-deep-idle", threads.allow_deep_idle),
        flag("trace", run.trace.map(|on| if on { "on" } else { "off" })),
        time_flag("spike", run.spike),
    ];
    flags.into_iter().flatten()
}

/// In one word, so that no value is taken for a flag.
pub fn flag(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
    value.map(|value| format!("--{name}={value}"))
}

pub fn time_flag(name: &str, time: Option<Nanos>) -> Option<String> {
    flag(name, time.map(|time| format!("{}ns", time.0)))
}

pub fn switch(name: &str, is_on: bool) -> Option<String> {
    is_on.then(|| format!("--{name}"))
}

impl From<FarError> for Failure {
    fn from(FarError { is_bad_input, cause, fix }: FarError) -> Self {
        if is_bad_input { Self::bad_input(cause, fix) } else { Self::machine_cannot(cause, fix) }
    }
}

/// `ssh` puts it into the command lines of its configuration, such as a `ProxyCommand`.
fn destination(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.:%@[]+".contains(c);
    let place = text.strip_prefix("ssh://").unwrap_or(text);
    let is_name = |part: &str| !part.is_empty() && !part.starts_with('-');
    if place.chars().all(is_plain) && place.split('@').all(is_name) {
        return Ok(text.into());
    }
    Err("it is no host name\nfix: write it as for ssh, such as plc2 or root@192.168.1.20")
}

fn program(text: &str) -> Result<String, &'static str> {
    let is_path = !text.trim().is_empty() && !text.contains(char::is_control);
    is_path.then(|| text.into()).ok_or("it is no path\nfix: write one such as /usr/bin/tactum")
}

fn cpu_list(text: &str) -> Result<String, String> {
    flags::cpu_choice(text).map(|_| text.into())
}

fn one_mix(text: &str) -> Result<String, String> {
    match &load::parse(text).map_err(|error| error.to_string())?[..] {
        [mix] => Ok(mix.to_string()),
        _ => Err("it names several runs\nfix: join the loads with +, such as cpu+disk".into()),
    }
}

fn timeout(text: &str) -> Result<Nanos, String> {
    let time = flags::positive_time(text)?;
    let refusal = || format!("heartbeats are too rare for that\nfix: give {LEAST_TIMEOUT} or more");
    Some(time).filter(|time| *time >= LEAST_TIMEOUT).ok_or_else(refusal)
}

fn far_flag(text: &str) -> Result<String, String> {
    let name = text.strip_prefix("--").and_then(|flag| flag.split('=').next());
    match name.filter(|name| !name.is_empty() && !name.contains(' ')) {
        None => Err("it is no long flag\nfix: write it in one word: --far-flag=--wait=spin".into()),
        Some(name) if NEAR_FLAGS.contains(&name) => Err(format!(
            "a far end takes no --{name}\nfix: leave it out, or see the flags that begin with --far"
        )),
        Some(_) => Ok(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_is_only_ever_a_name() {
        for good in ["plc2", "a.b@corp@plc-2.example", "ssh://me@[fe80::1%eth0]:2222", "10.0.0.2"] {
            assert_eq!(destination(good).as_deref(), Ok(good));
        }
        for bad in ["", "-oPort=1", "me@-x", "ssh://-x", "a b", "a;b", "$(a)", "a'", "me@", "a\n"] {
            assert!(destination(bad).is_err(), "{bad}");
        }
    }
}
