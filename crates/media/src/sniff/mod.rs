//! A file's media type, from its first bytes alone.

mod container;
pub(crate) mod text;

use crate::boxes::array_at;

/// How much of a file's start [`sniff`] looks at.
pub const SNIFF_BYTES: usize = 64 * 1024;

/// The media type, without parameters, of the file that starts with `head`.
///
/// Pass the first [`SNIFF_BYTES`] bytes, or the whole file if it is shorter. Any more are ignored.
pub fn sniff(head: &[u8]) -> &'static str {
    if head.is_empty() {
        return "application/x-empty";
    }
    let head = head.get(..SNIFF_BYTES).unwrap_or(head);
    // Text goes before the long tail, whose short signatures ("MZ", "FWS") also begin ordinary sentences.
    by_signature(head)
        .or_else(|| text::sniff(head))
        .or_else(|| mpeg_audio(head))
        .or_else(|| long_tail(head))
        .unwrap_or("application/octet-stream")
}

fn by_signature(head: &[u8]) -> Option<&'static str> {
    Some(match head {
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'I', b'I', 42, 0, _, _, _, _, b'C', b'R', ..] => "image/x-canon-cr2",
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => "image/tiff",
        [b'B', b'M', ..] if matches!(array_at(head, 14), Some([12..=124, 0, 0, 0])) => "image/bmp",
        [b'f', b'L', b'a', b'C', 0 | 0x80, ..] => "audio/flac",
        [b'I', b'D', b'3', 2..=4, ..] => after_id3_tag(head),
        [b'%', b'P', b'D', b'F', b'-', ..] => "application/pdf",
        // Word, Excel, PowerPoint, Outlook and installer files differ only in a directory that may lie anywhere.
        [0xd0, 0xcf, 0x11, 0xe0, 0xa1, 0xb1, 0x1a, 0xe1, ..] => "application/x-ole-storage",
        _ => return container::sniff(head),
    })
}

/// Taggers put ID3 in front of FLAC and AAC too.
fn after_id3_tag(head: &[u8]) -> &'static str {
    let size = seven_bit_number(head.get(6..10).unwrap_or_default());
    match head.get(10 + size..).unwrap_or_default() {
        [b'f', b'L', b'a', b'C', ..] => "audio/flac",
        audio => mpeg_audio(audio).unwrap_or("audio/mpeg"),
    }
}

/// ID3 leaves each byte's top bit clear, so that a size never looks like the start of audio.
pub(crate) fn seven_bit_number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f))
}

fn mpeg_audio(head: &[u8]) -> Option<&'static str> {
    let [0xff, second, third] = array_at(head, 0)? else { return None };
    let (sync, version, layer) = (second >> 5, second >> 3 & 3, second >> 1 & 3);
    let (bit_rate, sample_rate) = (third >> 4, third >> 2 & 3);
    match (sync, version, layer) {
        (7, 2 | 3, 0) => Some("audio/aac"),
        (7, 0 | 2 | 3, 1 | 2) if bit_rate != 15 && sample_rate != 3 => Some("audio/mpeg"),
        _ => None,
    }
}

fn long_tail(head: &[u8]) -> Option<&'static str> {
    match infer::get(head)?.mime_type() {
        "application/font-woff" if head.starts_with(b"wOF2") => Some("font/woff2"),
        "application/font-woff" => Some("font/woff"),
        "application/font-sfnt" if head.starts_with(b"OTTO") => Some("font/otf"),
        "application/font-sfnt" => Some("font/ttf"),
        "audio/x-aiff" => Some("audio/aiff"),
        // These have had a stricter test already, so a match here is chance.
        decodable if crate::has_facts(decodable) => None,
        other => Some(other),
    }
}
