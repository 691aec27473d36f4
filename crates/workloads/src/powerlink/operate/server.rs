//! The managing node's socket. Only ordinary threads touch it.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, BufReader, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use serde_json::Value;
use tactum_net::Interface;
use tactum_powerlink::network::Network;
use tactum_results::Limitation;
use tactum_sys::bell::Bell;
use tactum_sys::process::readable;
use tactum_sys::socket::{own_user, peer_user};

use super::line::Line;
use super::messages::{self, LONGEST_QUERY, Query, VERSION};
use crate::powerlink::MnHandle;

const CONNECTIONS: usize = 8;
/// A client that neither asks nor reads for this long is dropped.
const IDLE: Duration = Duration::from_secs(10);
/// It is locked in memory.
const STACK: usize = 256 << 10;
const PREFIX: &str = "powerlink-";

/// Removes its socket when it is dropped.
pub struct Server {
    path: PathBuf,
    inode: u64,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    line: Mutex<Option<Arc<Line>>>,
    closing: Bell,
}

fn folder() -> PathBuf {
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    // `su` and `sudo -E` leave another user's folder in the variable.
    let is_ours = |folder: &PathBuf| {
        folder.is_absolute() && folder.metadata().is_ok_and(|found| found.uid() == own_user())
    };
    runtime.filter(is_ours).unwrap_or("/run".into()).join("tactum")
}

/// Where the managing node on an interface of this name listens, unless it is told otherwise.
pub fn usual_socket(name: &str) -> PathBuf {
    folder().join(format!("{PREFIX}{name}.sock"))
}

/// Those in the usual place at which somebody listens.
pub fn running_sockets() -> Vec<PathBuf> {
    let all = fs::read_dir(folder()).into_iter().flatten().flatten();
    let ours = all.filter(|file| file.file_name().to_string_lossy().starts_with(PREFIX));
    let mut paths: Vec<_> = ours.map(|file| file.path()).collect();
    paths.retain(|path| UnixStream::connect(path).is_ok());
    paths.sort();
    paths
}

impl Server {
    /// At the [usual socket](usual_socket), whose folder it makes.
    pub fn open_usual(name: &str) -> Result<Self, Limitation> {
        let path = usual_socket(name);
        make_private(&folder()).map_err(|error| refusal(&path, &error))?;
        Self::open(&path)
    }

    /// It replaces a socket at which nobody listens, and nothing else.
    pub fn open(path: &Path) -> Result<Self, Limitation> {
        Self::listen(path).map_err(|error| refusal(path, &error))
    }

    fn listen(path: &Path) -> io::Result<Self> {
        if let Ok(found) = path.symlink_metadata() {
            match found.file_type().is_socket().then(|| UnixStream::connect(path)) {
                None => return Err(io::Error::other("a file of another kind is there")),
                Some(Ok(_)) => return Err(io::Error::other("another program listens there")),
                Some(Err(e)) if e.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path)?,
                Some(Err(error)) => return Err(error),
            }
        }
        let shared = Arc::new(Shared { line: Mutex::default(), closing: Bell::new()? });
        let listener = UnixListener::bind(path)?;
        let inode = path.symlink_metadata()?.ino();
        let mut server = Self { path: path.into(), inode, shared: shared.clone(), thread: None };
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        server.thread = Some(thread().spawn(move || shared.accept(&listener))?);
        Ok(server)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In place of the previous run's.
    pub(in crate::powerlink) fn serve(&self, mn: MnHandle, network: &Network, on: &Interface) {
        let line = Arc::new(Line::new(mn, network, on));
        *self.shared.line.lock().unwrap_or_else(PoisonError::into_inner) = Some(line);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.path.symlink_metadata().is_ok_and(|found| found.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
        self.shared.closing.ring();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn thread() -> Builder {
    Builder::new().name("tactum-socket".into()).stack_size(STACK)
}

fn make_private(folder: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = folder.symlink_metadata()?;
    let is_private = found.is_dir() && found.uid() == own_user() && found.mode() & 0o077 == 0;
    is_private.then_some(()).ok_or(io::Error::other("its folder is not private to this user"))
}

fn refusal(path: &Path, error: &io::Error) -> Limitation {
    Limitation {
        cause: format!("cannot offer the socket {}: {error}", path.display()),
        fix: "name another with --socket, in a folder of your own".into(),
    }
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &UnixListener) {
        let mut conversations: Vec<JoinHandle<_>> = Vec::new();
        while let Ok([_, false]) = readable([listener.as_fd(), self.closing.as_fd()], IDLE) {
            let Ok((stream, _)) = listener.accept() else {
                // Out of descriptors, the listener stays readable.
                std::thread::sleep(Duration::from_millis(10));
                continue;
            };
            conversations.retain(|conversation| !conversation.is_finished());
            if !peer_user(&stream).is_ok_and(|user| user == own_user() || user == 0) {
                let _ = refuse(&stream, "the managing node is another user's\nfix: be that user");
            } else if conversations.len() == CONNECTIONS {
                let _ = refuse(&stream, "the managing node has 8 clients already\nfix: try again");
            } else {
                let shared = Arc::clone(&self);
                conversations.extend(thread().spawn(move || shared.converse(&stream)));
            }
        }
    }

    fn converse(&self, stream: &UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(IDLE))?;
        stream.set_write_timeout(Some(IDLE))?;
        let mut reader = BufReader::new(stream);
        loop {
            match messages::receive(&mut reader, LONGEST_QUERY) {
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    return refuse(stream, "the request is too long\nfix: send at most 64 KiB");
                }
                query => messages::send(stream, &self.answer(&query?))?,
            }
        }
    }

    fn answer(&self, query: &[u8]) -> Result<Value, String> {
        let Ok((VERSION, query)) = serde_json::from_slice::<(u32, Query)>(query) else {
            return Err("the request is not understood\nfix: use the managing node's tactum".into());
        };
        let line = self.line.lock().unwrap_or_else(PoisonError::into_inner).clone();
        line.ok_or("the managing node has not started yet\nfix: try again")?.answer(query)
    }
}

fn refuse(stream: &UnixStream, words: &str) -> io::Result<()> {
    messages::send(stream, &Err::<(), _>(words))
}
