//! How much of a large concat passes through a function.

use bytes::Bytes;
use serde_json::json;

use crate::{at_rest, support::*, timed};

/// No read by a function is longer than a stitched part.
const MOST_MIB_PER_GET: u64 = 5;

/// Counts the reads of objects by the functions that work on segments. A byte that moves through one is read first.
async fn gets_during<T>(work: impl Future<Output = T>) -> (T, u64) {
    let count = |function| Fault::add(json!({"service": "s3", "operation": "GetObject", "function": function}));
    let (api, sweep) = (count("segments").await, count("sweep").await);
    (work.await, api.remove().await + sweep.remove().await)
}

pub async fn run(stack: &Stack, mebibytes: u64) {
    let (user, piece, name) = (stack.user(), Bytes::from(unique_bytes(4 * MIB)), "source".parse().unwrap());
    user.open_for_writing("target").await.unwrap().write("head").await.unwrap();
    user.create_segment("source").await.unwrap();
    let (source, merging_gets) = gets_during(async {
        for offset in (0..mebibytes << 20).step_by(piece.len()) {
            stack.store.write_segment(&user.owner, &name, offset, piece.clone()).await.unwrap();
        }
        user.seal_segment("source").await.unwrap();
        at_rest(stack, &user, "source").await
    })
    .await;
    let extents = stack.store.extents(&user.owner, source.id, 0, 1000).await.unwrap().len();

    let (time, gets) = gets_during(async {
        let (target, time) = timed(user.concat_segment("target", 4, "source")).await;
        assert_eq!(target.unwrap().length, 4 + (mebibytes << 20));
        at_rest(stack, &user, "target").await;
        time
    })
    .await;
    assert!(user.read_segment("target", 4 + ((mebibytes - 4) << 20), piece.len() as u64).await.unwrap() == piece);
    let share = 100.0 * (gets * MOST_MIB_PER_GET) as f64 / mebibytes as f64;
    println!("\n{mebibytes} MiB in writes of 4 MiB were merged into {extents} extents, with {merging_gets} GETs.");
    println!(
        "Their concat took {time:.0?} and, with its upkeep, {gets} GETs: at most {share:.2}% went through a function."
    );
    user.delete_segment("target").await.unwrap();
}
