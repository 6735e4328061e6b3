//! Segments: append-only byte sequences.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Hash, Metadata};

/// The most that one request writes or reads. Lambda takes 6 MB, and API Gateway hands it bytes as base64.
pub const MAX_CHUNK_BYTES: usize = 4 << 20;
/// The media type of a segment's bytes.
pub const SEGMENT_BYTES: &str = "application/octet-stream";
/// The media type of a tus upload's bytes.
pub const TUS_BYTES: &str = "application/offset+octet-stream";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Segment {
    pub name: String,
    /// The offset of the first byte that truncation has left.
    pub start: u64,
    /// The offset of the end. Truncation does not change it.
    pub length: u64,
    pub sealed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
pub struct WriteQuery {
    /// At or before the segment's end.
    pub offset: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
pub struct ReadQuery {
    /// The segment's start unless given.
    pub offset: Option<u64>,
    /// 4 MiB unless given, which is also the most. Fewer bytes come only where the segment ends.
    pub length: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Truncation {
    /// The bytes before this are dropped.
    pub offset: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Concat {
    /// At or before the segment's end.
    pub offset: u64,
    /// The name of a sealed segment.
    pub source: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Publish {
    /// Missing folders are created.
    pub path: String,
    /// Deletes the segment once the file is committed, and counts the bytes once against the quota throughout.
    #[serde(default)]
    pub remove: bool,
    /// The upload fails unless the bytes have this hash.
    pub blake3: Option<Hash>,
    pub metadata: Option<Metadata>,
    /// As for any upload.
    pub base_revision: Option<u64>,
    pub mtime: Option<Timestamp>,
}
