//! Block signatures: a two-level list of a file's content-defined chunks, from which a client works out what it
//! need not send. `docs/patches.md` gives the format.

mod cut;
mod format;

pub(crate) use cut::{Chunker, Grouper, block_hash};
pub(crate) use format::{Block, CHUNK_ENTRY_BYTES, Group};
pub use format::{SIGNATURE_HEADER_BYTES, SignatureError, SignatureHeader};

/// Smaller files have no signature: sending one whole is about as quick as the requests that a patch takes.
pub const MIN_SIGNED_BYTES: u64 = 2 << 20;

/// How much input is cut at a time, so that it is still in the core's cache when it is hashed.
const STEP_BYTES: usize = 64 << 10;

/// Signs one of a file's [`ranges`](crate::ranges), without needing any other.
pub struct RangeSigner {
    chunker: Chunker,
    grouper: Grouper,
    uncut: Vec<u8>,
    groups: Vec<Group>,
    chunk_table: Vec<u8>,
}

impl RangeSigner {
    pub fn new(file_size: u64) -> Self {
        let chunker = Chunker::for_file(file_size);
        Self { chunker, grouper: Grouper::default(), uncut: Vec::new(), groups: Vec::new(), chunk_table: Vec::new() }
    }

    /// Takes the range's next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        for step in bytes.chunks(STEP_BYTES) {
            self.uncut.extend_from_slice(step);
            self.cut_while_holding(self.chunker.longest());
        }
    }

    /// The range's signature. For a file of one range, that is the file's.
    pub fn finish(mut self) -> Vec<u8> {
        self.cut_while_holding(1);
        self.groups.extend(self.grouper.close());
        let header = SignatureHeader {
            size: self.groups.iter().map(|group| u64::from(group.block.length)).sum(),
            chunker: self.chunker,
            group_count: self.groups.len() as u32,
        };
        let mut signature = header.encode();
        self.groups.iter().for_each(|group| group.encode(&mut signature));
        signature.append(&mut self.chunk_table);
        signature
    }

    fn cut_while_holding(&mut self, at_least: usize) {
        let mut rest = self.uncut.as_slice();
        while rest.len() >= at_least {
            let chunk = self.chunker.first_chunk(rest);
            let block = Block::of(chunk);
            block.encode_chunk(&mut self.chunk_table);
            self.groups.extend(self.grouper.push(chunk, block));
            rest = &rest[chunk.len()..];
        }
        self.uncut.drain(..self.uncut.len() - rest.len());
    }
}

/// The file's signature, from those of its ranges, in order.
pub fn merge_signatures(of_ranges: &[impl AsRef<[u8]>]) -> Result<Vec<u8>, SignatureError> {
    let mut merged: Option<SignatureHeader> = None;
    let (mut group_tables, mut chunk_tables) = (Vec::new(), Vec::new());
    for signature in of_ranges.iter().map(AsRef::as_ref) {
        let header = SignatureHeader::decode(signature)?;
        let (head, chunk_table) =
            signature.split_at_checked(header.group_table().end as usize).ok_or(SignatureError::Damaged)?;
        group_tables.push(&head[SIGNATURE_HEADER_BYTES as usize..]);
        chunk_tables.push(chunk_table);
        merged = Some(merged.map_or(Ok(header), |before| before.followed_by(header))?);
    }
    let header = merged.ok_or(SignatureError::Damaged)?.encode();
    Ok([vec![header.as_slice()], group_tables, chunk_tables].concat().concat())
}
