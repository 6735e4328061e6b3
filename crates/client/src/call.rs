//! One call to the API: its request, its retries and its reply.

use std::{fmt::Display, time::Duration};

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use reqwest::{
    Method, RequestBuilder, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER},
};
use serde::{Serialize, de::DeserializeOwned};
use stowage_protocol::{
    IDEMPOTENCY_KEY, MAX_CHUNK_BYTES, Page, PageQuery, SEGMENT_BYTES,
    api::{Needs, Operation},
};

use crate::{Client, Error, Result, retry::Retries};

/// Longer than API Gateway lets a function take.
const CALL_TIMEOUT: Duration = Duration::from_secs(40);

/// Every item of a list. Pages are fetched as they are needed.
pub type Listing<T> = BoxStream<'static, Result<T>>;

/// A request being put together. The typed methods of [`Client`] are made of these.
#[must_use]
pub struct Call {
    request: RequestBuilder,
    retries: Retries,
    is_safe_to_repeat: bool,
}

struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl Client {
    /// Starts a call to any operation. `parameters` fill in its path, in order.
    pub fn call(&self, operation: &Operation, parameters: &[&(dyn Display + Sync)]) -> Call {
        let parameters: Vec<_> = parameters.iter().map(|parameter| parameter as &dyn Display).collect();
        let url = format!("{}{}", self.base_url, operation.path_with(&parameters));
        let mut request = self.http.request(operation.method.clone(), url).timeout(CALL_TIMEOUT);
        if operation.needs != Needs::Link {
            request = request.header(AUTHORIZATION, self.authorization.clone());
        }
        Call { request, retries: self.retries, is_safe_to_repeat: operation.method == Method::GET }
    }
}

impl Call {
    pub fn query(self, query: &impl Serialize) -> Self {
        Self { request: self.request.query(query), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { request: self.request.json(body), ..self }
    }

    pub fn bytes(self, body: Bytes) -> Self {
        let request = self.request.timeout(time_to_carry(body.len()));
        Self { request: request.header(CONTENT_TYPE, SEGMENT_BYTES).body(body), ..self }
    }

    /// Makes the service carry the call out once, however often it is sent.
    pub fn idempotency_key(self, key: &str) -> Self {
        Self { request: self.request.header(IDEMPOTENCY_KEY, key), ..self }.safe_to_repeat()
    }

    /// Allows a retry even when the failed attempt may have taken effect.
    pub fn safe_to_repeat(self) -> Self {
        Self { is_safe_to_repeat: true, ..self }
    }

    pub async fn reply<T: DeserializeOwned>(self) -> Result<T> {
        Ok(self.reply_with_status().await?.1)
    }

    /// API Gateway sends a binary reply as it is only to a request that asks for one.
    pub async fn reply_bytes(self) -> Result<Bytes> {
        let request = self.request.timeout(time_to_carry(MAX_CHUNK_BYTES));
        let call = Self { request: request.header(ACCEPT, SEGMENT_BYTES), ..self };
        Ok(call.send(StatusCode::is_success).await?.body)
    }

    pub(crate) async fn reply_with_status<T: DeserializeOwned>(self) -> Result<(StatusCode, T)> {
        let reply = self.send(StatusCode::is_success).await?;
        serde_json::from_slice(&reply.body).map(|value| (reply.status, value)).map_err(|error| match error.is_data() {
            // The error's own text may quote a URL from the reply.
            true => Error::BadReply(format!("it is not a {}", std::any::type_name::<T>())),
            false => Error::Gateway(reply.status),
        })
    }

    pub async fn no_reply(self) -> Result<()> {
        self.send(StatusCode::is_success).await.map(drop)
    }

    /// Where the reply redirects to.
    pub async fn location(self) -> Result<String> {
        let reply = self.send(StatusCode::is_redirection).await?;
        reply.header(LOCATION.as_str()).map(str::to_owned).ok_or(Error::Gateway(reply.status))
    }

    pub fn listing<T: DeserializeOwned + Send + 'static>(self) -> Listing<T> {
        let first = PageQuery { cursor: None, limit: Some(PageQuery::MAX_LIMIT) };
        let pages = stream::try_unfold((self, Some(first)), async |(call, query)| {
            let Some(query) = query else { return Ok::<_, Error>(None) };
            let page: Page<T> = Self { request: call.copy_request()?, ..call }.query(&query).reply().await?;
            let next = page.cursor.map(|cursor| PageQuery { cursor: Some(cursor), ..query });
            Ok(Some((stream::iter(page.items).map(Ok), (call, next))))
        });
        pages.try_flatten().boxed()
    }

    async fn send(self, is_expected: fn(&StatusCode) -> bool) -> Result<Reply> {
        let mut backoff = self.retries.backoff();
        loop {
            let (error, retry_after) = match Reply::to(self.copy_request()?).await {
                Ok(reply) if is_expected(&reply.status) => return Ok(reply),
                Ok(reply) => (reply.error(), reply.retry_after()),
                Err(error) => (error, None),
            };
            if !(error.was_turned_away() || self.is_safe_to_repeat && error.is_transient()) {
                return Err(error);
            }
            backoff.pause(error, retry_after).await?;
        }
    }

    fn copy_request(&self) -> Result<RequestBuilder> {
        self.request.try_clone().ok_or(Error::BadSetting("the request's key, query or body cannot be encoded"))
    }
}

impl Reply {
    async fn to(request: RequestBuilder) -> Result<Self> {
        let response = request.send().await?;
        Ok(Self { status: response.status(), headers: response.headers().clone(), body: response.bytes().await? })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn error(&self) -> Error {
        serde_json::from_slice(&self.body).map_or(Error::Gateway(self.status), Error::Refused)
    }

    fn retry_after(&self) -> Option<Duration> {
        self.header(RETRY_AFTER.as_str())?.parse().ok().map(Duration::from_secs)
    }
}

/// A call that carries bytes must get through on a link of 128 kbit/s too.
fn time_to_carry(bytes: usize) -> Duration {
    CALL_TIMEOUT + Duration::from_secs(bytes as u64 / 16_000)
}

pub(crate) fn random_key() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}
