//! URLs for the parts that are missing. S3's own list of parts is the only record of what has arrived.

use axum::{Json, extract::State};
use futures::future::try_join_all;
use stowage_protocol::{Part, Parts, PartsQuery, Stage, StageState, UploadId};
use stowage_runtime::{
    auth::Caller,
    http::{Api, ApiResult, Id, Query},
};
use stowage_store::{Record, Result, Staged, Store, StoredPart, Upload};

use crate::status;

/// About 100 kB of URLs.
const PARTS_PER_REPLY: usize = 100;

pub async fn missing(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(id): Id<UploadId>,
    Query(query): Query<PartsQuery>,
) -> ApiResult<Json<Parts>> {
    let upload = status::find(&store, &caller, id).await?;
    upload.check_not_failed()?;
    let (_, parts) = still_missing(&store, upload, query.after.unwrap_or(0)).await?;
    Ok(Json(Parts { parts }))
}

/// Also notes that the client is back, and how much it has stored.
pub async fn still_missing(store: &Store, upload: Upload, after: u32) -> Result<(Upload, Vec<Part>)> {
    let Some(transfer) = upload.transfer().filter(|transfer| upload.is_receiving() && after < transfer.part_count())
    else {
        return Ok((upload, vec![]));
    };
    let stored = store.received_parts(transfer, after).await?;
    let parts = urls(store, &upload, &stored, after).await?;
    let note = |upload: &mut Upload| {
        if upload.is_receiving() {
            let receive = upload.progress(Stage::Receive);
            receive.enter(StageState::InProgress, None);
            if after == 0 {
                receive.bytes_done = Some(stored.iter().map(|part| part.size).sum());
            }
            upload.check_by(store.overdue_at());
        }
    };
    Ok((store.update(&upload.key(), note).await?.unwrap_or(upload), parts))
}

/// For an upload that has only just been opened.
pub async fn all(store: &Store, upload: Upload) -> Result<(Upload, Vec<Part>)> {
    let parts = urls(store, &upload, &[], 0).await?;
    Ok((upload, parts))
}

async fn urls(store: &Store, upload: &Upload, stored: &[StoredPart], after: u32) -> Result<Vec<Part>> {
    let Some(transfer) = upload.transfer().filter(|_| upload.is_receiving()) else { return Ok(vec![]) };
    let numbers: Vec<_> =
        transfer.missing_from(stored).filter(|number| *number > after).take(PARTS_PER_REPLY).collect();
    try_join_all(numbers.into_iter().map(|number| store.part_url(transfer, number))).await
}
