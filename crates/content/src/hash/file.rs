//! Hashing a local file on all cores.

use std::fs::File;
use std::io;

use positioned_io::ReadAt;
use rayon::prelude::*;

use super::{Halves, Hash, Key, RangeHasher, nth_span};

/// What a core reads and hashes at a time: a subtree that stays in its cache.
const BLOCK_BYTES: u64 = 128 << 10;
/// The smallest size that [`hash_halves`] takes.
pub const MIN_HALVED_BYTES: u64 = 2 * BLOCK_BYTES;

/// The file's BLAKE3, keyed if there is a `key`. Blocks the caller, and uses all cores.
///
/// `progress` is told each further count of bytes, from any thread. A file that shrinks meanwhile gives
/// [`io::ErrorKind::UnexpectedEof`], where a memory map would have killed the process.
pub fn hash_file(file: &File, key: Option<&Key>, progress: impl Fn(u64) + Sync) -> io::Result<Hash> {
    Ok(match hash_blocks(file, file.metadata()?.len(), key, progress)?.as_slice() {
        [whole] => *whole,
        blocks => Halves::of_subtrees(blocks, key).root(key),
    })
}

/// Like [`hash_file`], stopping one step short of the hash.
///
/// # Panics
/// If `size` is less than [`MIN_HALVED_BYTES`].
pub fn hash_halves(
    file: &(impl ReadAt + Sync),
    size: u64,
    key: Option<&Key>,
    progress: impl Fn(u64) + Sync,
) -> io::Result<Halves> {
    assert!(size >= MIN_HALVED_BYTES, "one block has no halves");
    Ok(Halves::of_subtrees(&hash_blocks(file, size, key, progress)?, key))
}

fn hash_blocks(
    file: &(impl ReadAt + Sync),
    size: u64,
    key: Option<&Key>,
    progress: impl Fn(u64) + Sync,
) -> io::Result<Vec<Hash>> {
    let new_buffer = || vec![0; size.min(BLOCK_BYTES) as usize];
    (0..size.div_ceil(BLOCK_BYTES).max(1) as usize)
        .into_par_iter()
        .map_init(new_buffer, |buffer, index| {
            let block = nth_span(index as u64, BLOCK_BYTES, size);
            let bytes = &mut buffer[..(block.end - block.start) as usize];
            file.read_exact_at(block.start, bytes)?;
            let mut hasher = RangeHasher::new(block, size, key);
            hasher.update(bytes);
            progress(bytes.len() as u64);
            Ok(hasher.finish())
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    fn file_of(size: u64) -> (File, Vec<u8>) {
        let bytes: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).unwrap();
        (file, bytes)
    }

    #[test]
    fn a_file_hashes_like_its_bytes_around_every_block_boundary() {
        for size in (0..8).flat_map(|blocks| [blocks * BLOCK_BYTES, blocks * BLOCK_BYTES + 1]) {
            let (file, bytes) = file_of(size);
            let reported = AtomicU64::new(0);
            let plain = hash_file(&file, None, |count| _ = reported.fetch_add(count, Ordering::Relaxed)).unwrap();
            assert_eq!(blake3::hash(&bytes), plain, "{size} bytes");
            assert_eq!(reported.into_inner(), size);
            assert_eq!(blake3::keyed_hash(&[7; 32], &bytes), hash_file(&file, Some(&[7; 32]), |_| ()).unwrap());
        }
    }

    #[test]
    fn the_halves_give_the_hash() {
        let (file, bytes) = file_of(MIN_HALVED_BYTES);
        assert_eq!(blake3::hash(&bytes), hash_halves(&file, MIN_HALVED_BYTES, None, |_| ()).unwrap().root(None));
    }

    #[test]
    fn a_file_that_shrinks_is_an_error() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(1 << 30).unwrap();
        let error = hash_file(&file, None, |_| file.set_len(0).unwrap()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
    }
}
