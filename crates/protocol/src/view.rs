//! The photo, music and search views. They follow the tree by a moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use utoipa::{IntoParams, ToSchema};

use crate::{FileId, FilePath, Media};

/// What something is, going by its detected type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Folder,
    Photo,
    Video,
    Audio,
    Document,
    Other,
}

/// A file or folder, as a view shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ViewItem {
    pub id: FileId,
    pub kind: Category,
    pub parent: FileId,
    pub name: String,
    #[schema(value_type = String)]
    pub path: FilePath,
    pub size: u64,
    pub mtime: Timestamp,
    pub content_type: Option<String>,
    /// Only a search shows infected files.
    pub infected: bool,
    pub media: Option<Media>,
    /// Short-lived URLs, by the longest edge in pixels. A song's are of its cover.
    pub previews: BTreeMap<String, String>,
}

/// A photo or a video.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Photo {
    #[serde(flatten)]
    pub item: ViewItem,
    /// Its place on the timeline, such as `2020-12-31T23:30:00`: the local time it states, or else `mtime` in UTC.
    pub taken_at: String,
    /// In pixels, as displayed.
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub camera: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
pub struct PhotoQuery {
    /// Starts at the end of this month, such as `2020-12`, and goes on into earlier ones.
    pub from: Option<String>,
    /// Only what the camera of this name took.
    pub camera: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
pub struct MonthQuery {
    /// Counts only what the camera of this name took.
    pub camera: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Month {
    /// Such as `2020-12`.
    pub month: String,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Camera {
    pub name: String,
    pub count: u64,
}

/// The songs of one artist, or of one genre.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MusicGroup {
    pub id: String,
    /// Null for the songs that name none.
    pub name: Option<String>,
    pub tracks: u64,
    /// Short-lived URLs of a cover, by the longest edge in pixels.
    pub previews: BTreeMap<String, String>,
}

/// In a list for one artist or genre, an album counts only their songs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Album {
    #[serde(flatten)]
    pub group: MusicGroup,
    pub artist: Option<String>,
    pub artist_id: String,
    pub year: Option<u32>,
    pub duration_s: f64,
}

/// A song. Its tags are in `media`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Track {
    #[serde(flatten)]
    pub item: ViewItem,
    /// From its tags, or else its name without the extension.
    pub title: String,
    pub album_id: String,
}

/// Takes ids from the lists of artists and genres, and at most one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
pub struct AlbumQuery {
    pub artist: Option<String>,
    pub genre: Option<String>,
}

/// Takes ids from the other lists. An album can go with an artist or with a genre.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
pub struct TrackQuery {
    pub artist: Option<String>,
    pub genre: Option<String>,
    pub album: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
pub struct SearchQuery {
    /// Each word must begin some word of the name, title, artists or album.
    pub q: String,
    #[param(inline)]
    pub kind: Option<Category>,
}

/// A tag as the views compare it: without regard to case, width or spacing.
pub fn caseless(text: &str) -> String {
    let lower = text.nfkc().collect::<String>().to_lowercase().replace('ß', "ss").replace('ς', "σ");
    // Turkish pairs I with ı and İ with i, and the text does not say what language it is in.
    let lower = lower.replace('ı', "i").replace("i\u{307}", "i");
    lower.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
}
