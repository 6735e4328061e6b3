//! What a request asks for, as far as `dav-server` does not pass that on.

use axum::{
    body::to_bytes,
    extract::Request,
    http::{
        HeaderMap, HeaderValue, StatusCode, Uri, Version,
        header::{CONTENT_LENGTH, CONTENT_RANGE},
        request::Parts,
        uri::Authority,
    },
};
use dav_server::{DavMethod, davpath::DavPath};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::{
    conditions,
    document::{self, Wanted},
    properties,
    refusal::{Refusal, Result},
};

/// The header in which rclone, like ownCloud's clients, sends a modification time.
pub const MTIME: &str = "x-oc-mtime";
pub const METHODS: [(&str, DavMethod); 12] = [
    ("OPTIONS", DavMethod::Options),
    ("GET", DavMethod::Get),
    ("HEAD", DavMethod::Head),
    ("PUT", DavMethod::Put),
    ("DELETE", DavMethod::Delete),
    ("MKCOL", DavMethod::MkCol),
    ("COPY", DavMethod::Copy),
    ("MOVE", DavMethod::Move),
    ("PROPFIND", DavMethod::PropFind),
    ("PROPPATCH", DavMethod::PropPatch),
    ("LOCK", DavMethod::Lock),
    ("UNLOCK", DavMethod::Unlock),
];

/// Beside all that is not ASCII.
const ILLEGAL_IN_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Debug)]
pub struct Intent {
    pub method: DavMethod,
    pub path: DavPath,
    pub may_overwrite: bool,
    /// A folder is meant without its contents.
    pub is_shallow: bool,
    /// It rests on the file being as it is now.
    pub is_conditional: bool,
    pub mtime: Option<Timestamp>,
    pub wanted: Wanted,
}

impl Intent {
    /// Also gives the request as `dav-server` is to see it.
    pub async fn of(request: Request) -> Result<(Self, Request)> {
        let (mut head, mut body) = request.into_parts();
        let (_, method) = METHODS
            .into_iter()
            .find(|(name, _)| head.method == *name)
            .ok_or_else(|| Refusal::new(StatusCode::NOT_IMPLEMENTED, "the gateway does not know this method"))?;
        tidy(&mut head);
        conditions::tidy(&mut head.headers)?;
        check_destination(&head.headers)?;
        let mut wanted = Wanted::All;
        if method == DavMethod::Put {
            check_is_whole(&head)?;
        } else {
            let too_large = format!("only a PUT may have a body of over {} bytes", document::MAX_BYTES);
            let mut xml = to_bytes(body, document::MAX_BYTES)
                .await
                .map_err(|_| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, too_large))?;
            match method {
                _ if xml.is_empty() => {}
                DavMethod::PropFind => wanted = Wanted::by(&document::parse(&xml)?),
                DavMethod::PropPatch => xml = document::write(&properties::disguise_live(document::parse(&xml)?))?,
                DavMethod::Lock => document::check(&xml, document::MAX_LOCK_WEIGHT)?,
                _ => {}
            }
            body = xml.into();
        }
        if method == DavMethod::PropFind {
            // Without a depth, `dav-server` would leave out the very thing that is asked about.
            head.headers.entry("depth").or_insert(HeaderValue::from_static("1"));
        }
        let intent = Self {
            method,
            path: DavPath::new(head.uri.path()).map_err(|_| Refusal::bad_request("the path is malformed"))?,
            may_overwrite: may_overwrite(&head.headers)?,
            is_shallow: head.headers.get("depth").is_some_and(|depth| depth == "0"),
            is_conditional: conditions::pin_the_version(&head.headers),
            mtime: head.headers.get(MTIME).map(mtime_in).transpose()?,
            wanted,
        };
        Ok((intent, Request::from_parts(head, body)))
    }

    /// Whether it can take something from its place, as its source or as what it replaces.
    pub fn may_remove(&self) -> bool {
        matches!(self.method, DavMethod::Delete | DavMethod::Move | DavMethod::Copy)
    }

    pub fn only_reads(&self) -> bool {
        matches!(self.method, DavMethod::Options | DavMethod::Get | DavMethod::Head | DavMethod::PropFind)
    }
}

/// Encodes what a client left unencoded in its paths.
fn tidy(head: &mut Parts) {
    let encoded = |raw: &[u8]| percent_encode(raw, ILLEGAL_IN_URL).to_string();
    let path = if head.uri.path() == "*" { "/" } else { head.uri.path() };
    if let Ok(uri) = encoded(path.as_bytes()).parse() {
        head.uri = uri;
    }
    if let Some(destination) = head.headers.get_mut("destination")
        && let Ok(tidied) = encoded(destination.as_bytes()).parse()
    {
        *destination = tidied;
    }
    // With this, `dav-server` would list a whole tree for anyone who asks.
    head.headers.remove("x-litmus");
}

fn check_is_whole(head: &Parts) -> Result<()> {
    if head.headers.contains_key(CONTENT_RANGE) {
        return Err(Refusal::bad_request("a PUT must hold the whole file, and this one has a Content-Range"));
    }
    // Its body would be taken for empty.
    if head.version < Version::HTTP_11 && !head.headers.contains_key(CONTENT_LENGTH) {
        return Err(Refusal::new(StatusCode::LENGTH_REQUIRED, "a PUT over HTTP/1.0 needs a Content-Length"));
    }
    Ok(())
}

fn may_overwrite(headers: &HeaderMap) -> Result<bool> {
    match headers.get("overwrite").map(HeaderValue::as_bytes) {
        None | Some(b"T") => Ok(true),
        Some(b"F") => Ok(false),
        Some(_) => Err(Refusal::bad_request("Overwrite must be T or F")),
    }
}

/// A proxy may pass on the host in either header, and without its port.
fn check_destination(headers: &HeaderMap) -> Result<()> {
    let destination = headers.get("destination").and_then(|url| Uri::try_from(url.as_bytes()).ok());
    let Some(there) = destination.as_ref().and_then(Uri::authority) else { return Ok(()) };
    let is_there = |here: Authority| {
        here.host().eq_ignore_ascii_case(there.host()) && here.port().zip(there.port()).is_none_or(|(a, b)| a == b)
    };
    let hosts = ["host", "x-forwarded-host"].into_iter().filter_map(|name| headers.get(name));
    match hosts.filter_map(|host| Authority::try_from(host.as_bytes()).ok()).any(is_there) {
        true => Ok(()),
        false => Err(Refusal::new(StatusCode::BAD_GATEWAY, format!("the destination is on another server, {there}"))),
    }
}

fn mtime_in(header: &HeaderValue) -> Result<Timestamp> {
    let mtime = header.to_str().ok().and_then(properties::parse_time);
    mtime.ok_or_else(|| Refusal::bad_request("X-OC-Mtime must be a number of seconds since 1970"))
}
