//! What the user hears of a managing node while it runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;
use tactum_core::Nanos;
use tactum_core::ethernet::MacAddress;
use tactum_core::port::StampKind;
use tactum_core::units::{counted, grouped};
use tactum_powerlink::mn::{Event, EventKind, NetworkWait, NodeStatus, NodeWait};
use tactum_powerlink::wire::{NmtState, NodeId};
use tactum_results::{Check, Limitation, Node, Run, Status};

use super::{MnHandle, MnJob, MnReport, figures};
use crate::powerlink::exhibit;
use crate::powerlink::journal::{Journal, subject};
use crate::powerlink::pattern::Tally;
use crate::{Board, Exhibit, Probe};

/// A wait is told once it has lasted for this many looks.
const STUCK: u32 = 10;

pub struct MnProbe {
    /// Without any requirement, a boot that fails then skips the run instead of failing it.
    pub boot_is_optional: bool,
    job: MnJob,
    handle: MnHandle,
    report: MnReport,
    next_event: u64,
    journal: Journal,
    /// With it, the nodes are simulated, and only the progress line is shown.
    tally: Option<Arc<Tally>>,
    /// With the number of looks for which it has been the same.
    waiting: (String, u32),
    rival: Option<MacAddress>,
}

impl MnProbe {
    pub fn new(job: &MnJob, handle: MnHandle, tally: Option<Arc<Tally>>) -> Self {
        Self {
            boot_is_optional: false,
            job: MnJob { capture: None, ..job.clone() },
            report: handle.report(),
            handle,
            next_event: 0,
            journal: Journal::default(),
            tally,
            waiting: Default::default(),
            rival: None,
        }
    }

    fn look(&mut self) {
        self.report = self.handle.report();
        let Some(origin) = self.report.origin else { return };
        for Event { at, node, kind } in self.handle.events(&mut self.next_event) {
            self.record((at - origin).max(Nanos::ZERO), node, kind);
        }
    }

    fn record(&mut self, at: Nanos, node: NodeId, kind: EventKind) {
        let class = match kind {
            EventKind::State { to, .. } => {
                self.journal.enter(at, node, &figures::state_name(to));
                None
            }
            EventKind::Failed { .. } => {
                self.journal.enter(at, node, Node::RESET);
                Some("reset")
            }
            EventKind::SecondMn(mac) => {
                self.rival = Some(mac);
                Some("conflict")
            }
            EventKind::Found { .. } | EventKind::Configured { .. } | EventKind::Chained { .. } => {
                None
            }
            EventKind::Armed(_) | EventKind::Rejoined if self.tally.is_some() => None,
            EventKind::PresLost | EventKind::Starved { .. } | EventKind::SourceInvalid(_) => {
                Some("loss")
            }
            EventKind::Refused { .. } => Some("error"),
            EventKind::TooManyOverruns => Some("reset"),
            EventKind::AddressConflict { .. } => Some("conflict"),
            EventKind::ErrorEntry(_) | EventKind::Overdue | EventKind::LinkDown => Some("error"),
            EventKind::Overrun => Some("overrun"),
            EventKind::NmtRequest { .. } | EventKind::Armed(_) | EventKind::Rejoined => {
                Some("command")
            }
        };
        let text = kind.to_string();
        if let Some(class) = class {
            self.journal.note(at, node, class, &text);
        }
        // The table and the progress line count these.
        let is_frequent = matches!(kind, EventKind::PresLost | EventKind::Overrun);
        if self.tally.is_none() && !is_frequent {
            self.journal.tell(at, &format!("{}: {text}", subject(node)));
        }
    }

    fn row(&self, node: &NodeStatus) -> String {
        let name = self.job.network.node(node.id).map_or("", |node| &node.name);
        let name: String = name.chars().take(14).collect();
        let response = node.response.mean().map_or("-".into(), |mean| mean.to_string());
        let remark = match (node.waiting, node.error_register) {
            _ if self.report.status.state == NmtState::NotActive => String::new(),
            (NodeWait::Nothing, 0) => String::new(),
            (NodeWait::Nothing, register) => format!("error register {register:#04x}"),
            (waiting, _) => waiting.to_string(),
        };
        let (state, lost) = (figures::state_name(node.state), grouped(node.counters.pres_lost));
        format!("{:>4}  {name:<14}  {state:<15}  {response:>8}  {lost:>6}  {remark}", node.id.0)
    }

    fn judge_boot(&self, run: &mut Run) {
        let MnReport { status, boot_time, .. } = &self.report;
        if boot_time.is_some() || run.status != Status::Complete {
            return;
        }
        let overruns = status.counters.overruns;
        let fix = match status.waiting {
            NetworkWait::Link => "check the cable, and that the interface is up".into(),
            NetworkWait::SecondMn(_) => "stop or disconnect the other managing node".into(),
            _ if overruns > status.counters.cycles / 10 => {
                format!("use a longer cycle: {} ran into the next", counted(overruns, "cycle"))
            }
            _ => "check that node, its id and its configuration; the events say more".into(),
        };
        let cause = format!("the network did not become Operational: {}", status.waiting);
        if self.boot_is_optional && run.checks.is_empty() {
            (run.status, run.reason) = (Status::Skipped, Some(format!("{cause}\nfix: {fix}")));
            return;
        }
        let missing = (status.nodes - status.operational).max(1) as i64;
        run.checks.push(Check::at_most("nodes short of Operational", 0, Some(missing), "nodes"));
        run.limitations.push(Limitation { cause, fix });
    }

