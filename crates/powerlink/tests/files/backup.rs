//! Backups: what they hold, their file, and the order of a restore.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;
use tactum_config::Source;
use tactum_powerlink::backup::{Backup, Parameter, Remote, Storage, TransferError};
use tactum_powerlink::dictionary::{Address, DataType, Device, Dictionary};
use tactum_powerlink::network::Identity;
use tactum_powerlink::sdo::Failure;
use tactum_powerlink::wire::AbortCode;

use crate::{configured, example, spliced, yaml};

const FILTER_TIME: Address = Address::new(0x2000, 0);
const VALVES: Address = Address::new(0x6200, 1);
const MAPPINGS: Address = Address::new(0x1A00, 0);

/// Like real devices, it takes no change to a mapping that is in use.
struct Strict {
    dictionary: Dictionary,
    refuses: Option<(Address, AbortCode)>,
    writes: Vec<Address>,
}

impl Remote for Strict {
    fn transfer(
        &mut self,
        address: Address,
        data: Option<&[u8]>,
    ) -> Result<Vec<u8>, TransferError> {
        let in_use = matches!(address.index >> 8, 0x16 | 0x1A)
            && self.dictionary.number(Address::new(address.index, 0)) != Some(0);
        let outcome = match (data, self.refuses) {
            (None, _) => self.dictionary.read(address).map(<[u8]>::to_vec),
            (_, Some((refused, code))) if refused == address => Err(code),
            _ if in_use && address.sub > 0 => Err(AbortCode::UNSUPPORTED_ACCESS),
            (Some(data), _) => {
                self.writes.push(address);
                self.dictionary.write(address, data).map(|()| Vec::new())
            }
        };
        outcome.map_err(|code| Failure { address, code }.into())
    }
}

/// The two valve islands of the press, which are configured differently.
fn islands() -> [Strict; 2] {
    let network = yaml(&example("press.yaml")).unwrap();
    [0, 1].map(|n| Strict {
        dictionary: configured(&network.nodes[n]),
        refuses: None,
        writes: Vec::new(),
    })
}

fn take(node: &mut Strict, also: &[Address]) -> Backup {
    let device: Arc<Device> = node.dictionary.device().clone();
    Backup::take(node, &device, &BTreeSet::from_iter(also.iter().copied())).unwrap().0
}

fn read(text: &str) -> Result<Backup, String> {
    Backup::read(&Source::new("b.yaml", text)).map_err(|problems| problems.to_string())
}

#[test]
fn a_backup_holds_settings_but_no_commands_and_no_outputs() {
    let [mut node, _] = islands();
    let holds = |backup: &Backup, address| backup.parameters.iter().any(|p| p.address == address);
    let backup = take(&mut node, &[]);
    assert!(holds(&backup, FILTER_TIME) && holds(&backup, Address::new(0x1A00, 1)));
    for address in [VALVES, Address::STORE, Address::RESET_COMMAND, Address::new(0x1C0B, 1)] {
        assert!(!holds(&backup, address), "{address}");
    }
    assert!(holds(&take(&mut node, &[VALVES]), VALVES));
    assert!(node.writes.is_empty());
}

#[test]
fn a_restore_remaps_a_strict_node_and_a_second_one_changes_nothing() {
    let [mut old, mut new] = islands();
    let backup = read(&take(&mut old, &[]).to_string()).unwrap();
    let restored = backup.restore(&mut new, true).unwrap();
    assert_eq!((restored.refused, restored.storage), (vec![], Storage::Stored));
    assert!(new.writes.ends_with(&[Address::STAMP_DATE, Address::STAMP_TIME, Address::STORE]));
    new.dictionary.reload(0..=u16::MAX);
    assert_eq!(take(&mut new, &[]), backup);

    new.writes.clear();
    assert_eq!(backup.restore(&mut new, false).unwrap().unchanged, backup.parameters.len());
    assert_eq!(new.writes, []);
}

#[test]
fn after_a_refusal_the_rest_is_written_but_channel_and_stamp_stay_off() {
    let [mut old, mut new] = islands();
    let (address, code) = (Address::new(0x1A00, 1), AbortCode::NOT_MAPPABLE);
    new.refuses = Some((address, code));
    let backup = take(&mut old, &[]);
    let restored = backup.restore(&mut new, true).unwrap();
    assert_eq!(restored.refused, [Failure { address, code }]);
    assert_eq!(restored.storage, Storage::NotAsked);
    let values = [FILTER_TIME, MAPPINGS, Address::STAMP_DATE].map(|a| new.dictionary.number(a));
    assert_eq!(values, [Some(25), Some(0), Some(0)]);

    new.refuses = Some((address, AbortCode::TIMEOUT));
    assert!(backup.restore(&mut new, true).is_err());
}

#[test]
fn a_replacement_may_differ_in_serial_number_and_minor_revision() {
    let identity =
        Identity { device_type: 1, vendor: 2, product: 3, revision: 0x1_0000, serial: 5 };
    let backup = Backup { identity, parameters: Vec::new() };
    assert_eq!(backup.mismatch(&Identity { serial: 6, revision: 0x1_0001, ..identity }), None);
    assert!(backup.mismatch(&Identity { revision: 0x2_0000, ..identity }).is_some());
    let mismatch = backup.mismatch(&Identity { product: 4, ..identity });
    assert_eq!(mismatch.unwrap(), "its product code is 0x4, but the backup's is 0x3");
}

#[test]
fn a_damaged_file_is_refused_with_its_place() {
    let text = take(&mut islands()[0], &[]).to_string();
    for (from, to, message) in [
        ("backup: 1", "backup: 2", "b.yaml:2:19: error: `powerlink_backup` must be 1"),
        ("u16, value: 25", "u16, value: 70000", "`70000` is not a value of type u16"),
        ("u16, value: 25", "word, value: 25", "must be a data type"),
        ("0x2000/0", "1006", "0x1006/0 is given twice"),
        (&text[text.find("  0x2000").unwrap()..], "", "lacks `identity`"),
    ] {
        let error = read(&text.replace(from, to)).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(256))]

    #[test]
    fn any_bytes_of_any_type_come_back_exactly(
        code in prop_oneof![1..0x1C_u16, 0x401..0x404_u16],
        index in prop_oneof![Just(0x1A00), Just(0x2000)],
        mut data in prop_oneof![any::<Vec<u8>>(), "[ -~]{0,12}".prop_map(String::into_bytes)],
        name in "\\PC{0,8}",
    ) {
        let data_type = DataType::from_code(code).unwrap_or(DataType::Domain);
        data.truncate(data_type.size().unwrap_or(64));
        let parameter = Parameter { address: Address::new(index, 1), name, data_type, data };
        let backup = Backup { identity: Identity::default(), parameters: vec![parameter] };
        let again = read(&backup.to_string()).unwrap();
        prop_assert_eq!(&again.parameters[0].data, &backup.parameters[0].data);
    }

    #[test]
    fn no_edit_panics_and_every_refusal_has_a_fix(at: prop::sample::Index, length in 0..9_usize, word in "[ -~\n]{0,4}") {
        let text = "powerlink_backup: 1\nparameters:\n  0x1006/0: { type: u32, value: 1, name: 'a' }\n\
            identity: { device_type: 1, vendor: 2, product: 3, revision: 4, serial: 5 }\n";
        if let Err(error) = read(&spliced(text, at, length, &word)) {
            prop_assert!(error.contains("fix: "), "{}", error);
        }
    }
}
