//! What an operator asks of a stack: what is in trouble, and what it all takes up.

use futures::TryStreamExt;
use jiff::Timestamp;
use serde::Serialize;
use stowage_protocol::{BlobId, FilePath, Stage, StageState, StageStatus, UploadId};

use super::holdings::is_stuck;
use crate::{Account, Blob, Extent, Owner, Progress, Result, Store, Upload};

/// A stage that has failed, is backing off, or is not moving.
#[derive(Clone, Debug, Serialize)]
pub struct Trouble {
    /// Unknown for `preview` and `scan`, which belong to a blob and not to an upload.
    pub owner: Option<Owner>,
    pub upload: Option<UploadId>,
    pub path: Option<FilePath>,
    pub blob: BlobId,
    pub stage: Stage,
    #[serde(flatten)]
    pub status: StageStatus,
    pub stuck: bool,
    pub can_redrive: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Storage {
    pub owners: u64,
    /// What the owners are charged for.
    pub logical_bytes: u64,
    pub blobs: u64,
    /// What their files and segments take in S3, each content once.
    pub stored_bytes: u64,
}

impl Store {
    /// Scans the table, unless it is for one owner's uploads.
    pub async fn troubles(&self, owner: Option<&Owner>) -> Result<Vec<Trouble>> {
        let now = self.now();
        if let Some(owner) = owner {
            return Ok(self
                .holdings(owner)
                .await?
                .uploads
                .iter()
                .filter_map(|upload| of_upload(upload, now))
                .collect());
        }
        let (mut rows, mut troubles) = (self.scan(&["UP#", "BLOB"]), Vec::new());
        while let Some(row) = rows.try_next().await? {
            match row.kind() {
                "UP" => troubles.extend(of_upload(&row.decode()?, now)),
                _ => troubles.extend(of_blob(&row.decode()?, now)),
            }
        }
        Ok(troubles)
    }

    /// Scans the table.
    pub async fn storage(&self) -> Result<Storage> {
        let (mut rows, mut storage) = (self.scan(&["ROOT", "BLOB", "X#"]), Storage::default());
        while let Some(row) = rows.try_next().await? {
            let stored = match row.kind() {
                "ROOT" => {
                    storage.owners += 1;
                    storage.logical_bytes += row.decode::<Account>()?.used;
                    None
                }
                "X" => Some(row.decode().map(|extent: Extent| extent.skip + extent.size())?),
                _ => row.decode::<Blob>()?.content.map(|content| content.size),
            };
            storage.blobs += u64::from(stored.is_some());
            storage.stored_bytes += stored.unwrap_or(0);
        }
        Ok(storage)
    }
}

fn of_upload(upload: &Upload, now: Timestamp) -> Option<Trouble> {
    let stage = upload.current_stage()?;
    let trouble = trouble(
        upload.blob,
        stage,
        &upload.stages[&stage],
        upload.closed_at.is_none().then_some(upload.check_at),
        now,
    )?;
    Some(Trouble {
        owner: Some(upload.owner.clone()),
        upload: Some(upload.id),
        path: Some(upload.target.path.clone()),
        ..trouble
    })
}

fn of_blob(blob: &Blob, now: Timestamp) -> Vec<Trouble> {
    blob.stages.iter().filter_map(|(stage, progress)| trouble(blob.id, *stage, progress, blob.check_at, now)).collect()
}

fn trouble(
    blob: BlobId,
    stage: Stage,
    progress: &Progress,
    check_at: Option<Timestamp>,
    now: Timestamp,
) -> Option<Trouble> {
    let stuck = !progress.has_ended() && is_stuck(check_at, [progress].into_iter(), now);
    let (status, can_redrive) = (progress.status(), progress.exhausted);
    (stuck || matches!(progress.state, StageState::Fail | StageState::TempFail)).then_some(Trouble {
        owner: None,
        upload: None,
        path: None,
        blob,
        stage,
        status,
        stuck,
        can_redrive,
    })
}
