//! Making an output safe from another process.
//!
//! The kernel promises nothing about a pin whose owner has died: most chips keep the level, and
//! some let the pin float. Nor can a second process take a pin from an owner that hangs. So the
//! owner hands out a copy of its descriptor beforehand, which also keeps the pin reserved.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};

use tactum_sys::handover;
use tactum_sys::pins::{ParallelPort, Register};

use crate::{gpio, iio, uio};

/// An output's descriptor, and what to write to it. The output stays taken while this exists.
pub struct Failsafe {
    file: File,
    action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Line { active: bool },
    DataPins { mask: u8, bits: u8 },
    ControlPins { mask: u8, bits: u8 },
    Register { map: u32, offset: u32, mask: Option<u32>, high: bool },
    Converter { raw: i64 },
}

type Message = [[u8; 8]; 5];

impl Failsafe {
    pub(crate) fn of(file: &File, action: Action) -> io::Result<Option<Self>> {
        Ok(Some(Self { file: file.try_clone()?, action }))
    }

    pub fn apply(&self) -> io::Result<()> {
        let port = ParallelPort(&self.file);
        match self.action {
            Action::Line { active } => gpio::set(&self.file, active),
            Action::DataPins { mask, bits } => port.set_data(port.data()? & !mask | bits),
            Action::ControlPins { mask, bits } => port.set_control(mask, bits),
            Action::Register { map, offset, mask, high } => {
                uio::set(&mut Register::map(&self.file, map, offset)?, mask, high);
                Ok(())
            }
            Action::Converter { raw } => iio::write_raw(&self.file, raw),
        }
    }

    pub fn send(&self, channel: &UnixStream) -> io::Result<()> {
        let words: [i64; 5] = match self.action {
            Action::Line { active } => [1, active.into(), 0, 0, 0],
            Action::DataPins { mask, bits } => [2, mask.into(), bits.into(), 0, 0],
            Action::ControlPins { mask, bits } => [3, mask.into(), bits.into(), 0, 0],
            Action::Register { map, offset, mask, high } => {
                [4, map.into(), offset.into(), mask.unwrap_or(0).into(), high.into()]
            }
            Action::Converter { raw } => [5, raw, 0, 0, 0],
        };
        let message: Message = words.map(i64::to_ne_bytes);
        handover::send(channel.as_fd(), message.as_flattened(), Some(self.file.as_fd()))
    }

    /// Waits for one that was sent. `None` once the other end has gone.
    pub fn receive(channel: &UnixStream) -> io::Result<Option<Self>> {
        let mut message = Message::default();
        let file = match handover::receive(channel.as_fd(), message.as_flattened_mut())? {
            (0, _) => return Ok(None),
            (length, Some(descriptor)) if length == size_of::<Message>() => descriptor.into(),
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        let action = match message.map(i64::from_ne_bytes) {
            [1, active, ..] => Action::Line { active: active != 0 },
            [2, mask, bits, ..] => Action::DataPins { mask: mask as u8, bits: bits as u8 },
            [3, mask, bits, ..] => Action::ControlPins { mask: mask as u8, bits: bits as u8 },
            [4, map, offset, mask, high] => Action::Register {
                map: map as u32,
                offset: offset as u32,
                mask: (mask != 0).then_some(mask as u32),
                high: high != 0,
            },
            [5, raw, ..] => Action::Converter { raw },
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        Ok(Some(Self { file, action }))
    }
}

/// The program's `main` must call [`guardian_main`] if this is its first argument.
pub const GUARDIAN_ARGUMENT: &str = "__guard-outputs";

/// A child process that makes outputs safe when this value is dropped or this process dies.
pub struct Guardian {
    channel: UnixStream,
    child: Child,
}

impl Guardian {
    /// Returns once the child holds them all. It cannot tell that this process is suspended, so
    /// from here on Ctrl-Z asks it to end.
    pub fn start(failsafes: impl IntoIterator<Item = Failsafe>) -> io::Result<Self> {
        tactum_sys::signal::end_instead_of_suspending()?;
        let (channel, theirs) = UnixStream::pair()?;
        let child = Command::new("/proc/self/exe")
            .arg0("tactum")
            .arg(GUARDIAN_ARGUMENT)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            // What kills a shell's job must spare it.
            .process_group(0)
            .spawn()?;
        let mut guardian = Self { channel, child };
        for failsafe in failsafes {
            failsafe.send(&guardian.channel)?;
            guardian.channel.read_exact(&mut [0])?;
        }
        Ok(guardian)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        let _ = self.channel.shutdown(Shutdown::Write);
        let _ = self.child.wait();
    }
}

pub fn guardian_main() -> ExitCode {
    // A service manager signals all processes at once, and this one must be the last to go.
    tactum_sys::signal::block_in_this_thread();
    let _ = tactum_sys::process::set_task_name("tactum-guard");
    let Ok(channel) = io::stdin().as_fd().try_clone_to_owned() else { return ExitCode::FAILURE };
    let (mut channel, mut failsafes) = (UnixStream::from(channel), Vec::new());
    while let Ok(Some(failsafe)) = Failsafe::receive(&channel) {
        failsafes.push(failsafe);
        let _ = channel.write_all(&[1]);
    }
    let errors: Vec<_> = failsafes.iter().filter_map(|failsafe| failsafe.apply().err()).collect();
    for error in &errors {
        let _ = writeln!(io::stderr(), "error: an output could not be made safe: {error}");
    }
    if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
