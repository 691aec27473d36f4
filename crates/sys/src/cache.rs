//! Asking the processor for memory before it is needed.

/// The size of a cache line, or less.
const LINE: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Read,
    /// Takes the lines away from other processors.
    Write,
}

/// Starts to fetch `len` bytes. It is only a hint, and harmless at any address.
#[inline]
pub(crate) fn prefetch(start: *const u8, len: usize, purpose: Purpose) {
    let lead_in = start.addr() % LINE;
    for offset in (0..lead_in + len).step_by(LINE) {
        prefetch_line(start.wrapping_sub(lead_in).wrapping_add(offset), purpose);
    }
}

#[inline]
fn prefetch_line(_line: *const u8, _purpose: Purpose) {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    macro_rules! hint {
        ($instruction:literal) => {
            // SAFETY: a prefetch changes neither memory nor registers, and never faults.
            unsafe { std::arch::asm!($instruction, in(reg) _line, options(nostack, readonly, preserves_flags)) }
        };
    }
    #[cfg(target_arch = "x86_64")]
    match _purpose {
        Purpose::Read => hint!("prefetcht0 [{}]"),
        Purpose::Write => hint!("prefetchw [{}]"),
    }
    #[cfg(target_arch = "aarch64")]
    match _purpose {
        Purpose::Read => hint!("prfm pldl1keep, [{}]"),
        Purpose::Write => hint!("prfm pstl1keep, [{}]"),
    }
}
