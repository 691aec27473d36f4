//! Interrupts and registers of devices that are driven from user space.

mod share;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tactum_sys::pins::{self, Register};

use self::share::Share;
use crate::failsafe::Action;
use crate::name::{Ack, bad, number};
use crate::{
    Device, DigitalInput, DigitalOutput, Error, ErrorKind, Event, Failsafe, Interrupts, Name,
    Point, files, unless_empty,
};

const CLASS: &str = "sys/class/uio";
/// It masks the interrupt in the PCI command register, and leaves unmasking to its user.
const GENERIC_PCI: &str = "uio_pci_generic";
const COMMAND_HIGH_BYTE: u64 = 5;
const INTX_DISABLE: u8 = 1 << 2;

struct Found {
    node: PathBuf,
    attributes: PathBuf,
}

impl Found {
    fn called(root: &Path, device: &str) -> Result<Self, Error> {
        let entry = files::find(&root.join(CLASS), "uio", device, "UIO device")?;
        Ok(Self { node: root.join("dev").join(&entry), attributes: root.join(CLASS).join(entry) })
    }

    fn attribute(&self, name: &str) -> Option<String> {
        files::attribute(self.attributes.join(name))
    }

    fn of_map(&self, map: u32, name: &str) -> Option<u32> {
        number(&self.attribute(&format!("maps/map{map}/{name}"))?)
    }

    fn irq(&self) -> Option<u32> {
        self.attribute("device/irq")?.parse().ok().filter(|irq| *irq != 0)
    }

    /// The register, and its offset from the first page of its map.
    fn register(&self, file: &File, map: u32, offset: u32) -> Result<(Register, u32), Error> {
        let size = self.of_map(map, "size").unwrap_or(0);
        let offset = offset.saturating_add(self.of_map(map, "offset").unwrap_or(0));
        if offset.saturating_add(4) > size {
            let cause = format!("memory map {map} has {size:#x} bytes, and no register there");
            return Err(ErrorKind::Absent.because(cause, "check the offset, and `+map=N`"));
        }
        let register = Register::map(file, map, offset);
        Ok((register.map_err(|error| Error::refused("to map its registers", error))?, offset))
    }
}

/// Without a mask, the whole register is 1 or 0 and is never read.
#[inline]
pub(crate) fn set(register: &mut Register, mask: Option<u32>, high: bool) {
    register.write(match mask {
        Some(mask) if high => register.read() | mask,
        Some(mask) => register.read() & !mask,
        None => high.into(),
    });
}

/// A register, or some of its bits, as a pin.
struct Bits {
    node: PathBuf,
    file: File,
    register: Register,
    map: u32,
    offset: u32,
    mask: Option<u32>,
    high_when_active: bool,
}

impl Bits {
    fn open(root: &Path, name: &Name, device: &str, offset: Option<u32>) -> Result<Self, Error> {
        name.allow("a register", &["active-low", "map", "mask"])?;
        let offset =
            offset.ok_or_else(|| bad("it names no register", "write it like `uio0:0x60`"))?;
        let found = Found::called(root, device)?;
        let (file, map, mask) = (files::open(&found.node)?, name.options.map, name.options.mask);
        let (register, offset) = found.register(&file, map, offset)?;
        let high_when_active = name.high_when(true);
        Ok(Self { node: found.node, file, register, map, offset, mask, high_when_active })
    }
}

pub(crate) fn input(
    root: &Path,
    name: &Name,
    device: &str,
    offset: Option<u32>,
) -> Result<Box<dyn DigitalInput>, Error> {
    Ok(Box::new(Bits::open(root, name, device, offset)?))
}

impl DigitalInput for Bits {
    fn is_active(&mut self) -> io::Result<bool> {
        Ok((self.register.read() & self.mask.unwrap_or(u32::MAX) != 0) == self.high_when_active)
    }
}

struct Output {
    bits: Bits,
    share: Share,
    safe: bool,
}

pub(crate) fn output(
    root: &Path,
    name: &Name,
    device: &str,
    offset: Option<u32>,
    safe: bool,
) -> Result<Box<dyn DigitalOutput>, Error> {
    let bits = Bits::open(root, name, device, offset)?;
    let share = Share::take(&bits.node, bits.map, bits.offset, bits.mask.unwrap_or(u32::MAX))?;
    let mut output = Output { bits, share, safe };
    output.set(safe).map_err(|error| Error::refused("the register", error))?;
    Ok(Box::new(output))
}

impl DigitalOutput for Output {
    fn set(&mut self, active: bool) -> io::Result<()> {
        let (register, high) = (&mut self.bits.register, active == self.bits.high_when_active);
        match self.bits.mask {
            Some(_) => self.share.set(register, high),
            None => set(register, None, high),
        }
        Ok(())
    }

