use std::ops::Range;

use proptest::prelude::*;

use super::matcher::Match;
use super::*;
use crate::compose::{Part, cut_into_parts};
use crate::testing::{log_lines, noise, seeded};
use crate::{RangeSigner, SIGNATURE_HEADER_BYTES, SignatureError, SignatureHeader, merge_signatures};

const MIB: usize = 1 << 20;

fn slice(bytes: &[u8], range: Range<u64>) -> &[u8] {
    &bytes[range.start as usize..range.end as usize]
}

/// Signs `base` with a forced cut every `range_bytes`.
fn sign(base: &[u8], range_bytes: usize) -> Vec<u8> {
    let sign_range = |range| {
        let mut signer = RangeSigner::new(base.len() as u64);
        signer.update(range);
        signer.finish()
    };
    merge_signatures(&base.chunks(range_bytes).map(sign_range).collect::<Vec<_>>()).unwrap()
}

struct Sent {
    recipe: Recipe,
    packed: Vec<u8>,
    new_bytes: u64,
    /// The ranges of the chunk table that were asked for.
    fetched: Vec<Range<u64>>,
}

fn make_patch(signature: &[u8], file: &Vec<u8>) -> Result<Sent, DiffError> {
    let fetch = |range: Range<u64>| signature.get(range.start as usize..range.end as usize).unwrap_or_default();
    let header = SignatureHeader::decode(fetch(0..SIGNATURE_HEADER_BYTES))?;
    let mut diff = Diff::start(header, fetch(header.group_table()), file, file.len() as u64)?;
    let fetched = diff.wanted();
    for range in fetched.iter().rev() {
        diff.supply(range.clone(), fetch(range.clone()))?;
    }
    let edits = diff.finish(file)?;
    let patch = Patch::new(&edits, file)?;
    let (mut packed, end) = (Vec::new(), patch.recipe().frames().packed_bytes());
    while (packed.len() as u64) < end {
        packed.extend(patch.packed_from(packed.len() as u64..end.min(packed.len() as u64 + 700_001), file)?);
    }
    let recipe = Recipe::decode(&patch.recipe().encode(), header.size, file.len() as u64).unwrap();
    Ok(Sent { recipe, packed, new_bytes: edits.new_bytes(), fetched })
}

fn build(parts: impl IntoIterator<Item = Part<Origin>>, base: &[u8], patch: &Sent) -> Vec<u8> {
    let frames = patch.recipe.frames();
    assert_eq!(frames.packed_bytes(), patch.packed.len() as u64);
    let build_part = |part| match part {
        Part::Copy(run) => slice(base, run.range()).to_vec(),
        Part::Stitch(stitch) => {
            let mut bytes = vec![0; stitch.length() as usize];
            for read in stitch.reads() {
                let range = read.run.range();
                let source = match read.run.source {
                    Origin::Base => slice(base, range).to_vec(),
                    Origin::New => frames.unpack(&range, slice(&patch.packed, frames.packed_range(&range))).unwrap(),
                };
                read.fill(&source, &mut bytes);
            }
            bytes
        }
    };
    parts.into_iter().map(build_part).collect::<Vec<_>>().concat()
}

/// Patches `base` into `file` under S3's own limits.
fn round_trip(base: &[u8], file: &Vec<u8>) -> Sent {
    let patch = make_patch(&sign(base, 4 * MIB), file).unwrap();
    let parts = patch.recipe.plan().unwrap().concat().into_iter().map(|(_, part)| part);
    assert!(build(parts, base, &patch) == *file);
    patch
}

#[derive(Clone, Debug)]
enum Filling {
    Noise(u64),
    Log(u64),
    Zeros,
    /// The file's own bytes, from this far through it.
    Own(prop::sample::Index),
}

/// Replaces `removed` bytes with `added` ones.
#[derive(Clone, Debug)]
struct Edit {
    at: prop::sample::Index,
    removed: usize,
    added: usize,
    filling: Filling,
}

impl Edit {
    fn apply(&self, file: &mut Vec<u8>) {
        let added = match self.filling {
            Filling::Noise(seed) => noise(seed, self.added),
            Filling::Log(seed) => log_lines(seed, self.added),
            Filling::Zeros => vec![0; self.added],
            Filling::Own(from) => file.iter().skip(from.index(file.len() + 1)).take(self.added).copied().collect(),
        };
        let start = self.at.index(file.len() + 1);
        file.splice(start..file.len().min(start + self.removed), added);
    }
}

