//! What holds for any value and for any bytes.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use tactum_corba::cdr::{
    ByteOrder, CharSet, Decoder, Encoder, Encoding, Problem, Version, WChar, WString,
};
use tactum_corba::exception::{Completed, SystemException};
use tactum_corba::giop::{
    Contexts, Inbox, MAX_FRAGMENTS, Message, ProtocolError, Request, Response,
};
use tactum_corba::ior::Reference;
use tactum_corba::typecode::{Any, Basic, Kind, Member, TypeBuilder, TypeCode, Typed};

use crate::captures::feed;

fn encodings() -> impl Strategy<Value = Encoding> {
    (select(&[ByteOrder::Big, ByteOrder::Little][..]), select(&Version::ALL[1..]))
        .prop_map(|(order, version)| Encoding { order, version, chars: CharSet::Utf8 })
}

fn encoded(value: &impl tactum_corba::cdr::Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::new(&mut bytes, Encoding::NATIVE).write(value).unwrap();
    bytes
}

fn problem_of_any(bytes: &[u8]) -> Problem {
    Decoder::new(bytes, Encoding::NATIVE).read::<Any>().unwrap_err().problem
}

/// `struct Node { sequence<any> tags; sequence<Node> kids; }`
fn node_type() -> TypeCode {
    let mut builder = TypeBuilder::default();
    let root = builder.named("IDL:Node:1.0", "Node", |builder, name| {
        let element = builder.named("IDL:Node:1.0", "Node", |_, _| unreachable!());
        let type_id = builder.add(Kind::Sequence { element, bound: 0 });
        let kids = Member { name: "kids".into(), type_id };
        let tags = Member { name: "tags".into(), type_id: Vec::<Any>::describe(builder) };
        Kind::Struct(name, vec![tags, kids])
    });
    builder.finish(root)
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(300))]

    #[test]
    fn a_request_arrives_whole_however_it_is_cut(
        encoding in encodings(), id: u32, priority: Option<i16>, key: Vec<u8>, cut in 1..50_usize,
        numbers: (u8, Vec<i64>, [i16; 3]), text in "[^\0]*", wide in "[\u{feff}\u{fffe}]?[^\0]*",
    ) {
        let contexts = Contexts { priority, ..Contexts::default() };
        let request = Request { id, response: Response::Result, key: &key, operation: "op", contexts };
        let sent = (numbers, text, (WString(wide), WChar('\u{feff}')), Any::new(&[1.5, 2.5]).unwrap());
        let (mut bytes, mut inbox, mut whole) = (Vec::new(), Inbox::new(0, 1 << 20), Vec::new());
        for _ in 0..2 {
            request.write(&mut bytes, encoding, |encoder| encoder.write(&sent)).unwrap();
        }
        for piece in bytes.chunks(cut) {
            feed(&mut inbox, piece, |message| whole.push(message.to_vec())).unwrap();
        }
        prop_assert_eq!(whole.len(), 2);
        let (message, mut body) = Message::parse(&whole[1]).unwrap();
        body.encoding.chars = encoding.chars;
        prop_assert_eq!((message, body.read(), body.rest()), (Message::Request(request), Ok(sent), &[][..]));
    }

    #[test]
    fn damage_is_refused_or_reads_as_something_that_can_be_sent(damage: [(Index, u8); 3]) {
        let tags = vec![Any::new("tag").unwrap(), Any::new(&node_type()).unwrap()];
        let any = Any::with_type(node_type(), |out| out.write(&(&tags, 1_u32, &tags, 0_u32))).unwrap();
        let request = Request {
            id: 1, response: Response::None, key: b"key", operation: "op", contexts: Contexts::default(),
        };
        let mut bytes = Vec::new();
        request.write(&mut bytes, Encoding::NATIVE, |encoder| encoder.write(&any)).unwrap();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Ok(Ok(any)) = Message::parse(&bytes).map(|(_, mut body)| body.read::<Any>()) {
            prop_assert_eq!(Decoder::new(&encoded(&any), Encoding::NATIVE).read(), Ok(any));
        }
    }

    #[test]
    fn any_text_is_a_reference_or_has_a_short_error(
        text in "(IOR:0[01][0-9a-f]{0,80}|corba(loc|name):[:@/#%,.\\[\\]a1é]{0,20}|.{0,300})",
    ) {
        match text.parse() {
            Ok(Reference::Object(ior)) => prop_assert_eq!(ior.to_string().parse(), Ok(Reference::Object(ior))),
            Ok(Reference::Named { name, .. }) => prop_assert!(!name.is_empty()),
            Err(error) => prop_assert!(error.cause.chars().count() < 400),
        }
    }
}

#[test]
fn latin_1_is_converted_and_what_it_lacks_is_refused() {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, Encoding::PLAIN);
    encoder.write("é").unwrap();
    assert_eq!(encoder.write("€").unwrap_err().problem, Problem::Conversion);
    assert_eq!(bytes[4..6], [0xe9, 0]);
    assert_eq!(Decoder::new(&bytes, Encoding::PLAIN).string().unwrap(), "é");
}

#[test]
fn a_string_with_a_nul_is_not_read_since_it_could_not_be_written() {
    let bytes = encoded(&b"a\0b\0".to_vec());
    let read = Decoder::new(&bytes, Encoding::NATIVE).read::<String>();
    assert_eq!(read.unwrap_err().problem, Problem::InnerNul);
}

#[test]
fn a_sequence_of_nothing_is_not_read_since_it_could_not_be_written() {
    let mut builder = TypeBuilder::default();
    let element = builder.add(Basic::Null.into());
    let sequence = builder.add(Kind::Sequence { element, bound: 0 });
    let followed = encoded(&(builder.finish(sequence), (3_u32, 0_u32)));
    assert_eq!(problem_of_any(&followed), Problem::Count(3));
}

