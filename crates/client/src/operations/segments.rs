//! Segments, one request at a time. [`Client::open_for_writing`] and [`Client::open_for_reading`] keep the offsets.

use std::time::Instant;

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::StatusCode;
use stowage_protocol::{
    Code, Concat, Name, Publish, ReadQuery, Segment, Truncation, UploadStatus, WriteQuery,
    api::{self, Operation},
};

use crate::{Call, Client, Listing, Result, call::random_key, wait::pause};

impl Client {
    pub fn list_segments(&self) -> Listing<Segment> {
        self.call(&api::LIST_SEGMENTS, &[]).listing()
    }

    pub async fn create_segment(&self, name: &str) -> Result<Segment> {
        self.call_on_segment(&api::CREATE_SEGMENT, name)?.reply().await
    }

    pub async fn get_segment(&self, name: &str) -> Result<Segment> {
        self.call_on_segment(&api::GET_SEGMENT, name)?.reply().await
    }

    pub async fn segment_exists(&self, name: &str) -> Result<bool> {
        match self.get_segment(name).await {
            Err(error) if error.code() == Some(Code::NotFound) => Ok(false),
            segment => segment.map(|_| true),
        }
    }

    pub async fn delete_segment(&self, name: &str) -> Result<()> {
        self.call_on_segment(&api::DELETE_SEGMENT, name)?.no_reply().await
    }

    /// At most 4 MiB, at or before the end. Bytes that are there already must be equal.
    pub async fn write_segment(&self, name: &str, offset: u64, bytes: impl Into<Bytes>) -> Result<Segment> {
        let call = self.call_on_segment(&api::WRITE_SEGMENT, name)?.query(&WriteQuery { offset });
        call.bytes(bytes.into()).safe_to_repeat().reply().await
    }

    /// At most 4 MiB. Fewer bytes come only where the segment ends.
    pub async fn read_segment(&self, name: &str, offset: u64, length: u64) -> Result<Bytes> {
        let query = ReadQuery { offset: Some(offset), length: Some(length) };
        self.call_on_segment(&api::READ_SEGMENT, name)?.query(&query).reply_bytes().await
    }

    pub async fn seal_segment(&self, name: &str) -> Result<Segment> {
        self.call_on_segment(&api::SEAL_SEGMENT, name)?.safe_to_repeat().reply().await
    }

    pub async fn unseal_segment(&self, name: &str) -> Result<Segment> {
        self.call_on_segment(&api::UNSEAL_SEGMENT, name)?.safe_to_repeat().reply().await
    }

    pub async fn truncate_segment(&self, name: &str, offset: u64) -> Result<Segment> {
        self.call_on_segment(&api::TRUNCATE_SEGMENT, name)?.json(&Truncation { offset }).safe_to_repeat().reply().await
    }

    /// Returns once the segment `name` has the bytes of the sealed `source` at `offset`, and `source` is gone.
    pub async fn concat_segment(&self, name: &str, offset: u64, source: &str) -> Result<Segment> {
        let (concat, started) = (Concat { offset, source: source.to_owned() }, Instant::now());
        loop {
            let call = self.call_on_segment(&api::CONCAT_SEGMENT, name)?.json(&concat).safe_to_repeat();
            match call.reply_with_status().await? {
                (StatusCode::ACCEPTED, _) => pause(started).await,
                (_, segment) => return Ok(segment),
            }
        }
    }

    /// Starts the upload. [`Client::wait`] sees it through.
    pub async fn publish_segment(&self, name: &str, publish: &Publish) -> Result<UploadStatus> {
        self.call_on_segment(&api::PUBLISH_SEGMENT, name)?.idempotency_key(&random_key()).json(publish).reply().await
    }

    /// The name is checked here, since one such as `..` would lead to another route.
    fn call_on_segment(&self, operation: &Operation, name: &str) -> Result<Call> {
        let name: Name = name.parse()?;
        Ok(self.call(operation, &[&utf8_percent_encode(name.as_str(), NON_ALPHANUMERIC)]))
    }
}
