//! A patch's new bytes as they travel: zstd frames of 1 MiB each, so that any stretch unpacks without the rest.

use std::ops::Range;

use crate::hash::nth_span;

pub(super) const FRAME_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("frame {frame} of the new bytes is not zstd data of the length that the recipe states")]
pub struct UnpackError {
    frame: u64,
}

/// Where each frame is in the packed bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frames {
    new_bytes: u64,
    /// Each frame's start, then the last one's end.
    bounds: Vec<u64>,
}

impl Frames {
    pub(super) fn expecting(new_bytes: u64) -> Self {
        Self { new_bytes, bounds: vec![0] }
    }

    /// The unpacked length of the first frame that has not been pushed.
    pub(super) fn next_length(&self) -> Option<u64> {
        let next = nth_span(self.bounds.len() as u64 - 1, FRAME_BYTES, self.new_bytes);
        (!next.is_empty()).then(|| next.end - next.start)
    }

    pub(super) fn push(&mut self, packed_length: u64) {
        self.bounds.push(self.packed_bytes() + packed_length);
    }

    pub(super) fn packed_lengths(&self) -> impl Iterator<Item = u64> {
        self.bounds.array_windows().map(|[start, end]| end - start)
    }

    /// How many bytes the client sends.
    pub fn packed_bytes(&self) -> u64 {
        self.bounds[self.bounds.len() - 1]
    }

    /// Where the frame is in the packed bytes.
    pub(super) fn place_of(&self, frame: u64) -> Range<u64> {
        self.bounds[frame as usize]..self.bounds[frame as usize + 1]
    }

    /// The frame that holds this one of the packed bytes.
    pub(super) fn frame_at(&self, packed_offset: u64) -> u64 {
        self.bounds.partition_point(|start| *start <= packed_offset) as u64 - 1
    }

    /// The packed bytes that hold this range of the new bytes.
    pub fn packed_range(&self, range: &Range<u64>) -> Range<u64> {
        let frames = frames_holding(range);
        self.bounds[frames.start as usize]..self.bounds[frames.end as usize]
    }

    /// This range of the new bytes, from the bytes of its [`packed_range`](Self::packed_range).
    pub fn unpack(&self, range: &Range<u64>, mut packed: &[u8]) -> Result<Vec<u8>, UnpackError> {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        for frame in frames_holding(range) {
            let span = nth_span(frame, FRAME_BYTES, self.new_bytes);
            let length = (span.end - span.start) as usize;
            let place = self.place_of(frame);
            let unpacked = packed
                .split_off(..(place.end - place.start) as usize)
                .and_then(|compressed| zstd::bulk::decompress(compressed, length).ok())
                .filter(|unpacked| unpacked.len() == length)
                .ok_or(UnpackError { frame })?;
            let within = |offset: u64| (offset.clamp(span.start, span.end) - span.start) as usize;
            bytes.extend_from_slice(&unpacked[within(range.start)..within(range.end)]);
        }
        Ok(bytes)
    }
}

fn frames_holding(range: &Range<u64>) -> Range<u64> {
    range.start / FRAME_BYTES..range.end.div_ceil(FRAME_BYTES)
}
