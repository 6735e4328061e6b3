//! What is refused before any work is spent on it.

use std::io::{Read, Seek, SeekFrom};

use super::Error;
use super::picture::Size;

/// The largest cameras make 200 million.
pub const MAX_PIXELS: u64 = 256_000_000;
pub const MAX_EDGE: u64 = 250_000;
/// Of a picture or document. Videos and songs may be of any size.
pub const MAX_BYTES: u64 = 512 << 20;
/// Of a video's index, or of one tag or cover in a song.
pub const MAX_HEADER_BYTES: u64 = 128 << 20;
/// Of a picture that its decoder has to hold whole.
pub const MAX_DECODED_BYTES: u64 = 1200 << 20;

pub(crate) fn check(amount: u64, limit: u64, unit: &'static str) -> Result<(), Error> {
    if amount > limit { Err(Error::OverLimit { limit, unit }) } else { Ok(()) }
}

pub(crate) fn check_size(size: Size) -> Result<(), Error> {
    if size.area() == 0 {
        return Err(Error::corrupt("the picture has no pixels"));
    }
    check(size.area() as u64, MAX_PIXELS, "pixels")?;
    check(size.long_edge().into(), MAX_EDGE, "pixels on one side")
}

pub(crate) fn read_whole(file: &mut (impl Read + Seek)) -> Result<Vec<u8>, Error> {
    let length = file.seek(SeekFrom::End(0))?;
    check(length, MAX_BYTES, "bytes")?;
    file.rewind()?;
    read_vec(file, length)
}

pub(crate) fn read_header(file: &mut impl Read, length: u64) -> Result<Vec<u8>, Error> {
    check(length, MAX_HEADER_BYTES, "bytes of headers")?;
    read_vec(file, length)
}

fn read_vec(file: &mut impl Read, length: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![0; length as usize];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
