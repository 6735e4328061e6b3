//! `photos`, `music` and `search`.

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use futures::{StreamExt, TryStreamExt, future::ready, stream};
use stowage_client::{Client, Listing};
use stowage_protocol::{
    Album, AlbumQuery, Category, MonthQuery, MusicGroup, PhotoQuery, SearchQuery, Track, TrackQuery, caseless,
};

use crate::{
    arguments::one_of,
    terminal::{Terminal, text},
};

#[derive(Args)]
struct Limit {
    /// List no more than this many
    #[arg(short = 'n', long, value_name = "COUNT", global = true)]
    limit: Option<usize>,
}

impl Limit {
    async fn collect<T>(&self, listing: Listing<T>) -> Result<Vec<T>> {
        Ok(listing.take(self.limit.unwrap_or(usize::MAX)).try_collect().await?)
    }
}

#[derive(Args)]
pub struct Photos {
    /// Start at this month, such as 2020-12, and go back
    #[arg(long, value_name = "MONTH")]
    from: Option<String>,
    /// Only what this camera took, named as `--cameras` lists it
    #[arg(long, value_name = "NAME")]
    camera: Option<String>,
    /// Count by month instead
    #[arg(long, conflicts_with = "from")]
    months: bool,
    /// Count by camera instead
    #[arg(long, conflicts_with_all = ["from", "camera", "months"])]
    cameras: bool,
    #[command(flatten)]
    limit: Limit,
}

impl Photos {
    pub async fn run(self, client: &Client, terminal: &Terminal) -> Result<()> {
        let Self { from, camera, limit, .. } = self;
        if self.months {
            let months = limit.collect(client.list_months(&MonthQuery { camera })).await?;
            return terminal.show_list(months, ["MONTH", "COUNT"], |it| [it.month.clone(), it.count.to_string()]);
        }
        if self.cameras {
            let cameras = limit.collect(client.list_cameras()).await?;
            return terminal.show_list(cameras, ["CAMERA", "COUNT"], |it| [it.name.clone(), it.count.to_string()]);
        }
        let photos = limit.collect(client.list_photos(&PhotoQuery { from, camera })).await?;
        terminal.show_list(photos, ["TAKEN", "PIXELS", "CAMERA", "PATH"], |photo| {
            let pixels = photo.width.zip(photo.height).map(|(width, height)| format!("{width}x{height}"));
            [
                photo.taken_at.replace('T', " "),
                or_dash(pixels),
                or_dash(photo.camera.as_ref()),
                photo.item.path.to_string(),
            ]
        })
    }
}

#[derive(Args)]
pub struct Music {
    #[command(subcommand)]
    list: Option<MusicList>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Subcommand)]
enum MusicList {
    /// List performers and album artists
    Artists,
    /// List genres
    Genres,
    /// List albums
    Albums(Collection),
    /// List songs, by album, disc and track (the default)
    Tracks {
        #[command(flatten)]
        collection: Collection,
        /// Only albums with this name or id
        #[arg(long)]
        album: Option<String>,
    },
}

#[derive(Args, Default)]
struct Collection {
    /// Only the artist with this name or id
    #[arg(long)]
    artist: Option<String>,
    /// Only the genre with this name or id
    #[arg(long, conflicts_with = "artist")]
    genre: Option<String>,
}

impl Collection {
    async fn resolve(self, client: &Client) -> Result<AlbumQuery> {
        let id = async |wanted: Option<String>, groups, noun| match wanted {
            Some(wanted) => ids_of(&wanted, groups, noun).await.map(|mut ids| ids.pop()),
            None => Ok(None),
        };
        let artist = id(self.artist, client.list_artists(), "artist").await?;
        Ok(AlbumQuery { artist, genre: id(self.genre, client.list_genres(), "genre").await? })
    }
}

