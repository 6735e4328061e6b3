use std::assert_matches;

use stowage_media::Error;

use crate::fixtures::{Pixels, QUARTERS};
use crate::support::{examine, facts, preview};

/// 2.6 seconds of silence at 128 kbit/s.
fn mp3_frames() -> Vec<u8> {
    [&[0xff, 0xfb, 0x90, 0x00], &[0; 413][..]].concat().repeat(100)
}

fn id3v2(frames: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let frame =
        |(name, body): &(&str, Vec<u8>)| [name.as_bytes(), &(body.len() as u32).to_be_bytes(), &[0, 0], body].concat();
    let body: Vec<u8> = frames.iter().flat_map(frame).collect();
    [&b"ID3\x03\0\0"[..], &[21, 14, 7, 0].map(|shift| (body.len() >> shift & 0x7f) as u8), &body].concat()
}

fn unicode(text: &str) -> Vec<u8> {
    [1].into_iter().chain(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes)).collect()
}

fn id3v1(title: &[u8]) -> Vec<u8> {
    [b"TAG", title, &vec![0; 124 - title.len()], &[0xff]].concat()
}

fn picture(kind: u8, bytes: &[u8]) -> (&'static str, Vec<u8>) {
    ("APIC", [&b"\0image/png\0"[..], &[kind, b'a' + kind, 0], bytes].concat())
}

#[test]
fn a_unicode_tag_wins_over_id3v1() {
    let song = [id3v2(&[("TIT2", unicode("Мир"))]), mp3_frames(), id3v1(b"\xcc\xe8\xf0")].concat();
    assert_eq!(facts(&song).title.unwrap(), "Мир");
}

#[test]
fn id3v1_alone_is_read_as_latin_1_without_guessing() {
    assert_eq!(facts(&[mp3_frames(), id3v1(b"Caf\xe9")].concat()).title.unwrap(), "Café");
}

#[test]
fn an_mp3_states_what_albums_are_made_from() {
    let texts = [
        ("TPE1", "AC/DC"),
        ("TPE2", "Various"),
        ("TALB", "Hits"),
        ("TCON", "(17)"),
        ("TRCK", "02/12"),
        ("TPOS", "1/2"),
        ("TYER", "1999"),
        ("TCMP", "1"),
    ];
    let stated = facts(&[id3v2(&texts.map(|(name, text)| (name, unicode(text)))), mp3_frames()].concat());
    let expected = serde_json::json!({
        "artists": ["AC/DC"], "album_artist": "Various", "album": "Hits", "genre": "Rock", "track": 2, "disc": 1,
        "year": 1999, "compilation": true, "has_cover": false, "duration_s": stated.duration_s,
    });
    assert_eq!(serde_json::to_value(&stated).unwrap(), expected);
    assert!((stated.duration_s.unwrap() - 2.61).abs() < 0.05);
}

#[test]
fn artists_in_frames_of_their_own_are_all_kept() {
    let song = [id3v2(&[("TPE1", unicode("Björk")), ("TPE1", b"\0Ana\0Bo".into())]), mp3_frames()].concat();
    assert_eq!(facts(&song).artists, ["Björk", "Ana", "Bo"]);
}

#[test]
fn the_front_cover_is_the_preview_but_its_size_is_not_the_song_s() {
    let (back, front) = (Pixels::drawn(8, 8, |_, _| [0; 3]).png(), Pixels::quartered(64, 64, QUARTERS).png());
    let song = [id3v2(&[picture(4, &back), picture(3, &front)]), mp3_frames()].concat();
    preview(&song).assert_quarters(QUARTERS);
    assert_eq!((facts(&song).has_cover, facts(&song).width), (Some(true), None));
}

#[test]
fn a_damaged_cover_does_not_cost_the_tags() {
    let song = [id3v2(&[("TIT2", unicode("Intact")), picture(3, b"\x89PNG\r\n\x1a\njunk")]), mp3_frames()].concat();
    let findings = examine(&song);
    assert_matches!(findings.previews, Err(Error::Unsupported(_)));
    assert_eq!(findings.facts.title.unwrap(), "Intact");
}

#[test]
fn a_flac_lists_its_artists() {
    let sized = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let comments = [sized("vendor"), vec![2, 0, 0, 0], sized("ARTIST=One"), sized("artist=Two")].concat();
    let stream = (44_100_u64 << 44 | 1 << 41 | 15 << 36 | 88_200).to_be_bytes();
    let song =
        [&b"fLaC\0\0\0\x22"[..], &[0; 10], &stream, &[0; 16], &[0x84, 0, 0, comments.len() as u8], &comments].concat();
    assert_eq!((facts(&song).artists, facts(&song).duration_s), (vec!["One".into(), "Two".into()], Some(2.0)));
}
