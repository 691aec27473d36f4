//! Asking the ids that a running network does not list. Whoever answers is left alone.

use tactum_core::ethernet::MacAddress;
use tactum_core::port::Port;

use super::cycle::Phase;
use super::{Found, ManagingNode};
use crate::wire::{Ident, NmtState, NodeId, Service, Soa};

#[derive(Clone, Debug)]
pub struct Survey {
    /// How many have ended.
    pub completed: usize,
    /// The id that was asked last, while one is under way.
    asked: Option<NodeId>,
    /// By node id.
    strangers: Box<[Option<(NmtState, Found)>]>,
}

impl Survey {
    pub(super) fn new() -> Self {
        Self { completed: 0, asked: None, strangers: vec![None; NodeId::MN.index()].into() }
    }

    /// In ascending order of their ids.
    pub fn strangers(&self) -> impl Iterator<Item = (NodeId, NmtState, Found)> {
        let all = (0..NodeId::MN.0).map(NodeId).zip(&self.strangers);
        all.filter_map(|(id, stranger)| stranger.map(|(state, found)| (id, state, found)))
    }

    /// Takes over the findings of one that has ended since, without allocating.
    pub fn follow(&mut self, original: &Self) {
        if std::mem::replace(&mut self.completed, original.completed) != original.completed {
            self.strangers.copy_from_slice(&original.strangers);
        }
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.asked.is_some()
    }
}

impl ManagingNode {
    /// Asks each unlisted id once, in asynchronous slots that nothing more urgent needs. It
    /// returns what [`Survey::completed`] will be afterwards.
    pub fn begin_survey(&mut self) -> usize {
        if !self.survey.is_under_way() {
            self.survey.asked = Some(NodeId::NONE);
            self.survey.strangers.fill(None);
        }
        self.survey.completed + 1
    }

    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    pub(super) fn ask_next_stranger(&mut self, out: &mut dyn Port) {
        let first = self.survey.asked.map_or(NodeId::MN.0, |asked| asked.0 + 1);
        self.survey.asked = (first..NodeId::MN.0).map(NodeId).find(|id| self.is_unlisted(*id));
        let Some(id) = self.survey.asked else {
            self.survey.completed += 1;
            return self.send_soa(Soa::new(self.state, Service::NoService, NodeId::NONE), out);
        };
        self.send_soa(Soa::new(self.state, Service::IdentRequest, id), out);
        let until = self.now + self.async_timeout + self.longest_frame();
        self.phase = Phase::Async { until, invited: None };
    }

    pub(super) fn note_stranger(&mut self, id: NodeId, mac: MacAddress, ident: &Ident) {
        if self.survey.is_under_way() && id.is_cn() && self.is_unlisted(id) {
            self.survey.strangers[id.index()] = Some((ident.state, Found::new(mac, ident)));
        }
    }

    fn is_unlisted(&self, id: NodeId) -> bool {
        self.index_of(id).is_none_or(|index| index == self.visitor())
    }
}
