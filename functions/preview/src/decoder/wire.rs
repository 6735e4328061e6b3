//! What passes between the function and its child.
//!
//! The task is in the child's arguments. The child then writes one line of JSON for each message. A `Read` is answered
//! with exactly those bytes, and `Finished` is followed by the bytes of each preview.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stowage_media::Encoding;
use stowage_protocol::Media;

pub const MAX_READ_BYTES: u64 = 8 << 20;
/// Also bounds the facts in a blob's record.
pub const MAX_MESSAGE_BYTES: u64 = 32 << 10;
pub const MAX_PREVIEW_BYTES: usize = 8 << 20;

const COMMAND: &str = "decode";

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub content_type: String,
    pub size: u64,
    pub codecs_home: PathBuf,
}

impl Task {
    /// `None` unless this process is a decoder.
    pub fn of_this_process() -> serde_json::Result<Option<Self>> {
        match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
            [command, task] if command == COMMAND => serde_json::from_str(task).map(Some),
            _ => Ok(None),
        }
    }

    pub(super) fn arguments(&self) -> serde_json::Result<[String; 2]> {
        Ok([COMMAND.to_owned(), serde_json::to_string(self)?])
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Read(Range<u64>),
    Finished { facts: Box<Media>, ending: Ending<PreviewHeader> },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending<Preview> {
    /// With no previews for a video, or a song without a cover.
    Done(Vec<Preview>),
    /// The file is of a kind or size that gets no previews.
    Skipped(String),
    /// The file is damaged, or it broke the decoder.
    Failed(String),
    /// The deployment is at fault, so the file should be tried again.
    Unavailable(String),
}

#[derive(Serialize, Deserialize)]
pub struct PreviewHeader {
    pub encoding: Encoding,
    pub length: usize,
}
