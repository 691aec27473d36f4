use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tactum_core::Nanos;
use tactum_powerlink::cn::{self, ChainTiming, Config, Group};
use tactum_powerlink::dictionary::{Address, Dictionary};
use tactum_powerlink::pdo::Flow;
use tactum_powerlink::wire::NodeId;
use tactum_powerlink::{files, network};
use tactum_rt::{Length, Pace, Timing};
use tactum_sys::clock::Clock;
use tactum_workloads::powerlink::{CnClient, CnTask, Link};

use super::signal::{Owner, Slot};
use super::thread::Running;
use super::{Error, Input, Network, Options, Output, Port, Scalar};

/// Sets only how the thread waits: the managing node gives the real one.
const EXPECTED_CYCLE: Nanos = Nanos::from_millis(1);
/// Of a node's own SDO requests, in bytes.
const LONGEST_VALUE: usize = 8192;

/// The object dictionary of a kind of controlled node.
#[derive(Clone, Debug)]
pub struct Device {
    dictionary: Dictionary,
    owner: Owner,
}

impl Device {
    /// Reads an XDD or XDC. Standard objects that it leaves out are added.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let device = files::load_device(path.as_ref()).map_err(Error::bad_input)?.value;
        let node = network::Node { device: Some(device.into()), ..network::Node::new(NodeId(1)) };
        Ok(Self { dictionary: node.simulated_dictionary(), owner: Owner::new() })
    }

    /// One that passes for a node of a network, with or without a device file.
    pub fn of(network: &Network, node: u8) -> Result<Self, Error> {
        let absent = || Error::bad_input(format!("the network has no node {node}"));
        let node = network.inner.node(NodeId(node)).ok_or_else(absent)?;
        Ok(Self { dictionary: node.simulated_dictionary(), owner: Owner::new() })
    }

    /// An entry that the node sends, by its name or an address such as `0x6000/1`. `T` must be
    /// its very type.
    pub fn input<T: Scalar>(&self, name: &str) -> Result<Input<T>, Error> {
        self.slot(name, Flow::Transmit, "input").map(Input)
    }

    /// An entry that the node receives. Its safe value is the one in the network that the device
    /// is [`of`](Self::of), or the CiA 401 error value that it is given, or else its default.
    pub fn output<T: Scalar>(&self, name: &str) -> Result<Output<T>, Error> {
        self.slot(name, Flow::Receive, "output").map(Output)
    }

    fn slot<T: Scalar>(&self, name: &str, flow: Flow, noun: &str) -> Result<Slot<T>, Error> {
        let entry = self.dictionary.device().find(name).map_err(Error::bad_input)?;
        let is_whole = entry.data_type.size() == Some(size_of::<T>());
        let Some(scalar) = entry.data_type.scalar().filter(|_| entry.mappable.allows(flow)) else {
            let fix = "name a number that the device file lets a PDO carry that way";
            return Err(Error::bad_input(format!("`{name}` cannot be an {noun}\nfix: {fix}")));
        };
        let slot =
            Slot::new(self.owner, u32::from_le_bytes(entry.address.to_bytes()), name, scalar)?;
        let odd = || format!("`{name}` is of type {}, which Rust lacks", entry.data_type);
        is_whole.then_some(slot).ok_or_else(|| Error::bad_input(odd()))
    }
}

/// What a controlled node does with its process data. Both methods run in the cycle.
pub trait Application: Send + 'static {
    /// Outputs have arrived, or have turned safe. Apply them here and nowhere else. The first
    /// call comes with the first data: start with the plant safe.
    fn outputs(&mut self, outputs: &Outputs<'_>);

    /// The node is about to answer in Operational. An input that is not set keeps its value.
    fn inputs(&mut self, inputs: &mut Inputs<'_>);
}

/// A node that only holds its data.
impl Application for () {
    fn outputs(&mut self, _: &Outputs<'_>) {}

    fn inputs(&mut self, _: &mut Inputs<'_>) {}
}

/// What a controlled node is to apply.
#[derive(Debug)]
pub struct Outputs<'a> {
    dictionary: &'a Dictionary,
    owner: Owner,
    is_live: bool,
}

/// What a controlled node is about to send.
#[derive(Debug)]
pub struct Inputs<'a> {
    dictionary: &'a mut Dictionary,
    owner: Owner,
    are_valid: bool,
}

fn address<T: Scalar>(slot: Slot<T>, owner: Owner) -> Address {
    Address::from_bytes(slot.place_in(owner).to_le_bytes())
}

impl Outputs<'_> {
    /// The safe value, unless the node is armed and has valid data for it.
    ///
    /// # Panics
    /// If the signal is another device's.
    pub fn get<T: Scalar>(&self, output: Output<T>) -> T {
        let address = address(output.0, self.owner);
        let bits = match self.is_live {
            true => self.dictionary.number(address),
            false => self.dictionary.safe_number(address),
        };
        T::from_raw(bits.unwrap_or_default())
    }
}

