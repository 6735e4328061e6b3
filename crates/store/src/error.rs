//! Errors, sorted by what the caller should do next.

use stowage_protocol::Problem;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Repeating cannot help. The problem is fit to show to the owner.
    #[error(transparent)]
    Refused(#[from] Problem),
    /// Another writer got there first. Read again and retry.
    #[error("too many changes were made at once")]
    Contended,
    /// A fault that should pass. A write may or may not have taken effect. The source is for the log alone.
    #[error("{action} failed")]
    Unavailable { action: &'static str, source: Box<dyn std::error::Error + Send + Sync> },
    /// An invariant does not hold. Only an operator can mend that.
    #[error("{0} is missing")]
    Missing(String),
}

pub trait During<T> {
    /// Marks a failure as passing, and names what was being done, such as "reading an object".
    fn during(self, action: &'static str) -> Result<T>;
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> During<T> for Result<T, E> {
    fn during(self, action: &'static str) -> Result<T> {
        self.map_err(|source| Error::Unavailable { action, source: source.into() })
    }
}

/// For the fields of an AWS reply that the SDK makes optional although they are always sent.
pub(crate) fn present<T>(field: Option<T>, name: &'static str) -> Result<T> {
    field.ok_or_else(|| format!("the reply has no {name}")).during("reading a reply from AWS")
}
