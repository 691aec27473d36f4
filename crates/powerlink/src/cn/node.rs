//! One controlled node: its NMT state machine and its part in the isochronous phase.

use tactum_core::{Instant, Nanos};

use super::asynchronous::Peer;
use super::chain::Chain;
use super::client::OwnClient;
use super::data::{Payload, ProcessData};
use super::objects::Active;
use super::signalling::{Entries, Signalling};
use super::supervision::Supervision;
use super::{Application, Config, Counters};
use crate::dictionary::{Address, Dictionary, Write};
use crate::pdo::Channel;
use crate::queue::FrameQueue;
use crate::sdo::{self, Failure, Server};
use crate::wire::NmtState::{
    BasicEthernet, Initialising, NotActive, Operational, PreOperational1, PreOperational2,
    ReadyToOperate, ResetApplication, ResetCommunication, ResetConfiguration, Stopped,
};
use crate::wire::{
    BEFORE_PAYLOAD, Body, Command, EntryMode, ErrorCode, ErrorEntry, MAX_FRAME_LEN, NetTime,
    NmtCommand, NmtState, NodeId, Preq, Pres,
};

/// Frames that may wait in each direction, with a TAP device and without.
const TAP_FRAMES: usize = 16;
const OWN_FRAMES: usize = 3;

/// It is switched on when its [`Group`](super::Group) is first driven.
#[derive(Debug)]
pub struct Node<A> {
    pub(super) config: Config,
    pub(super) dictionary: Dictionary,
    pub(super) application: A,
    pub(super) state: NmtState,
    pub(super) active: Active,
    pub(super) soc_tolerance: Nanos,
    pub(super) data: ProcessData,
    pub(super) supervision: Supervision,
    pub(super) signalling: Signalling,
    pub(super) chain: Chain,
    pub(super) sdo: Server<Peer>,
    pub(super) client: Option<Box<OwnClient>>,
    pub(super) outgoing: FrameQueue,
    pub(super) to_tap: FrameQueue,
    /// SDO and the queue take turns.
    pub(super) sdo_sent_last: bool,
    /// Written to the dictionary, and carried out once the write is answered.
    pub(super) reset_due: Option<NmtCommand>,
    /// The group has yet to learn whose data the node now wants.
    pub(super) remapped: bool,
    pub(super) counters: Counters,
    /// When silence has lasted too long for the present state.
    pub(super) deadline: Instant,
    /// EnableReadyToOperate waits for the application.
    enabled: bool,
    /// MS of the last PReq.
    multiplexed: bool,
    net_time: NetTime,
    reset_reason: Option<ErrorCode>,
}

impl<A: Application> Node<A> {
    pub fn new(config: Config, dictionary: Dictionary, application: A) -> Self {
        let longest = dictionary.device().entries().iter().map(|entry| entry.capacity).max();
        let capacity = longest.unwrap_or(0) as usize;
        let settings = sdo::Settings { capacity, ..sdo::Settings::default() };
        let (outgoing, to_tap) =
            if config.tap { (TAP_FRAMES, TAP_FRAMES) } else { (OWN_FRAMES, 0) };
        Self {
            config,
            application,
            state: NmtState::Off,
            active: Active::read(&dictionary, config.id),
            soc_tolerance: Nanos::ZERO,
            data: ProcessData::new(&dictionary),
            dictionary,
            supervision: Supervision::default(),
            signalling: Signalling::new(Entries::default()),
            chain: Chain::default(),
            sdo: Server::new(config.sdo_connections, settings),
            client: config.sdo_client.map(|capacity| Box::new(OwnClient::new(capacity))),
            outgoing: FrameQueue::new(outgoing, MAX_FRAME_LEN),
            to_tap: FrameQueue::new(to_tap, MAX_FRAME_LEN),
            sdo_sent_last: false,
            reset_due: None,
            remapped: false,
            counters: Counters::default(),
            deadline: Instant::NEVER,
            enabled: false,
            multiplexed: false,
            net_time: NetTime::default(),
            reset_reason: None,
        }
    }

    /// Before the node runs: makes these its stored parameters. If one is refused, none is kept.
    pub fn restore(&mut self, parameters: &[Write]) -> Result<(), Failure> {
        let mut restored = self.dictionary.clone();
        for &Write { address, ref data } in parameters {
            let entry = restored.device().entry(address);
            let accepted = entry.and_then(|entry| entry.accepts(data));
            accepted
                .and_then(|()| restored.set(address, data))
                .map_err(|code| Failure { address, code })?;
        }
        restored.save();
        self.dictionary = restored;
        Ok(())
    }

    pub const fn id(&self) -> NodeId {
        self.config.id
    }

    pub const fn state(&self) -> NmtState {
        self.state
    }

