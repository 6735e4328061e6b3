use exif::{Rational, Tag, Value};
use stowage_protocol::{Gps, Media};

use crate::fixtures::exif::{block, text};
use crate::fixtures::jpeg::{self, BASELINE};
use crate::fixtures::{Pixels, QUARTERS};
use crate::support::facts;

const XMP: &str = r#"<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="rdf" xmlns:exif="exif" xmlns:xmp="xmp">
    <rdf:Description exif:GPSLatitude="51,30N" exif:GPSLongitude="0,7.5W">
        <xmp:CreateDate>2012-12-31T04:35:10.25Z</xmp:CreateDate>
    </rdf:Description></rdf:RDF></x:xmpmeta>"#;

fn plain() -> Vec<u8> {
    BASELINE.encode(&Pixels::quartered(16, 16, QUARTERS))
}

fn photo(fields: &[(Tag, Value)]) -> Vec<u8> {
    jpeg::with_exif(&plain(), &block(fields))
}

fn taken(facts: &Media) -> (Option<&str>, Option<&str>) {
    (facts.taken_at.as_deref(), facts.taken_at_offset.as_deref())
}

fn located(latitude: [u32; 3], longitude: [u32; 3]) -> Vec<u8> {
    let angle = |parts: [u32; 3]| Value::Rational(parts.map(|num| Rational { num, denom: 1 }).into());
    photo(&[
        text(Tag::GPSLatitudeRef, "S"),
        (Tag::GPSLatitude, angle(latitude)),
        text(Tag::GPSLongitudeRef, "W"),
        (Tag::GPSLongitude, angle(longitude)),
    ])
}

#[test]
fn a_time_without_a_zone_stays_on_its_day() {
    let stated = facts(&photo(&[text(Tag::DateTimeOriginal, "2020:12:31 23:30:00")]));
    assert_eq!(taken(&stated), (Some("2020-12-31T23:30:00"), None));
}

#[test]
fn the_offset_of_a_later_edit_is_not_the_offset_of_the_capture() {
    let mut fields = vec![
        text(Tag::DateTimeOriginal, "2021:06:01 10:00:00"),
        text(Tag::DateTime, "2021:12:01 18:00:00"),
        text(Tag::OffsetTime, "+01:00"),
    ];
    assert_eq!(taken(&facts(&photo(&fields))), (Some("2021-06-01T10:00:00"), None));
    fields.push(text(Tag::OffsetTimeOriginal, "+02:00"));
    assert_eq!(taken(&facts(&photo(&fields))), (Some("2021-06-01T10:00:00"), Some("+02:00")));
}

#[test]
fn a_clock_that_was_never_set_gives_no_date() {
    for time in ["0000:00:00 00:00:00", "    :  :     :  :  ", "2021:02:30 10:00:00", "", "ありがとうございます"]
    {
        assert_eq!(taken(&facts(&photo(&[text(Tag::DateTimeOriginal, time)]))), (None, None), "{time}");
    }
}

#[test]
fn text_loses_its_padding_its_control_characters_and_any_excess() {
    let stated = facts(&photo(&[text(Tag::Make, " Acme\x1b[2J  \0junk"), text(Tag::Model, &"é".repeat(9000))]));
    assert_eq!(stated.make.unwrap(), "Acme [2J");
    assert_eq!(stated.model.unwrap(), "é".repeat(250));
}

#[test]
fn south_and_west_are_negative_and_no_fix_is_no_position() {
    assert_eq!(facts(&located([33, 30, 0], [70, 0, 900])).gps, Some(Gps { latitude: -33.5, longitude: -70.25 }));
    assert_eq!(facts(&located([0; 3], [0; 3])).gps, None);
    assert_eq!(facts(&located([95, 0, 0], [10, 0, 0])).gps, None);
}

#[test]
fn xmp_speaks_only_where_exif_is_silent() {
    let alone = facts(&jpeg::with_xmp(&plain(), XMP));
    assert_eq!(taken(&alone), (Some("2012-12-31T04:35:10"), Some("+00:00")));
    assert_eq!(alone.gps, Some(Gps { latitude: 51.5, longitude: -0.125 }));

    let dated = jpeg::with_xmp(&photo(&[text(Tag::DateTimeOriginal, "2001:02:03 04:05:06")]), XMP);
    assert_eq!(taken(&facts(&dated)), (Some("2001-02-03T04:05:06"), None));
    assert_eq!(facts(&jpeg::with_xmp(&located([0; 3], [0; 3]), XMP)).gps, None);
}

#[test]
fn exif_is_found_in_a_png_s_text() {
    let hexadecimal = hex::encode([b"Exif\0\0", &block(&[text(Tag::Model, "Box Brownie")])[..]].concat());
    let chunk = png::text_metadata::ZTXtChunk::new("Raw profile type exif", format!("\nexif\n 46\n{hexadecimal}\n"));
    let file = Pixels::quartered(16, 16, QUARTERS).png_with(|info| info.compressed_latin1_text.push(chunk));
    assert_eq!(facts(&file).model.unwrap(), "Box Brownie");
}

#[test]
fn damaged_exif_does_not_cost_the_preview() {
    assert_eq!(facts(&jpeg::with_exif(&plain(), b"MM\0*\xff\xff\xff\xff")).width, Some(16));
}
