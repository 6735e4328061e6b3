//! The stage itself: when to scan, when to wait, and what to record.

use std::time::Duration;

use stowage_protocol::{Scan, Verdict};
use stowage_runtime::{
    queue::{Delivery, Handler, Reply},
    stage::{Claim, Outcome, Runner},
};
use stowage_store::{Blob, Error, Job, Result, Store, Switch};

use crate::{Finding, Scanner};

/// A new stack has its first set within minutes. A stale one needs an operator, so waiting scans look less often.
const WAIT_FOR_FIRST_SET: Duration = Duration::from_secs(30);
const WAIT_FOR_FRESH_SET: Duration = Duration::from_mins(10);

impl Handler for Scanner {
    const CONCURRENCY: usize = 1;

    async fn handle(&self, store: &Store, delivery: Delivery) -> Result<Reply> {
        let Job::Stage(job) = delivery.job()? else { return Ok(Reply::Acknowledge) };
        let runner = Runner { store, job: &job, deadline: delivery.deadline };
        runner.run(|claim: Claim<Blob>| self.attempt(store, claim.subject)).await
    }
}

impl Scanner {
    async fn attempt(&self, store: &Store, blob: Blob) -> Result<Outcome<Blob>> {
        let scanned_at = store.now();
        if store.settings().scanning == Switch::Off {
            let reason = "scanning is turned off";
            let verdict = Verdict { scan: Scan::NotScanned, reason: Some(reason.into()), signatures: None, scanned_at };
            return Ok(Outcome::skipped(reason, move |blob: &mut Blob| {
                blob.verdict.get_or_insert_with(|| verdict.clone());
            }));
        }
        let Some(set) = store.signature_set().await? else {
            return Ok(Outcome::Wait("waiting for the first virus signatures".into(), WAIT_FOR_FIRST_SET));
        };
        if !set.is_current(scanned_at) {
            let cause = format!("waiting for newer virus signatures; the present ones were built at {}", set.built_at);
            return Ok(Outcome::Wait(cause, WAIT_FOR_FRESH_SET));
        }

        let content = blob.content.ok_or_else(|| Error::Missing(format!("the content of blob {}", blob.id)))?;
        let (scan, reason) = match self.scan(store, &set, &content).await? {
            Finding::Clean => (Scan::Clean, None),
            Finding::Infected(name) => (Scan::Infected, Some(name)),
            Finding::Unread(obstacle) => (Scan::NotScanned, Some(obstacle.to_string())),
        };
        let verdict = Verdict { scan, reason: reason.clone(), signatures: Some(set.name), scanned_at };
        let record = move |blob: &mut Blob| {
            // Only a whole scan can clear a file that was found infected.
            if !(scan == Scan::NotScanned && blob.scan() == Scan::Infected) {
                blob.verdict = Some(verdict.clone());
            }
        };
        Ok(match (scan, reason) {
            (Scan::NotScanned, Some(reason)) => Outcome::skipped(reason, record),
            _ => Outcome::success(record),
        })
    }
}
