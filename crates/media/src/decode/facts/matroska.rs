//! Matroska and WebM (RFC 9559), whose description precedes the first cluster of frames.

use std::io::{Read, Seek};

use stowage_protocol::Media;

use super::{Moment, big_endian, seconds};
use crate::decode::Error;

const HEAD_BYTES: u64 = 256 << 10;

const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_a966;
const TIMESTAMP_SCALE: u64 = 0x2a_d7b1;
const DURATION: u64 = 0x4489;
const DATE: u64 = 0x4461;
const TRACKS: u64 = 0x1654_ae6b;
const VIDEO: u64 = 0xe0;
const PIXEL_WIDTH: u64 = 0xb0;
const PIXEL_HEIGHT: u64 = 0xba;
const DISPLAY_WIDTH: u64 = 0x54b0;
const DISPLAY_HEIGHT: u64 = 0x54ba;

pub fn read(file: &mut (impl Read + Seek), facts: &mut Media) -> Result<(), Error> {
    file.rewind()?;
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head)?;
    let segment = find(&head, SEGMENT).unwrap_or_default();
    let info = find(segment, INFO).ok_or_else(|| Error::corrupt("it has no Matroska header"))?;

    // A browser's live recording states no duration.
    let nanoseconds_a_tick = integer(info, TIMESTAMP_SCALE).unwrap_or(1_000_000);
    facts.duration_s = float(info, DURATION).and_then(|ticks| seconds(ticks * nanoseconds_a_tick as f64 / 1e9));
    if let Some(taken) =
        integer(info, DATE).and_then(|nanoseconds| Moment::utc(2001, nanoseconds as i64 / 1_000_000_000))
    {
        taken.record(facts);
    }
    let video = elements(find(segment, TRACKS).unwrap_or_default()).find_map(|(_, track)| find(track, VIDEO));
    (facts.width, facts.height) = video.and_then(displayed_size).unzip();
    Ok(())
}

/// The display size may be given in any unit, so only its shape is used.
fn displayed_size(video: &[u8]) -> Option<(u32, u32)> {
    let side = |id| u32::try_from(integer(video, id)?).ok().filter(|side| *side > 0);
    let (width, height) = (side(PIXEL_WIDTH)?, side(PIXEL_HEIGHT)?);
    let shape = f64::from(side(DISPLAY_WIDTH).unwrap_or(width)) / f64::from(side(DISPLAY_HEIGHT).unwrap_or(height));
    Some(((f64::from(height) * shape).round() as u32, height))
}

/// The id and body of each element. A body of unknown length, or one that is cut short, runs to the end.
fn elements(mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let (id, rest) = split_number(bytes)?;
        let (length, rest) = split_number(rest)?;
        let mask = (1 << (7 * length.len())) - 1;
        let length = Some(big_endian(length) & mask).filter(|length| *length != mask).unwrap_or(u64::MAX);
        let (body, after) = rest.split_at(length.min(rest.len() as u64) as usize);
        bytes = after;
        Some((big_endian(id), body))
    })
}

/// A number's leading zero bits tell how many more bytes it has.
fn split_number(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.split_at_checked(bytes.first().filter(|first| **first != 0)?.leading_zeros() as usize + 1)
}

fn find(parent: &[u8], wanted: u64) -> Option<&[u8]> {
    elements(parent).find(|(id, _)| *id == wanted).map(|(_, body)| body)
}

fn integer(parent: &[u8], id: u64) -> Option<u64> {
    find(parent, id).map(big_endian)
}

fn float(parent: &[u8], id: u64) -> Option<f64> {
    let body = find(parent, id)?;
    body.try_into().map(f64::from_be_bytes).or_else(|_| body.try_into().map(f32::from_be_bytes).map(f64::from)).ok()
}
