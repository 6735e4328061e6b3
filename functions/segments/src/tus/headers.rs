//! Reading a tus request's headers.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use axum::{
    body::{Body, Bytes},
    extract::FromRequestParts,
    http::{HeaderMap, request::Parts},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use stowage_protocol::{Code, Problem, TUS_BYTES};
use stowage_runtime::http::{ApiError, ApiResult};

use super::VERSION;
use crate::data::{bytes_of, check_content_type};

pub const CONCAT: &str = "Upload-Concat";
pub const DEFER_LENGTH: &str = "Upload-Defer-Length";
pub const EXPIRES: &str = "Upload-Expires";
pub const LENGTH: &str = "Upload-Length";
pub const METADATA: &str = "Upload-Metadata";
pub const OFFSET: &str = "Upload-Offset";
const CHECKSUM: &str = "Upload-Checksum";

/// The headers of a request in our version of the protocol.
pub struct Headers(HeaderMap);

impl<S: Sync> FromRequestParts<S> for Headers {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        if parts.headers.get("tus-resumable").is_none_or(|version| version != VERSION) {
            return Err(Code::WrongTusVersion.because(format!("send `Tus-Resumable: {VERSION}`")).into());
        }
        Ok(Self(parts.headers.clone()))
    }
}

impl Headers {
    pub fn text(&self, name: &str) -> Result<Option<&str>, Problem> {
        let text = self.0.get(name).map(|value| value.to_str().map_err(|_| invalid(name, "must be ASCII")));
        Ok(text.transpose()?.map(str::trim).filter(|text| !text.is_empty()))
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Problem> {
        self.text(name)?.map(|text| text.parse().map_err(|_| invalid(name, "must be a number of bytes"))).transpose()
    }

    pub fn check_content_type(&self) -> Result<(), Problem> {
        check_content_type(&self.0, TUS_BYTES)
    }

    /// The request's bytes, if they have the checksum that it gives.
    pub async fn verified(&self, body: Body) -> Result<Bytes, Problem> {
        let bytes = bytes_of(body).await?;
        if !bytes.is_empty() {
            self.check_content_type()?;
        }
        let (algorithm, expected) = match self.text(CHECKSUM)?.map(|text| text.split_once(' ')) {
            None => return Ok(bytes),
            Some(Some(("sha1", value))) => (&SHA1_FOR_LEGACY_USE_ONLY, value),
            Some(Some(("sha256", value))) => (&SHA256, value),
            Some(_) => return Err(invalid(CHECKSUM, "must be sha1 or sha256, a space, and the checksum")),
        };
        let expected = STANDARD.decode(expected).map_err(|_| invalid(CHECKSUM, "must give the checksum in base64"))?;
        if digest(algorithm, &bytes).as_ref() != expected {
            return Err(Code::ChecksumMismatch.because("the bytes do not have the checksum, and were not stored"));
        }
        Ok(bytes)
    }
}

pub fn invalid(header: &str, rule: &str) -> Problem {
    Code::InvalidRequest.because(format!("{header} {rule}"))
}
