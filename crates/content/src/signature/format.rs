//! A signature's bytes: a header, the group table, then the chunk table.

use std::ops::Range;

use super::{Chunker, block_hash};

const MAGIC: [u8; 7] = *b"STOWSIG";
const VERSION: u8 = 1;

/// How much of a signature [`SignatureHeader::decode`] needs.
pub const SIGNATURE_HEADER_BYTES: u64 = 24;
pub(crate) const CHUNK_ENTRY_BYTES: usize = 8;
const GROUP_ENTRY_BYTES: usize = 12;
/// Each entry has a 64-bit word: a hash, with a count in place of this many low bits.
pub(super) const COUNT_BITS: u32 = 18;

/// Why a signature cannot be used. The file can still be sent whole.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("the signature has version {0}, and this program reads version {VERSION}")]
    UnknownVersion(u8),
    #[error("the signature is damaged")]
    Damaged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignatureHeader {
    pub(crate) size: u64,
    pub(crate) chunker: Chunker,
    pub(super) group_count: u32,
}

impl SignatureHeader {
    /// Reads the header from the start of a signature.
    pub fn decode(mut bytes: &[u8]) -> Result<Self, SignatureError> {
        if take(&mut bytes)? != MAGIC {
            return Err(SignatureError::Damaged);
        }
        let [version] = take(&mut bytes)?;
        if version != VERSION {
            return Err(SignatureError::UnknownVersion(version));
        }
        Ok(Self {
            size: u64::from_le_bytes(take(&mut bytes)?),
            chunker: Chunker::with_mean(u32::from_le_bytes(take(&mut bytes)?)).ok_or(SignatureError::Damaged)?,
            group_count: u32::from_le_bytes(take(&mut bytes)?),
        })
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let (mean_bytes, group_count) = (self.chunker.mean_bytes.to_le_bytes(), self.group_count.to_le_bytes());
        [&MAGIC[..], &[VERSION], &self.size.to_le_bytes(), &mean_bytes, &group_count].concat()
    }

    /// Where in the signature the group table is. The chunk table follows it.
    pub fn group_table(&self) -> Range<u64> {
        SIGNATURE_HEADER_BYTES..SIGNATURE_HEADER_BYTES + u64::from(self.group_count) * GROUP_ENTRY_BYTES as u64
    }

    pub(crate) fn decode_groups(&self, mut table: &[u8]) -> Result<Vec<Group>, SignatureError> {
        let groups: Vec<_> = (0..self.group_count).map(|_| Group::decode(&mut table)).collect::<Result<_, _>>()?;
        let is_plausible = |group: &Group| self.chunker.could_cut(group);
        let size: u64 = groups.iter().map(|group| u64::from(group.block.length)).sum();
        if size == self.size && groups.iter().all(is_plausible) { Ok(groups) } else { Err(SignatureError::Damaged) }
    }

    pub(super) fn followed_by(self, next: Self) -> Result<Self, SignatureError> {
        if self.chunker != next.chunker {
            return Err(SignatureError::Damaged);
        }
        Ok(Self { size: self.size + next.size, group_count: self.group_count + next.group_count, ..self })
    }
}

/// A chunk or a group, as it is recognised. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Block {
    pub(crate) hash: u64,
    pub(crate) length: u32,
}

impl Block {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { hash: block_hash(bytes), length: bytes.len() as u32 }
    }

    pub(super) fn encode_chunk(&self, table: &mut Vec<u8>) {
        put_word(table, self.hash, self.length);
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub(crate) block: Block,
    pub(crate) chunk_count: u32,
}

impl Group {
    pub(super) fn encode(&self, table: &mut Vec<u8>) {
        put_word(table, self.block.hash, self.chunk_count);
        table.extend(self.block.length.to_le_bytes());
    }

    fn decode(table: &mut &[u8]) -> Result<Self, SignatureError> {
        let (hash, chunk_count) = take_word(table)?;
        Ok(Self { block: Block { hash, length: u32::from_le_bytes(take(table)?) }, chunk_count })
    }

    /// Reads this group's chunks from the start of `entries`.
    pub(crate) fn decode_chunks(&self, mut entries: &[u8]) -> Result<Vec<Block>, SignatureError> {
        let decode_chunk = |_| take_word(&mut entries).map(|(hash, length)| Block { hash, length });
        let chunks: Vec<_> = (0..self.chunk_count).map(decode_chunk).collect::<Result<_, _>>()?;
        let length: u64 = chunks.iter().map(|chunk| u64::from(chunk.length)).sum();
        if length == u64::from(self.block.length) { Ok(chunks) } else { Err(SignatureError::Damaged) }
    }
}

fn put_word(table: &mut Vec<u8>, hash: u64, count: u32) {
    table.extend((hash << COUNT_BITS | u64::from(count)).to_le_bytes());
}

fn take_word(table: &mut &[u8]) -> Result<(u64, u32), SignatureError> {
    let word = u64::from_le_bytes(take(table)?);
    match word % (1 << COUNT_BITS) {
        0 => Err(SignatureError::Damaged),
        count => Ok((word >> COUNT_BITS, count as u32)),
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], SignatureError> {
    let (first, rest) = bytes.split_first_chunk().ok_or(SignatureError::Damaged)?;
    *bytes = rest;
    Ok(*first)
}