    pub const fn is_chained(&self) -> bool {
        self.chain.joined
    }

    pub const fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The latest errors, oldest first.
    pub fn errors(&self) -> &[ErrorEntry] {
        self.signalling.history.as_slice()
    }

    /// The last reason that the managing node gave for a reset.
    pub const fn reset_reason(&self) -> Option<ErrorCode> {
        self.reset_reason
    }

    pub const fn dictionary(&self) -> &Dictionary {
        &self.dictionary
    }

    pub const fn application(&self) -> &A {
        &self.application
    }

    pub const fn application_mut(&mut self) -> &mut A {
        &mut self.application
    }

    /// Signals an error to the managing node and enters it in the history.
    pub fn report(&mut self, mode: EntryMode, profile: u16, code: ErrorCode, detail: u64) {
        if mode != EntryMode::End {
            self.signalling.report(ErrorEntry::new(mode, profile, code, self.net_time, detail));
        }
    }

    pub(super) fn report_own(&mut self, code: ErrorCode) {
        self.report(EntryMode::Occurred, ErrorEntry::POWERLINK_PROFILE, code, 0);
    }

    pub(super) fn enter(&mut self, state: NmtState) {
        if self.state == Operational || state == Operational {
            self.make_safe();
        }
        (self.state, self.enabled) = (state, false);
        if !matches!(state, ReadyToOperate | Operational) {
            self.supervision.reset();
            self.deadline = Instant::NEVER;
        }
        if !self.is_polled() {
            self.chain = Chain::default();
        }
        self.application.state_changed(state);
    }

    const fn is_polled(&self) -> bool {
        matches!(self.state, PreOperational2 | ReadyToOperate | Operational)
    }

    pub(super) fn remap(&mut self) {
        self.make_safe();
        self.data.compile(&self.dictionary);
        self.data.make_safe(&mut self.dictionary);
        self.remapped = true;
    }

    /// Runs through the reset states, from the one where `command` enters.
    pub(super) fn reset(&mut self, now: Instant, command: NmtCommand) {
        self.counters.resets += u64::from(self.state != NmtState::Off);
        if command == NmtCommand::SwReset {
            self.enter(Initialising);
        }
        if matches!(command, NmtCommand::SwReset | NmtCommand::ResetNode) {
            self.enter(ResetApplication);
            self.dictionary.reload(Dictionary::APPLICATION);
        }
        if command != NmtCommand::ResetConfiguration {
            self.enter(ResetCommunication);
            self.dictionary.reload(Dictionary::COMMUNICATION);
        }
        self.enter(ResetConfiguration);
        self.active = Active::read(&self.dictionary, self.config.id);
        self.read_live_parameters();
        self.name_host();
        self.remap();
        self.signalling = Signalling::new(self.signalling.history);
        self.sdo.interrupt();
        self.client.iter_mut().for_each(|client| client.interrupt());
        self.outgoing.clear();
        (self.reset_due, self.multiplexed) = (None, false);
        self.enter(NotActive);
        if let micros @ 1.. = self.number(Address::BASIC_ETHERNET_TIMEOUT) {
            self.deadline = now + Nanos::from_micros(micros.into());
        }
    }

    pub(super) fn on_command(&mut self, now: Instant, command: &Command) {
        match (command.command.plain(), self.state) {
            (reset, _) if reset.is_reset() => {
                self.reset_reason = command.reason().or(self.reset_reason);
                self.reset(now, reset);
            }
            (NmtCommand::EnableReadyToOperate, PreOperational2) if !self.mapping_fits() => {
                self.report_own(ErrorCode::CONFIGURATION_FAILED);
            }
            (NmtCommand::EnableReadyToOperate, PreOperational2) => {
                self.enabled = true;
                self.become_ready(now);
            }
            (NmtCommand::StartNode, ReadyToOperate) => self.enter(Operational),
            (NmtCommand::StopNode, PreOperational2 | ReadyToOperate | Operational) => {
                self.enter(Stopped);
            }
            (NmtCommand::EnterPreOperational2, Operational | Stopped) => {
                self.enter(PreOperational2)
            }
            _ => {}
        }
    }

    fn mapping_fits(&self) -> bool {
        let size = self.data.transmit.as_ref().map_or(0, Channel::size);
        self.data.is_sound && size <= self.active.pres_limit.into()
    }

    fn become_ready(&mut self, now: Instant) {
        if self.enabled && self.application.is_ready() {
            self.supervision.reset();
            self.enter(ReadyToOperate);
            self.deadline = now + self.active.cycle + self.soc_tolerance;
        }
    }

