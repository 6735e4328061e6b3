//! The base's blocks of one level, found by position or by content.

use crate::signature::Block;

/// A block and where the base has it.
#[derive(Clone, Copy, Debug)]
pub(super) struct BaseBlock {
    pub(super) offset: u64,
    pub(super) block: Block,
}

impl BaseBlock {
    /// Places consecutive `blocks`, the first at `offset`.
    pub(super) fn lay_out(offset: u64, blocks: impl IntoIterator<Item = Block>) -> impl Iterator<Item = Self> {
        blocks.into_iter().scan(offset, |offset, block| {
            let placed = Self { offset: *offset, block };
            *offset = placed.end();
            Some(placed)
        })
    }

    pub(super) fn length(&self) -> u64 {
        self.block.length.into()
    }

    pub(super) fn end(&self) -> u64 {
        self.offset + self.length()
    }
}

pub(super) struct Index {
    by_offset: Vec<BaseBlock>,
    /// Positions in `by_offset`, ordered by content and then offset.
    by_content: Vec<u32>,
}

impl Index {
    pub(super) fn new(mut blocks: Vec<BaseBlock>) -> Self {
        blocks.sort_unstable_by_key(|placed| placed.offset);
        let mut by_content: Vec<_> = (0..blocks.len() as u32).collect();
        by_content.sort_by_key(|&position| blocks[position as usize].block);
        Self { by_offset: blocks, by_content }
    }

    pub(super) fn starting_at(&self, offset: u64) -> Option<BaseBlock> {
        self.by_offset.binary_search_by_key(&offset, |placed| placed.offset).ok().map(|found| self.by_offset[found])
    }

    pub(super) fn ending_at(&self, offset: u64) -> Option<BaseBlock> {
        self.by_offset.binary_search_by_key(&offset, BaseBlock::end).ok().map(|found| self.by_offset[found])
    }

    /// Of equal blocks, prefers the first from `near` on, so that repeated content still makes long runs.
    pub(super) fn find(&self, block: Block, near: u64) -> Option<BaseBlock> {
        let at = |position: &u32| self.by_offset[*position as usize];
        let after =
            self.by_content.partition_point(|position| (at(position).block, at(position).offset) < (block, near));
        let candidates = [self.by_content.get(after), self.by_content[..after].last()];
        candidates.into_iter().flatten().map(at).find(|placed| placed.block == block)
    }
}
