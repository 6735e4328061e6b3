//! Where signatures come from.

use std::fmt;
use std::str::FromStr;

use url::Url;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// ClamAV's own mirror, which announces versions in DNS and serves daily differences.
    Official,
    /// A private mirror that serves `main`, `daily` and `bytecode`.
    Mirror(Url),
    /// One database, used alone.
    Database(Url),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not `official`, the HTTP URL of a mirror, or the URL of a .cvd or .cud database")]
pub struct UnknownSource(String);

impl FromStr for Source {
    type Err = UnknownSource;

    fn from_str(text: &str) -> Result<Self, UnknownSource> {
        let is_database = text.ends_with(".cvd") || text.ends_with(".cud");
        match Url::parse(text) {
            Ok(url) if is_database && matches!(url.scheme(), "http" | "https" | "file") => Ok(Self::Database(url)),
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self::Mirror(url)),
            _ if text == "official" => Ok(Self::Official),
            _ => Err(UnknownSource(text.to_owned())),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Official => f.write_str("official"),
            Self::Mirror(url) | Self::Database(url) => url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_source_is_refused_rather_than_taken_for_the_official_one() {
        for text in ["", "Official", "mirror.example", "ftp://mirror.example", "file:///signatures"] {
            assert!(text.parse::<Source>().is_err(), "{text}");
        }
    }
}
