//! Recording the frames of any ports in one pcap file, off the real-time thread.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, fence};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use rtrb::{Consumer, Producer, RingBuffer};
use tactum_core::port::{Port, PortCounters, PortError, Received, SendOptions, Timestamp, Unsent};
use tactum_core::{Instant, Nanos};
use tactum_sys::clock::Clock;

/// Nanosecond timestamps, version 2.4, no zone, 256 KiB of a frame, Ethernet. Little-endian.
const FILE_HEADER: [u32; 6] = [0xa1b2_3c4d, 0x0004_0002, 0, 0, 1 << 18, 1];
const RECORD_HEADER_LEN: usize = 16;
const WRITE_PERIOD: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CaptureTotals {
    pub written: u64,
    /// Frames for which the buffer had no room. They crossed the port all the same.
    pub dropped: u64,
}

struct Shared {
    now: Box<dyn Fn() -> Instant + Send + Sync>,
    to_wall_clock: Nanos,
    dropped: AtomicU64,
}

/// Whole records go to the file every 10 ms, so it can be read at any time and after a kill.
pub struct Capture {
    shared: Arc<Shared>,
    rings: Sender<Consumer<u8>>,
    writer: JoinHandle<io::Result<u64>>,
}

impl Capture {
    /// `now` reads the ports' clock, real or virtual. The file's times start at the time of day.
    /// If a write fails, the file ends with its last whole record, and `stopped` is told at once.
    /// Call this from an ordinary thread: the writer inherits its scheduling.
    pub fn create(
        path: &Path,
        now: impl Fn() -> Instant + Send + Sync + 'static,
        stopped: impl FnOnce(&io::Error) + Send + 'static,
    ) -> io::Result<Self> {
        let mut file = File::create(path)?;
        file.write_all(FILE_HEADER.map(u32::to_le_bytes).as_flattened())?;
        let to_wall_clock = Clock::Realtime.now() - now();
        let shared = Shared { now: Box::new(now), to_wall_clock, dropped: AtomicU64::new(0) };
        let (rings, added) = mpsc::channel();
        let thread = std::thread::Builder::new().name("tactum-capture".into()).stack_size(1 << 17);
        let writer = thread.spawn(move || write_until_closed(file, &added).inspect_err(stopped))?;
        Ok(Self { shared: Arc::new(shared), rings, writer })
    }

    /// `buffer` is what can wait for the disk, in bytes; a frame takes 16 more than its length.
    /// Sent frames bear the time of their flush, received ones their own timestamp.
    pub fn wrap<P: Port + ?Sized>(&self, port: Box<P>, buffer: usize) -> Captured<P> {
        let (ring, consumer) = RingBuffer::new(buffer);
        // If the writer has failed, the ring fills up and `finish` tells why.
        let _ = self.rings.send(consumer);
        Captured { port, recorder: Recorder { ring, shared: Arc::clone(&self.shared) } }
    }

    /// Writes what has been recorded so far and closes the file.
    pub fn finish(self) -> io::Result<CaptureTotals> {
        drop(self.rings);
        let written =
            self.writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(CaptureTotals { written, dropped: self.shared.dropped.load(Ordering::Relaxed) })
    }
}

fn write_until_closed(mut file: File, added: &Receiver<Consumer<u8>>) -> io::Result<u64> {
    let (mut rings, mut bytes, mut written) = (Vec::new(), Vec::new(), 0);
    let mut whole = size_of_val(&FILE_HEADER) as u64;
    loop {
        let closed = match added.recv_timeout(WRITE_PERIOD) {
            Ok(ring) => {
                rings.push(ring);
                continue;
            }
            Err(error) => error == RecvTimeoutError::Disconnected,
        };
        bytes.clear();
        // Each run has ports of its own, whose buffers must not pile up.
        rings.retain_mut(|ring: &mut Consumer<u8>| {
            let is_in_use = !ring.is_abandoned();
            // Pairs with the release in the dropping of the producer, after its last frame.
            fence(Ordering::Acquire);
            if let Ok(chunk) = ring.read_chunk(ring.slots()) {
                let (first, second) = chunk.as_slices();
                bytes.extend(first);
                bytes.extend(second);
                chunk.commit_all();
            }
            is_in_use
        });
        // A frame is recorded when it is read, which can be after later ones were sent.
        let mut records: Vec<_> = records(&bytes).collect();
        records.sort_by_key(|record| (word(record, 0), word(record, 1)));
        file.write_all(&records.concat()).inspect_err(|_| {
            // A pipe or device cannot be cut, and the first error is the one to tell.
            let _ = file.set_len(whole);
        })?;
        whole += bytes.len() as u64;
        written += records.len() as u64;
        if closed {
            return Ok(written);
        }
    }
}