    /// A budget that was kept on a dead line is no pass.
    fn judge_end(&self, run: &mut Run) {
        let nodes = self.job.network.nodes.iter().zip(&self.report.nodes);
        let lost = nodes.filter(|(node, status)| node.mandatory && !status.waiting.is_booted());
        let lost = lost.count();
        if lost == 0 || self.report.boot_time.is_none() {
            return;
        }
        if self.job.threads.budget.is_some() {
            let name = "mandatory nodes lost at the end";
            run.checks.push(Check::at_most(name, 0, Some(lost as i64), "nodes"));
        }
        let lost = counted(lost as u64, "mandatory node");
        run.limitations.push(Limitation {
            cause: format!("the run ended without {lost}: {}", self.report.status.waiting),
            fix: "see in the events when and why".into(),
        });
    }
}

impl Probe for MnProbe {
    fn fill(&mut self, run: &mut Run) {
        self.look();
        figures::fill(run, &self.job.network, &self.report, self.handle.series(), &self.journal);
        match &self.tally {
            Some(tally) => {
                let wrong = tally.wrong.load(Relaxed);
                run.set_counter("data_checked", tally.checked.load(Relaxed));
                run.set_counter("data_wrong", wrong);
                run.set_counter("data_stale", tally.stale.load(Relaxed));
                let check = Check::at_most("wrong data", 0, Some(wrong as i64), "responses");
                run.checks.extend((wrong > 0).then_some(check));
            }
            None => {
                run.settings.insert("interface".into(), json!(self.job.interface.name()));
                run.settings.insert("armed".into(), json!(self.report.status.armed));
            }
        }
        self.judge_boot(run);
        self.judge_end(run);
        run.limitations.extend(self.limitations());
    }

    fn attend(&mut self) -> Option<String> {
        self.look();
        let status = self.report.status;
        let (operational, lost) = (status.operational, grouped(status.counters.pres_lost));
        let tally = format!("{operational} of {} Operational, {lost} PRes lost", status.nodes);
        Some(match status.waiting {
            NetworkWait::Nothing => tally,
            waiting => format!("{tally}; {waiting}"),
        })
    }

    fn post(&mut self, board: &mut Board) {
        if self.tally.is_some() {
            return;
        }
        let MnReport { status, nodes, origin, .. } = &self.report;
        let waiting = status.waiting.to_string();
        let looks = if self.waiting.0 == waiting { self.waiting.1.saturating_add(1) } else { 0 };
        if let Some(origin) = origin.filter(|_| looks == STUCK) {
            self.journal
                .tell(self.job.threads.clock.now() - origin, &format!("network: {waiting}"));
        }
        board.news.extend(self.journal.take_news());
        let outputs = if status.armed { "armed" } else { "safe" };
        board.table.extend([
            String::new(),
            format!("MN {}, outputs {outputs}: {waiting}", status.state),
            format!("node  {:<14}  {:<15}  response    lost", "name", "state"),
        ]);
        // Where the terminal cannot show all, those that need attention come first.
        let (running, waiting_nodes): (Vec<_>, Vec<_>) =
            nodes.iter().partition(|node| node.waiting == NodeWait::Nothing);
        board.table.extend(waiting_nodes.into_iter().chain(running).map(|node| self.row(node)));
        self.waiting = (waiting, looks);
    }

    fn exhibit(&mut self, shown: &mut Exhibit) {
        let MnReport { status, nodes, image, .. } = &self.report;
        exhibit::state(shown, NodeId::MN, status.state, figures::state_name);
        shown.flag(&exhibit::of(NodeId::MN, "armed"), Some(status.armed));
        for node in nodes {
            exhibit::state(shown, node.id, node.state, figures::state_name);
            shown.count(&exhibit::of(node.id, "pres_lost"), node.counters.pres_lost);
        }
        exhibit::process_data(shown, image);
    }

    fn limitations(&self) -> Vec<Limitation> {
        let rival = self.rival.map(|mac| Limitation {
            cause: format!("a second managing node was heard at {mac}, so this one kept silent"),
            fix: "stop or disconnect one of the two".into(),
        });
        let name = self.job.interface.name();
        let unused = self.report.stamps == Some(StampKind::Kernel)
            && self.tally.is_none()
            && self.job.interface.timestamping().hardware_transmit;
        let unused = unused.then(|| Limitation {
            cause: format!("the SoC is timed by the kernel: hardware timestamps are off on {name}"),
            fix: format!("switch them on with `sudo hwstamp_ctl -i {name} -t 1`"),
        });
        rival.into_iter().chain(unused).collect()
    }
}
