//! Uploads whose bytes the service fetches itself.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Hash, Metadata};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewImport {
    pub path: String,
    /// `https://…`, or `s3://BUCKET/KEY` under the owner's own prefix in a bucket that the deployer listed.
    pub source: String,
    /// The import fails unless the fetched bytes have this hash.
    pub blake3: Option<Hash>,
    pub metadata: Option<Metadata>,
    pub base_revision: Option<u64>,
    pub mtime: Option<Timestamp>,
}
