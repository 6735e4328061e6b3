//! Compares a local file with a stored base, of which it needs only some ranges of the signature.

use std::cmp::Reverse;
use std::io;
use std::ops::Range;

use positioned_io::ReadAt;

use super::MAX_RECIPE_RUNS;
use super::index::{BaseBlock, Index};
use super::matcher::{Level, Match, Matcher};
use super::window::Window;
use crate::signature::{CHUNK_ENTRY_BYTES, Group, SignatureError, SignatureHeader};

/// About what one more ranged GET puts on the wire: a presigned URL with its session token, and both sets of headers.
const REQUEST_BYTES: u64 = 2_500;
/// A shorter match is not worth the read that it would cost the server.
const MIN_COPY_BYTES: u64 = 2 << 10;

#[derive(Debug, thiserror::Error)]
pub enum DiffError {
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error("the local file could not be read")]
    File(#[from] io::Error),
}

/// A comparison in two steps, between which the caller fetches what is [`wanted`](Self::wanted).
///
/// Both steps block while they read the local file.
pub struct Diff {
    header: SignatureHeader,
    size: u64,
    matches: Vec<Match>,
    /// The base's groups that are worth a closer look, in order.
    suspects: Vec<BaseGroup>,
    chunks: Vec<BaseBlock>,
}

#[derive(Clone)]
struct BaseGroup {
    group: Group,
    placed: BaseBlock,
    /// Where the signature lists its chunks.
    entries: Range<u64>,
}

impl Diff {
    /// Finds the base's groups in `file`. `group_table` is the range of the signature that `header` names.
    pub fn start(
        header: SignatureHeader,
        group_table: &[u8],
        file: &impl ReadAt,
        size: u64,
    ) -> Result<Self, DiffError> {
        let groups = lay_out(&header, &header.decode_groups(group_table)?);
        let ends = [(0, 0), (size, header.size)].map(|(offset, base_offset)| Match { offset, base_offset, length: 0 });
        let index = Index::new(groups.iter().map(|group| group.placed).collect());
        let matcher = Matcher { level: Level::Groups, chunker: header.chunker, index, file: Window::new(file, size) };
        let matches = matcher.fill_gaps(&ends)?;
        let suspects = suspects(groups, &matches, size);
        Ok(Self { header, size, matches, suspects, chunks: Vec::new() })
    }

    /// How much of the file [`finish`](Self::finish) has left to look at.
    pub fn unmatched_bytes(&self) -> u64 {
        left_over(&self.matches, self.size)
    }

    /// The ranges of the signature to fetch. Those too close to be worth separate requests are joined.
    pub fn wanted(&self) -> Vec<Range<u64>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for BaseGroup { entries, .. } in &self.suspects {
            match ranges.last_mut() {
                Some(last) if entries.start - last.end <= REQUEST_BYTES => last.end = entries.end,
                _ => ranges.push(entries.clone()),
            }
        }
        ranges
    }

    /// Takes the bytes of one [`wanted`](Self::wanted) range. Any order will do.
    pub fn supply(&mut self, range: Range<u64>, bytes: &[u8]) -> Result<(), SignatureError> {
        let first = self.suspects.partition_point(|suspect| suspect.entries.start < range.start);
        for suspect in self.suspects[first..].iter().take_while(|suspect| suspect.entries.end <= range.end) {
            let entries = bytes.get((suspect.entries.start - range.start) as usize..).ok_or(SignatureError::Damaged)?;
            self.chunks.extend(BaseBlock::lay_out(suspect.placed.offset, suspect.group.decode_chunks(entries)?));
        }
        Ok(())
    }

    /// Looks for the supplied chunks in what is left of `file`.
    pub fn finish(self, file: &impl ReadAt) -> io::Result<Edits> {
        let Self { header, size, mut matches, chunks, .. } = self;
        if !chunks.is_empty() {
            let (index, file) = (Index::new(chunks), Window::new(file, size));
            matches = Matcher { level: Level::Chunks, chunker: header.chunker, index, file }.fill_gaps(&matches)?;
        }
        Ok(Edits::keeping_the_best(matches, size))
    }
}

fn left_over(matches: &[Match], size: u64) -> u64 {
    size - matches.iter().map(|found| found.length).sum::<u64>()
}

fn lay_out(header: &SignatureHeader, groups: &[Group]) -> Vec<BaseGroup> {
    let mut entries = header.group_table();
    let placed = BaseBlock::lay_out(0, groups.iter().map(|group| group.block));
    let with_entries = |(placed, &group): (BaseBlock, &Group)| {
        entries = entries.end..entries.end + u64::from(group.chunk_count) * CHUNK_ENTRY_BYTES as u64;
        BaseGroup { group, placed, entries: entries.clone() }
    };
    placed.zip(groups).map(with_entries).collect()
}

/// The groups whose chunks the rest of the file may hold: those that it does not have whole.
fn suspects(mut groups: Vec<BaseGroup>, matches: &[Match], size: u64) -> Vec<BaseGroup> {
    let unmatched_bytes = left_over(matches, size);
    if unmatched_bytes < MIN_COPY_BYTES {
        return Vec::new();
    }
    let mut is_used = vec![false; groups.len()];
    let position = |offset| groups.partition_point(|group| group.placed.offset < offset);
    for found in matches {
        is_used[position(found.base_offset)..position(found.base_end())].fill(true);
    }
    // Where the file goes on differently, the group that comes next in the base is the likeliest of all.
    let mut is_beside_gap = vec![false; groups.len()];
    for [before, after] in matches.array_windows().filter(|[before, after]| before.end() < after.offset) {
        let beside = [Some(position(before.base_end())), position(after.base_offset).checked_sub(1)];
        beside
            .into_iter()
            .flatten()
            .filter(|&index| index < groups.len())
            .for_each(|index| is_beside_gap[index] = true);
    }
    // After a large deletion, the lists of all that went could outweigh what there is left to save.
    let unused = groups.iter().zip(&is_used).filter(|(_, is_used)| !**is_used);
    let listing_bytes: u64 = unused.map(|(group, _)| group.entries.end - group.entries.start).sum();
    let can_list_all = listing_bytes <= unmatched_bytes / 16;
    let mut verdicts =
        is_used.iter().zip(is_beside_gap).map(|(is_used, is_beside)| is_beside || (can_list_all && !is_used));
    groups.retain(|_| verdicts.next() == Some(true));
    groups
}

/// What a file shares with its base. The rest is its new bytes.
pub struct Edits {
    /// In file order, and few enough for a recipe.
    pub(super) copies: Vec<Match>,
    pub(super) size: u64,
}

impl Edits {
    pub(super) fn keeping_the_best(mut copies: Vec<Match>, size: u64) -> Self {
        copies.dedup_by(|next, last| {
            let continues = (last.end(), last.base_end()) == (next.offset, next.base_offset);
            last.length += if continues { next.length } else { 0 };
            continues
        });
        copies.retain(|copy| copy.length >= MIN_COPY_BYTES);
        copies.sort_by_key(|copy| Reverse(copy.length));
        copies.truncate((MAX_RECIPE_RUNS - 1) / 2);
        copies.sort_unstable_by_key(|copy| copy.offset);
        Self { copies, size }
    }

    /// How many bytes the base lacks, before compression.
    pub fn new_bytes(&self) -> u64 {
        left_over(&self.copies, self.size)
    }
}
