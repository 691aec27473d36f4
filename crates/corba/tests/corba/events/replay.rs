//! What TAO's clients sent to its channel goes to ours, which has to deliver what TAO's did.

use std::collections::BTreeMap;

use tactum_corba::cdr::{Decoder, Encoder, Encoding};
use tactum_corba::giop::{Message, Response};

use super::*;
use crate::captures::messages;

const CHANNEL: u16 = 2830;

type Decoded = (Header, i32, Vec<u8>, Any);
type Set = Vec<Decoded>;

#[derive(Default)]
struct Recorder(Mutex<Vec<Set>>);

impl Servant for Recorder {
    fn type_id(&self) -> &str {
        "IDL:RtecEventComm/PushConsumer:1.0"
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        self.0.lock().unwrap().push(call.read()?);
        Ok(())
    }
}

/// The events, and the types and sources of the timeouts, whose other fields TAO leaves to chance.
fn split(sets: &[Set]) -> (Vec<Set>, Vec<(i32, i32)>) {
    let (events, timeouts): (_, Vec<_>) = sets.iter().cloned().partition(|set| set[0].0.kind >= 16);
    (events, timeouts.concat().iter().map(|(header, ..)| (header.kind, header.source)).collect())
}

/// Puts a consumer of ours in the place of the captured one, whose port it returns.
fn readdress(mut body: Decoder<'_>, own: &Ior) -> (u16, Vec<u8>) {
    let (captured, entries, is_gateway): (Ior, Vec<(Decoded, i32)>, bool) = body.read().unwrap();
    let mut arguments = Vec::new();
    Encoder::new(&mut arguments, Encoding::NATIVE).write(&(own, entries, is_gateway)).unwrap();
    (captured.iiop_profiles().next().unwrap().unwrap().address.port, arguments)
}

#[test]
fn the_captured_clients_get_what_tao_gave_them() {
    let Some(samples) = tactum_testkit::samples("corba") else { return };
    let ((running, channel), stage) =
        (channel(Settings::default()), Stage::new(Config::loopback()));
    let (mut targets, mut recorders) = (BTreeMap::new(), BTreeMap::new());
    let (mut by_tao, mut farewells) = (BTreeMap::<u16, Vec<Set>>::new(), Vec::new());
    for captured in messages(&samples.join("pcap/rtec-tao.pcap")) {
        let (from, to) = captured.ports;
        let (Message::Request(request), mut body) = Message::parse(&captured.bytes).unwrap() else {
            continue;
        };
        if to != CHANNEL {
            by_tao.entry(to).or_default().push(body.read().unwrap());
            continue;
        }
        // Each client goes on to the object that it was last given.
        let target = targets.entry(from).or_insert_with(|| channel.clone());
        let mut arguments = body.rest().to_vec();
        if request.operation == "connect_push_consumer" {
            let (adapter, recorder) = (&stage.server.adapter, Arc::<Recorder>::default());
            let port;
            (port, arguments) =
                readdress(body, &adapter.activate(&adapter.new_key(), recorder.clone()));
            recorders.insert(port, recorder);
        }
        let write = |out: &mut Encoder<'_>| {
            out.put(&arguments);
            Ok(())
        };
        match request.operation {
            "disconnect_push_supplier" => farewells.push(target.clone()),
            name if name.starts_with("for_") || name.starts_with("obtain_") => {
                *target = follow(target, name).unwrap();
            }
            name if request.response == Response::None => target.oneway(name, write).unwrap(),
            name => target.call(name, write, |_| Ok(())).unwrap(),
        }
    }

    assert_eq!((recorders.len(), running.channel.counts().received), (5, 6));
    let ours = |port| split(&recorders[port].0.lock().unwrap());
    for (port, sets) in &by_tao {
        let (events, timeouts) = split(sets);
        eventually("as much arrives as from TAO", || {
            ours(port).0.len() >= events.len() && ours(port).1.len() >= timeouts.len().min(2)
        });
    }
    farewells.iter().for_each(|proxy| plain(proxy, "disconnect_push_supplier").unwrap());
    for (port, sets) in &by_tao {
        let (mut expected, mut actual) = (split(sets), ours(port));
        // How many timeouts come depends on how long the consumer stays.
        [&mut expected, &mut actual].into_iter().for_each(|(_, timeouts)| timeouts.dedup());
        assert_eq!(actual, expected, "consumer {port}");
    }
}
