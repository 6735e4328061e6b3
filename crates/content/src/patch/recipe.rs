//! The recipe: which runs of the base and of the new bytes make the file. `docs/patches.md` gives the format.

use super::Frames;
use crate::compose::{Piece, PlanError, Run, plan};

const VERSION: u8 = 1;

pub const MAX_RECIPE_RUNS: usize = 200_000;
/// Holds the most runs and frames that 100 GiB can have, and still fits a request to Lambda in base64.
pub const MAX_RECIPE_BYTES: usize = 3 << 20;

/// What is wrong with a recipe. Runs and frames count from 0.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecipeError {
    #[error("the recipe is longer than {MAX_RECIPE_BYTES} bytes")]
    TooLong,
    #[error("the recipe has version {0}, and only version {VERSION} is known")]
    UnknownVersion(u8),
    #[error("the recipe ends early, or holds a number that is too large")]
    Unreadable,
    #[error("the recipe has {0} runs, and the limit is {MAX_RECIPE_RUNS}")]
    TooManyRuns(u64),
    #[error("run {0} of the recipe is empty")]
    EmptyRun(u64),
    #[error("run {run} of the recipe reads outside the base, which has {base_size} bytes")]
    OutsideBase { run: u64, base_size: u64 },
    #[error("the recipe's runs do not add up to the file's {0} bytes")]
    WrongSize(u64),
    #[error("frame {0} of the recipe has a packed length that zstd would not give")]
    ImpossibleFrame(usize),
    #[error("the recipe goes on after its last frame")]
    TrailingBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Base,
    /// The new bytes, unpacked. Runs use them in order, once each.
    New,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub(super) runs: Vec<Run<Origin>>,
    pub(super) frames: Frames,
}

impl Recipe {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![VERSION];
        let mut put = |number: u64| _ = leb128::write::unsigned(&mut bytes, number).expect("a Vec takes any write");
        put(self.runs.len() as u64);
        for run in &self.runs {
            put(run.length << 1 | u64::from(run.source == Origin::Base));
            if run.source == Origin::Base {
                put(run.offset);
            }
        }
        self.frames.packed_lengths().for_each(put);
        bytes
    }

    /// Reads a recipe, and checks that it makes exactly `size` bytes from a base of `base_size`.
    pub fn decode(bytes: &[u8], base_size: u64, size: u64) -> Result<Self, RecipeError> {
        let mut rest = match bytes {
            _ if bytes.len() > MAX_RECIPE_BYTES => return Err(RecipeError::TooLong),
            [VERSION, rest @ ..] => rest,
            [version, ..] => return Err(RecipeError::UnknownVersion(*version)),
            [] => return Err(RecipeError::Unreadable),
        };
        let runs = decode_runs(&mut rest, base_size, size)?;
        let new_bytes = runs.iter().filter(|run| run.source == Origin::New).map(|run| run.length).sum();
        let frames = decode_frames(&mut rest, new_bytes)?;
        if rest.is_empty() { Ok(Self { runs, frames }) } else { Err(RecipeError::TrailingBytes) }
    }

    pub fn runs(&self) -> &[Run<Origin>] {
        &self.runs
    }

    pub fn frames(&self) -> &Frames {
        &self.frames
    }

    /// How to build the file in S3. New bytes are compressed there, so only the base's can be copied.
    pub fn plan(&self) -> Result<Vec<Piece<Origin>>, PlanError> {
        plan(&self.runs, |origin| *origin == Origin::Base)
    }
}

fn decode_runs(rest: &mut &[u8], base_size: u64, size: u64) -> Result<Vec<Run<Origin>>, RecipeError> {
    let count = number(rest)?;
    if count > MAX_RECIPE_RUNS as u64 {
        return Err(RecipeError::TooManyRuns(count));
    }
    let (mut runs, mut missing_bytes, mut new_bytes) = (Vec::new(), size, 0);
    for run in 0..count {
        let tagged = number(rest)?;
        let (length, is_from_base) = (tagged >> 1, tagged & 1 == 1);
        if length == 0 {
            return Err(RecipeError::EmptyRun(run));
        }
        missing_bytes = missing_bytes.checked_sub(length).ok_or(RecipeError::WrongSize(size))?;
        if is_from_base {
            let offset = number(rest)?;
            if length > base_size.saturating_sub(offset) {
                return Err(RecipeError::OutsideBase { run, base_size });
            }
            runs.push(Run { source: Origin::Base, offset, length });
        } else {
            runs.push(Run { source: Origin::New, offset: new_bytes, length });
            new_bytes += length;
        }
    }
    if missing_bytes == 0 { Ok(runs) } else { Err(RecipeError::WrongSize(size)) }
}

fn decode_frames(rest: &mut &[u8], new_bytes: u64) -> Result<Frames, RecipeError> {
    let mut frames = Frames::expecting(new_bytes);
    while let Some(length) = frames.next_length() {
        let packed_length = number(rest)?;
        if !(1..=zstd::compress_bound(length as usize) as u64).contains(&packed_length) {
            return Err(RecipeError::ImpossibleFrame(frames.packed_lengths().count()));
        }
        frames.push(packed_length);
    }
    Ok(frames)
}

fn number(rest: &mut &[u8]) -> Result<u64, RecipeError> {
    leb128::read::unsigned(rest).map_err(|_| RecipeError::Unreadable)
}