    fn failsafe(&self) -> io::Result<Option<Failsafe>> {
        let Bits { map, offset, mask, high_when_active, .. } = self.bits;
        let high = self.safe == high_when_active;
        Failsafe::of(&self.bits.file, Action::Register { map, offset, mask, high })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = self.set(self.safe);
    }
}

enum Unmask {
    ByWriting,
    /// The device's configuration space, and the byte to write there.
    OnPci(File, u8),
    NotNeeded,
}

struct Source {
    file: File,
    ack: Option<(Register, Option<u32>)>,
    unmask: Unmask,
    irq: Option<u32>,
    count: u32,
    pending: bool,
}

pub(crate) fn interrupts(
    root: &Path,
    name: &Name,
    device: &str,
) -> Result<Box<dyn Interrupts>, Error> {
    name.allow("a UIO interrupt", &["ack", "map"])?;
    let found = Found::called(root, device)?;
    let file = files::open_alone(&found.node)?;
    let on_pci = found.attribute("name").as_deref() == Some(GENERIC_PCI);
    let ack = match name.options.ack {
        Some(Ack::Write { register, value }) => {
            Some((found.register(&file, name.options.map, register)?.0, value))
        }
        None if on_pci => {
            return Err(ErrorKind::Unable.because(
                "a PCI device goes on interrupting until it is acknowledged",
                "add `+ack=REGISTER:VALUE` from its data sheet, or `+ack=none`",
            ));
        }
        _ => None,
    };
    let unmask = if on_pci {
        let (config, mut byte) = (files::open(&found.attributes.join("device/config"))?, [0]);
        let read = config.read_exact_at(&mut byte, COMMAND_HIGH_BYTE);
        read.map_err(|error| Error::refused("its configuration space", error))?;
        Unmask::OnPci(config, byte[0] & !INTX_DISABLE)
    } else {
        Unmask::ByWriting
    };
    let count = found.attribute("event").and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut source = Source { file, ack, unmask, irq: found.irq(), count, pending: true };
    // A device without an interrupt refuses both the unmasking and the read.
    source
        .next()
        .and_then(|_| source.rearm())
        .map_err(|error| Error::refused("interrupts", error))?;
    Ok(Box::new(source))
}

impl Interrupts for Source {
    fn next(&mut self) -> io::Result<Option<Event>> {
        self.rearm()?;
        let mut count = [0; 4];
        if unless_empty(self.file.read(&mut count))?.is_none() {
            return Ok(None);
        }
        let count = u32::from_ne_bytes(count);
        let lost = count.wrapping_sub(self.count).saturating_sub(1).into();
        (self.count, self.pending) = (count, true);
        Ok(Some(Event { at: None, active: true, lost }))
    }

    fn rearm(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.pending) {
            return Ok(());
        }
        if let Some((register, value)) = &mut self.ack {
            register.write(value.unwrap_or_else(|| register.read()));
        }
        match &self.unmask {
            Unmask::OnPci(config, byte) => config.write_all_at(&[*byte], COMMAND_HIGH_BYTE),
            Unmask::NotNeeded => Ok(()),
            Unmask::ByWriting => match self.file.write_all(&1u32.to_ne_bytes()) {
                Err(error) if pins::is_lacking(&error) => {
                    self.unmask = Unmask::NotNeeded;
                    Ok(())
                }
                written => written,
            },
        }
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    fn irq(&self) -> Option<u32> {
        self.irq
    }
}

pub(crate) fn list(root: &Path) -> Vec<Device> {
    let device = |name: String| {
        let found = Found::called(root, &name).ok()?;
        let label = found.attribute("name").unwrap_or_default();
        let alias = Found::called(root, &label).is_ok().then(|| format!("uio:{label}"));
        let interrupt = Point {
            name: name.clone(),
            alias,
            uses: vec!["interrupt"],
            holder: files::holder_of(&found.node),
            detail: if label == GENERIC_PCI { "needs +ack=REGISTER:VALUE" } else { "" }.into(),
        };
        let registers = (0..).map_while(|map| {
            let last = found.of_map(map, "size")?.saturating_sub(4);
            let option = if map == 0 { String::new() } else { format!("+map={map}") };
            Some(Point {
                name: format!("{name}:0x0{option}"),
                uses: vec!["output", "input"],
                detail: format!("and the other registers up to {last:#x}"),
                ..Point::default()
            })
        });
        Some(Device {
            kind: "uio",
            description: found.irq().map_or(label.clone(), |irq| format!("{label}, IRQ {irq}")),
            // Closing it would stop the DMA of a PCI device that another program is using.
            problem: pins::may_open(&found.node).err().map(|e| files::explain(&found.node, e)),
            points: [interrupt].into_iter().chain(registers).collect(),
            name,
        })
    };
    files::numbered(&root.join(CLASS), "uio").into_iter().filter_map(device).collect()
}
