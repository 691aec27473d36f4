//! A job whose other end runs on the far machine.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tactum_core::Nanos;
use tactum_core::live::Live;
use tactum_host::facts;
use tactum_host::machine::Machine;
use tactum_results::{Check, Host, Limitation, Run, Status};
use tactum_sys::sched;
use tactum_sys::signal::Interrupt;
use tactum_workloads::{Board, End, Exhibit, Job, Probe};

use super::link::{Link, Login};
use super::messages::{FromFar, ToFar};
use super::{FarError, LOST_CHECK, Order, Ready, Ssh};

/// What the far machine is put under during each run.
#[derive(Clone)]
pub enum FarLoads {
    /// The near load, without the parts that name a folder, a peer or a command.
    Alike,
    Always(String),
}

struct Terms {
    ssh: Ssh,
    order: Order,
    patience: Duration,
    loads: FarLoads,
}

/// A far end that has its order and has not answered yet.
pub struct Summons {
    terms: Terms,
    link: Link,
}

/// A far end that is ready. It ends when this and its jobs have been dropped.
#[derive(Clone)]
pub struct Far(Rc<Inner>);

struct Inner {
    terms: Terms,
    ready: Ready,
    /// A connection that was lost is made again for the next run.
    link: RefCell<Option<Link>>,
}

impl Summons {
    /// This forks, and `ssh` dies with the calling thread. `patience` is the longest silence.
    pub fn send(
        ssh: Ssh,
        order: Order,
        patience: Duration,
        loads: FarLoads,
    ) -> Result<Self, FarError> {
        let login = Login::First { has_terminal: io::stdin().is_terminal() };
        let link = Link::open(&ssh, (&order, patience), login, &Interrupt::default())?;
        Ok(Self { terms: Terms { ssh, order, patience, loads }, link })
    }

    /// `show` gets what the far end prints meanwhile.
    pub fn answer(
        self,
        interrupt: &Interrupt,
        show: &mut dyn FnMut(&str),
    ) -> Result<Far, FarError> {
        let Self { mut terms, mut link } = self;
        let mut ready = await_ready(&mut link, terms.ssh.host(), interrupt, show)?;
        ready.name = name_apart(&ready.name, terms.ssh.host(), &facts::name(&Machine::live()));
        // After a new login, the object's reference must still hold.
        terms.order.listen.clone_from(&ready.listen);
        Ok(Far(Rc::new(Inner { terms, ready, link: RefCell::new(Some(link)) })))
    }
}

fn await_ready(
    link: &mut Link,
    host: &str,
    interrupt: &Interrupt,
    show: &mut dyn FnMut(&str),
) -> Result<Ready, FarError> {
    match link.expect(interrupt, show)? {
        FromFar::Ready(ready) => {
            link.forget_words();
            Ok(*ready)
        }
        FromFar::Refused(error) => {
            Err(FarError { cause: format!("on {host}: {}", error.cause), ..error })
        }
        _ => Err(link.garbled()),
    }
}

/// Machines made from one image share a name, so the way to it is added unless that is the name.
fn name_apart(name: &str, reached_as: &str, near: &str) -> String {
    let is_its_own = reached_as == name || reached_as.split('.').next() == Some(name);
    if is_its_own && name != near { name.into() } else { format!("{name} ({reached_as})") }
}

impl FarLoads {
    fn beside(&self, near: &str) -> String {
        let Self::Always(load) = self else {
            let parts = near.split('+').take_while(|part| !part.starts_with("cmd:"));
            let parts: Vec<_> = parts.filter(|part| !part.contains(':')).collect();
            return if parts.is_empty() { "idle".into() } else { parts.join("+") };
        };
        load.clone()
    }
}

impl Far {
    pub fn ready(&self) -> &Ready {
        &self.0.ready
    }

    /// Each run of `near` gets this far end, which starts before it and stops after it.
    pub fn beside(&self, near: Box<dyn Job>) -> Box<dyn Job> {
        Box::new(FarJob { near, far: self.clone(), load: "idle".into(), is_shared: false })
    }

