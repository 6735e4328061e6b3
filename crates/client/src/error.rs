//! What can go wrong. No error holds a token, a share link or a presigned URL.

use std::io;

use reqwest::StatusCode;
use stowage_protocol::{Code, Problem, UploadStatus};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The service said no, and why.
    #[error(transparent)]
    Refused(#[from] Problem),
    /// A mandatory stage failed. The status holds the reason.
    #[error("the upload failed: {}", .0.error.as_ref().map_or("no reason was given", |problem| &problem.detail))]
    UploadFailed(Box<UploadStatus>),

    #[error("the connection to {host} failed")]
    Network { host: String, source: reqwest::Error },
    #[error("the transfer stalled")]
    Stalled,
    /// Something in front of the service answered, or something else altogether.
    #[error("got \"{0}\" from something other than Stowage: check the URL and any proxy")]
    Gateway(StatusCode),
    /// S3 refused a presigned request.
    #[error("storage answered \"{status}\" ({})", .code.as_deref().unwrap_or("no error code"))]
    Storage { status: StatusCode, code: Option<String> },
    #[error("the reply makes no sense: {0}")]
    BadReply(String),
    #[error("the downloaded bytes do not have the file's hash")]
    Corrupt,

    #[error("the file changed while it was being sent")]
    SourceChanged,
    /// Reading or writing the local file failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    BadSetting(&'static str),
}

impl Error {
    /// The service's own account of a refusal or of a failed upload.
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Refused(problem) => Some(problem),
            Self::UploadFailed(status) => status.error.as_ref(),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<Code> {
        self.problem().map(|problem| problem.code)
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Network { source, .. } => !source.is_builder(),
            Self::Stalled => true,
            // S3 reports an idle connection as a 400, and a race between conditional writes as a 409.
            Self::Storage { code: Some(code), .. } if code == "RequestTimeout" => true,
            Self::Storage { status: StatusCode::CONFLICT, .. } => true,
            _ => self.status().is_some_and(|status| matches!(status, 408 | 429 | 500 | 502..=504)),
        }
    }

    /// Whether the request is known to have had no effect, so that even one that is unsafe to repeat can be.
    pub(crate) fn was_turned_away(&self) -> bool {
        matches!(self, Self::Network { source, .. } if source.is_connect()) || self.status() == Some(429)
    }

    /// Whether a fresh presigned URL may do better. One that outlived its signer's credentials gets a 400.
    pub(crate) fn is_stale_url(&self) -> bool {
        let Self::Storage { status, code } = self else { return false };
        *status == StatusCode::FORBIDDEN
            || matches!(code.as_deref(), Some("ExpiredToken" | "TokenRefreshRequired" | "NoSuchUpload"))
    }

    fn status(&self) -> Option<u16> {
        match self {
            Self::Refused(problem) => Some(problem.status),
            Self::Gateway(status) | Self::Storage { status, .. } => Some(status.as_u16()),
            _ => None,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let host = error.url().map_or_else(|| "the server".to_owned(), |url| url.origin().ascii_serialization());
        Self::Network { host, source: error.without_url() }
    }
}
