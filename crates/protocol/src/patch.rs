//! Patches: uploads that send only what a stored version lacks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FileId, NewUpload};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPatch {
    /// Describes the result, and must have its `blake3`.
    pub upload: NewUpload,
    pub base: PatchBase,
    /// In base64. The upload's parts are those of the packed new bytes that it describes.
    pub recipe: String,
}

/// Any version that the token can read, of any file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PatchBase {
    pub file: FileId,
    pub revision: u64,
}

/// Where to fetch one version's block signature. The URL serves ranges.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BlockSignature {
    pub url: String,
    pub expires_at: Timestamp,
    pub revision: u64,
}
