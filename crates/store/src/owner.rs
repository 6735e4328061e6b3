//! Whose tree it is.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use stowage_protocol::{Code, Problem};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Owner(String);

impl Owner {
    pub const MAX_BYTES: usize = 300;

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Stands for the owner where text of any length and alphabet will not do.
    pub fn digest(&self) -> String {
        blake3::hash(self.0.as_bytes()).to_hex()[..32].to_owned()
    }

    /// The partition that holds everything of the owner's.
    pub(crate) fn partition(&self) -> String {
        format!("U#{self}")
    }

    pub(crate) fn of_partition(partition: &str) -> Option<Self> {
        partition.strip_prefix("U#")?.parse().ok()
    }
}

impl FromStr for Owner {
    type Err = Problem;

    fn from_str(id: &str) -> Result<Self, Problem> {
        if id.is_empty() || id.len() > Self::MAX_BYTES || id.contains(char::is_control) {
            let rule = format!("an owner is 1 to {} bytes of text with no control characters", Self::MAX_BYTES);
            return Err(Code::InvalidRequest.because(rule));
        }
        Ok(Self(id.to_owned()))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
