//! Reading a segment, and comparing bytes with what it has.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use stowage_content::READS_AT_ONCE;
use stowage_protocol::Code;

use super::SegmentRecord;
use crate::{Error, Result, Store};

/// Only a segment whose merging is far behind has so many in one request's range.
const MAX_EXTENTS_PER_READ: usize = 2000;

impl Store {
    /// Up to `length` bytes from `offset`. Fewer only where the segment ends.
    pub async fn read_segment(&self, segment: &SegmentRecord, offset: u64, length: u64) -> Result<Bytes> {
        if !(segment.start..=segment.length).contains(&offset) {
            return Err(segment.out_of_range(offset).into());
        }
        let range = offset..segment.length.min(offset.saturating_add(length));
        if let Some(bytes) = self.read_range(segment, range.clone()).await? {
            return Ok(bytes);
        }
        // The extents changed under the read. If the segment still has those bytes, it was a merge.
        let range = &range;
        self.transact(|transaction| async move {
            let segment = transaction.same_segment(segment).await?;
            if offset < segment.start {
                return Err(segment.out_of_range(offset).into());
            }
            self.read_range(&segment, range.clone()).await?.ok_or(Error::Contended)
        })
        .await
    }

    /// Refuses `bytes` unless they are what the segment has at `offset`, as far as it goes.
    pub(super) async fn check_equal(&self, segment: &SegmentRecord, offset: u64, bytes: &[u8]) -> Result<()> {
        let stored = self.read_segment(segment, offset, bytes.len() as u64).await?;
        if bytes.starts_with(&stored) {
            return Ok(());
        }
        let first = offset + stored.iter().zip(bytes).take_while(|(stored, given)| stored == given).count() as u64;
        Err(Code::BytesDiffer.because(format!("the segment has other bytes at offset {first}")).into())
    }

    async fn read_range(&self, segment: &SegmentRecord, range: Range<u64>) -> Result<Option<Bytes>> {
        let length = range.end - range.start;
        let Some(runs) = self.runs(&segment.owner, segment.id, range, MAX_EXTENTS_PER_READ).await? else {
            return Ok(None);
        };
        if runs.iter().map(|run| run.length).sum::<u64>() < length {
            let advice = "these bytes are in many small writes that are not merged yet: ask for fewer, or try again";
            return Err(Code::TooManyRequests.because(advice).into());
        }
        let reads = stream::iter(runs).map(|run| self.read(run.source, run.range())).buffered(READS_AT_ONCE);
        let pieces: Vec<Bytes> = reads.try_collect().await?;
        Ok(Some(if let [whole] = &pieces[..] { whole.clone() } else { pieces.concat().into() }))
    }
}
