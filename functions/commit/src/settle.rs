//! Winding up an upload that failed.

use stowage_protocol::{ChangeKind, UploadFailure};
use stowage_store::{Key, Result, Store, Upload};

/// Tells the owner, once. The bytes are given up only when no redrive can want them.
pub async fn settle(store: &Store, key: &Key<Upload>) -> Result<()> {
    let settled = store.transact(|transaction| async move {
        let Some(mut upload) = transaction.get(key).await? else { return Ok(None) };
        let Some(failure) = upload.failure.as_mut() else { return Ok(None) };
        if !std::mem::replace(&mut failure.announced, true) {
            let (path, metadata) = (upload.target.path.clone(), upload.target.metadata.clone());
            let failure = UploadFailure { path, metadata, error: failure.problem.clone() };
            let fill = |change: &mut stowage_protocol::Change| {
                (change.upload, change.failure) = (Some(upload.id), Some(failure))
            };
            transaction.log(&upload.owner, ChangeKind::UploadFailed, fill).await?;
        }
        if upload.can_be_redriven() {
            transaction.unreserve(&mut upload).await?;
            transaction.put(&upload);
        } else if upload.closed_at.is_none() {
            transaction.close_upload(&mut upload).await?;
        }
        Ok(Some(upload))
    });
    store.send(settled.await?.map_or_default(|upload| upload.next_jobs())).await
}
