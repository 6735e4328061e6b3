//! Merging subtrees of BLAKE3's tree.

use blake3::hazmat::{Mode, merge_subtrees_non_root, merge_subtrees_root};

use super::{Hash, Key};

/// The chaining values of the two subtrees under a hash.
///
/// They give the hash, but the hash does not give them. So they tell someone who has read a file from someone who
/// has only heard its hash, and checking them takes no stored data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Halves(pub [Hash; 2]);

impl Halves {
    /// `subtrees` are two or more, and all but the last cover the same power of two of bytes.
    pub(super) fn of_subtrees(subtrees: &[Hash], key: Option<&Key>) -> Self {
        let (left, right) = subtrees.split_at(subtrees.len().next_power_of_two() / 2);
        Self([left, right].map(|side| match side {
            [only] => *only,
            _ => Self::of_subtrees(side, key).parent(key),
        }))
    }

    /// The hash of the file.
    pub fn root(&self, key: Option<&Key>) -> Hash {
        merge_subtrees_root(&self.0[0], &self.0[1], mode(key)).into()
    }

    fn parent(&self, key: Option<&Key>) -> Hash {
        merge_subtrees_non_root(&self.0[0], &self.0[1], mode(key))
    }
}

fn mode(key: Option<&Key>) -> Mode<'_> {
    key.map_or(Mode::Hash, Mode::KeyedHash)
}
