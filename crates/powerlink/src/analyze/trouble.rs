//! SDO aborts and error entries, each told once however often it is repeated.

use tactum_results::Run;

use super::Moment;
use crate::wire::{
    Address, ErrorEntry, MAX_FRAME_LEN, NodeId, Records, Sdo, SdoCommand, SdoCommandId,
    Segmentation, Sequence, Status, WriteFailure, error_register_names,
};

const MOST_ENTRIES: usize = MAX_FRAME_LEN / size_of::<ErrorEntry>();

#[derive(Clone, Default)]
struct Memory {
    /// The client, transaction and object of the last request to this node.
    request: Option<(NodeId, u8, SdoCommandId, Address)>,
    /// The receiver and sequence number of its last command.
    sent: Option<(NodeId, u8)>,
    register: u8,
    entries: Vec<ErrorEntry>,
    aborts: u64,
    errors: u64,
}

/// By node id.
pub struct Trouble(Vec<Memory>);

impl Default for Trouble {
    fn default() -> Self {
        Self(vec![Memory::default(); 256])
    }
}

impl Trouble {
    /// Aborts and errors.
    pub fn counts(&self, node: NodeId) -> (u64, u64) {
        (self.0[node.index()].aborts, self.0[node.index()].errors)
    }

    pub fn on_status(&mut self, now: Moment, from: NodeId, status: &Status, run: &mut Run) {
        let memory = &mut self.0[from.index()];
        let register = status.static_errors[0];
        if std::mem::replace(&mut memory.register, register) != register {
            memory.errors += u64::from(register != 0);
            now.note(run, "error", from, || match error_register_names(register) {
                none if none.is_empty() => "the error register is clear again".into(),
                names => format!("error register: {names}"),
            });
        }
        let entries = &status.entries[..status.entries.len().min(MOST_ENTRIES)];
        for entry in entries.iter().filter(|entry| !memory.entries.contains(entry)) {
            memory.errors += 1;
            now.note(run, "error", from, || entry.to_string());
        }
        entries.clone_into(&mut memory.entries);
    }

    pub fn on_sdo(&mut self, now: Moment, from: NodeId, to: NodeId, sdo: &Sdo, run: &mut Run) {
        let Sequence { sent, .. } = sdo.sequence;
        let repeated = self.0[from.index()].sent.replace((to, sent)) == Some((to, sent));
        let Some(command) = sdo.command.filter(|_| !repeated) else { return };
        let (client, server) = if command.response { (to, from) } else { (from, to) };
        let memory = &mut self.0[server.index()];
        let mut abort = |text: &dyn Fn() -> String| {
            memory.aborts += 1;
            now.note(run, "abort", server, text);
        };
        if let Some(code) = command.abort_code() {
            let request = memory.request.take();
            let request = request.filter(|r| (r.0, r.1) == (client, command.transaction));
            let by = if command.response { "" } else { " by the client" };
            abort(&|| match request {
                Some((.., SdoCommandId::ReadByIndex, at)) => {
                    format!("reading {at} aborted{by}: {code}")
                }
                Some((.., at)) => format!("writing {at} aborted{by}: {code}"),
                None => format!("SDO transfer aborted{by}: {code}"),
            });
        } else if !command.response {
            if matches!(command.segmentation, Segmentation::Expedited | Segmentation::First) {
                memory.request =
                    address(&command).map(|at| (client, command.transaction, command.id, at));
            }
        } else if command.id == SdoCommandId::WriteMultiple {
            for WriteFailure { address, code } in WriteFailure::list(command.data) {
                abort(&|| format!("writing {address} aborted: {code}"));
            }
        } else if (command.id, command.segmentation)
            == (SdoCommandId::ReadMultiple, Segmentation::Expedited)
        {
            for record in Records::new(command.data).flatten() {
                if let Err(code) = record.value {
                    abort(&|| format!("reading {} aborted: {code}", record.address));
                }
            }
        }
    }
}

fn address(request: &SdoCommand) -> Option<Address> {
    let by_index = matches!(request.id, SdoCommandId::ReadByIndex | SdoCommandId::WriteByIndex);
    let (_, data) = request.split_total().ok().filter(|_| by_index)?;
    Some(Address::split(data).ok()?.0)
}
