//! Telling a source's faults from the stack's own.

use stowage_protocol::{Code, Problem, Stage};
use stowage_runtime::stage::{Outcome, Policy};
use stowage_store::{Error, Result};

pub type Fetched<T> = Result<T, Fault>;

/// Its words are shown to the owner and logged, so they never quote a URL or anything that a source sent.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// One of the source's that may pass.
    #[error("{0}")]
    Passing(String),
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::Other(problem.into())
    }
}

impl Fault {
    pub fn passing(how: &str) -> Self {
        Self::Passing(format!("the source {how}"))
    }

    pub fn lasting(how: &str) -> Self {
        Code::SourceFailed.because(format!("the source {how}")).into()
    }

    /// A source that stays down is nothing that an operator can mend, so it leaves no dead letter and pages nobody.
    pub fn into_outcome<S>(self, attempt: u32) -> Result<Outcome<S>> {
        match self {
            Self::Passing(cause) if attempt < Policy::of(Stage::Assemble).attempts => Ok(Outcome::TempFail(cause)),
            Self::Passing(cause) => Err(Code::SourceFailed.because(cause).into()),
            Self::Other(error) => Err(error),
        }
    }
}
