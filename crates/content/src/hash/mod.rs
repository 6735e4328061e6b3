//! BLAKE3 computed in parts that merge to what `b3sum` prints, plain or keyed.

mod file;
mod tree;

use std::ops::Range;

use blake3::hazmat::HasherExt;

pub use file::{MIN_HALVED_BYTES, hash_file, hash_halves};
pub use tree::Halves;

/// A BLAKE3 hash, or the chaining value of a part of a file.
pub type Hash = [u8; 32];
/// The key of a keyed hash.
pub type Key = [u8; 32];

/// How much of a file one worker hashes. A power of two, so each range is a subtree of BLAKE3's tree.
pub const RANGE_BYTES: u64 = 256 << 20;

/// The ranges of a file, in order. An empty file has one, which is empty.
pub fn ranges(size: u64) -> impl Iterator<Item = Range<u64>> {
    (0..size.div_ceil(RANGE_BYTES).max(1)).map(move |index| nth_span(index, RANGE_BYTES, size))
}

/// The `index`th span when `size` bytes are cut every `span_bytes`.
pub(crate) fn nth_span(index: u64, span_bytes: u64, size: u64) -> Range<u64> {
    index * span_bytes..size.min((index + 1) * span_bytes)
}

/// Hashes one of a file's [`ranges`].
pub struct RangeHasher {
    hasher: blake3::Hasher,
    length: u64,
    is_whole_file: bool,
}

impl RangeHasher {
    pub fn new(range: Range<u64>, file_size: u64, key: Option<&Key>) -> Self {
        let mut hasher = key.map_or_else(blake3::Hasher::new, blake3::Hasher::new_keyed);
        hasher.set_input_offset(range.start);
        let length = range.end - range.start;
        Self { hasher, length, is_whole_file: length == file_size }
    }

    /// Takes the range's next bytes. Fastest in multiples of 64 KiB.
    pub fn update(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
    }

    /// The file's hash if this is its only range, otherwise the range's chaining value.
    ///
    /// # Panics
    /// If the bytes given were not exactly the range: their hash would pass for the file's.
    pub fn finish(self) -> Hash {
        assert_eq!(self.hasher.count(), self.length, "a range must be hashed whole");
        if self.is_whole_file { self.hasher.finalize().into() } else { self.hasher.finalize_non_root() }
    }
}

/// The file's hash, from what [`RangeHasher::finish`] gave for each of its [`ranges`], in order.
///
/// # Panics
/// If there is not one value for each range.
pub fn merge_ranges(values: &[Hash], file_size: u64, key: Option<&Key>) -> Hash {
    assert_eq!(values.len(), ranges(file_size).count(), "each range must have one value");
    match values {
        [whole] => *whole,
        _ => Halves::of_subtrees(values, key).root(key),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_cover_the_file_and_an_empty_file_has_one() {
        let ends = |size| ranges(size).map(|range| (range.start, range.end)).collect::<Vec<_>>();
        assert_eq!(ends(0), [(0, 0)]);
        assert_eq!(ends(RANGE_BYTES), [(0, RANGE_BYTES)]);
        assert_eq!(ends(RANGE_BYTES + 1), [(0, RANGE_BYTES), (RANGE_BYTES, RANGE_BYTES + 1)]);
    }

    #[test]
    fn merged_ranges_equal_the_hash_of_the_whole() {
        let bytes = b"a period that is no power of two.".repeat(2 * RANGE_BYTES as usize / 33 + 1);
        for size in [0, 1, RANGE_BYTES, RANGE_BYTES + 1, 2 * RANGE_BYTES + 1] {
            for key in [None, Some(&[7; 32])] {
                let hash_range = |range: Range<u64>| {
                    let mut hasher = RangeHasher::new(range.clone(), size, key);
                    hasher.update(&bytes[range.start as usize..range.end as usize]);
                    hasher.finish()
                };
                let values: Vec<_> = ranges(size).map(hash_range).collect();
                let whole = &bytes[..size as usize];
                let expected = key.map_or_else(|| blake3::hash(whole), |key| blake3::keyed_hash(key, whole));
                assert_eq!(expected, merge_ranges(&values, size, key), "{size} bytes");
            }
        }
    }
}
