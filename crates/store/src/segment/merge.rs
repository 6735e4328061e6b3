//! Merging extents, so that many small writes do not make reads slow.

use std::ops::Range;

use stowage_content::Run;
use stowage_protocol::BlobId;

use super::{Draft, Extent, SegmentRecord, concat::MAX_MOVED_EXTENTS};
use crate::{Blob, Record, Result, Store};

/// An extent of this size is left alone: S3 can copy it, and no read touches more than two such.
const LARGE_BYTES: u64 = 8 << 20;
/// The most of small extents that one merge takes. All of it passes through the function.
const MAX_MERGED_BYTES: u64 = 64 << 20;
const MAX_MERGED_EXTENTS: u32 = 500;
/// An extent is merged again only with this many times its size, so a byte is rewritten a few times at most.
const GROWTH: u64 = 4;
const TOLERATED_WASTE_BYTES: u64 = 1 << 20;

/// Whether most of its blob is bytes that the segment no longer has, and the owner is not charged for.
pub(super) fn is_wasteful(extent: &Extent) -> bool {
    extent.skip > extent.size().max(TOLERATED_WASTE_BYTES)
}

#[derive(Debug, PartialEq)]
enum Step {
    Merge(Range<usize>),
    /// The first so many are as merged as they will be.
    Settle(usize),
    Rest,
}

/// What to do about the sizes of the first extents that are not settled.
fn next_step(sizes: &[u64]) -> Step {
    let large = sizes.iter().take_while(|size| **size >= LARGE_BYTES).count();
    if large > 0 {
        return Step::Settle(large);
    }
    let small = sizes.iter().take_while(|size| **size < LARGE_BYTES).count();
    let count = fitting(&sizes[..small], MAX_MERGED_BYTES);
    if count < sizes.len() {
        // Nothing more can join these.
        return if count > 1 { Step::Merge(0..count) } else { Step::Settle(1) };
    }
    let is_outgrown = |index: &usize| sizes[*index] * GROWTH <= sizes[index + 1..].iter().sum();
    (0..count).find(is_outgrown).map_or(Step::Rest, |first| Step::Merge(first..count))
}

/// Neighbours to merge, while there are more than a concat can move.
fn step_before_concat(sizes: &[u64]) -> Option<Range<usize>> {
    let most_moved = MAX_MOVED_EXTENTS as usize;
    // Of more than twice so many extents, some pair is no larger than this.
    let most_bytes = sizes.iter().sum::<u64>().div_ceil(most_moved as u64 / 2);
    let group = |first| first..first + fitting(&sizes[first..], most_bytes);
    (0..sizes.len()).filter(|_| sizes.len() > most_moved).map(group).find(|group| group.len() > 1)
}

/// How many of the first sizes one merge of `most_bytes` takes.
fn fitting(sizes: &[u64], most_bytes: u64) -> usize {
    let totals = sizes.iter().scan(0, |total, size| Some(*total + size).inspect(|sum| *total = *sum));
    totals.take(MAX_MERGED_EXTENTS as usize).take_while(|total| *total <= most_bytes).count()
}

fn sizes_of(extents: &[Extent]) -> Vec<u64> {
    extents.iter().map(Extent::size).collect()
}

/// Neighbouring extents that are to become one.
pub struct Merge {
    segment: SegmentRecord,
    extents: Vec<Extent>,
}

impl Merge {
    pub fn runs(&self) -> Vec<Run<BlobId>> {
        self.extents.iter().map(Extent::run).collect()
    }
}

