//! What happens to a segment while a write's bytes are on their way to S3.

use std::assert_matches;

use stowage_protocol::Code;
use stowage_store::{Error, Result};

use super::*;
use crate::crashes::Wire;

/// Writes `0123456789` to a segment that has `0123`. Meanwhile another writer adds `45`, and `meanwhile` runs.
async fn overtaken_write<F>(stack: &Stack, user: &User, meanwhile: impl FnOnce(User) -> F) -> Result<SegmentRecord>
where
    F: Future<Output = ()> + Send + 'static,
{
    fill(user, "log", ["0123"]).await;
    let (wire, rival, meanwhile) = (Wire::new(), user.clone(), meanwhile(user.clone()));
    wire.before_next("PutObject", async move {
        rival.write_segment("log", 4, "45").await.unwrap();
        meanwhile.await;
        None
    });
    let (store, name) = (wire.store(stack), "log".parse().unwrap());
    let (written, calls) = wire.count(store.write_segment(&user.owner, &name, 0, "0123456789".into())).await;
    assert!(calls.contains("1 PutObject"), "{calls}");
    written
}

async fn truncate(user: User, offset: u64) {
    user.truncate_segment("log", offset).await.unwrap();
}

#[tokio::test]
async fn a_write_goes_on_when_bytes_that_it_has_compared_are_truncated_away() {
    let stack = Stack::connect().await;
    let user = stack.user();
    assert_eq!(overtaken_write(&stack, &user, |user| truncate(user, 4)).await.unwrap().range(), 4..10);
    assert_eq!((contents(&user, "log").await, held(&user).await), (b"456789".into(), (6, 0)));
}

#[tokio::test]
async fn a_write_is_refused_when_bytes_that_it_has_not_compared_are_truncated_away() {
    let stack = Stack::connect().await;
    let user = stack.user();
    let written = overtaken_write(&stack, &user, |user| truncate(user, 5)).await;
    assert_matches!(written, Err(Error::Refused(problem)) if problem.code == Code::OutOfRange);
    assert_eq!((contents(&user, "log").await, held(&user).await), (b"5".into(), (1, 0)));
}

#[tokio::test]
async fn a_write_never_lands_in_a_new_segment_of_the_same_name() {
    let stack = Stack::connect().await;
    let user = stack.user();
    let replace = async |user: User| {
        user.delete_segment("log").await.unwrap();
        fill(&user, "log", ["abcd"]).await;
    };
    let written = overtaken_write(&stack, &user, replace).await;
    assert_matches!(written, Err(Error::Refused(problem)) if problem.code == Code::NotFound);
    assert_eq!(contents(&user, "log").await, b"abcd");
}