fn any_edit() -> impl Strategy<Value = Edit> {
    let length = || prop_oneof![Just(0), 1..100usize, 1..20_000usize, 1..3 * MIB / 2];
    let filling = prop_oneof![
        any::<u64>().prop_map(Filling::Noise),
        any::<u64>().prop_map(Filling::Log),
        Just(Filling::Zeros),
        any::<prop::sample::Index>().prop_map(Filling::Own),
    ];
    (any::<prop::sample::Index>(), length(), length(), filling).prop_map(|(at, removed, added, filling)| Edit {
        at,
        removed,
        added,
        filling,
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_edit_script_gives_the_new_bytes_through_signature_diff_and_planner(
        base_size in prop_oneof![1..10_000usize, 1..3 * MIB],
        history in prop::collection::vec(any_edit(), 0..6),
        script in prop::collection::vec(any_edit(), 0..12),
        range_bytes in 100_000..4 * MIB,
        min_part_bytes in 10_000..2u64 << 20,
    ) {
        let mut base = noise(0, base_size);
        history.iter().for_each(|edit| edit.apply(&mut base));
        prop_assume!(!base.is_empty());
        let mut file = base.clone();
        script.iter().for_each(|edit| edit.apply(&mut file));

        let patch = make_patch(&sign(&base, range_bytes), &file).unwrap();
        let parts = cut_into_parts(patch.recipe.runs(), min_part_bytes, |origin| *origin == Origin::Base);
        prop_assert!(build(parts, &base, &patch) == file);
    }

    #[test]
    fn a_signature_does_not_depend_on_how_the_bytes_arrive(step in 1..100_000usize) {
        let bytes = noise(0, 300_000);
        let mut signer = RangeSigner::new(300_000);
        bytes.chunks(step).for_each(|step| signer.update(step));
        prop_assert_eq!(signer.finish(), sign(&bytes, usize::MAX));
    }

    #[test]
    fn a_damaged_signature_is_refused_or_still_gives_the_new_bytes(at: prop::sample::Index, flip in 1..=255u8) {
        let base = noise(0, 40_000);
        let file = [&base[..20_000], b"inserted", &base[20_000..]].concat();
        let mut signature = sign(&base, usize::MAX);
        *at.get_mut(&mut signature) ^= flip;
        if let Ok(patch) = make_patch(&signature, &file) {
            prop_assert!(build(cut_into_parts(patch.recipe.runs(), 10_000, |_| false), &base, &patch) == file);
        }
    }

    #[test]
    fn a_recipe_that_is_accepted_stays_inside_its_base_and_size(numbers in prop::collection::vec(0..12u8, 0..6)) {
        for size in 0..12 {
            if let Ok(recipe) = Recipe::decode(&[&[1, numbers.len() as u8 / 2], &numbers[..]].concat(), 8, size) {
                prop_assert_eq!(recipe.runs().iter().map(|run| run.length).sum::<u64>(), size);
                prop_assert!(recipe.runs().iter().all(|run| run.source == Origin::New || run.range().end <= 8));
            }
        }
    }
}

#[test]
fn version_1_of_the_signature_never_changes() {
    let signature = sign(&[noise(1, 2 * MIB), vec![0; MIB], log_lines(1, MIB)].concat(), 3 * MIB);
    assert_eq!(
        blake3::hash(&signature).to_hex().as_str(),
        "18af489b3c587a59ebb0d1d8aa4669d3fd15eb9fd0e6a04a47511a3b544186ac"
    );
}

#[test]
fn a_later_version_of_the_signature_is_named() {
    let mut signature = sign(b"bytes", usize::MAX);
    signature[7] = 2;
    assert_eq!(SignatureHeader::decode(&signature), Err(SignatureError::UnknownVersion(2)));
}

#[test]
fn an_insert_costs_one_chunk_and_forced_cuts_cost_nothing() {
    for base in [noise(1, 24 * MIB), log_lines(1, 24 * MIB), b"the same line again\n".repeat(MIB)] {
        let file = [&base[..50_000], &noise(2, 100), &base[50_000..]].concat();
        let patch = round_trip(&base, &file);
        assert!(patch.new_bytes <= 100 + 6144, "{} new bytes", patch.new_bytes);
        assert!(patch.fetched.len() <= 2);
    }
}

#[test]
fn an_append_costs_exactly_its_bytes() {
    let base = noise(1, 12 * MIB);
    let patch = round_trip(&base, &[base.clone(), noise(2, MIB)].concat());
    assert_eq!(patch.new_bytes, MIB as u64);
}

#[test]
fn edits_in_every_group_cost_only_the_chunks_that_they_touch() {
    for base in [noise(1, 12 * MIB), log_lines(1, 12 * MIB)] {
        let mut file = base.clone();
        let edits = file.len() / 100_000;
        (1..=edits).rev().for_each(|edit| file.insert(edit * 100_000, b'!'));
        let patch = round_trip(&base, &file);
        assert!(patch.new_bytes <= edits as u64 * 6145, "{} new bytes", patch.new_bytes);
        assert_eq!(patch.fetched.len(), 1);
    }
}

#[test]
fn a_large_deletion_does_not_fetch_the_chunks_of_all_that_went() {
    let base = noise(1, 48 * MIB);
    let patch = round_trip(&base, &[&base[..MIB], &base[47 * MIB..]].concat());
    assert!(patch.new_bytes <= 2 * 6144);
    assert!(patch.fetched.iter().map(|range| range.end - range.start).sum::<u64>() <= 2 * 256 * 8);
}

#[test]
fn an_edit_among_zeros_leaves_long_runs() {
    let base = [noise(1, MIB), vec![0; 20 * MIB], noise(2, MIB)].concat();
    let mut file = base.clone();
    file[10 * MIB] = 1;
    let patch = round_trip(&base, &file);
    assert!(patch.recipe.runs().len() < 10, "{} runs", patch.recipe.runs().len());
    assert!(patch.packed.len() < 1000);
}

#[test]
fn too_many_matches_are_thinned_to_a_recipe_within_the_limits() {
    let size = 100 << 30;
    let spread = |index: u64| Match { offset: index * 400_000 + 1, base_offset: size - 400_000, length: 2048 + index };
    let edits = Edits::keeping_the_best((0..250_000).map(spread).collect(), size);
    assert!(edits.copies.len() * 2 < MAX_RECIPE_RUNS);
    assert!(edits.copies.iter().all(|copy| copy.length > 2048 + 150_000));
}

#[test]
fn each_fault_in_a_recipe_is_named() {
    let cases: [(&[u8], RecipeError); 11] = [
        (&[], RecipeError::Unreadable),
        (&[2, 0], RecipeError::UnknownVersion(2)),
        (&[1, 1, 21], RecipeError::Unreadable),
        (&[1, 0xff, 0xff, 0x7f], RecipeError::TooManyRuns((1 << 21) - 1)),
        (&[1, 1, 0], RecipeError::EmptyRun(0)),
        (&[1, 1, 21, 91], RecipeError::OutsideBase { run: 0, base_size: 100 }),
        (&[1, 1, 19, 0], RecipeError::WrongSize(10)),
        (&[1, 2, 21, 0, 21, 0], RecipeError::WrongSize(10)),
        (&[1, 1, 20, 0xff, 0x7f], RecipeError::ImpossibleFrame(0)),
        (&[1, 1, 21, 90, 0], RecipeError::TrailingBytes),
        (&vec![1; MAX_RECIPE_BYTES + 1], RecipeError::TooLong),
    ];
    for (bytes, fault) in cases {
        assert_eq!(Recipe::decode(bytes, 100, 10), Err(fault));
    }
    assert!(Recipe::decode(&[1, 1, 21, 90], 100, 10).is_ok());
}

#[test]
fn a_frame_of_another_length_than_the_recipe_states_is_refused() {
    for (length, is_right) in [(9, false), (10, true), (100_000, false)] {
        let packed = zstd::bulk::compress(&vec![0; length], 3).unwrap();
        let recipe = Recipe::decode(&[1, 1, 20, packed.len() as u8], 0, 10).unwrap();
        assert_eq!(recipe.frames().unpack(&(0..10), &packed).is_ok(), is_right, "{length} bytes");
    }
}
