//! What this crate's tests share.

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Bytes that neither repeat nor compress.
pub(crate) fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

/// Lines that differ only in their numbers, as a log's do.
pub(crate) fn log_lines(seed: u64, length: usize) -> Vec<u8> {
    let line = |(index, random): (usize, &[u8; 2])| {
        format!(
            "{{\"time\":{},\"level\":\"info\",\"user\":{},\"ms\":{}}}\n",
            1_700_000_000 + index,
            random[0],
            random[1]
        )
    };
    noise(seed, length / 16 + 2)
        .as_chunks::<2>()
        .0
        .iter()
        .enumerate()
        .flat_map(|entry| line(entry).into_bytes())
        .take(length)
        .collect()
}
