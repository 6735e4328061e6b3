//! The one table of how each stage is run.

use std::time::Duration;

use stowage_protocol::Stage;
use stowage_store::{RECEIVE_LIMIT, Settings};

pub struct Policy {
    pub attempts: u32,
    /// Each delay is this many times the one before. The first is a setting.
    pub back_off: u32,
    /// For one attempt. The function's own timeout must be longer.
    pub time_limit: Duration,
    /// Whether its failure fails the upload.
    pub mandatory: bool,
}

impl Policy {
    pub const fn of(stage: Stage) -> Self {
        let (attempts, back_off, seconds, mandatory) = match stage {
            Stage::Receive => (1, 1, RECEIVE_LIMIT.as_secs(), true),
            Stage::Assemble => (5, 3, 270, true),
            Stage::Checksum => (5, 3, 90, true),
            Stage::Commit => (6, 2, 20, true),
            Stage::Preview => (4, 3, 100, false),
            Stage::Scan => (5, 3, 420, false),
        };
        Self { attempts, back_off, time_limit: Duration::from_secs(seconds), mandatory }
    }

    /// How long to wait after attempt number `attempt` has failed.
    pub fn delay_after(&self, attempt: u32, settings: &Settings) -> Duration {
        settings.retry_delay() * self.back_off.pow(attempt.saturating_sub(1))
    }
}
