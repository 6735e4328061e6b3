//! A final upload, which is made of partial ones.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use stowage_protocol::{Code, Problem, Stage, UploadId};
use stowage_runtime::opening::Opening;
use stowage_store::{Result, Role, SegmentId, SegmentRecord, Tus};

use super::{
    headers::{CONCAT, invalid},
    resource::Resource,
};
use crate::publish::{attach, start_source};

/// One transaction takes them all.
const MAX_PARTIALS: usize = 64;

/// Safe to repeat: the partial uploads lead to the final one that has taken them.
pub async fn open_final(opening: &Opening<'_>, tus: &Tus, header: &str) -> Result<Resource> {
    let (Opening { store, caller, .. }, ids) = (opening, &partial_ids(header)?);
    if let Some(earlier) = opening.earlier_upload().await? {
        return Resource::read(store, caller, earlier.id).await;
    }
    let (blob, source) = start_source(opening).await?;
    let draft = &opening.draft(blob, source, &[Stage::Assemble]);
    store
        .transact(|transaction| async move {
            let partials = try_join_all(ids.iter().map(|id| Resource::find_alive(&transaction, caller, *id))).await?;
            partials.iter().try_for_each(check_finished)?;
            if let Some(earlier) = partials.iter().find_map(|partial| partial.upload.as_ref()) {
                if earlier.fingerprint == opening.fingerprint {
                    return Resource::find_alive(&transaction, caller, earlier.id).await;
                }
                let cause = "these partial uploads have gone into another file: upload the bytes again";
                return Err(Code::UploadClosed.because(cause).into());
            }
            if let Some(earlier) = opening.overtaken(&transaction).await? {
                return Resource::find_alive(&transaction, caller, earlier.id).await;
            }
            let (mut upload, segments) = (draft.clone(), Vec::from_iter(partials.into_iter().map(|it| it.segment)));
            attach(&transaction, &mut upload, &segments, true).await?;
            transaction.open_upload(&upload).await?;

            // It has no extents, and only answers for the URL.
            let (tus, length) = (Tus { length: upload.size, ..tus.clone() }, upload.size.unwrap_or(0));
            let mut segment = SegmentRecord::new(&caller.owner, SegmentId(upload.id), Role::Tus(tus));
            (segment.start, segment.length, segment.sealed, segment.promised_to) =
                (length, length, true, Some(upload.id));
            transaction.put(&segment);
            Ok(Resource { segment, upload: Some(upload) })
        })
        .await
}

fn partial_ids(header: &str) -> Result<Vec<UploadId>, Problem> {
    let urls = header.strip_prefix("final;").unwrap_or_default().split_whitespace();
    let ids: Option<Vec<UploadId>> = urls.map(|url| url.rsplit('/').next()?.parse().ok()).collect();
    let is_fit = |ids: &Vec<_>| (1..=MAX_PARTIALS).contains(&ids.len()) && BTreeSet::from_iter(ids).len() == ids.len();
    let rule = format!("must be `partial`, or `final;` and the URLs of 1 to {MAX_PARTIALS} different partial uploads");
    ids.filter(is_fit).ok_or_else(|| invalid(CONCAT, &rule))
}

fn check_finished(partial: &Resource) -> Result<(), Problem> {
    let fault = match (partial.is_partial(), partial.segment.sealed) {
        (true, true) => return Ok(()),
        (true, false) => "is not finished",
        (false, _) => "is not a partial upload",
    };
    Err(invalid(CONCAT, &format!("names {}, which {fault}", partial.segment.id)))
}
