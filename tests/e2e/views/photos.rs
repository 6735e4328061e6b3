//! The timeline and its counts.

use stowage_protocol::{Code, MonthQuery, Photo, PhotoQuery, Scan, api};

use super::{
    seed::{Facts, document, photo},
    workshop::{Workshop, all, in_pages},
};
use crate::support::refusal;

#[tokio::test]
async fn the_timeline_goes_by_local_time_and_can_start_at_a_month_or_keep_to_a_camera() {
    let shop = Workshop::open().await;
    let nikon = |time| photo(time, Some("NIKON D750")).with(|media| media.make = Some("NIKON CORPORATION".into()));
    shop.put("/eve.jpg", nikon("2020-12-31T23:30:00").with(|media| media.taken_at_offset = Some("-08:00".into())))
        .await;
    shop.put("/new.jpg", photo("2021-01-01T00:10:00", Some("Pixel 6")).with(|it| it.make = Some("Google".into())))
        .await;
    shop.put("/old.mp4", Facts { content_type: "video/mp4", ..nikon("2019-05-01T12:00:00") }).await;
    shop.put("/undated.jpg", photo("", None).with(|media| media.taken_at = None)).await;
    shop.put("/notes.txt", document()).await;
    shop.index().await;

    assert_eq!(shop.user.timeline().await, ["/new.jpg", "/eve.jpg", "/old.mp4", "/undated.jpg"]);
    assert_eq!(shop.user.month_counts().await, ["2021-01 1", "2020-12 1", "2019-05 1", "2017-07 1"]);
    let cameras: Vec<_> = all(shop.user.list_cameras()).await.into_iter().map(|it| (it.name, it.count)).collect();
    assert_eq!(cameras, [("NIKON D750".into(), 2), ("Google Pixel 6".into(), 1)]);
    assert_eq!(all(shop.user.list_months(&MonthQuery { camera: Some("NIKON D750".into()) })).await.len(), 2);

    let names = async |query| {
        let pages = in_pages::<Photo>(&shop.user, &api::LIST_PHOTOS, query, 1).await;
        pages.concat().into_iter().map(|photo| photo.item.name).collect::<Vec<_>>()
    };
    assert_eq!(names(&[("from", "2020-12")]).await, ["eve.jpg", "old.mp4", "undated.jpg"]);
    assert_eq!(names(&[("camera", "NIKON D750")]).await, ["eve.jpg", "old.mp4"]);
    assert_eq!(names(&[("camera", "NIKON D750"), ("from", "2020-2")]).await, ["old.mp4"]);
    let first = all(shop.user.list_photos(&PhotoQuery::default())).await.remove(0);
    assert_eq!((first.width, first.height, first.item.previews.len()), (Some(4000), Some(3000), 2));
    shop.close().await;
}

#[tokio::test]
async fn a_bad_month_cursor_or_id_is_refused() {
    let shop = Workshop::open().await;
    let long = "QUFB".repeat(400);
    for (operation, query, code) in [
        (&api::LIST_PHOTOS, [("from", "2020-13")], Code::InvalidRequest),
        (&api::LIST_PHOTOS, [("cursor", "?")], Code::InvalidCursor),
        (&api::LIST_TRACKS, [("cursor", &long)], Code::InvalidCursor),
        (&api::LIST_TRACKS, [("artist", "The Beatles")], Code::InvalidRequest),
        (&api::SEARCH, [("q", &long)], Code::InvalidRequest),
    ] {
        assert_eq!(refusal(shop.user.call(operation, &[]).query(&query).no_reply().await), code, "{query:?}");
    }
    shop.close().await;
}

#[tokio::test]
async fn a_trashed_folder_goes_at_once_and_its_counts_follow() {
    let shop = Workshop::open().await;
    for number in 0..25 {
        shop.put(&format!("/trip/day {}/{number}.jpg", number % 2), photo("2020-06-01T10:00:00", Some("X"))).await;
    }
    shop.put("/home.jpg", photo("2020-06-02T10:00:00", None)).await;
    shop.index().await;

    let trip = shop.trash("/trip").await;
    shop.step().await;
    assert!(!shop.views().is_up_to_date().await.unwrap());
    assert_eq!(shop.user.timeline().await, ["/home.jpg"]);
    assert_eq!(shop.user.found_by("jpg").await, ["/home.jpg"]);
    shop.index().await;
    assert_eq!(shop.user.month_counts().await, ["2020-06 1"]);
    assert_eq!(all(shop.user.list_cameras()).await, []);

    shop.restore(&trip).await;
    shop.rename("/trip", "/2020/summer").await;
    shop.index().await;
    assert_eq!(shop.user.month_counts().await, ["2020-06 26"]);
    assert_eq!(shop.user.found_by("24").await, ["/2020/summer/day 0/24.jpg"]);
    shop.close().await;
}

#[tokio::test]
async fn late_news_of_an_overwritten_version_changes_nothing() {
    let shop = Workshop::open().await;
    let first = shop.put("/a.jpg", Facts { content_type: "image/jpeg", ..Facts::default() }).await;
    shop.put("/a.jpg", photo("2022-02-02T02:02:02", None)).await;
    shop.examine(&first, &Facts { scan: Scan::Infected, ..photo("2001-01-01T01:01:01", None) }).await;
    shop.index().await;
    assert_eq!(shop.user.month_counts().await, ["2022-02 1"]);
    shop.close().await;
}

#[tokio::test]
async fn an_infected_photo_is_found_only_by_search_and_has_no_preview() {
    let shop = Workshop::open().await;
    let facts = photo("2020-01-01T00:00:00", None);
    let file = shop.put("/bad.jpg", facts.clone()).await;
    shop.index().await;
    shop.examine(&file, &Facts { scan: Scan::Infected, ..facts.clone() }).await;
    shop.index().await;
    assert_eq!((shop.user.timeline().await.len(), shop.user.month_counts().await.len()), (0, 0));
    let hit = all(shop.user.search(&stowage_protocol::SearchQuery { q: "bad".into(), kind: None })).await.remove(0);
    assert!(hit.infected && hit.previews.is_empty());

    shop.examine(&file, &facts).await;
    shop.index().await;
    assert_eq!(all(shop.user.list_photos(&PhotoQuery::default())).await[0].item.previews.len(), 2);
    shop.close().await;
}
