use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// Source 0 cannot be copied.
fn plan_of(runs: &[Run<u8>]) -> Result<Vec<Piece<u8>>, PlanError> {
    plan(runs, |source| *source != 0)
}

fn runs_of(part: &Part<u8>) -> &[Run<u8>] {
    match part {
        Part::Copy(run) => std::slice::from_ref(run),
        Part::Stitch(stitch) => stitch.runs(),
    }
}

/// The same bytes in the fewest runs, so that two lists can be compared however they are split.
fn joined<'a>(runs: impl IntoIterator<Item = &'a Run<u8>>) -> Vec<Run<u8>> {
    let mut joined: Vec<Run<u8>> = Vec::new();
    for run in runs.into_iter().filter(|run| run.length > 0) {
        match joined.last_mut() {
            Some(last) if (last.source, last.range().end) == (run.source, run.offset) => last.length += run.length,
            _ => joined.push(run.clone()),
        }
    }
    joined
}

fn check_plan(runs: &[Run<u8>]) {
    let pieces = plan_of(runs).unwrap();
    for piece in &pieces {
        assert!(piece.iter().map(|(_, part)| part.estimated_ms()).sum::<u64>() <= MAX_PART_MS);
    }
    let parts = pieces.concat();
    assert!((1..=10_000).contains(&parts.len()), "{} parts", parts.len());
    for (index, (number, part)) in parts.iter().enumerate() {
        let length: u64 = runs_of(part).iter().map(|run| run.length).sum();
        assert_eq!(*number as usize, index + 1);
        assert!(length >= 5 * MIB || index + 1 == parts.len());
        match part {
            Part::Copy(run) => assert!(run.source != 0 && run.range().end > 5 * MIB && length <= 5 * GIB),
            Part::Stitch(_) => assert!(length <= 11 * MIB),
        }
    }
    assert_eq!(joined(parts.iter().flat_map(|(_, part)| runs_of(part))), joined(runs));
}

fn any_run() -> impl Strategy<Value = Run<u8>> {
    let length = prop_oneof![0..4096u64, 5 * MIB - 2..5 * MIB + 2, 0..30 * MIB, 0..GIB, 0..20 * GIB];
    (0..3u8, prop_oneof![Just(0), 0..100 * GIB], length).prop_map(|(source, offset, length)| Run {
        source,
        offset,
        length,
    })
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_plan_up_to_100_gib_obeys_s3_and_keeps_the_bytes_in_order(
        pattern in prop::collection::vec(any_run(), 0..40),
        repeats in prop_oneof![Just(1usize), 1..1000usize],
    ) {
        let mut room = 100 * GIB;
        let fitted = pattern.iter().cycle().take(pattern.len() * repeats).map(|run| {
            let length = run.length.min(room);
            room -= length;
            Run { length, ..*run }
        });
        check_plan(&fitted.collect::<Vec<_>>());
    }
}

#[test]
fn the_worst_runs_for_100_gib_still_fit_10_000_parts() {
    for length in [5 * MIB, 5 * MIB + 1, 100 * GIB / 10_000, 100 * GIB / 10_000 + 2, 100 * GIB] {
        for source in [0, 1] {
            check_plan(&vec![Run { source, offset: 0, length }; (100 * GIB / length) as usize]);
        }
    }
}

#[test]
fn a_small_edit_of_a_large_object_moves_one_part() {
    let runs =
        [(1, 0, GIB), (0, 0, 1), (1, GIB + 1, GIB)].map(|(source, offset, length)| Run { source, offset, length });
    let parts = plan_of(&runs).unwrap().concat();
    let moved = parts.iter().map(|(_, part)| if let Part::Stitch(stitch) = part { stitch.length() } else { 0 });
    assert_eq!(moved.sum::<u64>(), 5 * MIB);
}

#[test]
fn nearby_and_repeated_runs_share_one_read() {
    let runs: Vec<_> = (0..200).map(|index| Run { source: 1, offset: index % 100 * 8192, length: 4096 }).collect();
    let [(1, Part::Stitch(stitch))] = &plan_of(&runs).unwrap().concat()[..] else { panic!("not one stitched part") };
    assert_eq!(stitch.reads().len(), 1);
}

#[test]
fn the_shortest_copies_that_a_diff_makes_can_be_planned_at_100_gib() {
    let scattered = (0..100_000).map(|index| Run { source: 1, offset: index * 34 * 1024, length: 2048 });
    let runs: Vec<_> = scattered.chain([Run { source: 1, offset: 0, length: 100 * GIB - 100_000 * 2048 }]).collect();
    check_plan(&runs);
}

#[test]
fn work_that_cannot_be_done_in_time_is_refused() {
    let crumbs: Vec<_> = (0..20_000).map(|index| Run { source: 1, offset: index * MIB, length: 1 }).collect();
    assert_eq!(plan_of(&crumbs), Err(PlanError::TooFragmented(1)));
    assert_eq!(plan_of(&vec![Run { source: 1, offset: 0, length: u64::MAX }; 2]), Err(PlanError::TooLarge));
}
