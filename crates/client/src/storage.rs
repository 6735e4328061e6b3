//! Single attempts at presigned requests. These go straight to S3 and never carry the token.

use std::{collections::HashMap, ops::Range, time::Duration};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use reqwest::{
    Body, Response, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_RANGE, HeaderMap, RANGE},
};
use stowage_protocol::Part;
use tokio::sync::watch;

use crate::{Client, Error, Result, progress::Meter};

/// A transfer may take as long as it likes, but not stand still for longer than this.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// Parts or ranges of one file in flight at once.
pub(crate) const PARALLEL_REQUESTS: usize = 8;

impl Client {
    /// Stores one part. If that fails, `meter` ends where it began.
    pub(crate) async fn put_part(
        &self,
        part: &Part,
        chunks: impl Stream<Item = Result<Bytes>> + Send + 'static,
        meter: &Meter,
    ) -> Result<()> {
        let mut headers = HeaderMap::try_from(&part.headers.clone().into_iter().collect::<HashMap<_, _>>())
            .map_err(|_| Error::BadReply("a part's headers are malformed".into()))?;
        headers.insert(CONTENT_LENGTH, part.size.into());
        let (taken, mut watched) = watch::channel(0);
        let counter = taken.clone();
        let body = chunks.inspect_ok(move |chunk| counter.send_modify(|bytes| *bytes += chunk.len() as u64));
        let request = self.http.put(&part.url).headers(headers).body(Body::wrap_stream(body)).send();

        let mut counted = 0;
        let count_until_stalled = async {
            while unless_stalled(watched.changed()).await.is_ok() {
                let bytes = *watched.borrow_and_update();
                meter.advance(bytes - counted);
                counted = bytes;
            }
        };
        let outcome = tokio::select! {
            outcome = async { accepted(request.await?).await } => outcome.map(drop),
            () = count_until_stalled => Err(Error::Stalled),
        };
        match outcome {
            // The URL is write-once, so a failed precondition means that an earlier attempt got through.
            Ok(()) | Err(Error::Storage { status: StatusCode::PRECONDITION_FAILED, .. }) => {
                meter.advance(part.size - counted);
                Ok(())
            }
            Err(error) => {
                meter.retreat(counted);
                Err(error)
            }
        }
    }

    /// A response whose body starts at the start of `range`, which must not be empty.
    pub(crate) async fn get_range(&self, url: &str, range: Range<u64>) -> Result<Response> {
        let request = self.http.get(url).header(RANGE, format!("bytes={}-{}", range.start, range.end - 1));
        let response = unless_stalled(async { accepted(request.send().await?).await }).await??;
        let starts_right = match response.headers().get(CONTENT_RANGE) {
            Some(sent) => sent.as_bytes().starts_with(format!("bytes {}-", range.start).as_bytes()),
            None => range.start == 0,
        };
        match starts_right {
            true => Ok(response),
            false => Err(Error::BadReply("storage sent another range than the one asked for".into())),
        }
    }
}

pub(crate) async fn unless_stalled<T>(step: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(STALL_TIMEOUT, step).await.map_err(|_| Error::Stalled)
}

/// Keeps only the code of S3's error document, since the rest of it can repeat the signed request.
async fn accepted(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let document = response.text().await.unwrap_or_default();
    let code = document.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    Err(Error::Storage { status, code: code.map(|(code, _)| code.to_owned()) })
}
