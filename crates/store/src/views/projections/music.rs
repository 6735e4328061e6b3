//! Songs, by album, and again under each artist and under the genre.

use std::collections::BTreeSet;

use stowage_protocol::{Album, AlbumQuery, Category, Code, MusicGroup, Page, PageQuery, Problem, Track, TrackQuery};

use crate::{
    Result, ViewReader,
    views::{
        node::{Node, Standing},
        reader::{Range, from_opaque, to_opaque},
        row::{Group, Placement},
        text,
    },
};

const VARIOUS_ARTISTS: &str = "Various Artists";
const WHOLE_LIBRARY: &str = "all#";
const ARTISTS: &str = "artist#";
const GENRES: &str = "genre#";
/// Above any that `group_key` makes.
const MAX_ID_BYTES: usize = 100;

/// A collection is the whole library, one artist or one genre. Each has its own tracks and albums.
pub fn place(node: &Node) -> Vec<Placement> {
    if node.standing != Standing::Sound || node.category() != Category::Audio {
        return vec![];
    }
    let artists = credits(node).into_iter().map(|artist| format!("{ARTISTS}{}#", group_key(artist)));
    let collections: BTreeSet<_> =
        artists.chain([format!("{GENRES}{}#", group_key(genre(node))), WHOLE_LIBRARY.into()]).collect();
    let (album, position) = (album_key(node), position(node));
    let mut placements = Vec::new();
    for collection in collections {
        let on_album = format!("{}{album}#", tracks_of(&collection));
        let listing = format!("{on_album}{position}");
        let count = |key, members| Placement::Count(Group { key, members: Some((members, listing.clone())) });
        placements.push(count(format!("{}{album}#", albums_of(&collection)), on_album));
        if collection != WHOLE_LIBRARY {
            placements.push(count(collection.clone(), tracks_of(&collection)));
        }
        placements.push(Placement::Listing(listing));
    }
    placements
}

fn tracks_of(collection: &str) -> String {
    format!("tracks#{collection}")
}

fn albums_of(collection: &str) -> String {
    format!("albums#{collection}")
}

fn group_key(name: Option<&str>) -> String {
    text::sortable(name) + &text::identity(&[name])
}

/// Albums with one title are told apart by their artist.
fn album_key(node: &Node) -> String {
    text::sortable(album(node)) + &text::identity(&[album(node), album_artist(node)])
}

fn position(node: &Node) -> String {
    let disc = node.fact(|media| media.disc).unwrap_or(1);
    let track = node.fact(|media| media.track).unwrap_or(u32::MAX);
    format!("{disc:08x}{track:08x}{}{}", text::sortable(Some(&node.name)), node.id)
}

fn album(node: &Node) -> Option<&str> {
    node.fact(|media| media.album.as_deref())
}

fn genre(node: &Node) -> Option<&str> {
    node.fact(|media| media.genre.as_deref())
}

fn album_artist(node: &Node) -> Option<&str> {
    node.fact(|media| {
        let various = (media.compilation == Some(true)).then_some(VARIOUS_ARTISTS);
        media.album_artist.as_deref().or(various).or(media.artists.first().map(String::as_str))
    })
}

/// Everyone under whom a song is filed.
fn credits(node: &Node) -> Vec<Option<&str>> {
    let performers = node.media.iter().flat_map(|media| &media.artists).map(|artist| Some(artist.as_str()));
    performers.chain([album_artist(node)]).collect()
}

fn title(node: &Node) -> String {
    let stem = node.name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty());
    node.fact(|media| media.title.as_deref()).or(stem).unwrap_or(&node.name).to_owned()
}

fn tidy(name: Option<&str>) -> Option<String> {
    name.map(|name| name.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The piece of a key that an id stands for, if one is given.
fn key_from(id: &Option<String>, list: &str) -> Result<Option<String>, Problem> {
    let key = |id| {
        let key = from_opaque(id).filter(|key| key.len() <= MAX_ID_BYTES).map(|key| key + "#");
        key.ok_or_else(|| Code::InvalidRequest.because(format!("`{list}` must be an id from the list of {list}s")))
    };
    id.as_deref().filter(|id| !id.is_empty()).map(key).transpose()
}

fn collection(artist: &Option<String>, genre: &Option<String>) -> Result<String, Problem> {
    match (key_from(artist, "artist")?, key_from(genre, "genre")?) {
        (None, None) => Ok(WHOLE_LIBRARY.into()),
        (Some(artist), None) => Ok(format!("{ARTISTS}{artist}")),
        (None, Some(genre)) => Ok(format!("{GENRES}{genre}")),
        (Some(_), Some(_)) => Err(Code::InvalidRequest.because("give an artist or a genre, not both")),
    }
}

/// A group with no name yet, and the song that its name and cover are taken from.
struct Sampled {
    key: String,
    group: MusicGroup,
    milliseconds: u64,
    sample: Box<Node>,
}

impl ViewReader {
    pub async fn artists(&self, page: &PageQuery) -> Result<Page<MusicGroup>> {
        Ok(self.groups(ARTISTS.into(), page).await?.map(|Sampled { key, group, sample, .. }| {
            let name = credits(&sample).into_iter().find(|name| group_key(*name) == key).flatten();
            MusicGroup { name: tidy(name), ..group }
        }))
    }

    pub async fn genres(&self, page: &PageQuery) -> Result<Page<MusicGroup>> {
        let groups = self.groups(GENRES.into(), page).await?;
        Ok(groups.map(|Sampled { group, sample, .. }| MusicGroup { name: tidy(genre(&sample)), ..group }))
    }

    pub async fn albums(&self, query: &AlbumQuery, page: &PageQuery) -> Result<Page<Album>> {
        let groups = self.groups(albums_of(&collection(&query.artist, &query.genre)?), page).await?;
        Ok(groups.map(|Sampled { group, milliseconds, sample, .. }| Album {
            group: MusicGroup { name: tidy(album(&sample)), ..group },
            artist: tidy(album_artist(&sample)),
            artist_id: to_opaque(&group_key(album_artist(&sample))),
            year: sample.fact(|media| media.year),
            duration_s: milliseconds as f64 / 1000.0,
        }))
    }

    pub async fn tracks(&self, query: &TrackQuery, page: &PageQuery) -> Result<Page<Track>> {
        let album = key_from(&query.album, "album")?.unwrap_or_default();
        let range = Range::page(tracks_of(&collection(&query.artist, &query.genre)?) + &album, page)?;
        let nodes = self.rows(place, &range).await?.into_nodes();
        self.show(nodes, |node, item| Track { item, title: title(node), album_id: to_opaque(&album_key(node)) }).await
    }

    async fn groups(&self, prefix: String, page: &PageQuery) -> Result<Page<Sampled>> {
        let range = Range::page(prefix, page)?;
        let (rows, signer) = tokio::try_join!(self.rows(place, &range), self.signer())?;
        let (cursor, mut items) = (rows.cursor(), Vec::new());
        for (key, value) in rows.found {
            if let Some(key) = key.strip_suffix('#')
                && let Some(tally) = value.into_tally()
                && let Some((_, sample)) = tally.sample
            {
                let previews = signer.urls(sample.previews.as_ref())?;
                let group = MusicGroup { id: to_opaque(key), name: None, tracks: tally.count, previews };
                items.push(Sampled { key: key.to_owned(), group, milliseconds: tally.milliseconds, sample });
            }
        }
        Ok(Page { items, cursor })
    }
}