    /// An SoA has shown that a managing node is there, and whether it runs the reduced cycle.
    pub(super) fn on_managing_node(&mut self, reduced: bool) {
        match self.state {
            NotActive | BasicEthernet => self.enter(PreOperational1),
            // The cycle time may not be known yet, so lost SoCs are not counted in these states.
            PreOperational2 | Stopped if reduced => self.enter(PreOperational1),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn on_soc(
        &mut self,
        now: Instant,
        present: Instant,
        net_time: NetTime,
        had_soa: bool,
    ) {
        self.net_time = net_time;
        self.sdo.on_time(now);
        match self.state {
            NotActive | BasicEthernet => self.enter(PreOperational1),
            PreOperational1 => self.enter(PreOperational2),
            PreOperational2 => {
                self.deadline = self.chain.fall_back().map_or(Instant::NEVER, |time| now + time);
                self.become_ready(now);
            }
            ReadyToOperate | Operational => {
                self.deadline = now + self.active.cycle + self.soc_tolerance;
                let verdict = self.supervision.on_soc(had_soa, self.round(), &mut self.counters);
                self.end_cycle(present, verdict);
            }
            _ => {}
        }
    }

    pub(super) fn on_time(&mut self, now: Instant) {
        if now < self.deadline {
            return;
        }
        match self.state {
            NotActive => self.enter(BasicEthernet),
            ReadyToOperate | Operational => {
                // A driver that wakes late does not make up for it with a burst of losses.
                self.deadline = now + self.active.cycle;
                let verdict = self.supervision.on_lost_soc(&mut self.counters);
                self.end_cycle(now, verdict);
            }
            _ => (self.chain, self.deadline) = (Chain::default(), Instant::NEVER),
        }
    }

    #[inline]
    fn end_cycle(&mut self, now: Instant, verdict: Result<(), ErrorCode>) {
        match verdict {
            Ok(()) => self.watch_outputs(now),
            Err(code) => self.fall_back(code),
        }
    }

    pub(super) fn fall_back(&mut self, code: ErrorCode) {
        self.counters.fallbacks += 1;
        self.report_own(code);
        self.enter(PreOperational1);
    }

    /// The cycles from one PReq to the next.
    #[inline]
    pub(super) fn round(&self) -> u32 {
        match (self.multiplexed || self.active.is_multiplexed, self.active.multiplex_cycles) {
            (false, _) => 1,
            (true, 0) => u8::MAX.into(),
            (true, cycles) => cycles.into(),
        }
    }

    /// Says whether the node answers.
    #[inline]
    pub(super) fn on_preq(&mut self, now: Instant, present: Instant, preq: &Preq) -> bool {
        match self.state {
            BasicEthernet => self.enter(PreOperational1),
            ReadyToOperate | Operational if preq.payload.len() > self.active.preq_limit.into() => {
                self.reset(now, NmtCommand::ResetCommunication);
                self.report_own(ErrorCode::INVALID_FORMAT);
            }
            _ if self.is_polled() => {
                self.multiplexed = preq.multiplexed;
                self.supervision.on_preq();
                self.signalling.on_acknowledge(preq.exception_acknowledge);
                let (ready, version, bytes) = (preq.ready, preq.pdo_version, preq.payload);
                let payload =
                    Payload { source: NodeId::NONE, received: now, ready, version, bytes };
                self.on_payload(present, payload);
            }
            _ => {}
        }
        self.is_polled() && !self.is_stale(now, present)
    }

    /// Writes the node's PRes and returns its length.
    #[inline]
    pub(super) fn write_pres(&mut self, buffer: &mut [u8]) -> Option<usize> {
        self.counters.pres += 1;
        // An unconfigured mapping may be longer than the managing node allows.
        let sends_data = self.state != PreOperational2 && self.mapping_fits();
        let ready = sends_data
            && self.state == Operational
            && self.application.inputs(&mut self.dictionary);
        let channel = self.data.transmit.as_ref().filter(|_| sends_data);
        let pres = Pres {
            state: self.state,
            multiplexed: self.multiplexed,
            exception_new: self.signalling.new,
            ready,
            pending: self.pending(),
            pdo_version: channel.map_or(0, Channel::version),
            payload: &[],
        };
        let message = self.message(NodeId::BROADCAST, Body::Pres(pres));
        let fill = |payload: &mut [u8]| {
            // The room is the channel's own size, so it cannot be too short.
            let _ = channel.map(|channel| channel.pack(&self.dictionary, payload));
        };
        let size = channel.map_or(0, Channel::size);
        let to = message.body.multicast();
        let len = message.write_frame_with(to, self.config.mac, buffer, size, fill).ok()?;
        // The payload limit is the size of the node's slot, which its frame fills.
        let slot = BEFORE_PAYLOAD + usize::from(self.active.pres_limit);
        let padded = if sends_data { len.max(slot) } else { len };
        buffer.get_mut(len..padded)?.fill(0);
        Some(padded)
    }
}
