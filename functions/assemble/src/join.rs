//! Joining the parts that a client sent.

use stowage_protocol::Code;
use stowage_store::{Result, Store, Transfer};

/// Safe to repeat. A single PUT needs no joining.
pub async fn join_parts(store: &Store, transfer: &Transfer) -> Result<()> {
    let Some(multipart) = &transfer.multipart else { return Ok(()) };
    let Some(mut parts) = store.stored_parts(transfer.blob, multipart, 0).await? else {
        return store.check_completed(transfer.blob).await;
    };
    if let Some(number) = transfer.missing_from(&parts).next() {
        return Err(Code::SizeMismatch.because(format!("part {number} is not stored at its declared size")).into());
    }
    parts.truncate(transfer.part_count() as usize);
    store.complete_multipart(transfer.blob, multipart, &parts).await
}
