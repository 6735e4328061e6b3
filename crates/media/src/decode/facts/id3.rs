//! Some taggers write one ID3v2 frame for each artist. The standard forbids that, and lofty keeps only the last.

use std::io::{Read, Seek, SeekFrom};

use super::big_endian;
use crate::decode::limits;
use crate::sniff::{seven_bit_number, text::utf16};

const HEADER_BYTES: usize = 10;
const MAX_FRAMES: usize = 1000;

/// Every artist in the tag at the start of the file, if they are spread over several frames.
pub fn repeated_artists(file: &mut (impl Read + Seek)) -> Option<Vec<String>> {
    file.rewind().ok()?;
    // The top flags announce rarer layouts, which are left to lofty.
    let [b'I', b'D', b'3', version @ (3 | 4), _, ..0x40, size @ ..] = read_header(file)? else { return None };
    let end = (HEADER_BYTES + seven_bit_number(&size)) as u64;
    let mut frames = Vec::new();
    let mut position = HEADER_BYTES as u64;
    for _ in 0..MAX_FRAMES {
        file.seek(SeekFrom::Start(position)).ok()?;
        let Some(header @ [b'A'..=b'Z', .., format_flags]) = read_header(file) else { break };
        let length = if version == 4 { seven_bit_number(&header[4..8]) as u64 } else { big_endian(&header[4..8]) };
        position += HEADER_BYTES as u64 + length;
        if position > end {
            break;
        }
        if header.starts_with(b"TPE1") && format_flags == 0 {
            frames.extend(text(&limits::read_header(file, length).ok()?));
        }
    }
    (frames.len() > 1).then(|| frames.iter().flat_map(|text| text.split('\0')).map(str::to_owned).collect())
}

fn read_header(file: &mut impl Read) -> Option<[u8; HEADER_BYTES]> {
    let mut header = [0; HEADER_BYTES];
    file.read_exact(&mut header).ok().map(|()| header)
}

fn text(frame: &[u8]) -> Option<String> {
    match frame.split_first()? {
        (0, latin1) => Some(latin1.iter().copied().map(char::from).collect()),
        (1, marked) => utf16(marked),
        (2, big_endian) => utf16(&[&[0xfe, 0xff], big_endian].concat()),
        (_, utf8) => Some(String::from_utf8_lossy(utf8).into_owned()),
    }
}
