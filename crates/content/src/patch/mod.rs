//! Patches: finding what a file shares with a stored base, and the recipe that rebuilds it from that base.

mod diff;
mod frames;
mod index;
mod matcher;
mod pack;
mod recipe;
#[cfg(test)]
mod tests;
mod window;

pub use diff::{Diff, DiffError, Edits};
pub use frames::{Frames, UnpackError};
pub use pack::Patch;
pub use recipe::{MAX_RECIPE_BYTES, MAX_RECIPE_RUNS, Origin, Recipe, RecipeError};
