//! What an append costs on a segment of few extents and on one of many, with merging held off.

use serde_json::json;
use stowage_store::{DAY, Extent, Record, SegmentRecord};

use crate::{median, support::*, timed};

const FEW: u64 = 10;

struct Seeded {
    user: User,
    segment: SegmentRecord,
    /// All but the first. They borrow its blob, which spares thousands of writes to S3.
    borrowed: Vec<Extent>,
}

impl Seeded {
    async fn with(stack: &Stack, count: u64) -> Self {
        let (user, store) = (stack.user(), &stack.store);
        user.create_segment("log").await.unwrap();
        user.write_segment("log", 0, vec![0; count as usize]).await.unwrap();
        let key = SegmentRecord::key_of_name(&user.owner, &"log".parse().unwrap());
        let lengthen = |it: &mut SegmentRecord| (it.length, it.tended_until) = (2 * count - 1, Some(store.now() + DAY));
        let segment = store.update(&key, lengthen).await.unwrap().unwrap();
        let first = store.extents(&user.owner, segment.id, 0, 1).await.unwrap().remove(0);
        let borrowed = (count..segment.length).map(|start| Extent { start, end: start + 1, ..first.clone() }).collect();
        let seeded = Self { user, segment, borrowed };
        seeded.for_each_borrowed(stack, |transaction, extent| transaction.put(extent)).await;
        seeded
    }

    async fn for_each_borrowed(&self, stack: &Stack, write: fn(&stowage_store::Transaction, &Extent)) {
        for batch in self.borrowed.chunks(100) {
            let written = stack.store.transact(|transaction| async move {
                batch.iter().for_each(|extent| write(&transaction, extent));
                Ok(())
            });
            written.await.unwrap();
        }
    }

    async fn count_extents(&self, stack: &Stack) -> usize {
        let (mut count, mut offset) = (0, 0);
        loop {
            let page = stack.store.extents(&self.user.owner, self.segment.id, offset, 1000).await.unwrap();
            let Some(last) = page.last() else { return count };
            (count, offset) = (count + page.len(), last.end);
        }
    }
}

pub async fn run(stack: &Stack, (many, rounds): (u64, u64)) {
    let both = [Seeded::with(stack, FEW).await, Seeded::with(stack, many).await];
    let (mut times, mut counters) = ([const { Vec::new() }; 2], Vec::new());
    for Seeded { user, .. } in &both {
        counters
            .push(Fault::add(json!({"service": "dynamodb", "function": "segments", "containing": user.owner})).await);
    }
    for round in 0..rounds {
        for (Seeded { user, segment, .. }, times) in both.iter().zip(&mut times) {
            let (written, time) = timed(user.write_segment("log", segment.length + round * 1024, vec![1; 1024])).await;
            times.push(written.map(|_| time).unwrap());
        }
    }

    println!("\nAppends of 1 KiB, taking turns; medians of {rounds}.\n");
    println!("| Extents before | Extents after | ms | Ratio | DynamoDB calls each |\n|---|---|---|---|---|");
    let times = times.map(median);
    for ((seeded, counter), time) in both.iter().zip(counters).zip(times) {
        let (before, after) = (seeded.borrowed.len() + 1, seeded.count_extents(stack).await);
        let calls = counter.remove().await as f64 / rounds as f64;
        println!("| {before} | {after} | {:.1} | {:.2} | {calls:.1} |", time * 1e3, time / times[0]);
        seeded.for_each_borrowed(stack, |transaction, extent| transaction.delete(&extent.key())).await;
        seeded.user.delete_segment("log").await.unwrap();
    }
}
