//! The client's last word on an upload: complete, or abort.

use axum::{Json, extract::State, http::StatusCode};
use stowage_protocol::{Code, Problem, Stage, StageState, UploadId, UploadStatus};
use stowage_runtime::{
    auth::Caller,
    http::{Api, ApiResult, Id},
};
use stowage_store::{Record, Result, Staged, Store, Transfer, Upload};

use crate::status;

/// Only records that the parts are there. Joining them can take S3 longer than the API has, so `assemble` does that.
pub async fn complete(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(id): Id<UploadId>,
) -> ApiResult<(StatusCode, Json<UploadStatus>)> {
    let mut upload = status::find(&store, &caller, id).await?;
    if let Some(transfer) = upload.transfer().filter(|_| upload.is_receiving()) {
        let checked = check_received(&store, transfer).await;
        let note = |upload: &mut Upload| {
            if upload.is_receiving() && checked.is_ok() {
                upload.progress(Stage::Receive).enter(StageState::Success, None);
                upload.check_by(store.overdue_at());
            }
        };
        upload = store.update(&upload.key(), note).await?.ok_or_else(|| Problem::no_such("upload"))?;
        // Otherwise a copy of this request got there first, and its parts may be joined already.
        if upload.is_receiving() {
            checked?;
        }
    }
    // After a single PUT it is S3 that wakes the next stage.
    let is_assembling = upload.current_stage() == Some(Stage::Assemble);
    if is_assembling && upload.progress(Stage::Assemble).state == StageState::Initial {
        store.send(upload.next_jobs()).await?;
    }
    let code = if is_assembling { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((code, Json(status::of(&store, &caller, &upload).await?)))
}

async fn check_received(store: &Store, transfer: &Transfer) -> Result<()> {
    let stored = store.received_parts(transfer, 0).await?;
    let mut missing = transfer.missing_from(&stored);
    let Some(first) = missing.next() else { return Ok(()) };
    let (count, of) = (1 + missing.count(), transfer.part_count());
    Err(Code::PartsMissing.because(format!("{count} of {of} parts are not stored, starting with part {first}")).into())
}

pub async fn abort(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(id): Id<UploadId>,
) -> ApiResult<StatusCode> {
    let key = status::find(&store, &caller, id).await?.key();
    let give_up = |upload: &mut Upload| upload.give_up(Code::Aborted.because("the upload was aborted"), store.now());
    let mut upload = store.update(&key, give_up).await?.ok_or_else(|| Problem::no_such("upload"))?;
    if upload.filed.is_some() {
        return Err(Code::UploadClosed.because("the upload is a file already: delete the file instead").into());
    }
    // At once, since making room for another upload is a common reason to abort.
    if upload.reserved {
        let key = &key;
        let unreserve = store.transact(|transaction| async move {
            let mut upload = transaction.require(key).await?;
            transaction.unreserve(&mut upload).await?;
            transaction.put(&upload);
            Ok(upload)
        });
        upload = unreserve.await?;
    }
    store.send(upload.next_jobs()).await?;
    Ok(StatusCode::NO_CONTENT)
}
