//! Artists, albums, genres and tracks.

use stowage_protocol::{AlbumQuery, Media, TrackQuery};

use super::{
    seed::song,
    workshop::{Workshop, all},
};

async fn titles(shop: &Workshop, query: TrackQuery) -> Vec<String> {
    all(shop.user.list_tracks(&query)).await.into_iter().map(|track| track.title).collect()
}

#[tokio::test]
async fn an_album_is_in_disc_and_track_order_however_its_tags_are_spelled() {
    let shop = Workshop::open().await;
    shop.put("/cd2/d.mp3", song(&["the  beatles "], "WHITE", 1).with(|media| media.disc = Some(2))).await;
    shop.put("/cd1/c.mp3", song(&["THE BEATLES"], "white", 10)).await;
    shop.put("/cd1/b.mp3", song(&["The Beatles"], "White", 2).with(|media| media.title = Some("Two".into()))).await;
    shop.put("/x.mp3", song(&["Cream"], "Wheels", 1)).await;
    shop.put("/untagged.mp3", song(&[], "", 0).with(|media| *media = Media::default())).await;
    shop.index().await;

    assert_eq!(shop.user.artist_counts().await, ["The Beatles 3", "Cream 1", "- 1"]);
    assert_eq!(shop.user.album_counts().await, ["Wheels/Cream 1", "White/The Beatles 3", "-/- 1"]);
    assert_eq!(titles(&shop, TrackQuery::default()).await, ["x", "Two", "c", "d", "untagged"]);
    let white = all(shop.user.list_albums(&AlbumQuery::default())).await.remove(1);
    assert_eq!(white.duration_s, 301.5);
    assert_eq!(
        titles(&shop, TrackQuery { album: Some(white.group.id), ..Default::default() }).await,
        ["Two", "c", "d"]
    );
    shop.close().await;
}

#[tokio::test]
async fn a_song_is_filed_under_each_performer_its_album_artist_and_its_genre() {
    let shop = Workshop::open().await;
    let on_duets = |artists, track, genre: &str| {
        song(artists, "Duets", track).with(|it| (it.album_artist, it.genre) = (Some("Host".into()), Some(genre.into())))
    };
    shop.put("/1.mp3", on_duets(&["Ann", "Bob"], 1, "Jazz")).await;
    shop.put("/2.mp3", on_duets(&["Bob", "host"], 2, "jazz")).await;
    shop.put("/3.mp3", on_duets(&["Host"], 3, "Pop")).await;
    shop.index().await;

    assert_eq!(shop.user.album_counts().await, ["Duets/Host 3"]);
    assert_eq!(shop.user.artist_counts().await, ["Ann 1", "Bob 2", "Host 3"]);
    let (artists, genres) = (all(shop.user.list_artists()).await, all(shop.user.list_genres()).await);
    let (bob, pop) = (Some(artists[1].id.clone()), Some(genres[1].id.clone()));
    assert_eq!(genres.iter().map(|genre| genre.tracks).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(titles(&shop, TrackQuery { artist: bob.clone(), ..Default::default() }).await, ["1", "2"]);
    assert_eq!(titles(&shop, TrackQuery { genre: pop, ..Default::default() }).await, ["3"]);
    let albums = all(shop.user.list_albums(&AlbumQuery { artist: bob, genre: None })).await;
    assert_eq!((albums.len(), albums[0].group.tracks, &albums[0].artist_id), (1, 2, &artists[2].id));
    shop.close().await;
}

#[tokio::test]
async fn an_album_shows_the_first_cover_that_it_still_has() {
    let shop = Workshop::open().await;
    shop.put("/1.mp3", song(&["A"], "B", 1)).await;
    let second = shop.put("/2.mp3", song(&["A"], "B", 2).with_cover()).await;
    let third = shop.put("/3.mp3", song(&["A"], "B", 3).with_cover()).await;
    let cover = async || {
        shop.index().await;
        all(shop.user.list_albums(&AlbumQuery::default())).await[0].group.previews.get("256").cloned()
    };
    for file in [second, third] {
        assert!(cover().await.unwrap().contains(&file.entry.version().unwrap().content.blob.to_string()));
        shop.trash(&file.path.to_string()).await;
    }
    assert_eq!(cover().await, None);
    shop.close().await;
}
