//! Settings of a network card that delay frames. Reading them needs no privilege.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;

const GET_COALESCING: u32 = 0x0e;
const GET_EEE: u32 = 0x44;

/// How long a card holds back an interrupt in the hope of more frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coalescing {
    pub rx_micros: u32,
    pub tx_micros: u32,
    pub adaptive_rx: bool,
    pub adaptive_tx: bool,
}

/// Energy-efficient Ethernet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Eee {
    pub enabled: bool,
    /// Agreed with the other end of the link.
    pub active: bool,
}

pub fn coalescing(interface: &str) -> io::Result<Coalescing> {
    let reply = query(interface, GET_COALESCING)?;
    Ok(Coalescing {
        rx_micros: reply[1],
        tx_micros: reply[5],
        adaptive_rx: reply[10] != 0,
        adaptive_tx: reply[11] != 0,
    })
}

pub fn eee(interface: &str) -> io::Result<Eee> {
    let reply = query(interface, GET_EEE)?;
    Ok(Eee { active: reply[4] != 0, enabled: reply[5] != 0 })
}

/// `struct ethtool_coalesce` is 23 words and `struct ethtool_eee` is 10; the command comes first.
fn query(interface: &str, command: u32) -> io::Result<[u32; 23]> {
    let mut ifr_name = [0; libc::IFNAMSIZ];
    if interface.len() >= ifr_name.len() || interface.contains('\0') {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not the name of an interface"));
    }
    for (slot, byte) in ifr_name.iter_mut().zip(interface.bytes()) {
        *slot = byte as libc::c_char;
    }
    let mut words = [0; 23];
    words[0] = command;
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request = libc::ifreq { ifr_name, ..unsafe { std::mem::zeroed() } };
    request.ifr_ifru.ifru_data = words.as_mut_ptr().cast();
    // A socket of any family carries device requests.
    let socket = UnixDatagram::unbound()?;
    // SAFETY: `request` and `words` outlive the call, and `words` holds either command's reply.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_tells_an_absent_card_from_one_without_the_setting() {
        assert_eq!(coalescing("no-such-card").unwrap_err().raw_os_error(), Some(libc::ENODEV));
        assert_eq!(eee("lo").unwrap_err().raw_os_error(), Some(libc::EOPNOTSUPP));
        assert_eq!(eee("a-name-that-is-too-long").unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}
