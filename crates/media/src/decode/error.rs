use std::io;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a file has no previews.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Trying again cannot help.
    #[error("the file is damaged: {0}")]
    Corrupt(Cause),
    /// The file may be sound, but uses something that no decoder here reads.
    #[error("no preview for {0}")]
    Unsupported(Cause),
    #[error("too large to preview: over {limit} {unit}")]
    OverLimit { limit: u64, unit: &'static str },
    /// The deployment is at fault, not the file.
    #[error("the codecs layer cannot be loaded: {0}")]
    MissingCodec(Cause),
}

impl Error {
    pub(crate) fn corrupt(cause: impl Into<Cause>) -> Self {
        Self::Corrupt(cause.into())
    }

    pub(crate) fn unsupported(cause: impl Into<Cause>) -> Self {
        Self::Unsupported(cause.into())
    }
}

/// A caller whose reader can fail for other reasons than the file's end must notice that itself.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::corrupt(error)
    }
}
