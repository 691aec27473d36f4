//! Opening an end's ports: on each interface one for AF_PACKET and one for each AF_XDP queue,
//! and one for each UDP class.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::OwnedFd;

use tactum_core::ethernet::MacAddress;
use tactum_core::port::{Filter, Port, Rule, StampKind};
use tactum_net::{
    Interface, OpenError, PacketPort, PortConfig, SocketPort, UdpPort, XdpConfig, XdpPort,
};
use tactum_results::Limitation;
use tactum_sys::clock::Clock;
use tactum_tsn::check::LinkSpeed;
use tactum_tsn::endpoint::{Link, backlog};
use tactum_tsn::frame::{PADDED_LEN, narrow_rule, wide_rule};
use tactum_tsn::scenario::{Class, Role, Scenario};

use super::Side;

/// A longer pass is sent in several batches.
const LONGEST_BATCH: usize = 4096;
const LONGEST_BACKLOG: usize = 1 << 18;
/// What can wait for the disk.
const CAPTURE_BUFFER: usize = 8 << 20;

#[derive(Default)]
pub struct Ports {
    pub links: Vec<Link>,
    /// What messages call each link.
    pub names: Vec<String>,
    /// Of the ports on which a mirror stands in for EtherCAT devices.
    pub echoing: Vec<OwnedFd>,
}

/// Tries AF_XDP, and lets go of it again.
pub fn xdp_works_on(interface: &Interface) -> Result<(), OpenError> {
    let config = PortConfig { filter: Filter::AnyOf(Vec::new()), ..PortConfig::default() };
    XdpPort::open(interface, &XdpConfig::default(), &config).map(drop)
}

pub fn open(side: &Side, clock: Clock) -> Result<Ports, Limitation> {
    let mut opener = Opener { side, scenario: &side.scenario, clock, ports: Ports::default() };
    let classes = &side.scenario.classes;
    let (udp, layer2): (Vec<_>, Vec<_>) =
        (0..classes.len()).partition(|&c| classes[c].kind.is_udp());
    for name in BTreeSet::from_iter(layer2.iter().map(|&class| &classes[class].interface)) {
        let interface =
            side.wire.clone().map_or_else(|| Interface::host(name), Ok).map_err(refused)?;
        let on_it = layer2.iter().copied().filter(|&class| classes[class].interface == *name);
        opener.layer2(&interface, &on_it.collect::<Vec<_>>())?;
    }
    udp.into_iter().try_for_each(|class| opener.udp(class))?;
    Ok(opener.ports)
}

fn refused(OpenError { cause, fix, .. }: OpenError) -> Limitation {
    Limitation { cause, fix }
}

struct Opener<'a> {
    side: &'a Side,
    scenario: &'a Scenario,
    clock: Clock,
    ports: Ports,
}

