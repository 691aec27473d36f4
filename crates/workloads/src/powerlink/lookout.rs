//! Whether to watch the port for a frame that is about to come, instead of sleeping until it does.

use tactum_core::Nanos;

/// About what it costs to sleep on a socket with a timeout, and to be woken.
pub const LONGEST_LOOK: Nanos = Nanos::from_micros(30);
/// At most this many chances pass between two tries.
const LONGEST_REST: u16 = 255;

/// For one sender. Looks in vain become rarer and rarer, so one that is slow, or whose frames
/// need this very CPU to arrive, costs next to nothing.
#[derive(Clone, Copy, Default)]
pub struct Lookout {
    rest: u16,
    left: u16,
}

impl Lookout {
    pub fn is_due(&mut self) -> bool {
        let is_due = self.left == 0;
        self.left = self.left.saturating_sub(1);
        is_due
    }

    pub fn learn(&mut self, answered: bool) {
        self.left = if answered { 0 } else { self.rest };
        self.rest = if answered { self.rest / 4 } else { (2 * self.rest + 1).min(LONGEST_REST) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn looks(lookout: &mut Lookout, polls: usize, answers: bool) -> usize {
        (0..polls).filter(|_| lookout.is_due().then(|| lookout.learn(answers)).is_some()).count()
    }

    #[test]
    fn a_slow_node_is_rarely_looked_for_until_it_is_quick_again() {
        let mut lookout = Lookout::default();
        assert_eq!(looks(&mut lookout, 100, true), 100);
        assert!(looks(&mut lookout, 10_000, false) < 50);
        looks(&mut lookout, 256, true);
        assert_eq!(looks(&mut lookout, 100, true), 100);
    }
}
