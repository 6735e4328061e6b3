//! Extractors whose refusals are problem documents.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, header, request::Parts},
};
use lambda_http::request::RequestContext;
use serde::de::DeserializeOwned;
use stowage_protocol::{Code, Problem};

use super::{ApiError, ApiResult};
use crate::auth::Caller;

/// What some Windows editors and shells put in front of a JSON file.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A JSON body, whatever `Content-Type` it came under. No body counts as `{}`.
pub struct Body<T>(pub T);

impl<S: Sync + Send, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let bytes = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Code::TooLarge.because("the request's body is too large"),
            _ => Code::InvalidRequest.because(rejection.body_text()),
        })?;
        if str::from_utf8(&bytes).is_err() {
            return Err(Code::InvalidRequest.because("the request's body must be JSON in UTF-8").into());
        }
        let json = if bytes.is_empty() { b"{}" } else { bytes.trim_prefix(BYTE_ORDER_MARK) };
        let parsed =
            axum::Json::from_bytes(json).map_err(|rejection| Code::InvalidRequest.because(rejection.body_text()))?;
        Ok(Self(parsed.0))
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let parsed = axum::extract::Query::try_from_uri(&parts.uri);
        Ok(Self(parsed.map_err(|rejection| Code::InvalidRequest.because(rejection.body_text()))?.0))
    }
}

/// The path's parameters. What is not an id names nothing.
pub struct Id<T>(pub T);

impl<S: Sync + Send, T: DeserializeOwned + Send> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let parsed = axum::extract::Path::from_request_parts(parts, state).await;
        Ok(Self(parsed.map_err(|_| Problem::no_such("id"))?.0))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        Ok(parts.extensions.get().cloned().ok_or_else(|| Code::Unauthorized.because("this needs a token"))?)
    }
}

/// The API's address as the caller reached it, with its stage or base path and no final slash. The function cannot be
/// told it: the API refers to the function already.
pub struct BaseUrl(pub String);

impl<S: Sync> FromRequestParts<S> for BaseUrl {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        let header = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
        let host =
            header(header::HOST.as_str()).ok_or_else(|| Code::InvalidRequest.because("the request names no host"))?;
        let scheme = header("x-forwarded-proto").unwrap_or("https").to_ascii_lowercase();
        let base_path = match parts.extensions.get() {
            Some(RequestContext::ApiGatewayV1(context)) => {
                context.path.as_deref().and_then(|whole| whole.strip_suffix(parts.uri.path()))
            }
            _ => None,
        };
        Ok(Self(format!("{scheme}://{host}{}", base_path.unwrap_or_default())))
    }
}
