//! Containers that hold one of several types.

use crate::boxes::{self, array_at};

pub(super) fn sniff(head: &[u8]) -> Option<&'static str> {
    match (&array_at::<4>(head, 0)?, &array_at::<4>(head, 4)?) {
        (b"RIFF", _) => riff(head),
        (b"OggS", [0, ..]) => Some(ogg(head)),
        (b"PK\x03\x04", _) => office_zip(head),
        ([0x1a, 0x45, 0xdf, 0xa3], _) => Some(matroska(head)),
        ([0, ..], b"ftyp") => branded(head),
        // QuickTime files from before brands.
        ([..b'\t', ..], b"moov" | b"mdat" | b"wide" | b"free" | b"skip" | b"pnot") => Some("video/quicktime"),
        _ => transport_stream(head),
    }
}

fn riff(head: &[u8]) -> Option<&'static str> {
    match &array_at(head, 8)? {
        b"WEBP" => Some("image/webp"),
        b"WAVE" => Some("audio/wav"),
        b"AVI " => Some("video/x-msvideo"),
        _ => None,
    }
}

fn ogg(head: &[u8]) -> &'static str {
    if contains(head.get(..512).unwrap_or(head), b"\x80theora") { "video/ogg" } else { "audio/ogg" }
}

fn matroska(head: &[u8]) -> &'static str {
    if contains(head.get(..64).unwrap_or(head), b"webm") { "video/webm" } else { "video/x-matroska" }
}

/// Camcorders put four more bytes before each 188-byte packet.
fn transport_stream(head: &[u8]) -> Option<&'static str> {
    let has_packets = |first: usize, step: usize| (0..8).all(|packet| head.get(first + packet * step) == Some(&0x47));
    ((has_packets(0, 188) || has_packets(4, 192)) && head.contains(&0)).then_some("video/mp2t")
}

/// Goes by the names of the first members, which each writer orders differently.
fn office_zip(head: &[u8]) -> Option<&'static str> {
    let names = || {
        let headers = head.windows(4).enumerate().filter(|(_, magic)| magic == b"PK\x03\x04");
        headers.filter_map(|(offset, _)| head.get(offset + 30..))
    };
    let package_parts: [&[u8]; 6] = [b"[Content_Types].xml", b"_rels/", b"docProps/", b"word/", b"xl/", b"ppt/"];
    names().next().filter(|first| package_parts.iter().any(|part| first.starts_with(part)))?;
    names().find_map(|name| match name {
        [b'w', b'o', b'r', b'd', b'/', ..] => {
            Some("application/vnd.openxmlformats-officedocument.wordprocessingml.document")
        }
        [b'x', b'l', b'/', ..] => Some("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
        [b'p', b'p', b't', b'/', ..] => {
            Some("application/vnd.openxmlformats-officedocument.presentationml.presentation")
        }
        _ => None,
    })
}

fn branded(head: &[u8]) -> Option<&'static str> {
    let (brands, _) = boxes::find(head, &[b"ftyp"])?.as_chunks::<4>();
    let has_any = |wanted: &[&[u8; 4]]| brands.iter().any(|brand| wanted.contains(&brand));
    Some(match brands.first()? {
        _ if has_any(&[b"avif", b"avis"]) => "image/avif",
        _ if has_any(&[b"heic", b"heix", b"heim", b"heis"]) => "image/heic",
        _ if has_any(&[b"mif1", b"msf1"]) => "image/heif",
        b"crx " => "image/x-canon-cr3",
        b"qt  " => "video/quicktime",
        b"M4A " | b"M4B " | b"M4P " => "audio/mp4",
        _ if has_only_sound(head) => "audio/mp4",
        [b'3', b'g', ..] => "video/3gpp",
        _ => "video/mp4",
    })
}

/// False unless `head` shows every track.
fn has_only_sound(head: &[u8]) -> bool {
    let Some(movie) = boxes::find(head, &[b"moov"]) else { return false };
    let is_cut_short = head.len() == super::SNIFF_BYTES && movie.as_ptr_range().end == head.as_ptr_range().end;
    let shows_every_track = !is_cut_short || boxes::children(movie).last().is_some_and(|(name, _)| &name == b"udta");
    let tracks = boxes::children(movie).filter(|(name, _)| name == b"trak");
    let kinds: Vec<_> = tracks.filter_map(|(_, track)| boxes::track_kind(track)).collect();
    shows_every_track && kinds.contains(b"soun") && !kinds.contains(b"vide")
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
