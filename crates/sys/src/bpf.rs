//! Loading an XDP program and its map of sockets. The layouts are those of `linux/bpf.h`.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::checked;

const MAP_CREATE: u32 = 0;
const MAP_UPDATE_ELEM: u32 = 2;
const PROG_LOAD: u32 = 5;
const LINK_CREATE: u32 = 28;
const MAP_TYPE_XSKMAP: u32 = 17;
const PROG_TYPE_XDP: u32 = 6;
const ATTACH_XDP: u32 = 37;
const XDP_FLAGS_SKB_MODE: u32 = 2;
const XDP_FLAGS_DRV_MODE: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Instruction {
    code: u8,
    registers: u8,
    pub offset: i16,
    immediate: i32,
}

impl Instruction {
    pub const fn new(code: u8, destination: u8, source: u8, offset: i16, immediate: i32) -> Self {
        let registers = if cfg!(target_endian = "little") {
            source << 4 | destination
        } else {
            destination << 4 | source
        };
        Self { code, registers, offset, immediate }
    }
}

/// An XSKMAP: the AF_XDP socket of each receive queue.
#[derive(Debug)]
pub struct SocketMap(OwnedFd);

impl SocketMap {
    pub fn new(queues: u32) -> io::Result<Self> {
        // Until then the maps and programs of all a user's processes, root's too, count as locked.
        if !crate::xdp::kernel_is_at_least(5, 11) {
            let _ = setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None });
        }
        // SAFETY: the attributes hold no pointers, and the command returns a descriptor.
        unsafe { create(MAP_CREATE, &[MAP_TYPE_XSKMAP, 4, 4, queues]) }.map(Self)
    }

    /// The entry goes away when the socket is closed.
    pub fn insert(&self, queue: u32, socket: impl AsFd) -> io::Result<()> {
        #[repr(C)]
        struct Update([u32; 2], u64, u64);
        let socket = socket.as_fd().as_raw_fd();
        let update = Update([self.0.as_raw_fd() as u32, 0], address(&queue), address(&socket));
        // SAFETY: key and value are four bytes each, as the map declares, and outlive the call.
        unsafe { bpf(MAP_UPDATE_ELEM, &update) }.map(drop)
    }
}

impl AsFd for SocketMap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn load_xdp(program: &[Instruction]) -> io::Result<OwnedFd> {
    #[repr(C)]
    struct Load {
        kind: u32,
        count: u32,
        instructions: u64,
        license: u64,
        log_level: u32,
        log_len: u32,
        log: u64,
        version_and_flags: [u32; 2],
        name: [u8; 16],
    }
    let load = Load {
        kind: PROG_TYPE_XDP,
        count: program.len() as u32,
        instructions: address(program),
        license: address(c"MIT OR Apache-2.0"),
        log_level: 0,
        log_len: 0,
        log: 0,
        version_and_flags: [0; 2],
        name: *b"tactum_filter\0\0\0",
    };
    // SAFETY: both pointers outlive the call, and the command returns a descriptor.
    let error = match unsafe { create(PROG_LOAD, &load) } {
        Ok(program) => return Ok(program),
        Err(error) => error,
    };
    let mut log = vec![0u8; 1 << 16];
    let (log_len, start) = (log.len() as u32, log.as_mut_ptr().expose_provenance() as u64);
    // SAFETY: as above, and the kernel writes at most `log_len` bytes to `log`.
    drop(unsafe { create(PROG_LOAD, &Load { log_level: 1, log_len, log: start, ..load }) });
    // The verifier ends with its objection and a line of statistics.
    Err(match String::from_utf8_lossy(&log).trim_end_matches('\0').lines().nth_back(1) {
        // The program is sound, but this kernel takes it only from those with CAP_PERFMON.
        Some(objection) if objection.contains("prohibited") => error,
        Some(objection) => io::Error::other(format!("the kernel's verifier says: {objection}")),
        None => error,
    })
}

/// The program stays attached as long as the returned link is open, so never beyond the process.
pub fn attach_xdp(
    program: BorrowedFd<'_>,
    namespace: Option<BorrowedFd<'_>>,
    index: u32,
    generic: bool,
) -> io::Result<OwnedFd> {
    let attach = || {
        if let Some(namespace) = namespace {
            move_into_link_name_space(namespace, Some(LinkNameSpaceType::Network))?;
        }
        let mode = if generic { XDP_FLAGS_SKB_MODE } else { XDP_FLAGS_DRV_MODE };
        // SAFETY: the attributes hold no pointers, and the command returns a descriptor.
        unsafe { create(LINK_CREATE, &[program.as_raw_fd() as u32, index, ATTACH_XDP, mode]) }
    };
    // The index counts in the calling thread's namespace, and no lasting thread may change that.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(1 << 16).spawn_scoped(scope, attach)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn address<T: ?Sized>(value: &T) -> u64 {
    std::ptr::from_ref(value).expose_provenance() as u64
}

/// # Safety
/// As for [`bpf`], and the command must return a new descriptor.
unsafe fn create<T>(command: u32, attributes: &T) -> io::Result<OwnedFd> {
    // SAFETY: the caller's promise.
    unsafe { bpf(command, attributes).map(|descriptor| OwnedFd::from_raw_fd(descriptor as _)) }
}

/// # Safety
/// `attributes` must suit the command, and the addresses in it must be valid.
unsafe fn bpf<T>(command: u32, attributes: &T) -> io::Result<usize> {
    let attributes = std::ptr::from_ref(attributes);
    // SAFETY: the caller's promise.
    checked(unsafe { libc::syscall(libc::SYS_bpf, command, attributes, size_of::<T>()) })
}
