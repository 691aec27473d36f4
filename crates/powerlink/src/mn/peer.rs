//! What the managing node keeps for each controlled node.

use tactum_core::ethernet::MacAddress;
use tactum_core::signal::ProcessImage;
use tactum_core::{Instant, Nanos};

use super::chain::Link;
use super::poll::Poll;
use super::slot::CLASSES;
use super::{Found, NodeCounters, Reason, ResponseTimes};
use crate::dictionary::Write;
use crate::network::{Network, Node, NodePlans, Schedule, Stamp};
use crate::threshold::{ThresholdCounter, longest_gap};
use crate::wire::{Address, ErrorCode, NmtCommand, NmtState, NodeId, Pending};

/// How far its boot has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// It has been reset or given up, and is left alone until `ident_due`.
    Resting,
    Searching,
    /// It is known, and nothing more was asked for.
    Identified,
    RaisingEr,
    LoweringEr,
    /// This many writes are done.
    Downloading(usize),
    /// The SDO connection closes, then ResetConfiguration follows.
    Activating,
    /// In PreOperational1 or 2, and not polled.
    Configured,
    Joining,
    /// It is commanded into a state until it reports it.
    Entering(NmtState),
    Ready,
    Running,
    Stopped,
    /// Not part of the network.
    Visitor,
}

/// How far it is to be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Goal {
    Identified,
    Stopped,
    PreOperational2,
    ReadyToOperate,
    Operational,
}

#[derive(Debug)]
pub(super) struct Peer {
    pub node: Node,
    pub plans: NodePlans,
    /// It takes data from PResMN.
    pub hears_mn: bool,
    /// Its configuration holds the stamp that it is then expected to report.
    pub is_stamped: bool,
    pub soc_tolerance: Nanos,
    /// How long it may go without its outputs.
    pub longest_gap: Nanos,

    pub step: Step,
    pub goal: Goal,
    pub state: NmtState,
    pub mac: Option<MacAddress>,
    /// Zero while it needs a download, then the ResetConfiguration commands that it has taken.
    pub activations: u8,
    /// Reports in this step that count towards its end.
    pub reports: u32,
    /// When the command of this step first left, and last.
    pub commanded: Option<(Instant, Instant)>,
    /// Since it last ran.
    pub failures: u32,
    pub held: bool,
    /// Its PReq calls the outputs invalid.
    pub withheld: bool,
    /// It takes data from other nodes, which only keeping it out of Operational can prevent.
    pub barred: bool,
    /// It has called its inputs valid since it last started.
    pub was_ready: bool,
    /// It has called them invalid after that, and not valid again.
    pub called_invalid: bool,
    /// It has been told to load its defaults, and reset, for the download that is due.
    pub restored: bool,
    pub conflict_reported: bool,

    pub command: Option<(NmtCommand, Option<ErrorCode>)>,
    pub pending: Pending,
    pub ident_due: Instant,
    pub ident_asked: bool,
    pub idents_missed: u32,
    /// For a StatusRequest that something waits for.
    pub status_due: Instant,
    /// For one that only shows that it is still there.
    pub watch_due: Instant,
    pub status_asked: bool,
    pub statuses_missed: u32,
    pub heard: Instant,
    /// EA.
    pub acknowledged: bool,
    /// By class, the number of the slot that it last had.
    pub served: [u64; CLASSES],

    pub link: Link,
    pub poll: Poll,
    pub losses: ThresholdCounter,
    pub inputs_valid: bool,

    pub found: Option<Found>,
    pub last_failure: Option<Reason>,
    pub error_register: u8,
    pub response: ResponseTimes,
    pub counters: NodeCounters,
}

impl Step {
    /// Higher for a node that has come further.
    pub fn progress(self) -> u8 {
        match self {
            Self::Resting => 0,
            Self::Searching => 1,
            Self::RaisingEr | Self::LoweringEr | Self::Downloading(_) | Self::Activating => 2,
            Self::Identified | Self::Visitor => 3,
            Self::Configured | Self::Stopped => 4,
            Self::Joining | Self::Entering(_) => 5,
            Self::Ready => 6,
            Self::Running => 7,
        }
    }

    pub fn is_configured(self) -> bool {
        self.progress() >= Self::Configured.progress()
    }

    /// It has answered and is on its way to being configured.
    pub fn is_being_configured(self) -> bool {
        self.progress() == Self::Activating.progress()
    }

    pub const fn exchanges_data(self) -> bool {
        matches!(
            self,
            Self::Running
                | Self::Ready
                | Self::Entering(NmtState::ReadyToOperate | NmtState::Operational)
        )
    }
}

