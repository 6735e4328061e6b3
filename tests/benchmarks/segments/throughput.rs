//! Appends and reads through the API, taking turns with PUTs and GETs of the same pieces straight to S3.

use bytes::Bytes;

use crate::{median, support::*, timed};

pub async fn run(stack: &Stack, rounds: usize) {
    let (user, s3) = (stack.user(), stack.s3());
    let bucket = user.owner.as_str();
    s3.create_bucket().bucket(bucket).send().await.unwrap();
    println!("One request at a time; medians of {rounds}, in MiB/s (and ms).\n");
    println!(
        "| Piece | Append | S3 PUT | Times as long | Read | S3 GET | Times as long |\n|---|---|---|---|---|---|---|"
    );
    for size in [4 << 10, 256 << 10, 4 << 20] {
        let (name, mut times) = (size.to_string(), [const { Vec::new() }; 4]);
        user.create_segment(&name).await.unwrap();
        for round in 0..rounds {
            let (piece, key) = (Bytes::from(unique_bytes(size)), format!("{size}/{round}"));
            let offset = (round * size) as u64;
            let put = s3.put_object().bucket(bucket).key(&key).body(piece.clone().into());
            let get = async {
                let object = s3.get_object().bucket(bucket).key(&key).send().await.unwrap();
                object.body.collect().await.unwrap().into_bytes()
            };
            times[0].push(timed(async { user.write_segment(&name, offset, piece.clone()).await.unwrap() }).await.1);
            times[1].push(timed(async { put.send().await.unwrap() }).await.1);
            let (read, got) = (timed(user.read_segment(&name, offset, size as u64)).await, timed(get).await);
            assert!(read.0.unwrap() == piece && got.0 == piece);
            times[2].push(read.1);
            times[3].push(got.1);
            s3.delete_object().bucket(bucket).key(&key).send().await.unwrap();
        }
        let [append, put, read, get] = times.map(median);
        let rate = |seconds: f64| format!("{:.2} ({:.0})", size as f64 / MIB as f64 / seconds, seconds * 1e3);
        let pair = |ours, plain| format!("{} | {} | {:.1}", rate(ours), rate(plain), ours / plain);
        println!("| {} KiB | {} | {} |", size >> 10, pair(append, put), pair(read, get));
        user.delete_segment(&name).await.unwrap();
    }
    s3.delete_bucket().bucket(bucket).send().await.unwrap();
}
