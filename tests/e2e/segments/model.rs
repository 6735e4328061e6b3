//! Random operations, with racing writers and failing calls, against plain byte vectors. `STOWAGE_SEED` picks another
//! history.

use std::collections::{BTreeMap, HashMap};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use stowage_protocol::{Code, Segment};

use super::*;

const STEPS: usize = 50;
const NAMES: [&str; 2] = ["a", "b"];

#[derive(Clone, Debug)]
enum Op {
    Create,
    Delete,
    /// Two writers send these bytes at once, each in pieces of its own size.
    Race(usize, Vec<u8>, [usize; 2]),
    Seal(bool),
    Truncate(usize),
    Concat(usize, &'static str),
}

#[derive(Clone, Default)]
struct Plain {
    /// Those before `start` too.
    bytes: Vec<u8>,
    start: usize,
    sealed: bool,
}

impl Plain {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Code> {
        match self.bytes.get(offset..) {
            _ if self.sealed => Err(Code::Sealed),
            None => Err(Code::Gap),
            _ if offset < self.start => Err(Code::OutOfRange),
            Some(stored) if stored.iter().zip(bytes).any(|(a, b)| a != b) => Err(Code::BytesDiffer),
            Some(stored) => {
                self.bytes.extend_from_slice(&bytes[stored.len().min(bytes.len())..]);
                Ok(())
            }
        }
    }
}

#[derive(Default)]
struct Model(BTreeMap<&'static str, Plain>);

impl Model {
    fn apply(&mut self, name: &'static str, op: &Op) -> Result<(), Code> {
        let mut segment = match (self.0.get(name), op) {
            (None, Op::Create) => Plain::default(),
            (Some(_), Op::Create) => return Err(Code::AlreadyExists),
            (segment, _) => segment.ok_or(Code::NotFound)?.clone(),
        };
        match op {
            Op::Create | Op::Delete => {}
            Op::Race(offset, bytes, _) => segment.write(*offset, bytes)?,
            Op::Seal(sealed) => segment.sealed = *sealed,
            Op::Truncate(offset) if *offset > segment.bytes.len() => return Err(Code::OutOfRange),
            Op::Truncate(offset) => segment.start = segment.start.max(*offset),
            Op::Concat(offset, source) => {
                let block = Some(&self.0[source]).filter(|source| source.sealed).ok_or(Code::NotSealed)?;
                segment.write(*offset, &block.bytes[block.start..])?;
                self.0.remove(source);
            }
        }
        self.0.insert(name, segment);
        self.0.retain(|it, _| !(*it == name && matches!(op, Op::Delete)));
        Ok(())
    }

    /// Mostly one that succeeds.
    fn choose(&self, name: &str, random: &mut StdRng) -> Op {
        let Some(Plain { bytes, start, sealed }) = self.0.get(name) else {
            return if random.random_bool(0.9) { Op::Create } else { Op::Delete };
        };
        let near_end = (bytes.len() + 1).saturating_sub(*[1, 1, 1, 0, 9, 30].choose(random).unwrap());
        let other = self.0.iter().find(|(other, _)| **other != name);
        match (random.random_range(0..20), other) {
            (0, _) => Op::Create,
            (1, _) => Op::Delete,
            (2..5, _) => Op::Truncate(random.random_range(start / 2..bytes.len() + 3)),
            (5, Some((source, _))) => Op::Concat(near_end, source),
            (6..18, Some((source, Plain { sealed: true, .. }))) if !sealed => Op::Concat(near_end, source),
            (6..11, _) if !bytes.is_empty() => Op::Seal(!sealed),
            (11..17, _) if *sealed => Op::Seal(false),
            _ => {
                let mut stream = bytes.get(near_end..).unwrap_or_default().to_vec();
                stream.extend((0..random.random_range(20..60)).map(|_| random.random::<u8>()));
                stream[0] ^= u8::from(random.random_bool(0.1));
                Op::Race(near_end, stream, [random.random_range(4..12), random.random_range(12..30)])
            }
        }
    }
}

async fn perform(user: &User, name: &str, op: &Op) -> stowage_client::Result<()> {
    match op {
        Op::Create => user.create_segment(name).await.map(drop),
        Op::Delete => user.delete_segment(name).await,
        Op::Race(offset, bytes, sizes) => {
            let write = async |size: usize| {
                for (index, piece) in bytes.chunks(size).enumerate() {
                    user.write_segment(name, (offset + index * size) as u64, piece.to_vec()).await?;
                }
                Ok(())
            };
            let (first, second): (stowage_client::Result<()>, _) = tokio::join!(write(sizes[0]), write(sizes[1]));
            first.and(second)
        }
        Op::Seal(true) => user.seal_segment(name).await.map(drop),
        Op::Seal(false) => user.unseal_segment(name).await.map(drop),
        Op::Truncate(offset) => user.truncate_segment(name, *offset as u64).await.map(drop),
        Op::Concat(offset, source) => user.concat_segment(name, *offset as u64, source).await.map(drop),
    }
}

/// The client repeats every request but create and delete, where a repeat would be told of its own success.
async fn outcome(user: &User, name: &str, op: &Op) -> Result<(), Code> {
    let Err(error) = perform(user, name, op).await else { return Ok(()) };
    if !(error.is_transient() && matches!(op, Op::Create | Op::Delete)) {
        return Err(error.code().unwrap());
    }
    if user.segment_exists(name).await.unwrap() != matches!(op, Op::Create) {
        perform(user, name, op).await.unwrap();
    }
    Ok(())
}

/// One in which every kind of operation succeeds at least twice.
fn history(random: &mut StdRng) -> Vec<(&'static str, Op)> {
    loop {
        let (mut model, mut history, mut successes) = (Model::default(), Vec::new(), HashMap::new());
        for _ in 0..STEPS {
            let name = *NAMES.choose(random).unwrap();
            let op = model.choose(name, random);
            *successes.entry(std::mem::discriminant(&op)).or_insert(0) += u32::from(model.apply(name, &op).is_ok());
            history.push((name, op));
        }
        if successes.values().filter(|count| **count >= 2).count() == 6 {
            return history;
        }
    }
}

#[tokio::test]
async fn racing_writers_and_faults_agree_with_a_plain_byte_vector() {
    let seed = std::env::var("STOWAGE_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (stack, mut random, mut model) = (Stack::connect().await, StdRng::seed_from_u64(seed), Model::default());
    let (user, mut hits) = (stack.user(), 0);
    for (step, (name, op)) in history(&mut random).into_iter().enumerate() {
        let function = *["segments", "segments", "sweep"].choose(&mut random).unwrap();
        let call = *[TRANSACTION, TRANSACTION, ("dynamodb", "PutItem"), MESSAGE].choose(&mut random).unwrap();
        let fault = fail(&user, function, call, ["before", "after"].choose(&mut random).unwrap(), 1).await;

        let context = format!("seed {seed}, step {step}: {op:?} on {name}");
        let expected = model.apply(name, &op);
        assert_eq!(outcome(&user, name, &op).await, expected, "{context}");
        hits += fault.remove().await;

        let documents = model.0.iter().map(|(name, Plain { bytes, start, sealed })| Segment {
            name: name.to_string(),
            start: *start as u64,
            length: bytes.len() as u64,
            sealed: *sealed,
        });
        assert_eq!(user.list_segments().try_collect::<Vec<_>>().await.unwrap(), Vec::from_iter(documents), "{context}");
        if let Some(Plain { bytes, start, .. }) = model.0.get(name) {
            assert_eq!(user.read_segment(name, *start as u64, MIB as u64).await.unwrap(), bytes[*start..], "{context}");
        }
        let kept: usize = model.0.values().map(|it| it.bytes.len() - it.start).sum();
        assert_eq!(stack.store.usage(&user.owner).await.unwrap().used, kept as u64, "{context}");
    }
    assert!(hits >= 3, "only {hits} faults struck");
    assert_nothing_is_left(&stack, &user, 1).await;
}