impl<'a> Opener<'a> {
    fn classes(&self, numbers: &[usize]) -> Vec<&'a Class> {
        numbers.iter().map(|&number| &self.scenario.classes[number]).collect()
    }

    fn layer2(&mut self, interface: &Interface, numbers: &[usize]) -> Result<(), Limitation> {
        let (mut queues, mut plain) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (&number, class) in numbers.iter().zip(self.classes(numbers)) {
            match class.xdp.enabled {
                true => queues.entry(class.rx_queue).or_default().push(number),
                false => plain.push(number),
            }
        }
        let configure = |(&queue, numbers): (&u32, &Vec<usize>)| {
            let classes = self.classes(numbers);
            let xdp = XdpConfig {
                queue,
                generic: classes.iter().any(|class| class.xdp.generic),
                zero_copy: classes.iter().any(|class| class.xdp.zero_copy),
                need_wakeup: classes.iter().all(|class| class.xdp.need_wakeup),
                busy_poll: classes.iter().any(|class| class.xdp.busy_poll),
            };
            (xdp, self.layer2_config(interface, numbers, numbers, narrow_rule))
        };
        let configs: Vec<_> = queues.iter().map(configure).collect();
        let xdp_ports = XdpPort::open_queues(interface, &configs).map_err(refused)?;
        for (port, (queue, numbers)) in xdp_ports.into_iter().zip(queues) {
            let name = format!("{} (AF_XDP, queue {queue})", interface.name());
            self.add(Box::new(port), interface, name, numbers.clone(), numbers)?;
        }
        // It also hears what AF_XDP lets pass: frames with a wrong tag, or on a wrong queue.
        let config = self.layer2_config(interface, &plain, numbers, wide_rule);
        let port = PacketPort::open(interface, &config).map_err(refused)?;
        let name = format!("{} (AF_PACKET)", interface.name());
        self.add(Box::new(port), interface, name, plain, numbers.into())
    }

    fn config(&self, sends: &[usize], hears: &[usize]) -> PortConfig {
        let (sent, heard) = (self.classes(sends), self.classes(hears));
        let frames = |classes: &[&Class]| -> usize {
            classes.iter().map(|class| class.frames_per_cycle as usize).sum()
        };
        let waiting: usize = sent.iter().map(|class| backlog(self.scenario, class)).sum();
        let by_card = sent.iter().any(|class| class.hardware_tx_stamps);
        PortConfig {
            clock: self.clock,
            max_frame_len: heard
                .iter()
                .map(|class| class.frame_length)
                .fold(PADDED_LEN, usize::max),
            batch: frames(&sent).clamp(1, LONGEST_BATCH),
            backlog: (waiting + 4 * frames(&heard)).clamp(64, LONGEST_BACKLOG),
            receive_stamps: if by_card { StampKind::Hardware } else { StampKind::Kernel },
            transmit_stamps: if by_card { StampKind::Hardware } else { StampKind::User },
            launch_time: sent.iter().any(|class| class.launch_time),
            ..PortConfig::default()
        }
    }

    fn layer2_config(
        &self,
        interface: &Interface,
        sends: &[usize],
        hears: &[usize],
        rule: fn(&Class) -> Rule,
    ) -> PortConfig {
        let heard = self.classes(hears);
        let mut rules: Vec<_> = heard.iter().map(|class| rule(class)).collect();
        rules.dedup();
        let groups = heard.iter().map(|class| class.destination).filter(|to| to.is_multicast());
        let groups = BTreeSet::from_iter(groups.filter(|group| *group != MacAddress::BROADCAST));
        let config = self.config(sends, hears);
        // Room for longer frames, whose length can then be named, costs little on a small port.
        let roomy = if config.backlog <= 1024 { interface.max_frame_len().min(1518) } else { 0 };
        PortConfig {
            filter: Filter::AnyOf(rules),
            addresses: groups.into_iter().collect(),
            max_frame_len: config.max_frame_len.max(roomy),
            ..config
        }
    }

    fn add(
        &mut self,
        port: Box<dyn SocketPort>,
        interface: &Interface,
        name: String,
        sends: Vec<usize>,
        hears: Vec<usize>,
    ) -> Result<(), Limitation> {
        if self.side.role == Role::Mirror && self.classes(&sends).iter().any(|c| c.is_ethercat()) {
            self.ports.echoing.push(port.as_fd().try_clone_to_owned().map_err(|error| {
                Limitation {
                    cause: format!("cannot wait for frames on {name}: {error}"),
                    fix: "raise the limit on open files (`ulimit -n`)".into(),
                }
            })?);
        }
        let port: Box<dyn Port> = match &self.side.capture {
            Some(capture) => Box::new(capture.wrap(port, CAPTURE_BUFFER)),
            None => port,
        };
        let speed =
            interface.speed().and_then(LinkSpeed::from_megabits).unwrap_or(LinkSpeed::GIGABIT);
        self.ports.links.push(Link { port, address: interface.mac(), speed, sends, hears });
        self.ports.names.push(name);
        Ok(())
    }

    fn udp(&mut self, number: usize) -> Result<(), Limitation> {
        let class = &self.scenario.classes[number];
        let resolve = |host: &str, fits: &dyn Fn(&SocketAddr) -> bool| {
            let found =
                (host, class.udp.port).to_socket_addrs().ok().and_then(|mut all| all.find(fits));
            found.ok_or_else(|| Limitation {
                cause: format!("{} has no usable address for {host:?}", class.name),
                fix: format!(
                    "give `{0}Source` and `{0}Destination` as IP addresses of one family",
                    class.kind
                ),
            })
        };
        let source = resolve(&class.udp.source, &|_| true)?;
        let destination = resolve(&class.udp.destination, &|to| to.is_ipv4() == source.is_ipv4())?;
        let config = self.config(&[number], &[number]);
        let port = UdpPort::open(self.side.wire.as_ref(), source, destination, &config)
            .map_err(refused)?;
        self.ports.links.push(Link {
            port: Box::new(port),
            address: MacAddress::default(),
            speed: LinkSpeed::GIGABIT,
            sends: vec![number],
            hears: vec![number],
        });
        self.ports.names.push(format!("{source} (UDP)"));
        Ok(())
    }
}
