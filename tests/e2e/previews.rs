//! The deployed preview stage, with its layer. Formats and facts are tested in `crates/media`.

#[allow(dead_code)]
#[path = "../../crates/media/tests/media/fixtures/iso.rs"]
mod iso;

use futures::future::join_all;
use stowage_protocol::{File, Stage, StageState, StageStatus};

use crate::support::*;

async fn preview_of(user: &User, path: &str, bytes: &[u8]) -> (StageStatus, File) {
    let status = user.add_and_wait(path, bytes).await;
    (status.stages[&Stage::Preview].clone(), user.find_file(path).await.unwrap())
}

/// A BMP that states any size, and has the pixels of two rows of two.
fn bitmap(side: u32) -> Vec<u8> {
    let header = [70, 0, 54, 40, side, side, 0x18_0001, 0, 16, 0, 0, 0, 0].map(u32::to_le_bytes).concat();
    [&b"BM"[..], &header, &[0x80; 16]].concat()
}

#[tokio::test]
async fn a_phone_s_photo_and_a_drawing_get_previews_that_are_served_as_what_they_are() {
    let user = Stack::connect().await.user();
    let photo = iso::Heif { quarter_turns: 1, has_gain_map: true, ..Default::default() }.encode(&iso::HEVC);
    let drawing = b"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 9 9'><circle r='5'/></svg>";
    let files = [("/a.jpg", &photo[..], "image/jpeg", b"\xff\xd8\xff"), ("/b", drawing, "image/webp", b"RIF")];
    for (path, bytes, content_type, signature) in files {
        let (stage, file) = preview_of(&user, path, bytes).await;
        assert_eq!(stage.state, StageState::Success, "{stage:?}");
        for edge in ["256", "1024"] {
            let reply = http().get(&file.previews[edge]).send().await.unwrap();
            assert_eq!(reply.headers()["content-type"], content_type);
            assert!(reply.bytes().await.unwrap().starts_with(signature));
        }
    }
    let media = user.find_file("/a.jpg").await.unwrap().media.unwrap();
    assert_eq!((media.width, media.height), (Some(64), Some(128)));
}

#[tokio::test]
async fn a_corrupt_picture_fails_at_once_stays_available_and_leaves_its_neighbours_alone() {
    let user = Stack::connect().await.user();
    let files = [("/before", bitmap(2)), ("/corrupt", bitmap(100)), ("/after", iso::Heif::default().encode(&iso::AV1))];
    let ended = join_all(files.iter().map(|(path, bytes)| preview_of(&user, path, bytes))).await;

    let states: Vec<_> = ended.iter().map(|(stage, file)| (stage.state, stage.attempts, file.previews.len())).collect();
    assert_eq!(states, [(StageState::Success, 1, 2), (StageState::Fail, 1, 0), (StageState::Success, 1, 2)]);
    assert!(ended[1].0.error.as_ref().unwrap().contains("damaged"));
    assert_eq!(user.get_bytes("/corrupt").await.unwrap(), files[1].1);
}

#[tokio::test]
async fn a_file_of_another_type_or_over_a_limit_is_skipped_with_the_reason() {
    let user = Stack::connect().await.user();
    let (text, _) = preview_of(&user, "/notes.jpg", b"Only words").await;
    assert_eq!((text.state, text.error.as_deref()), (StageState::Skipped, Some("there is no preview for text/plain")));

    let (huge, file) = preview_of(&user, "/huge", &bitmap(20_000)).await;
    assert_eq!((huge.state, huge.attempts), (StageState::Skipped, 1));
    assert!(huge.error.unwrap().contains("256000000 pixels"));
    assert_eq!(file.media.unwrap().width, Some(20_000));
}

#[tokio::test]
async fn a_video_gets_its_facts_and_no_previews() {
    let user = Stack::connect().await.user();
    let video = [iso::movie_start(MIB as u64), unique_bytes(MIB), iso::movie_box(b"vide", &[])].concat();
    let (stage, file) = preview_of(&user, "/clip", &video).await;
    let media = file.media.unwrap();
    assert_eq!((stage.state, file.previews.len()), (StageState::Success, 0));
    assert_eq!((media.width, media.height, media.duration_s), (Some(1080), Some(1920), Some(12.5)));
}
