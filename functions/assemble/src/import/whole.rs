//! Fetching in one pass: a small source, or one that cannot be read in ranges.

use bytes::Bytes;
use stowage_protocol::{Code, Problem, Stage};
use stowage_runtime::stage::Claim;
use stowage_store::{Result, Store, StoredPart, Upload};

use super::{
    fault::{Fault, Fetched},
    record::admit,
    web::Reply,
};

/// What one attempt has time for, at a quarter of a function's bandwidth.
const MAX_BYTES: u64 = 4 << 30;

/// Stores the body of `reply`, whose `length` may be unknown. Holds two parts in memory.
pub async fn fetch(store: &Store, claim: &Claim<Upload>, mut reply: Reply, length: Option<u64>) -> Fetched<()> {
    let (blob, part_bytes) = (claim.subject.blob, store.settings().part_bytes as usize);
    if let Some(length) = length.filter(|length| *length > part_bytes as u64) {
        store.settings().check_size(length).and(check_limit(length))?;
        admit(store, claim, length, |_| ()).await?;
    }
    let mut part = read(&mut reply, part_bytes).await?;
    if part.len() < part_bytes {
        check_length(part.len() as u64, length)?;
        return Ok(store_small(store, claim, part).await?);
    }

    let (multipart, mut parts, mut size) = (store.start_multipart(blob).await?, Vec::new(), 0);
    while !part.is_empty() {
        let (number, part_size) = (parts.len() as u32 + 1, part.len() as u64);
        size += part_size;
        check_limit(size)?;
        let write = async {
            let note = |upload: &mut Upload| upload.progress(Stage::Assemble).bytes_done = Some(size);
            admit(store, claim, size.max(length.unwrap_or(0)), note).await?;
            Ok(store.write_part(blob, &multipart, number, part).await?)
        };
        let (etag, next) = tokio::try_join!(write, read(&mut reply, part_bytes))?;
        parts.push(StoredPart { number, size: part_size, etag });
        part = next;
    }
    check_length(size, length)?;
    settle_size(store, claim, size).await?;
    Ok(store.complete_multipart(blob, &multipart, &parts).await?)
}

pub async fn store_small(store: &Store, claim: &Claim<Upload>, bytes: Bytes) -> Result<()> {
    settle_size(store, claim, bytes.len() as u64).await?;
    store.write_object(claim.subject.blob, bytes).await
}

/// Comes before the object, whose arrival starts `checksum`.
async fn settle_size(store: &Store, claim: &Claim<Upload>, size: u64) -> Result<()> {
    admit(store, claim, size, |upload| upload.size = Some(size)).await
}

async fn read(reply: &mut Reply, length: usize) -> Fetched<Bytes> {
    let mut bytes = Vec::new();
    reply.fill(&mut bytes, length).await?;
    Ok(bytes.into())
}

fn check_limit(size: u64) -> Result<(), Problem> {
    if size > MAX_BYTES {
        let limit = format!("a source that serves no ranges of a fixed version may be {} GiB", MAX_BYTES >> 30);
        return Err(Code::TooLarge.because(limit));
    }
    Ok(())
}

fn check_length(size: u64, stated: Option<u64>) -> Fetched<()> {
    match stated {
        Some(stated) if stated != size => Err(Fault::passing(&format!("sent {size} bytes of {stated}"))),
        _ => Ok(()),
    }
}