#[test]
fn a_small_message_cannot_cost_much() {
    let mut builder = TypeBuilder::default();
    let nothing = builder.add(Basic::Null.into());
    let vast = builder.add(Kind::Array { element: nothing, length: u32::MAX });
    assert_eq!(problem_of_any(&encoded(&builder.finish(vast))), Problem::TooCostly);
    let absurd = encoded(&(TypeCode::of::<Vec<f64>>(), u32::MAX));
    assert_eq!(problem_of_any(&absurd), Problem::Count(u32::MAX));
    assert_eq!(problem_of_any(&encoded(&[Basic::Any as u32; 10_000])), Problem::TooDeep);
    assert_eq!(problem_of_any(&encoded(&(node_type(), [[0_u32, 1]; 1000]))), Problem::TooDeep);
}

#[test]
fn indirections_cannot_make_a_type_code_vast_when_it_is_written_again() {
    fn sequences(depth: u32, out: &mut Encoder<'_>) -> tactum_corba::cdr::Result<()> {
        let Some(rest) = depth.checked_sub(1) else { return out.write(&(Basic::Octet as u32)) };
        out.write(&19_u32)?;
        out.encapsulation(|inner| sequences(rest, inner).and_then(|()| inner.write(&0_u32)))
    }
    let read = |depth| {
        let (mut bytes, members) = (Vec::new(), 5000_u32);
        let mut out = Encoder::new(&mut bytes, Encoding::NATIVE);
        out.write(&15_u32).unwrap();
        let written = out.encapsulation(|inner| {
            inner.write(&("id", "name", members, "abc"))?;
            let first = inner.position() as i32;
            sequences(depth, inner)?;
            (1..members).try_for_each(|_| {
                inner.write(&("abc", u32::MAX))?;
                inner.write(&(first - inner.position() as i32))
            })
        });
        written.unwrap();
        let read = Decoder::new(&bytes, Encoding::NATIVE).read::<TypeCode>();
        read.map(drop).map_err(|error| error.problem)
    };
    assert_eq!([read(3), read(100)], [Ok(()), Err(Problem::TooCostly)]);
}

#[test]
fn an_any_that_its_message_paid_for_can_be_sent_on() {
    let mut builder = TypeBuilder::default();
    let nothing = builder.add(Basic::Null.into());
    let many = builder.add(Kind::Array { element: nothing, length: 20_000 });
    let alone = encoded(&builder.finish(many));
    assert_eq!(problem_of_any(&alone), Problem::TooCostly);
    let message = [alone.clone(), vec![0; 10_000]].concat();
    let any: Any = Decoder::new(&message, Encoding::NATIVE).read().unwrap();
    assert_eq!(encoded(&any), alone);
}

#[test]
fn values_of_no_size_are_few_unless_bytes_pay_for_them() {
    let mut builder = TypeBuilder::default();
    let nothing = builder.add(Basic::Null.into());
    let many = builder.add(Kind::Array { element: nothing, length: 100_000 });
    assert_eq!(problem_of_any(&encoded(&builder.finish(many))), Problem::TooCostly);
    let empty_anys = encoded(&Any::new(&vec![Any::default(); 50_000]).unwrap());
    assert!(Decoder::new(&empty_anys, Encoding::NATIVE).read::<Any>().is_ok());
}

#[test]
fn a_stream_past_the_limits_is_refused() {
    let piece = |flags, kind, size: u32| {
        [&b"GIOP\x01\x02"[..], &[flags, kind], &size.to_be_bytes(), &[0, 0, 0, 9]].concat()
    };
    let refusal = |bytes: &[u8]| feed(&mut Inbox::new(0, 1000), bytes, |_| ()).unwrap_err();
    assert_eq!(refusal(b"GET"), ProtocolError::NotGiop);
    assert_eq!(refusal(&piece(0, 0, 989)), ProtocolError::TooLarge { size: 1001, limit: 1000 });
    assert_eq!(refusal(&piece(0, 7, 4)), ProtocolError::StrayFragment);
    let endless = [piece(2, 0, 4), piece(2, 7, 4).repeat(MAX_FRAGMENTS as usize + 1)].concat();
    assert_eq!(refusal(&endless), ProtocolError::EndlessFragments);
}

#[test]
fn wide_text_in_another_code_set_is_refused_and_not_garbled() {
    let read = |bytes: &[u8]| {
        let message = [&[0, 0, 0, bytes.len() as u8], bytes].concat();
        let encoding = Encoding { order: ByteOrder::Big, ..Encoding::NATIVE };
        Decoder::new(&message, encoding).wstring().map_err(|error| error.problem)
    };
    assert_eq!(read(b"\0o\0k"), Ok("ok".into()));
    assert_eq!(read(b"\0o\0k\0\0"), Ok("ok".into()));
    assert_eq!(read(b"\0\0\0o\0\0\0k"), Err(Problem::Conversion));
}

#[test]
fn wide_text_in_giop_1_0_has_the_minor_code_of_its_direction() {
    let (mut bytes, encoding) =
        (Vec::new(), Encoding { version: Version::V1_0, ..Encoding::PLAIN });
    let error = Encoder::new(&mut bytes, encoding).wstring("x").unwrap_err();
    let minor = |completed| SystemException::of_marshalling(error, completed).minor;
    assert_eq!([Completed::No, Completed::Yes].map(minor), [0x4f4d_0005, 0x4f4d_0006]);
}
