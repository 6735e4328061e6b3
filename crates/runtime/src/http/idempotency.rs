//! `Idempotency-Key`: the key decides the new record's id, so a repeat finds the record that the first request made.

use axum::{extract::FromRequestParts, http::request::Parts};
use serde::Serialize;
use stowage_protocol::{Access, Code, Hash, IDEMPOTENCY_KEY, Problem};

use super::{ApiError, ApiResult};
use crate::{auth::Caller, digest};

const MAX_KEY_BYTES: usize = 255;

pub struct IdempotencyKey(Option<Vec<u8>>);

impl IdempotencyKey {
    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// Random without a key. A key must not lead to what a token of another scope made, nor one upload-only token
    /// to another's work: their holders are often strangers.
    pub fn id_for(&self, caller: &Caller) -> [u8; 16] {
        let stranger = (caller.scope.access == Access::Upload).then_some(caller.token);
        match &self.0 {
            Some(key) => digest(&fingerprint(&(&caller.owner, &caller.scope, stranger, key)).0),
            None => rand::random(),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        match parts.headers.get(IDEMPOTENCY_KEY) {
            Some(key) if key.is_empty() || key.len() > MAX_KEY_BYTES => {
                Err(Code::InvalidRequest.because(format!("an Idempotency-Key is 1 to {MAX_KEY_BYTES} bytes")).into())
            }
            key => Ok(Self(key.map(|key| key.as_bytes().to_vec()))),
        }
    }
}

pub fn fingerprint(request: &impl Serialize) -> Hash {
    Hash(digest(&serde_json::to_vec(request).expect("a request is plain data")))
}

pub fn check_same_request(first: Hash, repeat: Hash) -> Result<(), Problem> {
    if first == repeat {
        return Ok(());
    }
    Err(Code::IdempotencyKeyReused.because("this Idempotency-Key was used for a different request"))
}
