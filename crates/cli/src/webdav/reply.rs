//! The last word on what `dav-server` answers.

use std::sync::Arc;

use axum::{
    body::Body,
    http::{
        HeaderName, HeaderValue, Response, StatusCode,
        header::{ALLOW, CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS},
    },
};
use dav_server::DavMethod;

use super::{
    exchange::Exchange,
    intent::{METHODS, MTIME},
    listing::whole_or_cut_off,
    refusal::Result,
};

pub async fn finish(response: Response<dav_server::body::Body>, exchange: Arc<Exchange>) -> Result<Response<Body>> {
    exchange.check()?;
    let (mut head, body) = response.into_parts();
    match (exchange.intent.method, head.status) {
        (DavMethod::PropFind, StatusCode::MULTI_STATUS) => {
            return Ok(Response::from_parts(head, whole_or_cut_off(body, exchange).await?));
        }
        // The status that RFC 4918 gives to a refusal of `Depth: infinity`.
        (DavMethod::PropFind, StatusCode::NOT_IMPLEMENTED) => head.status = StatusCode::FORBIDDEN,
        (DavMethod::Put, status) if status.is_success() && exchange.intent.mtime.is_some() => {
            head.headers.insert(MTIME, HeaderValue::from_static("accepted"));
        }
        // `dav-server` would offer partial updates.
        (DavMethod::Options, _) => {
            head.headers.insert("dav", HeaderValue::from_static("1, 2, 3"));
            let methods = METHODS.map(|(name, _)| name).join(", ");
            head.headers.insert(ALLOW, methods.parse().expect("the names are plain"));
        }
        (DavMethod::Get | DavMethod::Head, _) => {
            head.headers.insert(CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
        }
        _ => {}
    }
    Ok(Response::from_parts(head, Body::new(body)))
}

/// Keeps a browser from running, embedding or guessing at anything that is served.
pub fn made_inert(mut response: Response<Body>) -> Response<Body> {
    let headers = [
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; frame-ancestors 'none'"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        (CACHE_CONTROL, "private, no-cache"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
