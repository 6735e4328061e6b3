//! Parsers for the values that several commands take.

use std::{collections::HashSet, str::FromStr};

use anyhow::{Result, ensure};
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::de::DeserializeOwned;
use stowage_client::Until;
use stowage_protocol::{Access, FilePath, Metadata, Name};

/// A path in the owner's tree, as it was typed.
#[derive(Clone)]
pub struct RemotePath {
    pub path: FilePath,
    pub ends_in_slash: bool,
}

impl FromStr for RemotePath {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // An unset shell variable must not come to mean the whole tree.
        ensure!(!text.is_empty(), "the path is empty; the top folder is /");
        // Remote paths start from the top, so that is what `.` can only mean.
        let from_top = text.strip_prefix('.').filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(text);
        Ok(Self { path: from_top.parse()?, ends_in_slash: text.ends_with('/') || from_top.is_empty() })
    }
}

/// What `put` and `import` have in common.
#[derive(Args)]
pub struct UploadFlags {
    /// Return only once the file is scanned and previewed
    #[arg(long)]
    wait: bool,
    /// Make a conflict copy unless the file is at this revision (0: unless there is no file yet)
    #[arg(long, value_name = "REVISION")]
    pub base_revision: Option<u64>,
    /// A JSON object to keep with the version
    #[arg(long, value_name = "JSON", value_parser = metadata)]
    pub metadata: Option<Metadata>,
}

impl UploadFlags {
    pub fn until(&self) -> Until {
        if self.wait { Until::Done } else { Until::Available }
    }
}

/// What a new token may do.
#[derive(Args)]
pub struct ScopeFlags {
    /// What the token may do; upload adds files, and neither sees nor overwrites any
    #[arg(long, default_value = "full", value_parser = one_of::<Access>(&["full", "read", "upload"]))]
    pub access: Access,
    /// Hold the token to this folder
    #[arg(long)]
    pub folder: Option<RemotePath>,
}

fn metadata(text: &str) -> Result<Metadata> {
    let metadata: Metadata = serde_json::from_str(text)?;
    metadata.check_limits()?;
    Ok(metadata)
}

/// Takes a word of the API's for one of its enums.
pub fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.into()))
}

/// `90s`, `12h`, `7d`, `1h30m`, or a bare number of seconds.
pub fn lifetime(text: &str) -> Result<SignedDuration> {
    let span = || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let duration = text.parse().map(SignedDuration::from_secs).ok().or_else(span).filter(|time| time.as_secs() > 0);
    duration.ok_or_else(|| anyhow::anyhow!("expected a length of time such as 90s, 30m, 12h or 7d"))
}

/// Refuses sources that would overwrite each other in one folder.
pub fn check_distinct(names: impl IntoIterator<Item = Name>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(seen.insert(name.normalized()), "two of the sources are named {name}, so one would replace the other");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lifetime_is_a_positive_time_with_or_without_units() {
        for (text, seconds) in [("90", 90), ("30m", 1800), ("1h30m", 5400), ("7d", 604_800), ("2 weeks", 1_209_600)] {
            assert_eq!(lifetime(text).unwrap().as_secs(), seconds, "{text}");
        }
        for text in ["", "0", "-5", "-1h", "soon", "1 month"] {
            assert!(lifetime(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_dot_is_the_top_folder_and_nothing_is_not() {
        let parsed = |text: &str| text.parse::<RemotePath>().ok().map(|to| (to.path.to_string(), to.ends_in_slash));
        assert_eq!(parsed("."), Some(("/".into(), true)));
        assert_eq!(parsed("./a"), Some(("/a".into(), false)));
        assert_eq!(parsed(".profile/"), Some(("/.profile".into(), true)));
        assert_eq!(parsed(""), None);
        assert_eq!(parsed("../a"), None);
    }
}
