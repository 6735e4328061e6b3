//! Whether a blob's record, its references and its objects agree.

use std::collections::{BTreeSet, HashSet};

use futures::TryStreamExt;
use stowage_protocol::{BlobId, Hash, Scan};

use super::{
    Damage, Fault, Repair,
    holdings::{Hold, is_stuck},
};
use crate::{Blob, Derived, Life, Owner, Record, Reference, Result, Store};

impl Store {
    /// `holds` are all that `owners` have on this blob. The references of other owners are only counted.
    pub(super) async fn blob_faults(
        &self,
        id: BlobId,
        holds: &[Hold],
        owners: &BTreeSet<Owner>,
        deep: bool,
    ) -> Result<Vec<Fault>> {
        let fault = |damage, detail: &str| Ok(vec![Fault::of_blob(id, damage, detail)]);
        // The object first: its record is older than it is.
        let size = self.object_size(id).await?;
        let (mut blob, mut references) = (None, Vec::new());
        for row in self.rows_in(Blob::partition(id)).try_collect::<Vec<_>>().await? {
            let decoded = match row.kind() {
                "BLOB" => row.decode().map(|record: Blob| blob = Some(record)),
                _ => row.decode().map(|record: Reference| references.push(record)),
            };
            if decoded.is_err() {
                return fault(Damage::UnreadableRecord, "one of its records cannot be read");
            }
        }
        let Some(blob) = blob.filter(|blob| blob.is_live() || holds.is_empty()) else {
            let lost = |hold: &Hold| {
                blamed_on(
                    &hold.owner,
                    Fault::of_blob(id, Damage::MissingBlob, format!("it is gone, and {:?} points at it", hold.holder)),
                )
            };
            return match holds {
                [] if size.is_some() || self.derived_keys(id).try_any(async |_| true).await? => {
                    fault(Damage::Orphan, "an object has no record")
                }
                holds => Ok(holds.iter().map(lost).collect()),
            };
        };
        let mut faults = match &blob.life {
            Life::Live { references: counted, .. } => [
                reference_faults(id, *counted, &references, holds, owners),
                self.content_faults(&blob, size, holds, deep).await?,
            ]
            .concat(),
            Life::Open { upload } if self.get(upload).await?.is_none_or(|upload| upload.closed_at.is_some()) => {
                fault(Damage::Orphan, "it is open, and its upload has ended")?
            }
            Life::Drafted { draft } if self.get(draft).await?.is_none() => fault(Damage::Orphan, "its draft is gone")?,
            Life::Dead { deleted_at: Some(_), .. } if size.is_some() => {
                fault(Damage::Orphan, "it is dead, and has an object")?
            }
            _ => vec![],
        };
        let is_forgotten = blob.check_at.is_none() && blob.stages.values().any(|stage| !stage.has_ended());
        if is_forgotten || is_stuck(blob.check_at, blob.stages.values(), self.now()) {
            faults.push(
                Fault::of_blob(id, Damage::Stuck, "its stages or its deletion are not moving")
                    .mended_by(Repair::Revisit),
            );
        }
        Ok(faults)
    }

    async fn content_faults(&self, blob: &Blob, size: Option<u64>, holds: &[Hold], deep: bool) -> Result<Vec<Fault>> {
        let fault = |damage, detail: String| Fault::of_blob(blob.id, damage, detail);
        let Some(size) = size else { return Ok(vec![fault(Damage::MissingObject, "its object is gone".into())]) };
        let mut faults = Vec::new();
        for hold in holds {
            let says = hold.content.as_ref().map(|content| (content.size, content.hash));
            if hold.least_size > size
                || says.is_some_and(|says| Some(says) != blob.content.as_ref().map(|it| (it.size, it.hash)))
            {
                faults.push(blamed_on(
                    &hold.owner,
                    fault(Damage::WrongContent, format!("{:?} expects other bytes", hold.holder)),
                ));
            }
        }
        match &blob.content {
            Some(content) if content.size != size => {
                faults.push(fault(Damage::WrongContent, format!("its object has {size} bytes, not {}", content.size)));
            }
            Some(content) if deep && self.hash_object(blob.id, size).await? != content.hash => {
                faults.push(fault(Damage::WrongContent, "its object has another hash".into()));
            }
            _ => {}
        }
        for &edge in &blob.previews {
            if self.read_derived(&Derived::preview(blob.id, edge), Some(0..1)).await?.is_none() {
                faults.push(
                    fault(Damage::MissingObject, format!("its {edge} px preview is gone")).mended_by(Repair::Preview),
                );
            }
        }
        if blob.verdict.as_ref().is_some_and(|verdict| verdict.scan == Scan::Clean && verdict.signatures.is_none()) {
            faults.push(fault(Damage::Verdict, "it is clean by no signature set".into()).mended_by(Repair::Rescan));
        }
        Ok(faults)
    }

    /// In one pass and not by ranges, so that it owes nothing to the code whose work it checks.
    async fn hash_object(&self, blob: BlobId, size: u64) -> Result<Hash> {
        let (mut hasher, mut windows) = (blake3::Hasher::new(), self.stream(blob, 0..size));
        while let Some(window) = windows.try_next().await? {
            hasher.update(&window);
        }
        Ok(Hash(*hasher.finalize().as_bytes()))
    }
}

fn reference_faults(
    id: BlobId,
    counted: u64,
    references: &[Reference],
    holds: &[Hold],
    owners: &BTreeSet<Owner>,
) -> Vec<Fault> {
    let fault = |detail: String| Fault::of_blob(id, Damage::References, detail);
    let key_of = |hold: &Hold| Reference::key_of(id, &hold.owner, hold.holder).raw;
    let (stored, held): (HashSet<_>, HashSet<_>) =
        (references.iter().map(|it| it.key().raw).collect(), holds.iter().map(key_of).collect());

    let missing = holds.iter().filter(|hold| !stored.contains(&key_of(hold))).map(|hold| {
        blamed_on(&hold.owner, fault(format!("{:?} has no reference", hold.holder)))
            .mended_by(Repair::AddReference(hold.holder))
    });
    // Left alone: the holder may be what was lost, and then this is all that keeps its bytes.
    let strays = references.iter().filter(|it| owners.contains(&it.owner) && !held.contains(&it.key().raw));
    let strays = strays
        .map(|it| blamed_on(&it.owner, fault(format!("a reference names {:?}, which does not hold it", it.holder))));
    let mut faults: Vec<_> = missing.chain(strays).collect();
    let actual = stored.union(&held).count() as u64;
    if counted != actual {
        let miscount = fault(format!("it counts {counted} references, and has {actual}"));
        let miscount = Fault { owner: holds.first().map(|hold| hold.owner.clone()), ..miscount };
        faults.push(miscount.mended_by(Repair::References { recorded: counted, actual }));
    }
    faults
}

fn blamed_on(owner: &Owner, fault: Fault) -> Fault {
    Fault { owner: Some(owner.clone()), ..fault }
}
