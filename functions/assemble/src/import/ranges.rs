//! Fetching one version of a source in ranges. Each range is a part, so S3's list of parts says where to resume.

use std::ops::{Range, RangeInclusive};

use bytes::Bytes;
use reqwest::header;
use stowage_runtime::stage::Claim;
use stowage_store::{ImportPlan, Pin, Result, Source, Store, Transfer, Upload};

use super::{
    Reader,
    fault::{Fault, Fetched},
    record::admit,
    web::Web,
};

const MAX_PARTS: u64 = 10_000;
/// Fewer than a piece has attempts, so a source that manages one part in each still gets through.
const PARTS_PER_PIECE: u32 = 4;
/// So that a source which sends a few bytes at a time is not asked without end.
const REQUESTS_PER_PART: usize = 32;

/// Admits the source's size, and records how it is to be fetched.
pub async fn plan(store: &Store, claim: &Claim<Upload>, size: u64, pin: Pin) -> Result<ImportPlan> {
    let (blob, part_bytes) = (claim.subject.blob, store.settings().part_bytes.max(size.div_ceil(MAX_PARTS)));
    let multipart = Some(store.start_multipart(blob).await?);
    let plan = ImportPlan { transfer: Transfer { blob, size, part_bytes, multipart }, pin };
    let note = |upload: &mut Upload| {
        upload.size = Some(size);
        if let Source::Import(import) = &mut upload.source {
            import.plan = Some(plan.clone());
        }
    };
    admit(store, claim, size, note).await?;
    Ok(plan)
}

pub fn piece_sizes(transfer: &Transfer) -> Vec<u64> {
    let size_of =
        |piece| parts_of(transfer, piece).map(|number| transfer.part(number)).map(|it| it.end - it.start).sum();
    (0..transfer.part_count().div_ceil(PARTS_PER_PIECE)).map(size_of).collect()
}

fn parts_of(transfer: &Transfer, piece: u32) -> RangeInclusive<u32> {
    piece * PARTS_PER_PIECE + 1..=transfer.part_count().min((piece + 1) * PARTS_PER_PIECE)
}

/// Stores those parts of a piece that no earlier attempt has.
pub async fn fetch_piece(store: &Store, reader: &Reader, plan: &ImportPlan, piece: u32, attempt: u32) -> Fetched<()> {
    let (transfer, parts) = (&plan.transfer, parts_of(&plan.transfer, piece));
    let multipart = transfer.multipart.as_deref().unwrap_or_default();
    let stored = if attempt > 1 { store.received_parts(transfer, parts.start() - 1).await? } else { Vec::new() };
    for number in parts.filter(|number| !stored.iter().any(|part| part.number == *number)) {
        match reader {
            Reader::Bucket(object) => store.copy_source_part(object, plan, number).await?,
            Reader::Web(web) => {
                let bytes = read_range(web, plan, transfer.part(number)).await?;
                store.write_part(transfer.blob, multipart, number, bytes).await?;
            }
        }
    }
    Ok(())
}

/// Asks for the rest when a reply breaks off or holds less than was asked for, as long as each brings something.
async fn read_range(web: &Web, plan: &ImportPlan, range: Range<u64>) -> Fetched<Bytes> {
    let length = (range.end - range.start) as usize;
    let mut bytes = Vec::with_capacity(length);
    for _ in 0..REQUESTS_PER_PART {
        let had = bytes.len();
        let outcome = read_more(web, plan, range.start + had as u64..range.end, &mut bytes).await;
        if bytes.len() == length {
            return Ok(bytes.into());
        } else if bytes.len() == had {
            outcome?;
            break;
        }
    }
    Err(Fault::passing("sent less than it was asked for"))
}

async fn read_more(web: &Web, plan: &ImportPlan, wanted: Range<u64>, bytes: &mut Vec<u8>) -> Fetched<()> {
    let condition = match &plan.pin {
        Pin::Etag(tag) | Pin::Version(tag) => (header::IF_MATCH, tag.as_str()),
        Pin::LastModified(time) => (header::IF_UNMODIFIED_SINCE, time.as_str()),
    };
    let range = format!("bytes={}-{}", wanted.start, wanted.end - 1);
    let mut reply = web.get(&[(header::RANGE, &range), condition]).await?;
    let changed = || Fault::lasting("changed while it was read");
    match (reply.status().as_u16(), reply.range()) {
        (412 | 416, _) => Err(changed()),
        (200 | 206, _) if !reply.bears(&plan.pin) => Err(changed()),
        (_, Some((_, size))) if size != plan.transfer.size => Err(changed()),
        (_, Some((sent, _))) if sent.start == wanted.start => {
            let length = sent.end.min(wanted.end).saturating_sub(wanted.start);
            reply.fill(bytes, bytes.len() + length as usize).await
        }
        (200 | 206, _) => Err(Fault::passing("did not send the range that it was asked for")),
        _ => Err(reply.refusal()),
    }
}
