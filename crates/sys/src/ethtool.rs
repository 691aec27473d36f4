//! Settings of a network card that delay frames. Reading them needs no privilege.

use std::io;
use std::os::unix::net::UnixDatagram;

use crate::card::Block;
use crate::device::{Device, Words};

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
    let reply = query(interface, Block::Coalescing)?;
    Ok(Coalescing {
        rx_micros: reply[1],
        tx_micros: reply[5],
        adaptive_rx: reply[10] != 0,
        adaptive_tx: reply[11] != 0,
    })
}

pub fn eee(interface: &str) -> io::Result<Eee> {
    let reply = query(interface, Block::Eee)?;
    Ok(Eee { active: reply[4] != 0, enabled: reply[5] != 0 })
}

fn query(interface: &str, block: Block) -> io::Result<Words> {
    Device::new(UnixDatagram::unbound()?.into(), interface)?.block(block)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_tells_an_absent_card_from_one_without_the_setting() {
        assert_eq!(coalescing("no-such-card").unwrap_err().raw_os_error(), Some(libc::ENODEV));
        assert_eq!(eee("lo").unwrap_err().raw_os_error(), Some(libc::EOPNOTSUPP));
        assert_eq!(eee("a-name-that-is-too-long").unwrap_err().raw_os_error(), Some(libc::ENODEV));
    }
}
