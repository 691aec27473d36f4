use proptest::prelude::*;
use tactum_core::Nanos;
use tactum_core::signal::{SignalId, Value};
use tactum_powerlink::dictionary::{Address, Dictionary};
use tactum_powerlink::network::{Network, NetworkImage};
use tactum_powerlink::pdo::{Channel, Flow, Mapping, Signal, SignalPlan};
use tactum_powerlink::wire::NodeId;
use tactum_sys::allocator::allocations_in;

use crate::configured;

fn uniform(nodes: u8, chained: bool, inputs: u16, outputs: u16) -> Network {
    Network::uniform(nodes, Nanos::from_millis(1), chained, inputs, outputs).unwrap()
}

#[test]
fn a_chained_node_is_configured_and_exchanges_data_without_allocating() {
    let network = uniform(3, true, 6, 2);
    let NetworkImage { mut image, nodes: plans, .. } = network.image().unwrap();
    let mut dictionary = network.nodes[1].simulated_dictionary();
    let [mut receive, mut transmit] =
        [Flow::Receive, Flow::Transmit].map(|flow| Channel::all(&dictionary, flow).remove(0));
    let (output, input) = (image.find("cn2.out2").unwrap(), image.find("cn2.in6").unwrap());
    let allocations = allocations_in(|| {
        for write in &network.nodes[1].writes {
            dictionary.write(write.address, &write.data).unwrap();
        }
        dictionary.write(Address::STORE, b"save").unwrap();
        dictionary.reload(Dictionary::COMMUNICATION);
        receive.compile(&dictionary).unwrap();
        transmit.compile(&dictionary).unwrap();
        assert_eq!(receive.node(), NodeId::MN);

        let mut payload = [0xEE; 6];
        image.set(output, 42_u8);
        plans.iter().for_each(|plan| plan.outputs.pack(&image, &mut payload).unwrap());
        assert_eq!(payload, [0, 0, 0, 42, 0, 0]);
        assert!(receive.unpack(&payload[..3], &mut dictionary).is_err());
        receive.unpack(&payload, &mut dictionary).unwrap();
        assert_eq!(dictionary.number(Address::new(0x6200, 2)), Some(42));
        receive.make_safe(&mut dictionary);
        assert_eq!(dictionary.number(Address::new(0x6200, 2)), Some(0));

        dictionary.set_number(Address::new(0x6000, 6), 7);
        transmit.pack(&dictionary, &mut payload).unwrap();
        plans[1].inputs.unpack(&payload, &mut image).unwrap();
        assert_eq!(image.get(input), Some(Value::U8(7)));
        plans[1].inputs.invalidate(&mut image);
        assert_eq!(image.get(input), None);
    });
    assert_eq!(allocations, Some(0));
}

#[test]
fn uniform_networks_of_any_size_can_be_simulated() {
    for (nodes, chained, inputs, outputs) in
        [(239, true, 6, 6), (1, false, 254, 0), (2, false, 1490, 255)]
    {
        let network = uniform(nodes, chained, inputs, outputs);
        let dictionary = configured(network.nodes.last().unwrap());
        let mut channel = Channel::all(&dictionary, Flow::Transmit).remove(0);
        channel.compile(&dictionary).unwrap();
        assert_eq!(channel.size(), usize::from(inputs));
    }
    assert!(Network::uniform(239, Nanos::from_millis(1), true, 6, 7).is_err());
}

#[test]
fn a_narrow_output_saturates_and_a_narrow_input_keeps_its_sign() {
    let mut network = uniform(1, false, 0, 0);
    let signal = Signal {
        name: "torque".into(),
        safe: Value::I16(-1),
        bit_offset: 2,
        bit_len: 12,
        object: None,
    };
    network.nodes[0].outputs.push(signal.clone());
    let (mut image, plan) =
        (network.image().unwrap().image, SignalPlan::new(&[signal], SignalId(0)));
    let mut payload = [0; 2];
    image.set(SignalId(0), -30_000_i16);
    plan.pack(&image, &mut payload).unwrap();
    assert_eq!(payload, [0x00, 0x20]);
    plan.unpack(&payload, &mut image).unwrap();
    assert_eq!(image.get(SignalId(0)), Some(Value::I16(-2048)));
    plan.pack_safe(&mut payload).unwrap();
    assert_eq!(payload, [0xFC, 0x3F]);
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(100))]
    #[test]
    fn any_bits_arrive_where_they_are_mapped(
        offset in 0..64_u16, len in 1..190_u16, payload: [u8; 32],
    ) {
        let mut dictionary = configured(&uniform(1, false, 0, 300).nodes[0]);
        let domain = Address::new(0x2200, 0);
        let mapping = Mapping::new(domain, offset, len).to_bits().to_le_bytes();
        dictionary.write(Address::new(0x1600, 1), &mapping).unwrap();
        let mut channel = Channel::all(&dictionary, Flow::Receive).remove(0);
        channel.compile(&dictionary).unwrap();
        channel.unpack(&payload, &mut dictionary).unwrap();
        let mut back = [0; 32];
        channel.pack(&dictionary, &mut back).unwrap();

        let bit = |bytes: &[u8], at: u16| bytes[usize::from(at / 8)] >> (at % 8) & 1 == 1;
        for at in 0..256 {
            prop_assert_eq!(bit(dictionary.read(domain).unwrap(), at), at < len && bit(&payload, offset + at));
            prop_assert_eq!(bit(&back, at), (offset..offset + len).contains(&at) && bit(&payload, at));
        }
    }
}
