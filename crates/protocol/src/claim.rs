//! Instant uploads: claiming content that is stored already.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Hash, NewUpload, UploadStatus};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewClaim {
    /// Must have its `blake3`.
    pub upload: NewUpload,
    /// The two chaining values under the root of the file's BLAKE3 tree. Needed for content that the token cannot read.
    pub halves: Option<[Hash; 2]>,
    pub proof: Option<Proof>,
}

/// The answer to a challenge. A nonce is good for one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    pub nonce: Hash,
    /// Of the whole file, with the nonce's 32 bytes as the key.
    pub keyed_blake3: Hash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum ClaimOutcome {
    /// There is nothing to send. A proof is checked afterwards, and a wrong one fails the upload.
    Accepted { upload: Box<UploadStatus> },
    /// Make the claim again, with a proof.
    Challenged { nonce: Hash },
    /// Send the bytes. No reason is given, since any would tell what others store.
    Refused,
}
