//! How long to wait before trying again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::{Error, Result};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Retries(pub usize);

impl Default for Retries {
    fn default() -> Self {
        Self(6)
    }
}

impl Retries {
    /// The delays double, so a transfer that is under way holds out for about ten times as long as a single call.
    pub fn for_transfer(self) -> Self {
        Self(self.0 + self.0.div_ceil(2))
    }

    pub fn backoff(self) -> Backoff {
        let delays = ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_delay(LONGEST_DELAY);
        Backoff(delays.with_max_times(self.0).with_jitter().build())
    }
}

pub(crate) struct Backoff(ExponentialBackoff);

impl Backoff {
    /// Waits for the next attempt, or gives the error back if there is to be none.
    pub async fn pause(&mut self, error: Error, retry_after: Option<Duration>) -> Result<()> {
        let asked = retry_after.unwrap_or_default();
        let delay = self.0.next().filter(|_| asked <= LONGEST_DELAY).ok_or(error)?;
        tokio::time::sleep(delay.max(asked)).await;
        Ok(())
    }
}
