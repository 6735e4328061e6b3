//! Plans the multipart upload that joins runs of stored objects into a new one, moving few bytes out of S3.

mod stitch;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use stitch::{Read, Stitch};

// S3's limits. Only the last part may be shorter.
const MIN_PART_BYTES: u64 = 5 << 20;
const MAX_PARTS: u64 = 10_000;

/// Far below S3's 5 GiB, so that one copy takes seconds.
const MAX_COPY_BYTES: u64 = 128 << 20;
/// Keeps a stitched part, which a worker holds in memory, near 26 MiB at most.
const MAX_OUTPUT_BYTES: u64 = 256 << 30;

/// How many parts, and how many reads for each, a worker has under way at once. The estimates below rely on both.
pub const PARTS_AT_ONCE: usize = 4;
pub const READS_AT_ONCE: usize = 16;

// Cautious rates for one Lambda function.
const COPY_BYTES_PER_MS: u64 = 25_000 * PARTS_AT_ONCE as u64;
const TRANSFER_BYTES_PER_MS: u64 = 40_000;
const READ_MS: u64 = 48 / READS_AT_ONCE as u64;
const PART_MS: u64 = 200 / PARTS_AT_ONCE as u64;

/// Parts join a piece while it stays under this.
const PIECE_MS: u64 = 10_000;
/// A part cannot be shared out, so one that would take longer than this is refused.
const MAX_PART_MS: u64 = 30_000;

/// Consecutive bytes of one source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run<S> {
    pub source: S,
    pub offset: u64,
    pub length: u64,
}

impl<S: Clone> Run<S> {
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.length
    }

    fn split_off_front(&mut self, length: u64) -> Self {
        let front = Self { length, ..self.clone() };
        self.offset += length;
        self.length -= length;
        front
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part<S> {
    /// Copied inside S3, by UploadPartCopy.
    Copy(Run<S>),
    /// Read, joined in memory and uploaded.
    Stitch(Stitch<S>),
}

impl<S: Clone + Ord> Part<S> {
    pub fn length(&self) -> u64 {
        match self {
            Self::Copy(run) => run.length,
            Self::Stitch(stitch) => stitch.length(),
        }
    }

    fn estimated_ms(&self) -> u64 {
        PART_MS
            + match self {
                Self::Copy(run) => run.length / COPY_BYTES_PER_MS,
                Self::Stitch(stitch) => {
                    let reads = stitch.reads();
                    let read_bytes: u64 = reads.iter().map(|read| read.run.length).sum();
                    reads.len() as u64 * READ_MS + (read_bytes + stitch.length()) / TRANSFER_BYTES_PER_MS
                }
            }
    }
}

/// Parts that one worker can finish well within a minute, each with its part number.
pub type Piece<S> = Vec<(u32, Part<S>)>;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("the result would be larger than {MAX_OUTPUT_BYTES} bytes")]
    TooLarge,
    #[error("part {0} would be made of too many small, scattered runs to be read in time")]
    TooFragmented(u32),
}

/// Plans an object that is `runs`, end to end. The same runs always give the same plan, so each worker can make it.
///
/// `can_copy` says whether a source's bytes lie in S3 just as they are wanted. There is always at least one part.
pub fn plan<S: Clone + Ord>(runs: &[Run<S>], can_copy: impl Fn(&S) -> bool) -> Result<Vec<Piece<S>>, PlanError> {
    let size = runs.iter().fold(0u64, |size, run| size.saturating_add(run.length));
    if size > MAX_OUTPUT_BYTES {
        return Err(PlanError::TooLarge);
    }
    share_out(cut_into_parts(runs, MIN_PART_BYTES.max(size.div_ceil(MAX_PARTS)), can_copy))
}

/// Copies each long run, less the bytes from its start that the short runs before it need to make a part.
pub(crate) fn cut_into_parts<S: Clone + Ord>(
    runs: &[Run<S>],
    min_part_bytes: u64,
    can_copy: impl Fn(&S) -> bool,
) -> Vec<Part<S>> {
    let mut parts = Vec::new();
    let mut stitch = Stitch::default();
    for mut run in runs.iter().cloned() {
        while run.length > 0 {
            // Strictly longer, because S3 copies a range only from an object of more than the minimum.
            if stitch.length() == 0 && run.length > min_part_bytes && can_copy(&run.source) {
                let even_share = run.length.div_ceil(run.length.div_ceil(MAX_COPY_BYTES));
                parts.push(Part::Copy(run.split_off_front(even_share)));
                continue;
            }
            stitch.push(run.split_off_front(run.length.min(min_part_bytes - stitch.length())));
            if stitch.length() == min_part_bytes {
                parts.push(Part::Stitch(std::mem::take(&mut stitch)));
            }
        }
    }
    if stitch.length() > 0 || parts.is_empty() {
        parts.push(Part::Stitch(stitch));
    }
    parts
}

fn share_out<S: Clone + Ord>(parts: Vec<Part<S>>) -> Result<Vec<Piece<S>>, PlanError> {
    let mut pieces: Vec<Piece<S>> = Vec::new();
    let mut piece_ms = 0;
    for (number, part) in (1..).zip(parts) {
        let part_ms = part.estimated_ms();
        if part_ms > MAX_PART_MS {
            return Err(PlanError::TooFragmented(number));
        }
        piece_ms += part_ms;
        match pieces.last_mut() {
            Some(piece) if piece_ms <= PIECE_MS => piece.push((number, part)),
            _ => {
                pieces.push(vec![(number, part)]);
                piece_ms = part_ms;
            }
        }
    }
    Ok(pieces)
}
