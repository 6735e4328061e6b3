//! Telling the caller how far a transfer is.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Hashing,
    /// Looking for what the file shares with the version that it replaces.
    Comparing,
    Sending,
    /// The service has the bytes and is working on them.
    Processing,
    Receiving,
    Verifying,
}

/// Bytes done in the present phase. The count goes back when a part has to be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    pub done: u64,
    pub total: u64,
}

/// Hears of progress, often and from any thread. The default one ignores it.
#[derive(Clone, Default)]
pub struct Observer(Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Observer {
    pub fn new(observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(observe)))
    }

    pub(crate) fn begin(&self, phase: Phase, total: u64) -> Meter {
        let meter = Meter { observer: self.clone(), phase, total, done: Arc::default() };
        meter.advance(0);
        meter
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}

/// Counts the bytes of one phase. Clones share the count.
#[derive(Clone)]
pub(crate) struct Meter {
    observer: Observer,
    phase: Phase,
    total: u64,
    done: Arc<AtomicU64>,
}

impl Meter {
    pub fn advance(&self, bytes: u64) {
        self.report(self.done.fetch_add(bytes, Relaxed) + bytes);
    }

    pub fn retreat(&self, bytes: u64) {
        self.report(self.done.fetch_sub(bytes, Relaxed) - bytes);
    }

    fn report(&self, done: u64) {
        if let Some(observe) = &self.observer.0 {
            observe(Progress { phase: self.phase, done: done.min(self.total), total: self.total });
        }
    }
}
