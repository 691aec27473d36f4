//! What the managing node and the controlled nodes look like to whatever drives them.

use tactum_core::Instant;
use tactum_core::port::Port;

/// A protocol machine on one port. The driver hands over the waiting frames first, then the
/// time, and then flushes the port. No method allocates, blocks or reads a clock.
pub trait Station: Send {
    /// `received` is the frame's own timestamp, so that the driver's delay is blamed on nobody.
    fn on_frame(&mut self, received: Instant, frame: &[u8], out: &mut dyn Port);

    /// Does what is due. It may be called early, and at any rate.
    fn on_time(&mut self, now: Instant, out: &mut dyn Port);

    /// When [`on_time`](Self::on_time) is needed next, unless a frame comes first.
    fn next_deadline(&self) -> Option<Instant>;
}
