//! Type sniffing, photo and music facts, and previews.
//!
//! Sniffing is always there. Everything that needs a codec is behind the `decode` feature.

mod boxes;
#[cfg(feature = "decode")]
mod decode;
mod format;
mod sniff;

#[cfg(feature = "decode")]
pub use decode::{Encoding, Error, Examiner, Findings, PREVIEW_EDGES, Preview, limits};
pub use format::has_facts;
pub use sniff::{SNIFF_BYTES, sniff};
