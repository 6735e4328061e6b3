//! Finds the base's blocks, of one level, in the parts of a file that are not yet accounted for.
//!
//! Cutting the file is only the way to find a first shared block. From there the base's neighbouring blocks are
//! tried where they ought to be, in both directions. So an edit costs just the blocks that it touches, even where the
//! two files' cuts disagree, as they do after each of the base's forced cuts.

use std::io;
use std::ops::Range;

use positioned_io::ReadAt;

use super::index::{BaseBlock, Index};
use super::window::Window;
use crate::signature::{Block, Chunker, Grouper};

/// Bounds memory when a file repeats a scrap of the base without end. What lies beyond is sent as new bytes.
const MAX_MATCHES: usize = 1 << 20;

/// Bytes that the file has at `offset` and the base has at `base_offset`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Match {
    pub(super) offset: u64,
    pub(super) base_offset: u64,
    pub(super) length: u64,
}

impl Match {
    pub(super) fn end(&self) -> u64 {
        self.offset + self.length
    }

    pub(super) fn base_end(&self) -> u64 {
        self.base_offset + self.length
    }

    fn of(placed: BaseBlock, offset: u64) -> Self {
        Self { offset, base_offset: placed.offset, length: placed.length() }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Level {
    Groups,
    Chunks,
}

pub(super) struct Matcher<'a, F> {
    pub(super) level: Level,
    pub(super) chunker: Chunker,
    pub(super) index: Index,
    pub(super) file: Window<'a, F>,
}

impl<F: ReadAt> Matcher<'_, F> {
    /// Adds to `known`, which is in file order and whose first and last matches mark the file's ends.
    pub(super) fn fill_gaps(mut self, known: &[Match]) -> io::Result<Vec<Match>> {
        let mut matches = Vec::new();
        let mut current = known[0];
        for &next in &known[1..] {
            loop {
                current = self.grow_forwards(current, next.offset)?;
                matches.push(current);
                let gap = current.end()..next.offset;
                let found = if matches.len() < MAX_MATCHES { self.search(gap, current.base_end())? } else { None };
                current = self.grow_backwards(found.unwrap_or(next), current.end())?;
                if found.is_none() {
                    break;
                }
            }
        }
        matches.push(current);
        Ok(matches)
    }

    fn grow_forwards(&mut self, mut grown: Match, limit: u64) -> io::Result<Match> {
        while let Some(next) = self.index.starting_at(grown.base_end())
            && next.length() <= limit - grown.end()
            && self.file_has(next, grown.end())?
        {
            grown.length += next.length();
        }
        Ok(grown)
    }

    fn grow_backwards(&mut self, mut grown: Match, limit: u64) -> io::Result<Match> {
        while let Some(previous) = self.index.ending_at(grown.base_offset)
            && previous.length() <= grown.offset - limit
            && self.file_has(previous, grown.offset - previous.length())?
        {
            let length = grown.length + previous.length();
            grown = Match { length, ..Match::of(previous, grown.offset - previous.length()) };
        }
        Ok(grown)
    }

    fn file_has(&mut self, placed: BaseBlock, offset: u64) -> io::Result<bool> {
        Ok(Block::of(self.file.read(offset..offset + placed.length())?) == placed.block)
    }

    /// Cuts `gap` as the base was cut, up to the first block that the base has.
    fn search(&mut self, gap: Range<u64>, near: u64) -> io::Result<Option<Match>> {
        let mut grouper = Grouper::default();
        let mut position = gap.start;
        while position < gap.end {
            let ahead = self.file.read(position..gap.end.min(position + self.chunker.longest() as u64))?;
            let bytes = self.chunker.first_chunk(ahead);
            let chunk = Block::of(bytes);
            position += bytes.len() as u64;
            let ended = match self.level {
                Level::Groups => grouper.push(bytes, chunk).map(|group| group.block),
                Level::Chunks => Some(chunk),
            };
            if let Some(placed) = ended.and_then(|block| self.index.find(block, near)) {
                return Ok(Some(Match::of(placed, position - placed.length())));
            }
        }
        Ok(None)
    }
}
