use std::assert_matches;

use image::ImageFormat;
use stowage_media::{Error, Examiner, limits};

use crate::fixtures::iso::{Coded, HEVC, Heif};
use crate::fixtures::jpeg::{self, BASELINE};
use crate::fixtures::{Pixels, QUARTERS, exif};
use crate::support::{examine, preview, refusal};

fn noise() -> Pixels {
    Pixels::drawn(1500, 90, |x, y| [(x * y % 251) as u8, (x * 7 % 256) as u8, (y * 13 % 256) as u8])
}

#[test]
fn half_a_picture_is_corrupt() {
    let pixels = noise();
    let files = [
        BASELINE.encode(&pixels),
        pixels.png(),
        pixels.bitmap(ImageFormat::Gif),
        pixels.bitmap(ImageFormat::Bmp),
        pixels.lossy_webp(),
        pixels.tiff(8, 2, &[]),
        Heif::default().encode(&HEVC),
        b"<svg xmlns='http://www.w3.org/2000/svg'><rect width='10' height='10' fill='red' stroke='blue'/></svg>".into(),
    ];
    for file in files {
        let error = refusal(&file[..file.len() / 2]);
        assert_matches!(error, Error::Corrupt(_), "{}: {error}", stowage_media::sniff(&file));
    }
}

#[test]
fn a_signature_followed_by_junk_is_corrupt() {
    for signature in [&b"\xff\xd8\xff\xe0"[..], b"\x89PNG\r\n\x1a\n", b"RIFF\x90\0\0\0WEBP", b"II*\0", b"%PDF-1.7\n"] {
        let error = refusal(&[signature, &[0x55; 200]].concat());
        assert_matches!(error, Error::Corrupt(_), "{signature:?}: {error}");
    }
}

#[test]
fn a_jpeg_is_sound_without_its_end_marker_or_with_more_after_it() {
    let file = BASELINE.encode(&Pixels::quartered(2000, 100, QUARTERS));
    preview(&file[..file.len() - 2]).assert_quarters(QUARTERS);
    preview(&[file, BASELINE.encode(&noise())].concat()).assert_quarters(QUARTERS);
}

#[test]
fn a_picture_over_the_pixel_limit_is_refused_from_its_header_and_keeps_its_facts() {
    let mut file = jpeg::with_exif(&BASELINE.encode(&noise()), &exif::orientation(1));
    let frame = file.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    file[frame + 5..frame + 9].copy_from_slice(&[20_000_u16.to_be_bytes(); 2].concat());
    let findings = examine(&file);
    assert_matches!(findings.previews, Err(Error::OverLimit { limit: limits::MAX_PIXELS, .. }));
    assert_eq!((findings.facts.width, findings.facts.make.as_deref()), (Some(20_000), Some("Acme")));
}

#[test]
fn every_format_checks_its_size_before_it_decodes() {
    let small = Pixels::quartered(8, 8, QUARTERS);
    let (mut png, mut gif, mut bmp) = (small.png(), small.bitmap(ImageFormat::Gif), small.bitmap(ImageFormat::Bmp));
    png[16..24].copy_from_slice(&[60_000_u32.to_be_bytes(); 2].concat());
    gif[6..10].copy_from_slice(&[60_000_u16.to_le_bytes(); 2].concat());
    bmp[18..26].copy_from_slice(&[20_000_u32.to_le_bytes(); 2].concat());
    let tiff = Pixels { width: 20_000, height: 20_000, ..small }.tiff(8, 2, &[]);
    for file in [png, gif, bmp, tiff] {
        let error = refusal(&file);
        assert_matches!(error, Error::OverLimit { .. }, "{}: {error}", stowage_media::sniff(&file));
    }
}

#[test]
fn a_heif_in_a_codec_that_the_layer_lacks_is_unsupported() {
    let mut coded: Coded = HEVC;
    coded.item_type = b"jpeg";
    let error = refusal(&Heif::default().encode(&coded));
    assert_matches!(error, Error::Unsupported(_));
}

#[test]
fn only_heic_and_avif_need_the_layer() {
    let nowhere = tempfile::tempdir().unwrap();
    assert_matches!(Examiner::new("image/heic", nowhere.path()).err(), Some(Error::MissingCodec(_)));
    assert!(Examiner::new("image/jpeg", nowhere.path()).is_ok());
}
