use proptest::collection::vec;
use proptest::prelude::*;
use tactum_core::ethernet::MacAddress;
use tactum_powerlink::wire::*;
use tactum_sys::allocator::{CountingAllocator, allocations_in};

use crate::tshark::one_of_each;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn reading_and_writing_do_not_allocate() {
    let allocations = allocations_in(|| {
        one_of_each(|to, from, body| {
            let mut frame = [0; MAX_FRAME_LEN];
            let written = Message { to, from, body }.write_frame(
                body.multicast(),
                MacAddress([2; 6]),
                &mut frame,
            );
            Message::parse_frame(&frame[..written.unwrap()]).unwrap();
        });
    });
    assert_eq!(allocations, Some(0));
}

#[test]
fn a_buffer_that_is_too_short_is_refused() {
    one_of_each(|to, from, body| {
        let (message, mut buffer) = (Message { to, from, body }, [0; MAX_FRAME_LEN]);
        for len in 0..message.write(&mut buffer).unwrap() {
            assert!(matches!(message.write(&mut buffer[..len]), Err(WireError::NoRoom { .. })));
        }
    });
}

#[test]
fn node_list_commands_reach_only_their_nodes() {
    let mut list = [0; 32];
    list[1] = 0x02;
    let command = Command { command: NmtCommand::ResetNode.for_list().unwrap(), data: &list };
    let reached = (0..=255).filter(|&id| command.applies_to(NodeId::BROADCAST, NodeId(id)));
    assert_eq!(Vec::from_iter(reached), [9]);
    assert_eq!((command.command.code(), command.reason()), (0x48, None));
}

#[test]
fn a_refused_write_is_listed_as_openpowerlink_lists_it() {
    let bytes = [0x00, 0x10, 0x00, 0x80, 0x02, 0x00, 0x01, 0x06];
    let failure = WriteFailure { address: Address::new(0x1000, 0), code: AbortCode::READ_ONLY };
    assert_eq!((failure.to_bytes(), WriteFailure::list(&bytes).next()), (bytes, Some(failure)));
}

#[test]
fn codes_read_as_words() {
    assert_eq!(Features(0x4_0801).to_string(), "isochronous, bit 11, PollResponse Chaining");
    assert_eq!(NmtState::from_code(0x42).to_string(), "state 0x42");
    let entry = ErrorEntry::new(EntryMode::Active, 402, ErrorCode(0x4310), NetTime::default(), 0);
    assert_eq!(entry.to_string(), "temperature error (0x4310) of profile 402, active");
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(2048))]

    #[test]
    fn whatever_is_read_can_be_written_and_reads_the_same(
        kind in prop::sample::select(vec![1, 3, 4, 5, 6, 6, 6, 6, 7, 13, 0x86, 9]),
        service in 0..8_u8,
        rest in vec(prop_oneof![Just(0), Just(6), any::<u8>()], 0..220),
    ) {
        let bytes = [&[kind, 1, 2, service][..], &rest].concat();
        if let Ok(message) = Message::parse(&bytes) {
            let mut buffer = [0xee; MAX_FRAME_LEN];
            let len = message.write(&mut buffer).unwrap();
            prop_assert_eq!(Message::parse(&buffer[..len]), Ok(message));
        }
        prop_assert!(Records::new(&rest).count() <= rest.len().div_ceil(8));
    }

    #[test]
    fn records_that_fit_come_back(
        values in vec(prop::result::maybe_ok(vec(any::<u8>(), 0..9), any::<u32>()), 0..6),
        room in 0..80_usize,
    ) {
        let mut buffer = vec![0xee; room];
        let mut writer = RecordWriter::new(&mut buffer);
        let records = (0..).zip(&values).map(|(sub, value)| Record {
            address: Address::new(0x2000, sub),
            value: value.as_deref().map_err(|code| AbortCode(*code)),
        });
        let written: Vec<_> = records.filter(|record| writer.push(*record).is_ok()).collect();
        prop_assert_eq!(Records::new(writer.finish()).collect::<Result<Vec<_>, _>>(), Ok(written));
    }
}
