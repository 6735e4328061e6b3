use std::assert_matches;

use serde_json::{Value, json};
use stowage_media::Error;

use crate::fixtures::iso::{boxed, movie_box, movie_start};
use crate::support::{facts, refusal};

fn stated(file: &[u8]) -> Value {
    serde_json::to_value(facts(file)).unwrap()
}

fn movie(more: &[u8]) -> Vec<u8> {
    [movie_start(100), vec![0; 100], movie_box(b"vide", more)].concat()
}

#[test]
fn a_video_shot_upright_is_taller_than_wide_and_is_dated_in_utc() {
    let place = boxed(b"udta", &[&boxed(b"\xa9xyz", &[b"\0\x12\x15\xc7+51.5000-000.1250/"])]);
    let expected = json!({
        "width": 1080, "height": 1920, "duration_s": 12.5, "gps": {"latitude": 51.5, "longitude": -0.125},
        "taken_at": "2021-01-01T00:00:00", "taken_at_offset": "+00:00",
    });
    assert_eq!(stated(&movie(&place)), expected);
}

#[test]
fn a_phone_s_local_time_wins_over_the_header_s() {
    let key = |name: &str| boxed(b"mdta", &[b"com.apple.quicktime.", name.as_bytes()]);
    let item = |index: u8, text: &str| boxed(&[0, 0, 0, index], &[&boxed(b"data", &[&[0; 8], text.as_bytes()])]);
    let keys = boxed(b"keys", &[&[0, 0, 0, 0, 0, 0, 0, 2], &key("model"), &key("creationdate")]);
    let items = boxed(b"ilst", &[&item(1, "Phone"), &item(2, "2020-12-31T19:00:00-0500")]);
    let stated = stated(&movie(&boxed(b"meta", &[&keys, &items])));
    assert_eq!(
        [&stated["model"], &stated["taken_at"], &stated["taken_at_offset"]],
        ["Phone", "2020-12-31T19:00:00", "-05:00"]
    );
}

#[test]
fn a_recording_that_was_cut_off_before_its_header_is_corrupt() {
    assert_matches!(refusal(&[movie_start(1 << 30), vec![0; 100]].concat()), Error::Corrupt(_));
}

#[test]
fn a_webm_of_unknown_length_states_its_size_and_duration() {
    let element = |id: &[u8], body: &[u8]| [id, &[0x80 | body.len() as u8], body].concat();
    let video = element(b"\xe0", &[element(b"\xb0", &[5, 0]), element(b"\xba", &[2, 208])].concat());
    let file = [
        element(b"\x1a\x45\xdf\xa3", &element(b"\x42\x82", b"webm")),
        b"\x18\x53\x80\x67\x01\xff\xff\xff\xff\xff\xff\xff".into(),
        element(b"\x15\x49\xa9\x66", &element(b"\x44\x89", &1500_f32.to_be_bytes())),
        element(b"\x16\x54\xae\x6b", &element(b"\xae", &video)),
    ];
    assert_eq!(stated(&file.concat()), json!({"width": 1280, "height": 720, "duration_s": 1.5}));
}