impl Peer {
    pub fn new(mut node: Node, plans: NodePlans, network: &Network) -> Self {
        if node.written(Address::CYCLE).is_none() && node.can_write(Address::CYCLE) {
            let micros = (network.cycle.0 / 1000) as u32;
            node.writes.insert(0, Write::new(Address::CYCLE, micros.to_le_bytes()));
        }
        if node.stores && node.can_write(Address::RESTORE_DEFAULTS) {
            node.writes.insert(0, Write::new(Address::RESTORE_DEFAULTS, *b"load"));
            node.optional_writes.push(Address::RESTORE_DEFAULTS);
        }
        if node.stores && node.can_write(Address::STORE) {
            node.writes.push(Write::new(Address::STORE, *b"save"));
            node.optional_writes.push(Address::STORE);
        }
        let soc_tolerance =
            Nanos(node.setting(Address::SOC_TOLERANCE).unwrap_or(100_000) as u32 as i64);
        let thresholds = [Address::LOST_SOC_THRESHOLD, Address::LOST_PREQ_THRESHOLD].map(|at| {
            node.setting(at).map_or(ThresholdCounter::DEFAULT_THRESHOLD, |number| number as u32)
        });
        let round = match node.schedule {
            Schedule::Multiplexed(_) => network.cycle * network.multiplex_cycles.into(),
            _ => network.cycle,
        };
        let written = |address| node.written(address).map(Write::number);
        let names_mn = |write: &Write| {
            let is_receive_channel = write.address.index >> 8 == 0x14 && write.address.sub == 1;
            is_receive_channel && write.data == [NodeId::MN.0]
        };
        let is_written = |Stamp { date, time }| {
            (written(Address::STAMP_DATE), written(Address::STAMP_TIME))
                == (Some(date.into()), Some(time.into()))
        };
        let goal = match (node.autostart, network.startup.starts_nodes) {
            (false, _) => Goal::Identified,
            (true, false) => Goal::ReadyToOperate,
            (true, true) => Goal::Operational,
        };
        Self {
            hears_mn: node.schedule == Schedule::Chained || node.writes.iter().any(names_mn),
            is_stamped: node.stamp.is_some_and(is_written),
            soc_tolerance,
            longest_gap: longest_gap(thresholds, round, soc_tolerance),
            step: Step::Searching,
            goal,
            state: NmtState::Off,
            mac: None,
            activations: 0,
            reports: 0,
            commanded: None,
            failures: 0,
            held: false,
            withheld: false,
            barred: !node.listens_to.is_empty(),
            was_ready: false,
            called_invalid: false,
            restored: false,
            conflict_reported: false,
            command: None,
            pending: Pending::default(),
            ident_due: Instant::NEVER,
            ident_asked: false,
            idents_missed: 0,
            status_due: Instant::NEVER,
            watch_due: Instant::NEVER,
            status_asked: false,
            statuses_missed: 0,
            heard: Instant::NEVER,
            acknowledged: false,
            served: [0; CLASSES],
            link: Link::default(),
            poll: Poll::default(),
            losses: ThresholdCounter::new(node.loss_threshold),
            inputs_valid: false,
            found: None,
            last_failure: None,
            error_register: 0,
            response: ResponseTimes::default(),
            counters: NodeCounters::default(),
            node,
            plans,
        }
    }

    #[inline]
    pub fn invalidate(&mut self, image: &mut ProcessImage) {
        if std::mem::take(&mut self.inputs_valid) {
            self.plans.inputs.invalidate(image);
        }
    }

    /// A PRes is asked of it in every cycle, or in every multiplexed round.
    #[inline]
    pub fn is_isochronous(&self) -> bool {
        self.step.exchanges_data() && self.node.schedule != Schedule::AsyncOnly
    }

    /// The chain is built from the lowest id up, since each node put in moves all that follow it.
    /// So it waits a little for a node that has yet to report PreOperational2.
    #[inline]
    pub fn is_about_to_join(&self) -> bool {
        match self.step {
            Step::Configured => {
                self.node.schedule == Schedule::Chained
                    && self.goal >= Goal::ReadyToOperate
                    && self.reports < 3
            }
            step => step == Step::Joining,
        }
    }

    /// How far it may be taken at present.
    #[inline]
    pub fn aim(&self) -> Goal {
        if self.barred { self.goal.min(Goal::ReadyToOperate) } else { self.goal }
    }

    /// It runs, or would if it were not barred.
    pub fn is_up(&self) -> bool {
        self.step == Step::Running || (self.step == Step::Ready && self.aim() != self.goal)
    }

    /// Its outputs may be other than safe.
    #[inline]
    pub fn is_trusted(&self) -> bool {
        self.step == Step::Running && !self.held
    }
}
