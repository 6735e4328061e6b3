//! The boxes that MP4, QuickTime and HEIF files are made of.

/// The length of a box's header when it states a 64-bit size.
pub(crate) const LONGEST_HEADER: usize = 16;

pub(crate) struct Header {
    pub name: [u8; 4],
    pub length: usize,
    /// `u64::MAX` for a box that runs to the end of its parent.
    pub body_length: u64,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..LONGEST_HEADER).unwrap_or(bytes);
        let (length, body_length) = match u32::from_be_bytes(array_at(bytes, 0)?) {
            0 => (8, u64::MAX),
            1 => (16, u64::from_be_bytes(array_at(bytes, 8)?).checked_sub(16)?),
            size => (8, u64::from(size).checked_sub(8)?),
        };
        Some(Self { name: array_at(bytes, 4)?, length, body_length })
    }
}

/// The name and body of each box in `bytes`. The last body is cut short if `bytes` is.
pub(crate) fn children(mut bytes: &[u8]) -> impl Iterator<Item = ([u8; 4], &[u8])> {
    std::iter::from_fn(move || {
        let header = Header::parse(bytes)?;
        let rest = &bytes[header.length..];
        let (body, after) = rest.split_at(header.body_length.min(rest.len() as u64) as usize);
        bytes = after;
        Some((header.name, body))
    })
}

/// The body of the box reached by taking the first child of each name in turn.
pub(crate) fn find<'a>(bytes: &'a [u8], path: &[&[u8; 4]]) -> Option<&'a [u8]> {
    path.iter().try_fold(bytes, |parent, wanted| Some(children(parent).find(|(name, _)| name == *wanted)?.1))
}

/// What a track holds: `vide`, `soun` and so on.
pub(crate) fn track_kind(track: &[u8]) -> Option<[u8; 4]> {
    array_at(find(track, &[b"mdia", b"hdlr"])?, 8)
}

pub(crate) fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
