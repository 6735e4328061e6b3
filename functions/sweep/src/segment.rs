//! A segment's upkeep: letting go of uploads that have ended, releasing and merging extents, and finishing a concat.

use std::time::{Duration, Instant};

use stowage_protocol::Code;
use stowage_runtime::compose::{Blobs, Composition};
use stowage_store::{During, Error, Key, Merge, Record, Result, SegmentRecord, Store};

/// As long as the function can run.
const LEASE: Duration = Duration::from_secs(120);

pub async fn visit(store: &Store, key: &Key<SegmentRecord>, deadline: Instant) -> Result<()> {
    while let Some(mut segment) = claim(store, key).await? {
        let tended = tend(store, &mut segment, deadline).await;
        let is_at_rest = tended.is_ok() && Instant::now() < deadline;
        let release = |stored: &mut SegmentRecord| {
            if stored.id == segment.id {
                stored.tended_until = None;
                if !is_at_rest {
                    stored.check_by(store.now());
                } else if !stored.readers.is_empty() {
                    stored.check_by(store.overdue_at());
                }
            }
        };
        let released = store.update(&segment.key(), release).await?;
        match tended {
            // It has been deleted meanwhile, and what is left of it has a visit of its own.
            Err(Error::Refused(problem)) if problem.code == Code::NotFound => {}
            tended => tended?,
        }
        // Whoever made it due during the visit left the work to this one.
        if !is_at_rest || released.and_then(|it| it.due_at()).is_none_or(|time| time > store.now()) {
            break;
        }
    }
    Ok(())
}

/// `None` if the segment is gone, or another visit has it and will now look at it once more.
async fn claim(store: &Store, key: &Key<SegmentRecord>) -> Result<Option<SegmentRecord>> {
    store
        .transact(|transaction| async move {
            let Some(mut segment) = transaction.get(key).await? else { return Ok(None) };
            let is_free = segment.tended_until.is_none_or(|time| time <= store.now());
            if is_free {
                (segment.tended_until, segment.check_at, segment.loose_extents) = (Some(store.now() + LEASE), None, 0);
            } else {
                segment.check_by(store.now());
            }
            transaction.put(&segment);
            Ok(is_free.then_some(segment))
        })
        .await
}

/// Goes on until there is nothing to do or no time. `segment` is kept up to date, since deleting moves its record.
async fn tend(store: &Store, segment: &mut SegmentRecord, deadline: Instant) -> Result<()> {
    while Instant::now() < deadline {
        *segment = store.settle_segment(segment).await?;
        if store.release_some_extents(segment).await? {
            continue;
        }
        match store.next_merge(segment).await? {
            Some(next) => merge(store, segment, &next).await?,
            None if segment.is_deleted() => return store.forget_segment(segment).await,
            None => return store.resume_concat(segment, deadline).await,
        }
    }
    Ok(())
}

async fn merge(store: &Store, segment: &SegmentRecord, merge: &Merge) -> Result<()> {
    let pieces = stowage_content::plan(&merge.runs(), |_| true).during("planning a merge")?;
    let draft = store.open_draft(&segment.owner).await?;
    let multipart = &store.start_multipart(draft.blob).await?;
    let composition = Composition { store, blob: draft.blob, multipart, sources: Blobs, pieces };
    let mut outputs = Vec::new();
    for index in 0..composition.pieces.len() {
        outputs.push(composition.write_piece(index).await?);
    }
    composition.finish(&outputs).await?;
    store.finish_merge(merge, &draft).await
}
