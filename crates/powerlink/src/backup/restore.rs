//! Putting a backup into a node, in an order that the node accepts.

use std::collections::BTreeSet;

use super::{Backup, Parameter, Remote, TransferError, ask};
use crate::dictionary::Address;
use crate::network::Identity;
use crate::pdo::Flow;
use crate::sdo::Failure;
use crate::wire::AbortCode;

const STAMP: [Address; 2] = [Address::STAMP_DATE, Address::STAMP_TIME];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Restored {
    pub written: usize,
    /// The node had these values already.
    pub unchanged: usize,
    pub refused: Vec<Failure>,
    pub storage: Storage,
}

/// Whether the node keeps the values over a reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    NotAsked,
    Stored,
    Refused(AbortCode),
}

impl Backup {
    /// Why a node is no replacement. A later minor revision and another serial number are fine.
    pub fn mismatch(&self, node: &Identity) -> Option<String> {
        let marks = |of: &Identity| [of.vendor, of.product, of.device_type, of.revision >> 16];
        let names = ["vendor", "product code", "device type", "major revision"];
        let mut all = names.into_iter().zip(marks(node).into_iter().zip(marks(&self.identity)));
        let (what, (found, wanted)) = all.find(|(_, (found, wanted))| found != wanted)?;
        Some(format!("its {what} is {found:#x}, but the backup's is {wanted:#x}"))
    }

    /// Writes the values that differ, and goes on after a refusal.
    ///
    /// A PDO channel that changes is switched off first, and on again only if all of it was
    /// taken. The configuration stamp is cleared first and written last, and only if nothing was
    /// refused: no managing node takes half a configuration for the whole.
    pub fn restore(&self, node: &mut dyn Remote, store: bool) -> Result<Restored, TransferError> {
        let mut differing = BTreeSet::new();
        for Parameter { address, data, .. } in &self.parameters {
            if ask(node, *address, None)?.as_ref() != Ok(data) {
                differing.insert(*address);
            }
        }
        let counts: BTreeSet<_> = differing.iter().copied().filter_map(count_of).collect();
        differing.extend(&counts);
        if !differing.is_empty() {
            differing.extend(STAMP);
            for address in STAMP {
                // A node without a stamp has none to clear.
                let _ = ask(node, address, Some(&[0; 4]))?;
            }
        }
        let (mut changes, same): (Vec<_>, Vec<_>) =
            self.parameters.iter().partition(|parameter| differing.contains(&parameter.address));
        changes.sort_by_key(|p| (STAMP.contains(&p.address), counts.contains(&p.address)));

        let mut restored = Restored { unchanged: same.len(), ..Restored::default() };
        for &address in counts.iter().filter(|count| self.value(**count).is_some()) {
            if let Err(code) = ask(node, address, Some(&[0]))? {
                restored.refused.push(Failure { address, code });
            }
        }
        for &Parameter { address, ref data, .. } in changes {
            let spoils = |refusal: &Failure| {
                STAMP.contains(&address) || count_of(refusal.address) == Some(address)
            };
            if restored.refused.iter().any(spoils) {
                continue;
            }
            match ask(node, address, Some(data))? {
                Ok(_) => restored.written += 1,
                Err(code) => restored.refused.push(Failure { address, code }),
            }
        }
        if store && restored.refused.is_empty() {
            let answer = ask(node, Address::STORE, Some(b"save"))?;
            restored.storage = answer.map_or_else(Storage::Refused, |_| Storage::Stored);
        }
        Ok(restored)
    }
}

/// The number of mappings of the PDO channel that an entry belongs to.
fn count_of(address: Address) -> Option<Address> {
    let mappings = [address.index, address.index.saturating_add(0x200)];
    let (flow, channel) = mappings.into_iter().find_map(Flow::of_mapping)?;
    Some(flow.mapping_address(channel, 0))
}
