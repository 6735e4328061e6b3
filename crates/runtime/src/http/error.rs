//! Errors as problem documents.

use axum::{
    Json,
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use stowage_protocol::{Code, Problem};
use stowage_store::Error;

use crate::telemetry::causes;

pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Debug)]
pub struct ApiError(pub Problem);

impl From<Problem> for ApiError {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Refused(problem) => problem,
            Error::Contended => Code::TooManyRequests.because(format!("{error}: try again")),
            Error::Unavailable { .. } => {
                tracing::warn!(error = causes(&error), "a request failed");
                Code::Unavailable.because(format!("{error}: try again"))
            }
            Error::Missing(_) => {
                tracing::error!(error = causes(&error), "stored data is damaged");
                Code::Unavailable.because("something that should be stored is missing")
            }
        })
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let code = self.0.code;
        let mut response =
            (code.status(), [(header::CONTENT_TYPE, Problem::CONTENT_TYPE)], Json(self.0)).into_response();
        let advice = match code {
            Code::Unauthorized => Some((header::WWW_AUTHENTICATE, "Bearer")),
            Code::TooManyRequests | Code::Unavailable | Code::ScanPending => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
