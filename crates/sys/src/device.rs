//! What the kernel knows about a network interface, in any namespace.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use tactum_core::ethernet::MacAddress;

use crate::card::Block;
use crate::checked;

const ETHTOOL_GSET: u32 = 0x01;
const ETHTOOL_GDRVINFO: u32 = 0x03;
const ETHTOOL_GET_TS_INFO: u32 = 0x41;
const ETH_FLAG_RXVLAN: u32 = 1 << 8;

/// Room for the longest structure that is exchanged with a driver, which is `ethtool_drvinfo`.
pub type Words = [u32; 49];

/// Which timestamps a driver can take. The kernel stamps received frames for every driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timestamping {
    pub kernel_transmit: bool,
    pub hardware_transmit: bool,
    pub hardware_receive: bool,
    /// The N of the card's clock, `/dev/ptpN`.
    pub clock: Option<u32>,
}

#[derive(Debug)]
pub struct Device {
    socket: OwnedFd,
    name: [libc::c_char; libc::IFNAMSIZ],
}

impl Device {
    /// `socket` is of any family, and selects the namespace in which `name` is looked up.
    pub fn new(socket: OwnedFd, name: &str) -> io::Result<Self> {
        // The kernel would cut a long name short, and one with a colon at the colon.
        if name.len() >= libc::IFNAMSIZ || name.contains(['\0', ':']) {
            return Err(io::Error::from_raw_os_error(libc::ENODEV));
        }
        let byte = |index| name.as_bytes().get(index).map_or(0, |&byte| byte as libc::c_char);
        Ok(Self { socket, name: std::array::from_fn(byte) })
    }

    pub fn index(&self) -> io::Result<u32> {
        self.read(libc::SIOCGIFINDEX).map(u32::from_ne_bytes)
    }

    pub fn mtu(&self) -> io::Result<u32> {
        self.read(libc::SIOCGIFMTU).map(u32::from_ne_bytes)
    }

    /// `None` if the interface does not carry Ethernet frames.
    pub fn mac(&self) -> io::Result<Option<MacAddress>> {
        let [low, high, mac @ ..]: [u8; 8] = self.read(libc::SIOCGIFHWADDR)?;
        let kind = u16::from_ne_bytes([low, high]);
        Ok([libc::ARPHRD_ETHER, libc::ARPHRD_LOOPBACK].contains(&kind).then_some(MacAddress(mac)))
    }

    /// Up, and with a carrier. It does not wait for the kernel's network lock.
    pub fn is_running(&self) -> io::Result<bool> {
        Ok(self.flags()? & libc::IFF_RUNNING as u16 != 0)
    }

    pub fn set_up(&self, up: bool) -> io::Result<()> {
        let mut request = self.request();
        let others = self.flags()? & !(libc::IFF_UP as u16);
        request.ifr_ifru.ifru_flags = (others | if up { libc::IFF_UP as u16 } else { 0 }) as _;
        self.call(libc::SIOCSIFFLAGS, &mut request)
    }

    /// In Mbit/s, if the driver knows it.
    pub fn speed(&self) -> io::Result<Option<u32>> {
        let reply = self.ethtool(ETHTOOL_GSET)?;
        let half = |word: u32| {
            let [first, second, ..] = word.to_ne_bytes();
            u32::from(u16::from_ne_bytes([first, second]))
        };
        // Some drivers say "unknown" in the lower half only.
        let unknown = [0, u16::MAX.into(), u32::MAX];
        Ok(Some(half(reply[7]) << 16 | half(reply[3])).filter(|speed| !unknown.contains(speed)))
    }

    pub fn driver(&self) -> io::Result<String> {
        let reply = self.ethtool(ETHTOOL_GDRVINFO)?;
        let name = reply[1..9].iter().flat_map(|word| word.to_ne_bytes());
        Ok(name.take_while(|&byte| byte != 0).map(char::from).collect())
    }

    pub fn strips_vlan_tags(&self) -> io::Result<bool> {
        Ok(self.block(Block::Flags)?[1] & ETH_FLAG_RXVLAN != 0)
    }

    pub fn timestamping(&self) -> io::Result<Timestamping> {
        let [_, abilities, clock, ..] = self.ethtool(ETHTOOL_GET_TS_INFO)?;
        Ok(Timestamping {
            kernel_transmit: abilities & libc::SOF_TIMESTAMPING_TX_SOFTWARE != 0,
            hardware_transmit: abilities & libc::SOF_TIMESTAMPING_TX_HARDWARE != 0,
            hardware_receive: abilities & libc::SOF_TIMESTAMPING_RX_HARDWARE != 0,
            clock: (clock != u32::MAX).then_some(clock),
        })
    }

    /// Whether the card is set to stamp the outgoing frames that ask for it.
    pub fn card_stamps_transmit(&self) -> io::Result<bool> {
        Ok(self.exchange(libc::SIOCGHWTSTAMP, &[])?[1] != libc::HWTSTAMP_TX_OFF)
    }

    fn flags(&self) -> io::Result<u16> {
        self.read(libc::SIOCGIFFLAGS).map(u16::from_ne_bytes)
    }

    fn ethtool(&self, command: u32) -> io::Result<Words> {
        self.exchange(libc::SIOCETHTOOL, &[command])
    }

    pub(crate) fn exchange(&self, command: libc::c_ulong, start: &[u32]) -> io::Result<Words> {
        let mut words: Words = [0; _];
        words[..start.len()].copy_from_slice(start);
        let mut request = self.request();
        request.ifr_ifru.ifru_data = words.as_mut_ptr().cast();
        self.call(command, &mut request).map(|()| words)
    }

    fn read<const N: usize>(&self, command: libc::c_ulong) -> io::Result<[u8; N]> {
        const { assert!(N <= size_of::<libc::sockaddr>()) };
        let mut request = self.request();
        self.call(command, &mut request)?;
        // SAFETY: the union is at least as long as an address, and wholly initialised.
        Ok(unsafe { (&raw const request.ifr_ifru).cast::<[u8; N]>().read() })
    }

    fn request(&self) -> libc::ifreq {
        // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
        libc::ifreq { ifr_name: self.name, ..unsafe { std::mem::zeroed() } }
    }

    fn call(&self, command: libc::c_ulong, request: &mut libc::ifreq) -> io::Result<()> {
        // SAFETY: every command of this module takes an `ifreq`, whose data outlive the call.
        checked(unsafe { libc::ioctl(self.socket.as_raw_fd(), command as _, &raw mut *request) })
            .map(drop)
    }
}
