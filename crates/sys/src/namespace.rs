//! Private network namespaces, entered by a child process that makes sockets for us.
//!
//! A socket belongs for life to the namespace in which it was made. So the caller never changes
//! its own namespaces, and keeps the real-time privileges that a user namespace would take away.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, SendFlags, SocketFlags, SocketType};
use rustix::process::{Pid, Resource, WaitOptions};
use rustix::thread::LinkNameSpaceType;
use tactum_core::sync::lock;

use crate::socket::SocketKind;
use crate::{checked, handover};

/// Which namespace, then the three numbers of a [`SocketKind`].
type Request = [[u8; 4]; 4];
/// Asks for a TAP descriptor in place of a socket.
const TAP: SocketKind = SocketKind::new(i32::MIN, 0, 0);

/// Two empty network namespaces. They last until this value and every socket in them are gone.
#[derive(Debug)]
pub struct NamespacePair {
    handles: [OwnedFd; 2],
    factory: Factory,
}

impl NamespacePair {
    /// Uses a user namespace only if the caller may not make network namespaces without one.
    ///
    /// This forks, after which the first write to each page faults: call it before memory is
    /// locked and touched for a real-time thread.
    pub fn create() -> io::Result<Self> {
        let (ours, theirs) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        // SAFETY: the child makes only async-signal-safe calls, and never returns from here.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            0 => run_factory(theirs.as_fd()),
            child => Pid::from_raw(child),
        };
        drop(theirs);
        let handles = [receive(ours.as_fd()), receive(ours.as_fd())];
        let factory = Factory { channel: Mutex::new(ours), child };
        let [first, second] = handles;
        Ok(Self { handles: [first?, second?], factory })
    }

    /// Names namespace 0 or 1 to the kernel, as `setns` and netlink expect it.
    pub fn handle(&self, which: usize) -> BorrowedFd<'_> {
        self.handles[which].as_fd()
    }

    /// A new socket in namespace 0 or 1.
    pub fn socket(&self, which: usize, kind: SocketKind) -> io::Result<OwnedFd> {
        let request: Request =
            [which as i32, kind.domain, kind.style, kind.protocol].map(i32::to_ne_bytes);
        let channel = lock(&self.factory.channel);
        retry_on_intr(|| net::send(&*channel, request.as_flattened(), SendFlags::NOSIGNAL))?;
        receive(channel.as_fd())
    }

    /// [`tap::open`](crate::tap::open) in namespace 0 or 1.
    pub fn open_tap(&self, which: usize) -> io::Result<OwnedFd> {
        self.socket(which, TAP)
    }
}

/// The child. It ends when its channel closes, which also happens if we are killed.
#[derive(Debug)]
struct Factory {
    channel: Mutex<OwnedFd>,
    child: Option<Pid>,
}

impl Drop for Factory {
    fn drop(&mut self) {
        let channel = lock(&self.channel);
        if net::shutdown(&*channel, net::Shutdown::Both).is_ok() {
            let _ = retry_on_intr(|| rustix::process::waitpid(self.child, WaitOptions::empty()));
        }
    }
}

/// Another thread may have held any lock at the fork, so nothing from here on allocates.
fn run_factory(channel: BorrowedFd) -> ! {
    block_signals();
    close_all_but(channel);
    let _ = rustix::thread::set_name(c"tactum-wire");
    if let Err(error) = serve(channel) {
        let _ = send(channel, Err(&error));
    }
    // SAFETY: `_exit` runs none of the parent's clean-up.
    unsafe { libc::_exit(0) }
}

fn serve(channel: BorrowedFd) -> io::Result<()> {
    let first = enter_new_network().or_else(|error| {
        if error.kind() != io::ErrorKind::PermissionDenied {
            return Err(error);
        }
        unshare(libc::CLONE_NEWUSER)?;
        enter_new_network()
    })?;
    let handles = [first, enter_new_network()?];
    for handle in &handles {
        send(channel, Ok(handle))?;
    }
    loop {
        let mut request = Request::default();
        if rustix::io::read(channel, request.as_flattened_mut())? != size_of::<Request>() {
            return Ok(());
        }
        let [which, domain, style, protocol] = request.map(i32::from_ne_bytes);
        let open = || {
            let handle = handles.get(which as usize).ok_or(Errno::INVAL)?.as_fd();
            rustix::thread::move_into_link_name_space(handle, Some(LinkNameSpaceType::Network))?;
            match SocketKind::new(domain, style, protocol) {
                TAP => crate::tap::open(),
                kind => kind.open(),
            }
        };
        send(channel, open().as_ref())?;
    }
}

fn enter_new_network() -> io::Result<OwnedFd> {
    unshare(libc::CLONE_NEWNET)?;
    Ok(rustix::fs::open(c"/proc/self/ns/net", OFlags::RDONLY, Mode::empty())?)
}

fn unshare(flags: i32) -> io::Result<()> {
    // SAFETY: only namespaces are unshared, never the descriptor table.
    checked(unsafe { libc::unshare(flags) }).map(drop)
}

/// Ctrl-C must neither run the parent's handlers here nor end us before the parent is done.
fn block_signals() {
    let mut all = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises the set before `sigprocmask` reads it.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, all.as_ptr(), std::ptr::null_mut());
    }
}

/// An inherited copy would keep the parent's pipes, ports and locks open after it closed them.
fn close_all_but(keep: BorrowedFd) {
    let keep = keep.as_raw_fd() as u32;
    for range in [0..keep, keep + 1..u32::MAX].into_iter().filter(|range| !range.is_empty()) {
        // SAFETY: the values that own these descriptors are never used or dropped in this process.
        if unsafe { libc::syscall(libc::SYS_close_range, range.start, range.end - 1, 0) } == 0 {
            continue;
        }
        // Before Linux 5.9.
        let limit = rustix::process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        for descriptor in range.start..range.end.min(limit.min(1 << 20) as u32) {
            // SAFETY: as above.
            unsafe { libc::close(descriptor as i32) };
        }
    }
}

/// An answer is an error number, or zero with a descriptor.
fn send(channel: BorrowedFd, answer: Result<&OwnedFd, &io::Error>) -> io::Result<()> {
    let number = answer.err().map_or(0, |error| error.raw_os_error().unwrap_or(libc::EIO));
    handover::send(channel, &number.to_ne_bytes(), answer.ok().map(AsFd::as_fd))
}

fn receive(channel: BorrowedFd) -> io::Result<OwnedFd> {
    let mut number = [0; 4];
    let (length, descriptor) = handover::receive(channel, &mut number)?;
    descriptor.ok_or_else(|| match (length, i32::from_ne_bytes(number)) {
        (0, _) => io::Error::other("the process that holds the namespaces was killed"),
        // The kernel drops a descriptor for which we have no room.
        (_, 0) => Errno::MFILE.into(),
        (_, number) => io::Error::from_raw_os_error(number),
    })
}
