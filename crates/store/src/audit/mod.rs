//! Checking the design's invariants across the tables and buckets, and the operator's other reports.

mod blobs;
mod holdings;
mod repair;
mod reports;
mod tree;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
pub(crate) use holdings::Holdings;
use repair::Repair;
pub use reports::*;
use serde::Serialize;
use stowage_protocol::BlobId;

use crate::{Blob, Owner, Result, Store, ViewCheck};

/// A read can cross with a write, so only a fault that is found this many times running is reported.
const PASSES: usize = 3;
const CONCURRENCY: usize = 8;
/// Work that is this late is not merely waiting its turn.
const STUCK_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Damage {
    UnreadableRecord,
    /// An entry that cannot be reached, or cannot be found by its id.
    Tree,
    Quota,
    References,
    ChangeLog,
    MissingBlob,
    MissingObject,
    /// Stored bytes that differ from what their record says.
    WrongContent,
    /// An object, or an open blob, that nothing accounts for.
    Orphan,
    Verdict,
    Stuck,
    Views,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    pub damage: Damage,
    pub owner: Option<Owner>,
    pub blob: Option<BlobId>,
    pub detail: String,
    #[serde(skip)]
    repair: Option<Repair>,
}

impl Fault {
    fn of_owner(owner: &Owner, damage: Damage, detail: String) -> Self {
        Self { damage, owner: Some(owner.clone()), blob: None, detail, repair: None }
    }

    fn of_blob(blob: BlobId, damage: Damage, detail: impl Into<String>) -> Self {
        Self { damage, owner: None, blob: Some(blob), detail: detail.into(), repair: None }
    }

    fn mended_by(self, repair: Repair) -> Self {
        Self { repair: Some(repair), ..self }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        (&self.owner, self.blob, &self.detail) == (&other.owner, other.blob, &other.detail)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    pub owners: usize,
    pub blobs: usize,
    pub faults: Vec<Fault>,
}

/// What one pass looks at, besides the blobs that its owners hold.
#[derive(Default)]
struct Subjects {
    owners: BTreeSet<Owner>,
    blobs: BTreeSet<BlobId>,
}

impl Store {
    /// Checks one owner, or the whole stack. Only reads, and is safe while the stack is in use. With `deep`, every
    /// stored byte is hashed again.
    pub async fn audit(&self, owner: Option<&Owner>, deep: bool) -> Result<Audit> {
        let subjects = match owner {
            Some(owner) => Subjects { owners: [owner.clone()].into(), ..Subjects::default() },
            None => self.everything().await?,
        };
        let mut audit = self.audit_pass(&subjects, |_| deep).await?;
        for _ in 1..PASSES {
            let suspects = Subjects {
                owners: audit.faults.iter().filter_map(|fault| fault.owner.clone()).collect(),
                blobs: audit.faults.iter().filter_map(|fault| fault.blob).collect(),
            };
            // Hashing is slow, and only the suspect blobs need it again.
            let again = self.audit_pass(&suspects, |blob| deep && suspects.blobs.contains(&blob)).await?;
            audit.faults.retain(|fault| again.faults.iter().any(|other| other.is_same_as(fault)));
        }
        // One owner's audit cannot see another whose reference is missing, and the count is all that protects them.
        let lowers_count =
            |repair: &mut Repair| matches!(repair, Repair::References { recorded, actual } if *actual < *recorded);
        for fault in audit.faults.iter_mut().filter(|_| owner.is_some()) {
            fault.repair.take_if(lowers_count);
        }
        Ok(audit)
    }

    async fn everything(&self) -> Result<Subjects> {
        let mut subjects = Subjects { blobs: self.blobs_with_objects().await?, ..Subjects::default() };
        let mut rows = self.scan(&[]);
        while let Some(row) = rows.try_next().await? {
            subjects.owners.extend(Owner::of_partition(&row.key.pk));
            subjects.blobs.extend(Blob::id_of_partition(&row.key.pk));
        }
        Ok(subjects)
    }

    async fn audit_pass(&self, subjects: &Subjects, is_deep: impl Fn(BlobId) -> bool) -> Result<Audit> {
        let mut holds: BTreeMap<_, _> = subjects.blobs.iter().map(|blob| (*blob, Vec::new())).collect();
        let mut faults = Vec::new();
        let check_owner = async |owner| {
            let holdings = self.holdings(owner).await?;
            let faults = [holdings.faults(self.now()), self.view_faults(&holdings).await?].concat();
            Ok::<_, crate::Error>((holdings, faults))
        };
        let mut owners = stream::iter(&subjects.owners).map(check_owner).buffered(CONCURRENCY);
        while let Some((holdings, found)) = owners.try_next().await? {
            faults.extend(found);
            holdings.open_blobs().for_each(|blob| _ = holds.entry(blob).or_default());
            holdings.holds().for_each(|hold| holds.entry(hold.blob).or_default().push(hold));
        }
        let blobs =
            stream::iter(&holds).map(|(id, holds)| self.blob_faults(*id, holds, &subjects.owners, is_deep(*id)));
        faults.extend(blobs.buffered(CONCURRENCY).try_concat().await?);
        Ok(Audit { owners: subjects.owners.len(), blobs: holds.len(), faults })
    }

    async fn view_faults(&self, holdings: &Holdings) -> Result<Vec<Fault>> {
        if !holdings.unreadable.is_empty() || holdings.entries.is_empty() {
            return Ok(vec![]);
        }
        let has_had_time = holdings.account.as_ref().is_some_and(|it| it.changed_at + STUCK_AFTER < self.now());
        let fault = match self.views(&holdings.owner).check().await? {
            ViewCheck::Damaged(rows) => {
                holdings.fault(Damage::Views, format!("{} rows differ from the tree", rows.len()))
            }
            ViewCheck::Behind if has_had_time => holdings.fault(Damage::Stuck, "the views are behind".into()),
            _ => return Ok(vec![]),
        };
        Ok(vec![fault.mended_by(Repair::Views)])
    }
}