    fn log_in_again(&self) -> Result<Link, FarError> {
        let Terms { ssh, order, patience, .. } = &self.0.terms;
        let interrupt = Interrupt::from_signals().unwrap_or_default();
        let mut link = Link::open(ssh, (order, *patience), Login::Again, &interrupt)?;
        let ready = await_ready(&mut link, ssh.host(), &interrupt, &mut |_| ())?;
        let before = self.ready();
        if (&ready.addresses, &ready.reference) != (&before.addresses, &before.reference) {
            let cause = format!("{} has come back with other addresses", before.name);
            return Err(FarError::cannot(cause, "run the command again"));
        }
        Ok(link)
    }

    fn start(&self, load: String, is_shared: bool) -> Result<FarRun, Limitation> {
        let mut kept = self.0.link.take();
        // It may have been lost since the run before.
        kept.take_if(|link| !matches!(link.poll(), Ok(None)));
        let mut link = kept.map_or_else(|| self.log_in_again(), Ok)?;
        // This thread is off the measured CPUs by now.
        sched::affinity().iter().for_each(|cpus| link.keep_to(cpus));
        link.send(&ToFar::Start { load, is_shared });
        let started = match link.expect(&Interrupt::default(), &mut |_| ())? {
            FromFar::Started(runs) => Ok(runs),
            FromFar::Skipped(why) => Err(self.there(&why)),
            _ => return Err(link.garbled().into()),
        };
        self.0.link.replace(Some(link));
        let (runs, limitations) = (started?, Vec::new());
        Ok(FarRun { far: self.clone(), runs, limitations, phase: Phase::Running })
    }

    fn there(&self, Limitation { cause, fix }: &Limitation) -> Limitation {
        Limitation { cause: format!("on {}: {cause}", self.ready().name), fix: fix.clone() }
    }
}

struct FarJob {
    near: Box<dyn Job>,
    far: Far,
    /// Of the far machine, in the next run.
    load: String,
    is_shared: bool,
}

impl Job for FarJob {
    fn outline(&self) -> Run {
        self.near.outline()
    }

    fn duration(&self) -> Nanos {
        self.near.duration()
    }

    fn suits(&self, load: &str) -> bool {
        self.near.suits(load)
    }

    fn expect_load(&mut self, load: &str, far_loads: &mut Vec<(String, String)>) {
        self.load = self.far.0.terms.loads.beside(load);
        let wanted = (self.far.ready().name.clone(), self.load.clone());
        self.is_shared = far_loads.contains(&wanted);
        far_loads.push(wanted);
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let far = self.far.start(self.load.clone(), self.is_shared)?;
        let mut ends = self.near.ends()?;
        let first = ends.remove(0);
        ends.insert(0, End { probe: Box::new(Both { near: first.probe, far }), ..first });
        Ok(ends)
    }

    fn other_hosts(&self) -> Vec<(String, Host)> {
        let Ready { name, host, .. } = self.far.ready();
        vec![(name.clone(), host.clone())]
    }
}

/// The far end's part of one run. Dropping it stops that.
struct FarRun {
    far: Far,
    /// The latest account.
    runs: Vec<Run>,
    limitations: Vec<Limitation>,
    phase: Phase,
}

enum Phase {
    Running,
    Stopped,
    /// By itself, or by somebody on that machine.
    EndedUnasked,
    Lost(FarError),
}

impl FarRun {
    /// Takes messages for as long as `next` has one and the run goes on.
    fn follow(&mut self, mut next: impl FnMut(&mut Link) -> Result<Option<FromFar>, FarError>) {
        let mut kept = self.far.0.link.borrow_mut();
        while let (Phase::Running, Some(link)) = (&self.phase, kept.as_mut()) {
            match next(link) {
                Ok(None) => return,
                Ok(Some(FromFar::Limitations(all))) => self.limitations = all,
                Ok(Some(FromFar::Checkpoint(runs))) => self.runs = runs,
                Ok(Some(FromFar::Finished(runs))) => {
                    (self.runs, self.phase) = (runs, Phase::EndedUnasked);
                }
                Ok(Some(_)) => self.phase = Phase::Lost(link.garbled()),
                Err(error) => self.phase = Phase::Lost(error),
            }
        }
        kept.take_if(|_| matches!(self.phase, Phase::Lost(_)));
    }

