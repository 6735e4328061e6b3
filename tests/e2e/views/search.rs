//! Finding files by the beginnings of words.

use stowage_protocol::{ViewItem, api};
use stowage_store::ViewCheck;

use super::{
    seed::{document, photo, song},
    workshop::{Workshop, in_pages},
};

#[tokio::test]
async fn every_word_must_begin_a_word_of_the_name_or_the_tags() {
    let shop = Workshop::open().await;
    shop.put("/Café/menu_2020.txt", document()).await;
    shop.put("/年度報告書.txt", document()).await;
    shop.put("/01.mp3", song(&["Björk"], "Homogenic", 1).with(|media| media.title = Some("Jóga".into()))).await;
    shop.index().await;
    for (words, paths) in [
        ("CAFE", &["/Café"][..]),
        ("20 men", &["/Café/menu_2020.txt"]),
        ("txt", &["/Café/menu_2020.txt", "/年度報告書.txt"]),
        ("報告", &["/年度報告書.txt"]),
        ("bjork homo jog", &["/01.mp3"]),
        ("enu", &[]),
        ("menu bjork", &[]),
        (" - ", &[]),
    ] {
        assert_eq!(shop.user.found_by(words).await, paths, "{words}");
    }

    shop.rename("/Café/menu_2020.txt", "/Café/carte.txt").await;
    shop.index().await;
    assert_eq!((shop.user.found_by("menu").await.len(), shop.user.found_by("carte").await.len()), (0, 1));
    shop.close().await;
}

#[tokio::test]
async fn pages_hold_each_hit_once_and_only_of_the_kind_asked_for() {
    let shop = Workshop::open().await;
    for number in 0..9 {
        let facts = if number % 3 == 0 { document() } else { photo("2020-01-01T00:00:00", None) };
        shop.put(&format!("/phone photo {number}"), facts).await;
    }
    shop.index().await;
    for (query, count) in
        [(&[("q", "pho")][..], 9), (&[("q", "photo phone")], 9), (&[("q", "p"), ("kind", "document")], 3)]
    {
        let hits = in_pages::<ViewItem>(&shop.user, &api::SEARCH, query, 2).await.concat();
        let distinct: std::collections::BTreeSet<_> = hits.iter().map(|hit| hit.id).collect();
        assert_eq!((hits.len(), distinct.len()), (count, count), "{query:?}");
    }
    shop.close().await;
}

#[tokio::test]
async fn a_song_with_more_rows_than_a_transaction_holds_is_indexed_whole() {
    let shop = Workshop::open().await;
    let crowded = |first: char| {
        let artists: Vec<_> = (0..20).map(|number| format!("{first}{number}x")).collect();
        let title = (first..).take(150).collect();
        song(&[], "Crowd", 1)
            .with(|it| (it.artists, it.title, it.album_artist) = (artists, Some(title), Some(first.into())))
    };
    shop.put("/a.mp3", crowded('\u{4e00}')).await;
    shop.index().await;
    shop.put("/a.mp3", crowded('\u{5e00}')).await;
    shop.index().await;
    assert_eq!(shop.views().check().await.unwrap(), ViewCheck::Sound);
    assert_eq!(shop.user.found_by("\u{5e95}").await, ["/a.mp3"]);
    assert_eq!(shop.user.artist_counts().await.len(), 21);
    shop.close().await;
}
