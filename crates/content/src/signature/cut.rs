//! Where chunks and groups end. Every constant here is part of the signature format's version.

use std::hash::Hasher;
use std::ops::RangeInclusive;

use mincdc::{MinCdcHash4, SliceChunker};
use twox_hash::XxHash3_64;

use super::format::COUNT_BITS;
use super::{Block, Group};

const MEAN_CHUNK_BYTES: RangeInclusive<u32> = 4 << 10..=128 << 10;
/// Chunks grow with the file so that there are about this many at most, which bounds memory on both sides.
const CHUNKS_PER_FILE: u64 = 1 << 20;
const CUT_POINTS: MinCdcHash4 = MinCdcHash4::with_params(0x915f_77f5, 0x3463_6463);

const CHUNKS_PER_GROUP: RangeInclusive<u32> = 32..=256;
/// One chunk in this many ends a group that has its minimum.
const GROUP_END_ODDS: u64 = 64;

/// The hash of a chunk or group. It need not resist attack: the file that a patch makes is checked with BLAKE3.
pub(crate) fn block_hash(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes) >> COUNT_BITS
}

/// Cuts bytes into chunks of half to one and a half times the mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Chunker {
    pub(super) mean_bytes: u32,
}

impl Chunker {
    pub(super) fn for_file(size: u64) -> Self {
        let (least, most) = MEAN_CHUNK_BYTES.into_inner();
        Self { mean_bytes: (size / CHUNKS_PER_FILE).clamp(least.into(), most.into()) as u32 }
    }

    pub(super) fn with_mean(mean_bytes: u32) -> Option<Self> {
        MEAN_CHUNK_BYTES.contains(&mean_bytes).then_some(Self { mean_bytes })
    }

    pub(crate) fn shortest(self) -> usize {
        self.mean_bytes as usize / 2
    }

    pub(crate) fn longest(self) -> usize {
        self.mean_bytes as usize + self.shortest()
    }

    pub(super) fn could_cut(self, group: &Group) -> bool {
        let lengths = 1..=group.chunk_count as usize * self.longest();
        group.chunk_count <= *CHUNKS_PER_GROUP.end() && lengths.contains(&(group.block.length as usize))
    }

    /// `bytes` must hold [`Self::longest`] bytes, or all that are left.
    pub(crate) fn first_chunk(self, bytes: &[u8]) -> &[u8] {
        let first = SliceChunker::new(bytes, self.shortest(), self.longest(), CUT_POINTS).next();
        &bytes[..first.map_or(0, |chunk| chunk.len())]
    }
}

/// Gathers consecutive chunks into groups.
#[derive(Default)]
pub(crate) struct Grouper {
    hasher: XxHash3_64,
    length: u32,
    chunk_count: u32,
}

impl Grouper {
    /// Adds a chunk, and returns the group that it ends, if it ends one.
    pub(crate) fn push(&mut self, bytes: &[u8], chunk: Block) -> Option<Group> {
        self.hasher.write(bytes);
        self.length += chunk.length;
        self.chunk_count += 1;
        let may_end = CHUNKS_PER_GROUP.contains(&self.chunk_count) && chunk.hash.is_multiple_of(GROUP_END_ODDS);
        if may_end || self.chunk_count == *CHUNKS_PER_GROUP.end() { self.close() } else { None }
    }

    /// Ends the current group, if one has begun.
    pub(crate) fn close(&mut self) -> Option<Group> {
        let Self { hasher, length, chunk_count } = std::mem::take(self);
        (chunk_count > 0).then(|| Group { block: Block { hash: hasher.finish() >> COUNT_BITS, length }, chunk_count })
    }
}
