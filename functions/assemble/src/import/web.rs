//! Requests to a source, which connect only to addresses that the rule allows.

use std::{error::Error, iter::successors, ops::Range, time::Duration};

use bytes::Bytes;
use reqwest::{
    Client, Response, StatusCode,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{self, HeaderName},
    redirect,
};
use stowage_protocol::Problem;
use stowage_runtime::{
    address::{Rule, check_url, not_public},
    telemetry::causes,
};
use stowage_store::{During, Pin};
use tokio::time::Instant;
use url::Url;

use super::{
    Importer,
    fault::{Fault, Fetched},
};

/// For all the requests of one attempt. Below the stage's own limit, so that a slow source gets the blame.
const TIME_LIMIT: Duration = Duration::from_mins(4);
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const MAX_PIN_BYTES: usize = 256;

/// Hands out only allowed addresses. Nothing looks the name up again, so it cannot change between check and use.
struct Resolver(Rule);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| rule(address.ip())).collect();
            if allowed.is_empty() { Err(not_public().into()) } else { Ok(Box::new(allowed.into_iter()) as Addrs) }
        })
    }
}

/// One source, for one attempt.
pub struct Web {
    client: Client,
    rule: Rule,
    url: Url,
    deadline: Instant,
}

impl Web {
    pub fn new(importer: &Importer, url: &str) -> Fetched<Self> {
        let client = Client::builder()
            .dns_resolver(Resolver(importer.rule))
            // A proxy would look up the name itself.
            .no_proxy()
            .redirect(redirect::Policy::none())
            .tls_certs_merge(importer.extra_roots.clone())
            .connect_timeout(LONGEST_SILENCE)
            .read_timeout(LONGEST_SILENCE)
            .user_agent(concat!("Stowage/", env!("CARGO_PKG_VERSION")))
            .build()
            .during("setting up HTTPS")?;
        let url = url.parse().during("reading the source's URL")?;
        Ok(Self { client, rule: importer.rule, url, deadline: Instant::now() + TIME_LIMIT })
    }

    /// The reply at the end of any redirects.
    pub async fn get(&self, headers: &[(HeaderName, &str)]) -> Fetched<Reply> {
        let mut url = self.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            check_url(&url, self.rule)?;
            let request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity");
            let request = headers.iter().fold(request, |request, (name, value)| request.header(name, *value));
            let sent = request.timeout(self.deadline.saturating_duration_since(Instant::now())).send().await;
            let response = sent.map_err(|error| fault_of(&error, self.deadline))?;
            let reply = Reply { response, unread: Bytes::new(), deadline: self.deadline };
            let is_redirect = matches!(reply.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = reply.header(header::LOCATION).filter(|_| is_redirect) else { return Ok(reply) };
            url = url.join(location).map_err(|_| Fault::lasting("redirected to something that is not a URL"))?;
        }
        Err(Fault::lasting(&format!("redirected more than {MAX_REDIRECTS} times")))
    }
}

pub struct Reply {
    response: Response,
    unread: Bytes,
    deadline: Instant,
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// The fault, for a status that the caller has no use for.
    pub fn refusal(&self) -> Fault {
        let how = format!("answered {}", self.status());
        if matches!(self.status().as_u16(), 408 | 429 | 500..) { Fault::passing(&how) } else { Fault::lasting(&how) }
    }

    pub fn length(&self) -> Option<u64> {
        self.header(header::CONTENT_LENGTH)?.parse().ok()
    }

    /// For a partial reply: which bytes it holds, and of how many.
    pub fn range(&self) -> Option<(Range<u64>, u64)> {
        let stated = self.header(header::CONTENT_RANGE).filter(|_| self.status() == StatusCode::PARTIAL_CONTENT)?;
        let (range, size) = stated.strip_prefix("bytes ")?.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size.parse().ok()?))
    }

    /// A validator that changes whenever a byte does. A weak tag is none, nor is a time in the present second.
    pub fn pin(&self) -> Option<Pin> {
        let short = |name| self.header(name).filter(|value| value.len() <= MAX_PIN_BYTES);
        if let Some(tag) = short(header::ETAG) {
            return (!tag.starts_with("W/")).then(|| Pin::Etag(tag.to_owned()));
        }
        let (modified, now) = (short(header::LAST_MODIFIED)?, self.header(header::DATE)?);
        (modified != now).then(|| Pin::LastModified(modified.to_owned()))
    }

    /// Whether it is of the pinned version. Not every source heeds a condition.
    pub fn bears(&self, pin: &Pin) -> bool {
        match pin {
            Pin::Etag(tag) | Pin::Version(tag) => self.header(header::ETAG) == Some(tag),
            Pin::LastModified(time) => self.header(header::LAST_MODIFIED) == Some(time),
        }
    }

    /// Reads until `buffer` holds `length` bytes or the body ends. What came before an error stays in `buffer`.
    pub async fn fill(&mut self, buffer: &mut Vec<u8>, length: usize) -> Fetched<()> {
        while buffer.len() < length {
            if self.unread.is_empty() {
                match self.response.chunk().await.map_err(|error| fault_of(&error, self.deadline))? {
                    Some(chunk) => self.unread = chunk,
                    None => break,
                }
            }
            buffer.extend_from_slice(&self.unread.split_to(self.unread.len().min(length - buffer.len())));
        }
        Ok(())
    }

    fn header(&self, name: HeaderName) -> Option<&str> {
        str::from_utf8(self.response.headers().get(name)?.as_bytes()).ok()
    }
}

/// The library's own words hold the URL, so they go no further.
fn fault_of(error: &reqwest::Error, deadline: Instant) -> Fault {
    let mut chain = successors(error.source(), |&error| error.source());
    if let Some(problem) = chain.find_map(<dyn Error>::downcast_ref::<Problem>) {
        problem.clone().into()
    } else if Instant::now() >= deadline {
        Fault::passing(&format!("was still sending after {} seconds", TIME_LIMIT.as_secs()))
    } else if error.is_timeout() {
        Fault::passing(&format!("was silent for {} seconds", LONGEST_SILENCE.as_secs()))
    } else if error.source().is_some_and(|source| causes(source).contains("invalid peer certificate")) {
        Fault::lasting("has a certificate that is not trusted")
    } else if error.is_connect() {
        Fault::passing("could not be found or connected to")
    } else {
        Fault::passing("broke off its reply")
    }
}
