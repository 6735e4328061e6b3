//! What client and server both compute from a file's bytes. Nothing here touches the network.

mod compose;
mod hash;
mod patch;
mod signature;
#[cfg(test)]
mod testing;

pub use compose::{PARTS_AT_ONCE, Part, Piece, PlanError, READS_AT_ONCE, Read, Run, Stitch, plan};
pub use hash::{
    Halves, Hash, Key, MIN_HALVED_BYTES, RANGE_BYTES, RangeHasher, hash_file, hash_halves, merge_ranges, ranges,
};
pub use patch::{
    Diff, DiffError, Edits, Frames, MAX_RECIPE_BYTES, MAX_RECIPE_RUNS, Origin, Patch, Recipe, RecipeError, UnpackError,
};
pub use signature::{
    MIN_SIGNED_BYTES, RangeSigner, SIGNATURE_HEADER_BYTES, SignatureError, SignatureHeader, merge_signatures,
};
