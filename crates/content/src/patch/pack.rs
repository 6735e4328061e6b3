//! The client's side of a patch: its recipe, and its packed bytes on demand.

use std::io;
use std::ops::Range;

use positioned_io::ReadAt;
use rayon::prelude::*;

use super::frames::FRAME_BYTES;
use super::{Edits, Frames, Origin, Recipe};
use crate::compose::Run;
use crate::hash::nth_span;

/// Each frame is compressed once to learn its length and again to be sent, so nothing is kept in memory or on disk.
pub struct Patch {
    recipe: Recipe,
    /// The runs of the new bytes, each with the file's offset of it as its source.
    new_runs: Vec<Run<u64>>,
}

impl Patch {
    /// Blocks the caller, and uses all cores.
    pub fn new(edits: &Edits, file: &(impl ReadAt + Sync)) -> io::Result<Self> {
        let (mut runs, mut new_runs) = (Vec::new(), Vec::new());
        let (mut position, mut new_bytes) = (0, 0);
        for copy in edits.copies.iter().map(Some).chain([None]) {
            let length = copy.map_or(edits.size, |copy| copy.offset) - position;
            if length > 0 {
                runs.push(Run { source: Origin::New, offset: new_bytes, length });
                new_runs.push(Run { source: position, offset: new_bytes, length });
                new_bytes += length;
            }
            if let Some(copy) = copy {
                runs.push(Run { source: Origin::Base, offset: copy.base_offset, length: copy.length });
                position = copy.end();
            }
        }
        let packed_lengths: Vec<_> = (0..new_bytes.div_ceil(FRAME_BYTES))
            .into_par_iter()
            .map(|frame| Ok(pack_frame(&new_runs, frame, file)?.len() as u64))
            .collect::<io::Result<_>>()?;
        let mut frames = Frames::expecting(new_bytes);
        packed_lengths.into_iter().for_each(|length| frames.push(length));
        Ok(Self { recipe: Recipe { runs, frames }, new_runs })
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The start of this range of the packed bytes, which must not be empty: as much as lies in one frame.
    pub fn packed_from(&self, range: Range<u64>, file: &impl ReadAt) -> io::Result<Vec<u8>> {
        let frame = self.recipe.frames.frame_at(range.start);
        let place = self.recipe.frames.place_of(frame);
        let mut packed = pack_frame(&self.new_runs, frame, file)?;
        if packed.len() as u64 != place.end - place.start {
            return Err(io::Error::other("the file has changed since it was compared"));
        }
        packed.truncate((range.end.min(place.end) - place.start) as usize);
        packed.drain(..(range.start - place.start) as usize);
        Ok(packed)
    }
}

fn pack_frame(new_runs: &[Run<u64>], frame: u64, file: &impl ReadAt) -> io::Result<Vec<u8>> {
    let span = nth_span(frame, FRAME_BYTES, new_runs.last().map_or(0, |run| run.range().end));
    let mut bytes = vec![0; (span.end - span.start) as usize];
    let first = new_runs.partition_point(|run| run.range().end <= span.start);
    for run in new_runs[first..].iter().take_while(|run| run.offset < span.end) {
        let (start, end) = (run.offset.max(span.start), run.range().end.min(span.end));
        let stretch = &mut bytes[(start - span.start) as usize..(end - span.start) as usize];
        file.read_exact_at(run.source + (start - run.offset), stretch)?;
    }
    zstd::bulk::compress(&bytes, zstd::DEFAULT_COMPRESSION_LEVEL)
}
