use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stowage_media::{SNIFF_BYTES, has_facts, sniff};

use crate::fixtures::iso::{boxed, movie_box};

const SAMPLES: &[(&[u8], &str)] = &[
    (b"", "application/x-empty"),
    (b"\x01\x02\x03\x04", "application/octet-stream"),
    (b"GIF89a\x01\0\x01\0", "image/gif"),
    (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "image/heic"),
    (b"\0\0\0\x18ftypmif1\0\0\0\0avifmiaf", "image/avif"),
    (b"\0\0\0\x10ftypqt  \0\0\0\0", "video/quicktime"),
    (b"\0\0\0\x10ftypM4A \0\0\0\0", "audio/mp4"),
    (b"RIFF\0\0\0\0WAVEfmt ", "audio/wav"),
    (b"OggS\0\x02\0\0", "audio/ogg"),
    (b"ID3\x04\0\0\0\0\0\0\xff\xfb\x90\0", "audio/mpeg"),
    (b"ID3\x04\0\0\0\0\0\0fLaC\0", "audio/flac"),
    (b"\xff\xf1\x50\x80\0\x1f", "audio/aac"),
    (b"\x1f\x8b\x08\0\0\0", "application/gzip"),
    (b"PK\x03\x04\x14\0\0\0", "application/zip"),
    (b"MZ\x90\0\x03\0", "application/vnd.microsoft.portable-executable"),
    (b"\r\n%PDF-1.4\n", "application/pdf"),
    (b" [\n {\"a\": 1}]", "application/json"),
    (b"<!DOCTYPE html><svg/>", "text/html"),
    (b"<?xml version='1.0'?><feed><svg/></feed>", "application/xml"),
    (b"\xef\xbb\xbf<?xml version='1.0'?><!-- a > b --><!DOCTYPE svg [<!ENTITY a 'b'>]>\n<svg\n/>", "image/svg+xml"),
    (b"\xff\xfeH\0i\0", "text/plain"),
    (b"Caf\xe9;12\r\n", "text/plain"),
    (b"BMW prices went up again this year", "text/plain"),
    (b"MZ is a make of motorcycle", "text/plain"),
    (b"ID3 tags, explained", "text/plain"),
    (b"The free lunch is over", "text/plain"),
];

#[test]
fn types_are_told_from_the_bytes_and_sentences_are_not_mistaken_for_signatures() {
    for (head, expected) in SAMPLES {
        assert_eq!(sniff(head), *expected, "{}", head.escape_ascii());
    }
}

#[test]
fn an_mp4_with_only_sound_is_audio_whatever_its_brand() {
    let file = |kind| [boxed(b"ftyp", &[b"mp42\0\0\0\0"]), movie_box(kind, &[])].concat();
    assert_eq!([sniff(&file(b"soun")), sniff(&file(b"vide"))], ["audio/mp4", "video/mp4"]);
}

#[test]
fn an_office_document_is_not_just_a_zip() {
    let zip = |names: [&str; 2]| names.map(|name| [b"PK\x03\x04", &[0; 26][..], name.as_bytes()].concat()).concat();
    assert!(sniff(&zip(["[Content_Types].xml", "xl/workbook.xml"])).ends_with("spreadsheetml.sheet"));
    assert_eq!(sniff(&zip(["shirts/s/", "xl/blue.jpg"])), "application/zip");
}

#[test]
fn bytes_past_the_head_make_no_difference() {
    assert_eq!(sniff(&[vec![b'a'; SNIFF_BYTES], vec![0]].concat()), "text/plain");
}

#[test]
fn only_media_and_pdfs_have_facts() {
    assert!(["image/heic", "audio/flac", "video/webm", "application/pdf"].into_iter().all(has_facts));
    assert!(!["text/plain", "application/zip", "application/x-empty"].into_iter().any(has_facts));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Sniffing runs in a mandatory stage, with no child process around it.
    #[test]
    fn any_bytes_get_a_type(
        (start, _) in proptest::sample::select(SAMPLES),
        kept in 0..40_usize,
        rest in proptest::collection::vec(any::<u8>(), 0..300),
    ) {
        prop_assert!(sniff(&[&start[..kept.min(start.len())], &rest].concat()).contains('/'));
    }
}