impl Store {
    /// The next merge that a segment needs, if it can have one now.
    pub async fn next_merge(&self, segment: &SegmentRecord) -> Result<Option<Merge>> {
        if !segment.readers.is_empty() || segment.superseded.is_some() || segment.size() == 0 {
            return Ok(None);
        }
        let merge = |extents: &[Extent]| {
            // A list is no snapshot. One with a gap was read during a change, which has made the segment due again.
            let is_whole = extents.array_windows().all(|[one, next]| one.end == next.start);
            is_whole.then(|| Merge { segment: segment.clone(), extents: extents.to_vec() })
        };
        let first = self.kept_extents(segment, 0, 1).await?;
        let mut settled = segment.settled;
        let found = loop {
            let next = self.kept_extents(segment, settled, MAX_MERGED_EXTENTS).await?;
            if let Some(wasteful) = first.iter().chain(&next).find(|extent| is_wasteful(extent)) {
                break merge(std::slice::from_ref(wasteful));
            }
            match next_step(&sizes_of(&next)) {
                Step::Merge(group) => break merge(&next[group]),
                Step::Settle(count) => settled = next[count - 1].end,
                Step::Rest if segment.joining.as_ref().is_some_and(|joining| !joining.is_refused) => {
                    let all = self.query_all(Extent::past(&segment.owner, segment.id, segment.start)).await?;
                    let all: Vec<_> = all.iter().map(|extent| extent.trimmed(segment.start)).collect();
                    break step_before_concat(&sizes_of(&all)).and_then(|group| merge(&all[group]));
                }
                Step::Rest => break None,
            }
        };
        if settled > segment.settled {
            let note = |it: &mut SegmentRecord| it.settled = if it.id == segment.id { settled } else { it.settled };
            self.update(&segment.key(), note).await?;
        }
        Ok(found)
    }

    /// Puts a draft that has the merged bytes in the place of the last extent, unless the extents have changed. The
    /// others are still right, and are released afterwards.
    pub async fn finish_merge(&self, merge: &Merge, draft: &Draft) -> Result<()> {
        let Merge { segment: read, extents } = merge;
        let (first, last) = (&extents[0], &extents[extents.len() - 1]);
        let merged = &Extent { start: first.start, blob: draft.blob, skip: 0, ..last.clone() };
        self.transact(|transaction| async move {
            transaction.prefetch(vec![Blob::key_of(last.blob), Blob::key_of(draft.blob)]).await?;
            let is_in_place = transaction.get(&last.key()).await?.is_some_and(|stored| stored.blob == last.blob);
            let mut segment = transaction.same_segment(read).await?;
            if !is_in_place || segment.merges != read.merges || !segment.readers.is_empty() {
                return Ok(());
            }
            transaction.release_extent(read, last).await?;
            transaction.adopt_draft(merged).await?;
            segment.merges += 1;
            segment.superseded = Some(first.start..last.start).filter(|range| !range.is_empty());
            transaction.put(&segment);
            Ok(())
        })
        .await
    }

    async fn kept_extents(&self, segment: &SegmentRecord, offset: u64, limit: u32) -> Result<Vec<Extent>> {
        let extents = self.extents(&segment.owner, segment.id, offset.max(segment.start), limit).await?;
        Ok(extents.iter().map(|extent| extent.trimmed(segment.start)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn merge(sizes: &mut Vec<u64>, group: Range<usize>) -> u64 {
        let size = sizes[group.clone()].iter().sum();
        sizes.splice(group, [size]);
        size
    }

    /// The extents that are left after `count` writes of `size`, and how often each byte was rewritten.
    fn after_writes(count: u64, size: u64) -> (Vec<u64>, f64) {
        let (mut sizes, mut settled, mut rewritten) = (Vec::new(), 0, 0);
        for _ in 0..count / 32 {
            sizes.extend([size; 32]);
            loop {
                match next_step(&sizes[settled..]) {
                    Step::Merge(group) => rewritten += merge(&mut sizes, settled + group.start..settled + group.end),
                    Step::Settle(count) => settled += count,
                    Step::Rest => break,
                }
            }
        }
        (sizes, rewritten as f64 / (count * size) as f64)
    }

    #[test]
    fn tiny_writes_end_in_few_extents_and_are_rewritten_few_times() {
        let (sizes, rewrites) = after_writes(200_000, 100);
        assert!(sizes.len() <= 25 && rewrites <= 6.0, "{} extents, {rewrites} rewrites", sizes.len());
    }

    #[test]
    fn full_sized_writes_are_rewritten_once() {
        assert_eq!(after_writes(256, 4 * MIB), (vec![64 * MIB; 16], 1.0));
    }

    #[test]
    fn any_source_comes_down_to_what_a_concat_can_move() {
        let shrinking = (0..70).map(|power| (4e6 * 0.8f64.powi(power)) as u64 + 1).collect();
        for mut sizes in [vec![64 * MIB; 1600], vec![1; 47], [1, 9 * MIB].repeat(900), shrinking] {
            while let Some(group) = step_before_concat(&sizes) {
                merge(&mut sizes, group);
            }
            assert!(sizes.len() <= MAX_MOVED_EXTENTS as usize);
        }
    }
}
