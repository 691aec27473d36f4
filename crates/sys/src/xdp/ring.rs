//! One of the four single-producer, single-consumer rings of an AF_XDP socket.

use std::io;
use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::mapping::Mapping;

/// We either only push or only pop. `T` is plain data.
#[derive(Debug)]
pub(super) struct Ring<T> {
    mapping: Mapping,
    producer: usize,
    consumer: usize,
    entries: usize,
    flags: usize,
    mask: u32,
    /// Our own index, which runs ahead of the shared one within a batch.
    cursor: u32,
    _entry: PhantomData<T>,
}

impl<T: Copy> Ring<T> {
    /// `layout` is the kernel's `xdp_ring_offset` for this ring, and `size` a power of two.
    pub fn map(socket: impl AsFd, page_offset: u64, layout: &[u64], size: u32) -> io::Result<Self> {
        let [producer, consumer, entries, flags] = std::array::from_fn(|n| layout[n] as usize);
        let len = entries + size as usize * size_of::<T>();
        let mapping = Mapping::of_file(socket, page_offset, len)?;
        let mask = size - 1;
        Ok(Self {
            mapping,
            producer,
            consumer,
            entries,
            flags,
            mask,
            cursor: 0,
            _entry: PhantomData,
        })
    }

    #[inline]
    fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: the kernel named this offset as an aligned word that both sides access whole.
        unsafe { AtomicU32::from_ptr(self.mapping.at(offset)) }
    }

    #[inline]
    fn advance(&mut self) -> *mut T {
        let index = (self.cursor & self.mask) as usize;
        self.cursor = self.cursor.wrapping_add(1);
        self.mapping.at(self.entries + index * size_of::<T>())
    }

    pub fn needs_wakeup(&self) -> bool {
        self.word(self.flags).load(Ordering::Relaxed) & libc::XDP_RING_NEED_WAKEUP != 0
    }

    /// There is always room, because each ring is at least as large as its number of chunks.
    #[inline]
    pub fn push(&mut self, entry: T) {
        // SAFETY: the index is masked, and the kernel reads the entry only after `publish`.
        unsafe { self.advance().write(entry) }
    }

    pub fn publish(&mut self) {
        // Pairs with the kernel's acquiring load of the producer index.
        self.word(self.producer).store(self.cursor, Ordering::Release);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        // Pairs with the kernel's releasing store of the producer index.
        let produced = self.word(self.producer).load(Ordering::Acquire);
        // SAFETY: the index is masked, and the kernel keeps off the entry until `release`.
        (produced != self.cursor).then(|| unsafe { self.advance().read() })
    }

    pub fn release(&mut self) {
        // Pairs with the kernel's load of the consumer index.
        self.word(self.consumer).store(self.cursor, Ordering::Release);
    }
}
