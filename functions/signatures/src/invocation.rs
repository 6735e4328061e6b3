//! One call of the function, from its schedule or from an operator.

use serde::{Deserialize, Serialize};
use stowage_runtime::telemetry::metric;
use stowage_store::Store;

use crate::{UpdateError, Updater};

/// The schedule's event has no such field, so it is not forced.
#[derive(Default, Deserialize)]
pub struct Request {
    #[serde(default)]
    pub force: bool,
}

/// The set that is present after the call, if any is.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub set: Option<String>,
    pub age_hours: Option<f64>,
}

impl Updater {
    /// The alarm goes by the age that the databases themselves state, however the update went.
    pub async fn invoke(&self, request: Request) -> Result<Report, UpdateError> {
        let updated = Box::pin(self.tick(request.force)).await;
        let report = report(&self.store).await?;
        // With no set there is no value, and the alarm takes silence for a breach.
        if let Some(hours) = report.age_hours {
            metric("SignatureAgeHours", hours, "None");
        }
        updated.map(|()| report)
    }
}

async fn report(store: &Store) -> stowage_store::Result<Report> {
    let Some(set) = store.signature_set().await? else { return Ok(Report::default()) };
    Ok(Report { age_hours: Some(set.age(store.now()).as_secs_f64() / 3600.0), set: Some(set.name) })
}