fn word(record: &[u8], index: usize) -> Option<u32> {
    record.get(4 * index..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn records(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..RECORD_HEADER_LEN + word(bytes, 2)? as usize))
}

/// Free space of the ring, which may wrap around its end.
struct Room<'a>(&'a mut [u8], &'a mut [u8]);

impl Room<'_> {
    fn put_record(&mut self, since_epoch: Instant, frame: &[u8]) {
        let (second, len) = (Nanos::from_secs(1).0, frame.len() as u32);
        let header = [(since_epoch.0 / second) as u32, (since_epoch.0 % second) as u32, len, len];
        for bytes in [header.map(u32::to_le_bytes).as_flattened(), frame] {
            let fitted = self.0.write(bytes).unwrap_or(0);
            let _ = self.1.write(&bytes[fitted..]);
        }
    }
}

struct Recorder {
    ring: Producer<u8>,
    shared: Arc<Shared>,
}

impl Recorder {
    /// Reserves room for frames of `bytes` in all, or counts them as dropped.
    fn reserve(&mut self, frames: usize, bytes: usize) -> Option<rtrb::chunks::WriteChunk<'_, u8>> {
        let chunk = self.ring.write_chunk(frames * RECORD_HEADER_LEN + bytes).ok();
        if chunk.is_none() {
            self.shared.dropped.fetch_add(frames as u64, Ordering::Relaxed);
        }
        chunk
    }
}

/// A port whose frames also go to a [`Capture`].
pub struct Captured<P: ?Sized> {
    port: Box<P>,
    recorder: Recorder,
}

impl<P: Port + ?Sized> Port for Captured<P> {
    fn queue(&mut self, len: usize, options: SendOptions) -> Result<&mut [u8], PortError> {
        self.port.queue(len, options)
    }

    fn for_each_queued(&self, each: &mut dyn FnMut(&[u8])) {
        self.port.for_each_queued(each);
    }

    fn flush(&mut self) -> Result<(), Unsent> {
        let (mut frames, mut bytes) = (0, 0);
        self.port.for_each_queued(&mut |frame| (frames, bytes) = (frames + 1, bytes + frame.len()));
        let at = (self.recorder.shared.now)() + self.recorder.shared.to_wall_clock;
        let Some(mut chunk) = self.recorder.reserve(frames, bytes) else {
            return self.port.flush();
        };
        let (first, second) = chunk.as_mut_slices();
        let mut room = Room(first, second);
        self.port.for_each_queued(&mut |frame| room.put_record(at, frame));
        let outcome = self.port.flush();
        if outcome.err().is_none_or(|unsent| unsent.frames < frames) {
            chunk.commit_all();
        }
        outcome
    }

    fn discard(&mut self) {
        self.port.discard();
    }

    fn receive(
        &mut self,
        limit: usize,
        each: &mut dyn FnMut(Received<'_>),
    ) -> Result<usize, PortError> {
        self.port.receive(limit, &mut |received| {
            let at = received.stamp.at + self.recorder.shared.to_wall_clock;
            if let Some(mut chunk) = self.recorder.reserve(1, received.frame.len()) {
                let (first, second) = chunk.as_mut_slices();
                Room(first, second).put_record(at, received.frame);
                chunk.commit_all();
            }
            each(received);
        })
    }

    fn warm_up(&mut self) {
        self.port.warm_up();
    }

    fn transmit_stamps(&mut self, each: &mut dyn FnMut(u64, Timestamp)) {
        self.port.transmit_stamps(each);
    }

    fn counters(&mut self) -> PortCounters {
        self.port.counters()
    }

    fn link_is_up(&mut self) -> bool {
        self.port.link_is_up()
    }
}

impl<P: AsFd + ?Sized> AsFd for Captured<P> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.port.as_fd()
    }
}
