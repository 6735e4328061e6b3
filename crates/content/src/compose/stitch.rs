//! A part made of short runs, and the few reads that fetch them.

use std::ops::Range;

use super::Run;

/// Reading through a gap this short is quicker than another request.
const MAX_GAP_BYTES: u64 = 32 << 10;
/// A read longer than this takes in no more gaps, which bounds the memory that they waste.
const MAX_GAPPED_READ_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stitch<S> {
    runs: Vec<Run<S>>,
    length: u64,
}

impl<S> Default for Stitch<S> {
    fn default() -> Self {
        Self { runs: Vec::new(), length: 0 }
    }
}

impl<S: Clone + Ord> Stitch<S> {
    pub(super) fn push(&mut self, run: Run<S>) {
        self.length += run.length;
        self.runs.push(run);
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn runs(&self) -> &[Run<S>] {
        &self.runs
    }

    /// Reads that between them fill the part, in any order.
    pub fn reads(&self) -> Vec<Read<S>> {
        let mut position = 0;
        let mut placed = Vec::with_capacity(self.runs.len());
        for run in &self.runs {
            placed.push((run, position));
            position += run.length as usize;
        }
        placed.sort_by_key(|(run, _)| (&run.source, run.offset));

        let mut reads: Vec<Read<S>> = Vec::new();
        for (run, position) in placed {
            match reads.last_mut() {
                Some(read) if read.can_take_in(run) => read.take_in(run, position),
                _ => reads.push(Read { run: run.clone(), uses: vec![(0..run.length as usize, position)] }),
            }
        }
        reads
    }
}

/// One ranged GET.
#[derive(Debug)]
pub struct Read<S> {
    pub run: Run<S>,
    /// Ranges of the bytes read, and where in the part each goes.
    uses: Vec<(Range<usize>, usize)>,
}

impl<S: Clone + Ord> Read<S> {
    /// Copies from `bytes`, which are those of [`Self::run`], into `part`, which has the [`Stitch::length`].
    pub fn fill(&self, bytes: &[u8], part: &mut [u8]) {
        for (range, position) in &self.uses {
            part[*position..][..range.len()].copy_from_slice(&bytes[range.clone()]);
        }
    }

    fn can_take_in(&self, run: &Run<S>) -> bool {
        let gap = run.offset.saturating_sub(self.run.range().end);
        self.run.source == run.source && (gap == 0 || gap <= MAX_GAP_BYTES && self.run.length <= MAX_GAPPED_READ_BYTES)
    }

    fn take_in(&mut self, run: &Run<S>, position: usize) {
        let start = run.offset - self.run.offset;
        self.run.length = self.run.length.max(start + run.length);
        self.uses.push((start as usize..(start + run.length) as usize, position));
    }
}
