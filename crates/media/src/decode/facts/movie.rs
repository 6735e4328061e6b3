//! MP4 and QuickTime. Only the `moov` box is read, wherever it lies.

use std::io::{Read, Seek, SeekFrom};

use stowage_protocol::{Gps, Media};

use super::{Moment, big_endian, position, seconds, tidy_bytes};
use crate::boxes::{self, Header, array_at};
use crate::decode::{Error, limits};

/// Real files have their `moov` among the first few boxes.
const MAX_BOXES_BEFORE_MOVIE: usize = 64;

/// A file with sound alone is read as a song, and its cover is returned.
pub fn read(file: &mut (impl Read + Seek), facts: &mut Media) -> Result<Option<Vec<u8>>, Error> {
    let movie = read_movie_box(file)?;
    let mut tracks = boxes::children(&movie).filter(|(name, _)| name == b"trak").map(|(_, track)| track);
    let Some(video) = tracks.find(|track| boxes::track_kind(track) == Some(*b"vide")) else {
        return super::audio::read(file, facts);
    };
    (facts.width, facts.height) = displayed_size(video).unzip();
    let header = MovieHeader::parse(&movie);
    facts.duration_s =
        header.as_ref().and_then(|header| seconds(header.duration as f64 / f64::from(header.ticks_a_second)));

    let text = |key: &str, name: &[u8; 4]| keyed_text(&movie, key).or_else(|| user_text(&movie, name));
    let stated = text("creationdate", b"\xa9day").and_then(|time| Moment::parse(&time));
    if let Some(taken) = stated.or_else(|| Moment::utc(1904, header?.created.try_into().ok()?)) {
        taken.record(facts);
    }
    facts.make = text("make", b"\xa9mak").or_else(|| keyed_text(&movie, "manufacturer"));
    facts.model = text("model", b"\xa9mod");
    facts.gps = text("location.ISO6709", b"\xa9xyz").and_then(|text| iso_6709(&text)).or_else(|| location_box(&movie));
    Ok(None)
}

fn read_movie_box(file: &mut (impl Read + Seek)) -> Result<Vec<u8>, Error> {
    let length = file.seek(SeekFrom::End(0))?;
    let mut start = 0;
    for _ in 0..MAX_BOXES_BEFORE_MOVIE {
        file.seek(SeekFrom::Start(start))?;
        let bytes = limits::read_header(file, (length - start).min(boxes::LONGEST_HEADER as u64))?;
        let Some(header) = Header::parse(&bytes) else { break };
        let body = start + header.length as u64;
        let body_length = header.body_length.min(length - body);
        if &header.name == b"moov" {
            file.seek(SeekFrom::Start(body))?;
            return limits::read_header(file, body_length);
        }
        start = body + body_length;
    }
    Err(Error::corrupt("it has no movie header"))
}

struct MovieHeader {
    created: u64,
    ticks_a_second: u32,
    duration: u64,
}

impl MovieHeader {
    fn parse(movie: &[u8]) -> Option<Self> {
        let header = boxes::find(movie, &[b"mvhd"])?;
        let ticks_at = 4 + 2 * time_width(header);
        // In a fragmented file the header counts only what precedes the fragments.
        let whole = boxes::find(movie, &[b"mvex", b"mehd"]).and_then(|extension| time_at(extension, 4));
        Some(Self {
            created: time_at(header, 4).unwrap_or_default(),
            ticks_a_second: u32::from_be_bytes(array_at(header, ticks_at)?),
            duration: whole.or_else(|| time_at(header, ticks_at + 4)).unwrap_or_default(),
        })
    }
}

/// Version 1 of a box has 64-bit times.
fn time_width(body: &[u8]) -> usize {
    if body.first() == Some(&1) { 8 } else { 4 }
}

/// All ones stands for unknown.
fn time_at(body: &[u8], offset: usize) -> Option<u64> {
    let bytes = body.get(offset..offset + time_width(body)).filter(|bytes| bytes.iter().any(|byte| *byte != 0xff))?;
    Some(big_endian(bytes))
}

fn displayed_size(track: &[u8]) -> Option<(u32, u32)> {
    let header = boxes::find(track, &[b"tkhd"])?;
    let matrix = header.get(28 + 3 * time_width(header)..)?;
    let fixed_point =
        |index: usize| array_at(matrix, index * 4).map(|bytes| f64::from(i32::from_be_bytes(bytes)) / 65536.0);
    let (mut width, mut height) = (fixed_point(9)?.round() as u32, fixed_point(10)?.round() as u32);
    if width == 0 || height == 0 {
        let description = boxes::find(track, &[b"mdia", b"minf", b"stbl", b"stsd"])?;
        let coded = |offset| array_at(description, offset).map(u16::from_be_bytes).map(u32::from);
        (width, height) = (coded(40)?, coded(42)?);
    }
    let is_sideways = fixed_point(1)?.abs() > fixed_point(0)?.abs();
    Some(if is_sideways { (height, width) } else { (width, height) })
}

/// The value of `com.apple.quicktime.KEY`, `com.android.KEY` or plain `KEY`.
fn keyed_text(movie: &[u8], key: &str) -> Option<String> {
    [boxes::find(movie, &[b"meta"]), boxes::find(movie, &[b"udta", b"meta"])].into_iter().flatten().find_map(|meta| {
        let meta = without_version(meta);
        let mut keys = boxes::children(boxes::find(meta, &[b"keys"])?.get(8..)?);
        let is_wanted = |prefix: &[u8]| matches!(prefix, b"" | b"com.apple.quicktime." | b"com.android.");
        let index = keys.position(|(_, name)| name.strip_suffix(key.as_bytes()).is_some_and(is_wanted))?;
        item_text(meta, &(index as u32 + 1).to_be_bytes())
    })
}

/// QuickTime puts a length and a language before the text; iTunes keeps it in an item list.
fn user_text(movie: &[u8], name: &[u8; 4]) -> Option<String> {
    let quicktime = boxes::find(movie, &[b"udta", name]).and_then(|body| {
        let length = usize::from(u16::from_be_bytes(array_at(body, 0)?));
        tidy_bytes(body.get(4..4 + length)?)
    });
    quicktime.or_else(|| item_text(without_version(boxes::find(movie, &[b"udta", b"meta"])?), name))
}

fn item_text(meta: &[u8], name: &[u8; 4]) -> Option<String> {
    tidy_bytes(boxes::find(meta, &[b"ilst", name, b"data"])?.get(8..)?)
}

/// MP4 gives `meta` a version and QuickTime does not.
fn without_version(meta: &[u8]) -> &[u8] {
    meta.trim_prefix(&[0; 4])
}

/// Such as `+51.5007-000.1246+012.000/`.
fn iso_6709(text: &str) -> Option<Gps> {
    let mut numbers = text.match_indices(['+', '-']).map(|(start, _)| {
        let length = text[start + 1..].find(|it: char| !it.is_ascii_digit() && it != '.');
        text[start..length.map_or(text.len(), |length| start + 1 + length)].parse().ok()
    });
    position(numbers.next()??, numbers.next()??)
}

/// 3GPP's form, which FFmpeg writes: a language, a name, a role, then longitude and latitude.
fn location_box(movie: &[u8]) -> Option<Gps> {
    let body = boxes::find(movie, &[b"udta", b"loci"])?.get(6..)?;
    let angles = body.iter().position(|byte| *byte == 0)? + 2;
    let angle = |offset| array_at(body, offset).map(|bytes| f64::from(i32::from_be_bytes(bytes)) / 65536.0);
    position(angle(angles + 4)?, angle(angles)?)
}