impl Inputs<'_> {
    /// Sets an input.
    ///
    /// # Panics
    /// If the signal is another device's.
    pub fn set<T: Scalar>(&mut self, input: Input<T>, value: T) {
        self.dictionary.set_number(address(input.0, self.owner), value.to_raw());
    }

    /// Marks this one answer as not valid, so that nobody uses its inputs.
    pub fn invalidate(&mut self) {
        self.are_valid = false;
    }
}

/// A controlled node that is yet to be [started](ControlledNodes::start).
pub struct ControlledNode {
    id: NodeId,
    device: Device,
    application: Box<dyn Application>,
}

impl ControlledNode {
    /// `id` is from 1 to 239.
    pub fn new(id: u8, device: &Device, application: impl Application) -> Self {
        Self { id: NodeId(id), device: device.clone(), application: Box::new(application) }
    }
}

pub(super) struct Adapter {
    application: Box<dyn Application>,
    owner: Owner,
    armed: Arc<AtomicBool>,
}

impl cn::Application for Adapter {
    fn outputs(&mut self, dictionary: &Dictionary, outputs: cn::Outputs) {
        // Also an entry that no PDO maps, and that an SDO has written, turns safe.
        let is_live = outputs != cn::Outputs::Safe && self.armed.load(Relaxed);
        self.application.outputs(&Outputs { dictionary, owner: self.owner, is_live });
    }

    fn inputs(&mut self, dictionary: &mut Dictionary) -> bool {
        let mut inputs = Inputs { dictionary, owner: self.owner, are_valid: true };
        self.application.inputs(&mut inputs);
        inputs.are_valid
    }
}

/// Running controlled nodes, on one port and one thread. Dropping them [stops](Self::stop) them.
pub struct ControlledNodes {
    pub(super) running: Running<CnTask<Adapter>>,
    armed: Arc<AtomicBool>,
    ids: Vec<NodeId>,
    client: CnClient,
}

impl ControlledNodes {
    /// They wait for a managing node and follow it. It returns at once, unarmed.
    pub fn start(
        nodes: impl IntoIterator<Item = ControlledNode>,
        port: &Port,
        options: &Options,
    ) -> Result<Self, Error> {
        let armed = Arc::<AtomicBool>::default();
        let node = |ControlledNode { id, device, application }| {
            let adapter = Adapter { application, owner: device.owner, armed: armed.clone() };
            let config =
                Config { sdo_client: Some(LONGEST_VALUE), ..Config::new(id, port.0.mac()) };
            cn::Node::new(config, device.dictionary, adapter)
        };
        let nodes: Vec<_> = nodes.into_iter().map(node).collect();
        let link = Link::open(&port.0, nodes.len(), Clock::default(), None);
        let chain = match port.is_virtual() {
            true => ChainTiming::MODELLED,
            false => ChainTiming::Timed,
        };
        let group = Group::new(nodes, chain).map_err(Error::bad_input)?;
        let ids = group.nodes().iter().map(cn::Node::id).collect();
        let (task, handle) = CnTask::new(group, link.map_err(Error::machine)?, None);
        let timing = Timing { pace: Pace::Events, ..Timing::new(EXPECTED_CYCLE, Length::Open) };
        Ok(Self {
            running: Running::start(task, timing, port, options)?,
            armed,
            ids,
            client: handle.client,
        })
    }

    /// What the machine refused, such as the priority, each with its fix. They run all the same.
    pub fn warnings(&self) -> &[String] {
        &self.running.warnings
    }

    /// Lets the network's outputs through to the applications.
    pub fn arm(&self) {
        self.armed.store(true, Relaxed);
    }

    /// The applications get safe values from their next call on.
    pub fn disarm(&self) {
        self.armed.store(false, Relaxed);
    }

    /// Has `client`, one of these nodes, read an entry of up to 8 KiB from another node by SDO.
    /// The managing node is 240. It waits for the answer, so it is for ordinary threads.
    pub fn sdo_read(
        &self,
        client: u8,
        node: u8,
        index: u16,
        sub_index: u8,
    ) -> Result<Vec<u8>, Error> {
        let address = Address::new(index, sub_index);
        self.client.read(self.own(client)?, NodeId(node), address).map_err(Error::of_request)
    }

    /// Writes an entry in the same way, armed or not.
    pub fn sdo_write(
        &self,
        client: u8,
        node: u8,
        index: u16,
        sub_index: u8,
        data: &[u8],
    ) -> Result<(), Error> {
        let address = Address::new(index, sub_index);
        self.client.write(self.own(client)?, NodeId(node), address, data).map_err(Error::of_request)
    }

    fn own(&self, id: u8) -> Result<NodeId, Error> {
        let absent = || format!("node {id} does not run here\nfix: name one that was started");
        self.ids.iter().copied().find(|own| own.0 == id).ok_or_else(|| Error::bad_input(absent()))
    }

    /// Gives the applications safe values and falls silent. It fails if one has panicked, when
    /// all that has happened already.
    pub fn stop(self) -> Result<(), Error> {
        self.running.stop()
    }
}

impl fmt::Debug for ControlledNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlledNode").field("id", &self.id.0).finish_non_exhaustive()
    }
}

impl fmt::Debug for ControlledNodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlledNodes").finish_non_exhaustive()
    }
}
