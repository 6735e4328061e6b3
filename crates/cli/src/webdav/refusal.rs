//! Why a request fails, as the status that a WebDAV client acts on.

use std::io;

use axum::{
    http::{HeaderValue, StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Response},
};
use stowage_client::Error;
use stowage_protocol::{Code, Problem};

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub status: StatusCode,
    pub reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }

    pub fn bad_request(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn forbidden(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, reason)
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let status = match problem.code {
            Code::QuotaExceeded => StatusCode::INSUFFICIENT_STORAGE,
            Code::AlreadyExists => StatusCode::PRECONDITION_FAILED,
            Code::IntoItself => StatusCode::FORBIDDEN,
            code => code.status(),
        };
        Self::new(status, problem.detail)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.problem() {
            Some(problem) => problem.clone().into(),
            None if error.is_transient() => Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
            None => Self::new(StatusCode::BAD_GATEWAY, error.to_string()),
        }
    }
}

/// The gateway's only files are those that hold uploads.
impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, format!("the gateway cannot keep the upload in its TMPDIR: {error}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, self.reason + "\n").into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static(r#"Basic realm="Stowage", charset="UTF-8""#);
            response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
