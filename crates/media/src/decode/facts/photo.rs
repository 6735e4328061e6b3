//! A photo's date, camera and position: from EXIF, and from XMP where EXIF is silent.

use exif::{Exif, In, Tag, Value};
use resvg::usvg::roxmltree::Document;
use stowage_protocol::{Gps, Media};

use super::{Moment, parse_offset, position, tidy, tidy_bytes};
use crate::decode::picture::Orientation;

/// Damaged metadata is passed over, since the picture itself may be sound.
pub fn read(exif: Option<&[u8]>, xmp: Option<&[u8]>, facts: &mut Media) -> Orientation {
    let exif = exif.and_then(parse_exif);
    if let Some(exif) = &exif {
        read_exif(exif, facts);
    }
    // A position that was blanked in EXIF must not come back from an editor's copy in XMP.
    let exif_has_position = exif.as_ref().is_some_and(|exif| exif.get_field(Tag::GPSLatitude, In::PRIMARY).is_some());
    if let Some(xmp) = xmp.and_then(parse_xmp) {
        read_xmp(&xmp, facts);
        if !exif_has_position {
            facts.gps = xmp_position(&xmp);
        }
    }
    let orientation = exif.and_then(|exif| exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0));
    orientation.map_or_default(Orientation::from_exif)
}

/// Each container puts something different before the TIFF header.
fn parse_exif(block: &[u8]) -> Option<Exif> {
    let start = block.windows(4).take(64).position(|header| matches!(header, b"II*\0" | b"MM\0*"))?;
    let parsed = exif::Reader::new().continue_on_error(true).read_raw(block[start..].to_vec());
    parsed.or_else(|error| error.distill_partial_result(drop)).ok()
}

fn read_exif(exif: &Exif, facts: &mut Media) {
    let text = |tag| exif_text(exif, tag);
    // Each time has an offset of its own. Plain DateTime and OffsetTime tell of the last edit.
    let times = [(Tag::DateTimeOriginal, Tag::OffsetTimeOriginal), (Tag::DateTimeDigitized, Tag::OffsetTimeDigitized)];
    let taken = times.into_iter().find_map(|(time, offset)| {
        let moment = Moment::parse(&text(time)?)?;
        Some(Moment { offset: text(offset).and_then(|offset| parse_offset(&offset)).or(moment.offset), ..moment })
    });
    if let Some(taken) = taken {
        taken.record(facts);
    }
    facts.make = text(Tag::Make);
    facts.model = text(Tag::Model);
    facts.gps = exif_position(exif);
}

/// Goes by the tag's number, because some writers put a tag in the wrong directory.
fn exif_text(exif: &Exif, tag: Tag) -> Option<String> {
    let mut fields = exif.fields().filter(|field| field.ifd_num == In::PRIMARY && field.tag.number() == tag.number());
    fields.find_map(|field| match &field.value {
        Value::Ascii(strings) => tidy_bytes(strings.first()?),
        _ => None,
    })
}

fn exif_position(exif: &Exif) -> Option<Gps> {
    let coordinate = |angle, hemisphere| {
        let parts: Vec<f64> = match &exif.get_field(angle, In::PRIMARY)?.value {
            Value::Rational(parts) => parts.iter().map(|part| part.to_f64()).collect(),
            Value::SRational(parts) => parts.iter().map(|part| part.to_f64()).collect(),
            _ => return None,
        };
        let hemisphere = exif.get_field(hemisphere, In::PRIMARY).map(|field| field.display_value().to_string());
        degrees(&parts, &hemisphere.unwrap_or_default())
    };
    position(coordinate(Tag::GPSLatitude, Tag::GPSLatitudeRef)?, coordinate(Tag::GPSLongitude, Tag::GPSLongitudeRef)?)
}

/// From degrees, minutes and seconds. A part written as 0/0 is unknown, and then so is the angle.
fn degrees(parts: &[f64], hemisphere: &str) -> Option<f64> {
    let parts = parts.iter().zip([1.0, 60.0, 3600.0]).map(|(part, per_degree)| part / per_degree);
    let angle = parts.reduce(|sum, part| sum + part).filter(|angle| angle.is_finite())?;
    Some(if hemisphere.ends_with(['S', 'W']) { -angle } else { angle })
}

fn parse_xmp(packet: &[u8]) -> Option<Document<'_>> {
    let end = packet.iter().rposition(|byte| *byte == b'>')?;
    Document::parse(str::from_utf8(&packet[..=end]).ok()?.trim_start()).ok()
}

fn read_xmp(xmp: &Document, facts: &mut Media) {
    let mut times = ["DateTimeOriginal", "DateCreated", "CreateDate"].into_iter();
    if facts.taken_at.is_none()
        && let Some(taken) = times.find_map(|name| Moment::parse(&xmp_text(xmp, name)?))
    {
        taken.record(facts);
    }
    facts.make = facts.make.take().or_else(|| xmp_text(xmp, "Make"));
    facts.model = facts.model.take().or_else(|| xmp_text(xmp, "Model"));
}

/// A property of the photo is an attribute or a child of a top-level description.
fn xmp_text(xmp: &Document, name: &str) -> Option<String> {
    xmp.descendants().find(|node| node.tag_name().name() == "RDF")?.children().find_map(|description| {
        let attribute = description.attributes().find(|it| it.name() == name).map(|it| it.value());
        tidy(attribute.or_else(|| description.children().find(|it| it.tag_name().name() == name)?.text())?)
    })
}

/// From coordinates such as `51,30.5N`.
fn xmp_position(xmp: &Document) -> Option<Gps> {
    let coordinate = |name| {
        let text = xmp_text(xmp, name)?;
        let parts = text.trim_end_matches(['N', 'S', 'E', 'W']).split(',').map(|part| part.parse().ok());
        degrees(&parts.collect::<Option<Vec<f64>>>()?, &text)
    };
    position(coordinate("GPSLatitude")?, coordinate("GPSLongitude")?)
}
