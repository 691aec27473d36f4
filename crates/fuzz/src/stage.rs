//! Servers that outlast an input, since starting and stopping one takes far longer than a request.

use std::sync::Mutex;

use tactum_core::sync::lock;

/// It is made anew now and then, so that what inputs leave behind does not pile up, and after a panic.
pub struct Stage<T> {
    make: fn() -> T,
    /// With the number of its uses.
    kept: Mutex<Option<(T, u32)>>,
}

impl<T> Stage<T> {
    const USES: u32 = 1000;

    pub const fn new(make: fn() -> T) -> Self {
        Self { make, kept: Mutex::new(None) }
    }

    pub fn with<R>(&self, act: impl FnOnce(&mut T) -> R) -> R {
        let mut kept = lock(&self.kept);
        let (mut stage, uses) = kept.take().unwrap_or_else(|| ((self.make)(), 0));
        let outcome = act(&mut stage);
        *kept = (uses < Self::USES).then_some((stage, uses + 1));
        outcome
    }
}