    fn stop(&mut self, early: bool) {
        self.follow(Link::poll);
        if !matches!(self.phase, Phase::Running) {
            return;
        }
        self.far.0.link.borrow().iter().for_each(|link| link.send(&ToFar::Stop { early }));
        self.follow(|link| link.expect(&Interrupt::default(), &mut |_| ()).map(Some));
        if matches!(self.phase, Phase::EndedUnasked) {
            self.phase = Phase::Stopped;
        }
    }

    /// Why it did not last as long as the near end.
    fn trouble(&self) -> Option<Limitation> {
        match &self.phase {
            Phase::Running | Phase::Stopped => None,
            Phase::Lost(error) => Some(error.clone().into()),
            Phase::EndedUnasked => Some(Limitation {
                cause: format!("the far end on {} ended early", self.far.ready().name),
                fix: "see why in its run".into(),
            }),
        }
    }

    fn conclude(&mut self, near: &Run) -> Vec<Run> {
        self.stop(near.status != Status::Complete);
        let mut runs = std::mem::take(&mut self.runs);
        for (index, run) in runs.iter_mut().enumerate() {
            run.id = format!("{}.far{}", near.id, index + 1);
            (run.host, run.group) = (self.far.ready().name.clone(), near.group.clone());
            let reason = match &self.phase {
                Phase::Lost(error) => {
                    Some(format!("its figures are the last that came before {}", error.cause))
                }
                Phase::Stopped if near.status != Status::Complete => near.reason.clone(),
                _ => None,
            };
            if reason.is_some() {
                (run.status, run.reason) = (Status::Interrupted, reason);
            }
        }
        // Half a test must not end with exit status 0.
        if let (Some(run), Some(_)) = (runs.first_mut(), self.trouble()) {
            run.checks.push(Check::at_most(LOST_CHECK, 0, Some(1), "ends"));
        }
        runs
    }
}

impl Drop for FarRun {
    fn drop(&mut self) {
        self.stop(true);
    }
}

/// The probe of the near end's first thread, which watches the far end too.
struct Both {
    near: Box<dyn Probe>,
    far: FarRun,
}

impl Probe for Both {
    fn fill(&mut self, run: &mut Run) {
        self.far.follow(Link::poll);
        let Some(trouble) = self.far.trouble() else { return self.near.fill(run) };
        run.status = Status::Interrupted;
        self.near.fill(run);
        run.reason = Some(trouble.cause.clone());
        run.limitations.insert(0, trouble);
    }

    fn attend(&mut self) -> Option<String> {
        self.far.follow(Link::poll);
        self.near.attend()
    }

    fn post(&mut self, board: &mut Board) {
        self.near.post(board);
    }

    fn exhibit(&mut self, exhibit: &mut Exhibit) {
        self.near.exhibit(exhibit);
    }

    fn live(&self) -> Option<Arc<dyn Live>> {
        self.near.live()
    }

    fn knows_lateness(&self) -> bool {
        self.near.knows_lateness()
    }

    fn gives_up(&self) -> bool {
        self.far.trouble().is_some() || self.near.gives_up()
    }

    fn other_ends(&mut self, run: &Run) -> Vec<Run> {
        [self.near.other_ends(run), self.far.conclude(run)].concat()
    }

    fn limitations(&self) -> Vec<Limitation> {
        let there = self.far.limitations.iter().map(|limitation| self.far.far.there(limitation));
        self.far.trouble().into_iter().chain(self.near.limitations()).chain(there).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_that_names_something_of_this_machine_stays_here() {
        for (near, far) in [
            ("all", "all"),
            ("cpu+usb:/media/stick+network+network:10.0.0.9", "cpu+network"),
            ("disk+cmd:make a+cpu", "disk"),
            ("cmd:true", "idle"),
        ] {
            assert_eq!(FarLoads::Alike.beside(near), far);
        }
        assert_eq!(FarLoads::Always("idle".into()).beside("all"), "idle");
    }

    #[test]
    fn machines_of_one_name_stay_apart() {
        assert_eq!(name_apart("plc2", "plc2.example.org", "plc1"), "plc2");
        assert_eq!(name_apart("plc", "plc", "plc"), "plc (plc)");
        assert_eq!(name_apart("debian", "10.0.0.2", "plc1"), "debian (10.0.0.2)");
    }
}
