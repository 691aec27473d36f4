//! The character devices behind pins: the parallel port's ioctls and UIO's registers.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{Access, Mode, OFlags};
use rustix::ioctl::{Opcode, opcode};

use crate::checked;
use crate::mapping::Mapping;

/// Reading from it never blocks.
pub fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Whether the permissions allow [`open`], which some drivers act on.
pub fn may_open(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, Access::READ_OK | Access::WRITE_OK)?)
}

pub fn never_block(file: &File) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(file, true)?)
}

/// Whether the driver says that it has no such device or function.
pub fn is_lacking(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENXIO | libc::ENODEV | libc::ENOSYS))
}

/// An open `/dev/parportN`.
#[derive(Clone, Copy)]
pub struct ParallelPort<'a>(pub &'a File);

impl ParallelPort<'_> {
    /// Exclusively, since a shared claim would wait for ever for the present holder. If there is
    /// one, the error [is lacking](is_lacking).
    pub fn claim(self) -> io::Result<()> {
        self.call(opcode::none(b'p', 0x8f), ())?;
        self.call(opcode::none(b'p', 0x8b), ())
    }

    pub fn data(self) -> io::Result<u8> {
        self.call(opcode::read::<u8>(b'p', 0x85), 0u8)
    }

    pub fn set_data(self, bits: u8) -> io::Result<()> {
        self.call(opcode::write::<u8>(b'p', 0x86), bits).map(drop)
    }

    pub fn status(self) -> io::Result<u8> {
        self.call(opcode::read::<u8>(b'p', 0x81), 0u8)
    }

    /// Changes only the bits in `mask`.
    pub fn set_control(self, mask: u8, bits: u8) -> io::Result<()> {
        self.call(opcode::write::<[u8; 2]>(b'p', 0x8e), [mask, bits]).map(drop)
    }

    /// How many there were since the last call.
    pub fn take_interrupts(self) -> io::Result<u32> {
        self.call(opcode::read::<u32>(b'p', 0x93), 0u32)
    }

    fn call<T>(self, request: Opcode, mut argument: T) -> io::Result<T> {
        // SAFETY: each request above encodes the size of its argument, which is plain integers
        // and outlives the call.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), request as _, &raw mut argument) })?;
        Ok(argument)
    }
}

/// One 32-bit register of a UIO device.
pub struct Register {
    mapping: Mapping,
    offset: usize,
}

impl Register {
    /// `offset` counts from the first page of the device's memory map number `map`.
    pub fn map(device: &File, map: u32, offset: u32) -> io::Result<Self> {
        if !offset.is_multiple_of(4) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let (page, offset) = (rustix::param::page_size(), offset as usize);
        let len = offset.checked_add(4).ok_or(io::ErrorKind::InvalidInput)?;
        let mapping = Mapping::of_file(device, u64::from(map) * page as u64, len)?;
        Ok(Self { mapping, offset })
    }

    #[inline]
    pub fn read(&self) -> u32 {
        // SAFETY: the register is aligned and mapped, and no reference to it exists.
        unsafe { self.mapping.at::<u32>(self.offset).read_volatile() }
    }

    #[inline]
    pub fn write(&mut self, value: u32) {
        // SAFETY: as in `read`.
        unsafe { self.mapping.at::<u32>(self.offset).write_volatile(value) }
    }
}
