//! Writing down what a source turns out to hold, before those bytes are stored.

use stowage_protocol::Code;
use stowage_runtime::stage::Claim;
use stowage_store::{Result, Store, Upload};

/// Refuses `bytes` if they are over the size limit or the quota. Otherwise sets them aside, and applies `note`.
pub async fn admit(store: &Store, claim: &Claim<Upload>, bytes: u64, note: impl Fn(&mut Upload)) -> Result<()> {
    store.settings().check_size(bytes)?;
    let note = &note;
    store
        .transact(|transaction| async move {
            // The runner records nothing for a claim that is lost, so this refusal only stops the fetching.
            let held = claim.still_held(&transaction).await?;
            let mut upload = held.ok_or_else(|| Code::Aborted.because("the import has been stopped"))?;
            transaction.reserve_for(&mut upload, bytes).await?;
            note(&mut upload);
            transaction.put(&upload);
            Ok(())
        })
        .await
}
