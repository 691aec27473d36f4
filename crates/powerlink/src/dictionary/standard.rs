//! The communication objects of a controlled node, and a plain I/O device.

use tactum_core::signal::Value;

use super::Access::{self, Const, ReadOnly, ReadWrite};
use super::DataType::{self, Bool, Domain, IpAddress, OctetString, VisibleString};
use super::{Address, Device, Entry, Limits, Mappable};
use crate::pdo::{Flow, Mapping};
use crate::wire::{LARGEST_MTU, LEAST_MTU};

const U8: DataType = DataType::U8;
const U16: DataType = DataType::U16;
const U32: DataType = DataType::U32;

/// Isochronous, SDO by UDP and ASnd, node-list commands, dynamic mapping, multiplexing, SDO of
/// multiple parameters, chaining.
const FEATURES: u64 = 0x4_8267;
const CIA_401: u64 = 0x000F_0191;
const RECEIVE_CHANNELS: u16 = 4;

/// Name, type, access and default.
type Member = (&'static str, DataType, Access, u64);

/// Where a [generic device](Device::generic) keeps some bytes of process data: up to 254 of them
/// in CiA 401's array, a byte each, and more than that in one domain.
#[derive(Clone, Copy, Debug)]
pub struct GenericData {
    pub flow: Flow,
    pub bytes: u16,
}

impl GenericData {
    /// One after the other, from the start of the payload.
    pub fn mappings(self) -> Vec<Mapping> {
        let (array, domain) = match self.flow {
            Flow::Transmit => (0x6000, 0x2100),
            Flow::Receive => (0x6200, 0x2200),
        };
        let byte = |at: u8| Mapping::new(Address::new(array, at + 1), u16::from(at) * 8, 8);
        match u8::try_from(self.bytes) {
            Ok(bytes @ ..=254) => (0..bytes).map(byte).collect(),
            _ => vec![Mapping::new(Address::new(domain, 0), 0, self.bytes.saturating_mul(8))],
        }
    }
}

impl Device {
    /// The communication objects alone, with room for `mappings` entries in each PDO.
    pub fn standard(mappings: u8) -> Self {
        let mut device = Self::default();
        (device.vendor_name, device.product_name) = ("tactum".into(), "tactum CN".into());
        (device.can_chain, device.can_multiplex) = (true, true);
        device.add_identity();
        device.add_channels(mappings);
        device.add_error_counters();
        device.add_network_settings();
        device
    }

    /// A CiA 401 I/O device with at least four bytes each way: see [`GenericData`].
    pub fn generic(input_bytes: u16, output_bytes: u16) -> Self {
        let mut device = Self::standard(input_bytes.max(output_bytes).clamp(25, 254) as u8);
        for (flow, bytes, name, access, mappable) in [
            (Flow::Transmit, input_bytes, "DigitalInput", ReadOnly, Mappable::Transmit),
            (Flow::Receive, output_bytes, "DigitalOutput", ReadWrite, Mappable::Receive),
        ] {
            let index = GenericData { flow, bytes: 1 }.mappings()[0].address.index;
            let element = Entry {
                mappable,
                ..member(index, &format!("{name}_00h_AU8"), (name, U8, access, 0))
            };
            device.add_array(&element, bytes.clamp(4, 254) as u8, Const);
            if bytes > 254 {
                let address = GenericData { flow, bytes }.mappings()[0].address;
                let domain = Entry::new(address, &format!("{name}_DOM"), Domain, access);
                device.insert(
                    Entry { mappable, capacity: 0, ..domain }.with_default(&vec![0; bytes.into()]),
                );
            }
        }
        let error_value = ("ErrorValue", U8, ReadWrite, 0);
        let count = output_bytes.clamp(4, 254) as u8;
        device.add_array(&member(0x6207, "ErrorValueOutput_AU8", error_value), count, Const);
        device
    }

    /// Adds the standard communication objects that a device file leaves out, which a node needs
    /// in order to run. It gets no PDO channels that it did not have.
    pub fn complete(&mut self) {
        let is_channel = |index| (0x1400..0x1B00).contains(&index);
        for entry in Self::standard(0).entries() {
            if !is_channel(entry.address.index) && self.entry(entry.address).is_err() {
                self.insert(entry.clone());
            }
        }
    }

    fn add_identity(&mut self) {
        self.add_variable(0x1000, ("NMT_DeviceType_U32", U32, Const, CIA_401));
        self.add_variable(0x1001, ("ERR_ErrorRegister_U8", U8, ReadOnly, 0));
        let error = member(0x1003, "ERR_History_ADOM", ("ErrorEntry_DOM", Domain, ReadOnly, 0));
        self.add_array(&Entry { capacity: 20, ..error }, 12, ReadOnly);
        self.add_variable(0x1006, ("NMT_CycleLen_U32", U32, ReadWrite, 1000));
        self.add_text(0x1008, "NMT_ManufactDevName_VS", Const, "tactum CN");
        self.add_text(0x1009, "NMT_ManufactHwVers_VS", Const, "Linux");
        self.add_text(0x100A, "NMT_ManufactSwVers_VS", Const, env!("CARGO_PKG_VERSION"));
        self.add_record(0x1010, "NMT_StoreParam_REC", &[("AllParam_U32", U32, ReadWrite, 1)]);
        self.add_record(0x1011, "NMT_RestoreDefParam_REC", &[("AllParam_U32", U32, ReadWrite, 1)]);
        let identity = ["VendorId_U32", "ProductCode_U32", "RevisionNo_U32", "SerialNo_U32"];
        self.add_record(
            0x1018,
            "NMT_IdentityObject_REC",
            &identity.map(|name| (name, U32, Const, 0)),
        );
        let stamp = ["ConfDate_U32", "ConfTime_U32"].map(|name| (name, U32, ReadWrite, 0));
        self.add_record(0x1020, "CFM_VerifyConfiguration_REC", &stamp);
        let interface = [
            ("InterfaceIndex_U16", U16, ReadOnly, 1),
            ("InterfaceDescription_VSTR", VisibleString, Const, 0),
            ("InterfaceType_U8", U8, Const, 6),
            ("InterfaceMtu_U16", U16, Const, 1518),
            ("InterfacePhysAddress_OSTR", OctetString, Const, 0),
            ("InterfaceName_VSTR", VisibleString, ReadOnly, 0),
            ("InterfaceOperStatus_U8", U8, ReadOnly, 1),
            ("InterfaceAdminState_U8", U8, ReadWrite, 1),
            ("Valid_BOOL", Bool, ReadWrite, 1),
        ];
        self.add_record(0x1030, "NMT_InterfaceGroup_0h_REC", &interface);
        self.add_variable(0x1300, ("SDO_SequLayerTimeout_U32", U32, ReadWrite, 15_000));
    }

    fn add_channels(&mut self, mappings: u8) {
        let receive = (0..RECEIVE_CHANNELS).map(|channel| (Flow::Receive, channel as u8));
        for (flow, channel) in receive.chain([(Flow::Transmit, 0)]) {
            self.add_channel(flow, channel, mappings);
        }
    }

    pub(crate) fn add_channel(&mut self, flow: Flow, channel: u8, mappings: u8) {
        let way = if flow == Flow::Receive { "Rx" } else { "Tx" };
        let parameters = ["NodeID_U8", "MappingVersion_U8"].map(|name| (name, U8, ReadWrite, 0));
        let name = format!("PDO_{way}CommParam_{channel:02X}h_REC");
        self.add_record(flow.node_address(channel).index, &name, &parameters);
        let count = flow.mapping_address(channel, 0);
        let name = format!("PDO_{way}MappParam_{channel:02X}h_AU64");
        let element = member(count.index, &name, ("ObjectMapping", DataType::U64, ReadWrite, 0));
        self.add_array(&element, mappings, ReadWrite);
        self.set_default(count, &[0]);
    }

    fn add_error_counters(&mut self) {
        let counters = [
            ("CumulativeCnt_U32", U32, ReadWrite, 0),
            ("ThresholdCnt_U32", U32, ReadOnly, 0),
            ("Threshold_U32", U32, ReadWrite, 15),
        ];
        self.add_record(0x1C0B, "DLL_CNLossSoC_REC", &counters);
        self.add_record(0x1C0C, "DLL_CNLossSoA_REC", &counters);
        self.add_record(0x1C0D, "DLL_CNLossPReq_REC", &counters);
        self.add_record(0x1C0F, "DLL_CNCRCError_REC", &counters);
        self.add_variable(0x1C14, ("DLL_CNLossOfSocTolerance_U32", U32, ReadWrite, 100_000));
    }

    fn add_network_settings(&mut self) {
        let ip = [
            ("IfIndex_U16", U16, ReadOnly, 1),
            ("Addr_IPAD", IpAddress, ReadWrite, 0),
            ("NetMask_IPAD", IpAddress, ReadWrite, 0xFFFF_FF00),
            ("ReasmMaxSize_U16", U16, ReadOnly, 1500),
            ("DefaultGateway_IPAD", IpAddress, ReadWrite, 0xC0A8_64FE),
        ];
        self.add_record(0x1E40, "NWL_IpAddrTable_0h_REC", &ip);
        for (index, object, element) in [
            (0x1F81, "NMT_NodeAssignment_AU32", ("NodeAssignment", U32, ReadWrite, 0)),
            (0x1F8D, "NMT_PResPayloadLimitList_AU16", ("PResPayloadLimit", U16, ReadWrite, 36)),
            (0x1F9B, "NMT_MultiplCycleAssign_AU8", ("CycleNo", U8, ReadWrite, 0)),
        ] {
            self.add_array(&member(index, object, element), 254, ReadWrite);
        }
        self.add_variable(0x1F82, ("NMT_FeatureFlags_U32", U32, Const, FEATURES));
        self.add_variable(0x1F83, ("NMT_EPLVersion_U8", U8, Const, 0x20));
        self.add_variable(0x1F8C, ("NMT_CurrNMTState_U8", U8, ReadOnly, 0));
        let id = [("NodeID_U8", U8, ReadOnly, 0), ("NodeIDByHW_BOOL", Bool, ReadOnly, 1)];
        self.add_record(0x1F93, "NMT_EPLNodeID_REC", &id);
        let timing = [
            ("IsochrTxMaxPayload_U16", U16, Const, 1490),
            ("IsochrRxMaxPayload_U16", U16, Const, 1490),
            ("PResMaxLatency_U32", U32, Const, 2000),
            ("PReqActPayloadLimit_U16", U16, ReadWrite, 36),
            ("PResActPayloadLimit_U16", U16, ReadWrite, 36),
            ("ASndMaxLatency_U32", U32, Const, 2000),
            ("MultiplCycleCnt_U8", U8, ReadWrite, 0),
            ("AsyncMTU_U16", U16, ReadWrite, LEAST_MTU.into()),
            ("Prescaler_U16", U16, ReadWrite, 2),
            ("PResMode_U8", U8, ReadOnly, 0),
            ("PResTimeFirst_U32", U32, ReadOnly, 0),
            ("PResTimeSecond_U32", U32, ReadOnly, 0),
            ("SyncMNDelayFirst_U32", U32, ReadOnly, 0),
            ("SyncMNDelaySecond_U32", U32, ReadOnly, 0),
        ];
        self.add_record(0x1F98, "NMT_CycleTiming_REC", &timing);
        self.limit(Address::PREQ_LIMIT, 0, 1490);
        self.limit(Address::PRES_LIMIT, 0, 1490);
        self.limit(Address::ASYNC_MTU, LEAST_MTU, LARGEST_MTU);
        self.limit(Address::PRESCALER, 0, 1000);
        self.add_variable(0x1F99, ("NMT_CNBasicEthernetTimeout_U32", U32, ReadWrite, 5_000_000));
        self.add_text(0x1F9A, "NMT_HostName_VSTR", ReadWrite, "");
        self.add_variable(0x1F9E, ("NMT_ResetCmd_U8", U8, ReadWrite, 0xFF));
    }

    fn add_variable(&mut self, index: u16, (name, data_type, access, default): Member) {
        self.insert(member(index, name, ("", data_type, access, default)));
    }

    fn add_text(&mut self, index: u16, name: &str, access: Access, text: &str) {
        let entry = Entry::new(Address::new(index, 0), name, VisibleString, access);
        self.insert(Entry { capacity: 32, ..entry }.with_default(text.as_bytes()));
    }

    fn add_record(&mut self, index: u16, object: &str, members: &[Member]) {
        let count = ("NumberOfEntries", U8, Const, members.len() as u64);
        for (sub, part) in (0..).zip([count].iter().chain(members)) {
            self.insert(Entry {
                address: Address::new(index, sub),
                ..member(index, object, *part)
            });
        }
    }

    fn add_array(&mut self, element: &Entry, count: u8, count_access: Access) {
        let index = element.address.index;
        self.insert(member(
            index,
            &element.object,
            ("NumberOfEntries", U8, count_access, count.into()),
        ));
        for sub in 1..=count {
            self.insert(Entry { address: Address::new(index, sub), ..element.clone() });
        }
    }

    fn limit(&mut self, address: Address, low: u16, high: u16) {
        if let Ok(entry) = self.entry(address) {
            let limits = Limits { low: Some(Value::U16(low)), high: Some(Value::U16(high)) };
            self.insert(Entry { limits: Some(limits.into()), ..entry.clone() });
        }
    }
}

fn member(index: u16, object: &str, (name, data_type, access, default): Member) -> Entry {
    let entry = Entry::new(Address::new(index, 0), object, data_type, access);
    Entry { name: name.into(), ..entry }
        .with_default(&default.to_le_bytes()[..data_type.size().unwrap_or(0)])
}
