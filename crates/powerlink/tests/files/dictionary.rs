use proptest::prelude::*;
use tactum_powerlink::dictionary::{Access, Address, DataType, Device, Dictionary, Entry};
use tactum_powerlink::wire::AbortCode;

fn generic() -> Dictionary {
    Dictionary::new(Device::generic(6, 1).into())
}

#[test]
fn a_refused_write_names_its_reason_and_changes_nothing() {
    let mut dictionary = generic();
    let mapping = |bits: u64| bits.to_le_bytes().to_vec();
    for (index, sub, data, code) in [
        (0x5555, 0, vec![0], 0x0602_0000),
        (0x1018, 9, vec![0; 4], 0x0609_0011),
        (0x1000, 0, vec![0; 4], 0x0601_0002),
        (0x1006, 0, vec![1; 2], 0x0607_0010),
        (0x1F9A, 0, vec![b'a'; 33], 0x0607_0012),
        (0x1F98, 8, vec![0xDD, 0x05], 0x0609_0031),
        (0x1F98, 8, vec![0x2B, 0x01], 0x0609_0032),
        (0x1600, 1, mapping(0x0008_0000_0001_6000), 0x0604_0041),
        (0x1600, 1, mapping(0x0010_0000_0001_6200), 0x0604_0041),
        (0x1600, 1, mapping(0x0008_2E90_0001_6200), 0x0604_0042),
        (0x1600, 0, vec![26], 0x0609_0031),
        (0x1010, 1, b"load".into(), 0x0800_0020),
    ] {
        let address = Address::new(index, sub);
        let before = dictionary.read(address).map(<[u8]>::to_vec);
        assert_eq!(dictionary.write(address, &data), Err(AbortCode(code)), "{address}");
        assert_eq!(dictionary.read(address).map(<[u8]>::to_vec), before);
    }
}

#[test]
fn resets_load_saved_parameters_but_never_an_output() {
    let (mut dictionary, output) = (generic(), Address::new(0x6200, 1));
    dictionary.write(Address::CYCLE, &500_u32.to_le_bytes()).unwrap();
    dictionary.write(Address::HOST_NAME, b"press").unwrap();
    dictionary.write(output, &[9]).unwrap();
    dictionary.write(Address::STORE, b"save").unwrap();
    dictionary.write(Address::HOST_NAME, b"x").unwrap();

    dictionary.reload(Dictionary::COMMUNICATION);
    assert_eq!(dictionary.read(Address::HOST_NAME), Ok(&b"press"[..]));
    assert_eq!(dictionary.number(output), Some(9));
    dictionary.reload(Dictionary::APPLICATION);
    assert_eq!(dictionary.number(output), Some(0));

    dictionary.write(Address::RESTORE_DEFAULTS, b"load").unwrap();
    assert_eq!(dictionary.number(Address::CYCLE), Some(500));
    dictionary.reload(Dictionary::COMMUNICATION);
    assert_eq!(dictionary.number(Address::CYCLE), Some(1000));
}

#[test]
fn entries_are_found_by_address_or_name() {
    let device = Device::generic(6, 1);
    for name in [
        "0x1F98/8",
        "1f98/0x08",
        "asyncmtu_u16",
        "NMT_CycleTiming_REC.AsyncMTU_U16",
        "NMT_CycleTiming_REC/8",
    ] {
        assert_eq!(device.find(name).map(|entry| entry.address), Ok(Address::ASYNC_MTU), "{name}");
    }
    let printed = Address::assignment_of(240).to_string();
    assert_eq!(Address::parse(&printed), Some(Address::new(0x1F81, 0xF0)));
    assert_eq!(device.select("DigitalInput").unwrap().len(), 6);
    assert!(device.find("AsyncMUT_U16").unwrap_err().fix.contains("`AsyncMTU_U16`"));
    assert!(device.find("Threshold_U32").unwrap_err().cause.contains("several"));
}

#[test]
fn a_name_that_reads_as_hexadecimal_is_still_a_name() {
    let (mut device, address) = (Device::default(), Address::new(0x2000, 0));
    device.insert(Entry::new(address, "DAC1", DataType::U16, Access::ReadWrite));
    for name in ["DAC1", "dac1/0"] {
        assert_eq!(device.find(name).map(|entry| entry.address), Ok(address), "{name}");
    }
    assert_eq!(device.address_in("DAC1/9"), None);
    assert_eq!(device.address_in("0xDAC1"), Some(Address::new(0xDAC1, 0)));
    assert_eq!(device.address_in("DAC2"), Some(Address::new(0xDAC2, 0)));
}

#[test]
fn values_are_encoded_as_on_the_wire() {
    let encode = |code, text| DataType::from_code(code).unwrap().encode(text).ok();
    assert_eq!(encode(0x10, "-2"), Some(vec![0xFE, 0xFF, 0xFF]));
    assert_eq!(encode(0x10, "8388608"), None);
    assert_eq!(encode(0x02, "0xFF"), Some(vec![0xFF]));
    assert_eq!(encode(0x05, "0x100"), None);
    assert_eq!(encode(0x19, "258"), Some(vec![2, 1, 0, 0, 0, 0]));
    assert_eq!(encode(0x08, "1.5"), Some(vec![0, 0, 0xC0, 0x3F]));
    assert_eq!(encode(0x01, "True"), Some(vec![1]));
    assert_eq!(encode(0x402, "192.168.100.1"), Some(vec![0x01, 0x64, 0xA8, 0xC0]));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(500))]
    #[test]
    fn a_shown_value_reads_back(
        code in prop::sample::select([(2..=7), (0xC..=0xD), (0xF..=0x10), (0x12..=0x16), (0x18..=0x1B), (0x401..=0x403)].into_iter().flatten().collect::<Vec<u16>>()),
        bytes: [u8; 8],
    ) {
        let data_type = DataType::from_code(code).unwrap();
        let bytes = &bytes[..data_type.size().unwrap_or(8)];
        prop_assert_eq!(data_type.encode(&data_type.show(bytes)), Ok(bytes.to_vec()));
    }
}