/// At least one.
async fn ids_of(wanted: &str, groups: Listing<MusicGroup>, noun: &str) -> Result<Vec<String>> {
    let is_wanted =
        |group: &MusicGroup| group.id == wanted || group.name.as_deref().map(caseless) == Some(caseless(wanted));
    let ids: Vec<_> = groups.try_filter(|group| ready(is_wanted(group))).map_ok(|group| group.id).try_collect().await?;
    Some(ids).filter(|ids| !ids.is_empty()).with_context(|| format!("there is no {noun} named {wanted:?}"))
}

impl Music {
    pub async fn run(self, client: &Client, terminal: &Terminal) -> Result<()> {
        let show_groups = |groups, heading| {
            terminal.show_list(groups, [heading, "TRACKS"], |it: &MusicGroup| [named(&it.name), it.tracks.to_string()])
        };
        match self.list.unwrap_or(MusicList::Tracks { collection: Collection::default(), album: None }) {
            MusicList::Artists => show_groups(self.limit.collect(client.list_artists()).await?, "ARTIST"),
            MusicList::Genres => show_groups(self.limit.collect(client.list_genres()).await?, "GENRE"),
            MusicList::Albums(collection) => {
                let albums = self.limit.collect(client.list_albums(&collection.resolve(client).await?)).await?;
                terminal.show_list(
                    albums,
                    ["ALBUM", "ARTIST", "YEAR", "TRACKS"],
                    |Album { group, artist, year, .. }| {
                        [named(&group.name), named(artist), or_dash(*year), group.tracks.to_string()]
                    },
                )
            }
            MusicList::Tracks { collection, album } => {
                let tracks = tracks_in(client, collection.resolve(client).await?, album).await?;
                let heading = ["ALBUM", "TRACK", "TITLE", "ARTISTS", "PATH"];
                terminal.show_list(self.limit.collect(tracks).await?, heading, |Track { item, title, .. }| {
                    let tags = item.media.clone().unwrap_or_default();
                    let artists = Some(tags.artists.join(", ")).filter(|artists| !artists.is_empty());
                    [named(&tags.album), or_dash(tags.track), title.clone(), named(&artists), item.path.to_string()]
                })
            }
        }
    }
}

async fn tracks_in(client: &Client, collection: AlbumQuery, album: Option<String>) -> Result<Listing<Track>> {
    let every_album = client.list_albums(&collection).map_ok(|album| album.group).boxed();
    let albums = match album {
        Some(wanted) => ids_of(&wanted, every_album, "album").await?.into_iter().map(Some).collect(),
        None => vec![None],
    };
    let AlbumQuery { artist, genre } = collection;
    let list = |album| client.list_tracks(&TrackQuery { artist: artist.clone(), genre: genre.clone(), album });
    Ok(stream::iter(albums.into_iter().map(list).collect::<Vec<_>>()).flatten().boxed())
}

#[derive(Args)]
pub struct Search {
    /// Each must begin some word of the name, title, artists or album
    #[arg(required = true)]
    words: Vec<String>,
    /// Only this kind of thing
    #[arg(long, value_parser = one_of::<Category>(&["folder", "photo", "video", "audio", "document", "other"]))]
    kind: Option<Category>,
    #[command(flatten)]
    limit: Limit,
}

impl Search {
    pub async fn run(self, client: &Client, terminal: &Terminal) -> Result<()> {
        let hits = self.limit.collect(client.search(&SearchQuery { q: self.words.join(" "), kind: self.kind })).await?;
        terminal.show_list(hits, ["KIND", "SIZE", "PATH"], |hit| match hit.kind {
            Category::Folder => [text::word(hit.kind), "-".into(), format!("{}/", hit.path)],
            _ if hit.infected => ["infected".into(), text::size(hit.size), hit.path.to_string()],
            _ => [text::word(hit.kind), text::size(hit.size), hit.path.to_string()],
        })
    }
}

fn named(name: &Option<String>) -> String {
    name.clone().unwrap_or_else(|| "(unknown)".into())
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
