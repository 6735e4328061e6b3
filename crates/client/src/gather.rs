//! Putting the questions that many transfers have at about the same time into one call.

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    hash::Hash,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use stowage_protocol::IdsQuery;
use tokio::sync::oneshot;

use crate::Result;

const MAX_BATCH: usize = IdsQuery::MAX_IDS;

/// One call is under way at a time. Whoever makes it asks for all who are waiting, so there is no task to outlive them.
pub(crate) struct Gatherer<K, V> {
    waiting: Mutex<VecDeque<(K, oneshot::Sender<V>)>>,
    turn: tokio::sync::Mutex<()>,
}

impl<K, V> Default for Gatherer<K, V> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }
}

/// Shows nothing, since an answer can hold a presigned URL.
impl<K, V> fmt::Debug for Gatherer<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gatherer").finish_non_exhaustive()
    }
}

impl<K: Copy + Eq + Hash, V: Clone> Gatherer<K, V> {
    /// Joins the next call, and makes it if nobody has within `patience`.
    ///
    /// `None` if the reply left `key` out, or if another's call came to nothing. Asking for it alone then tells why.
    pub async fn ask<F>(&self, key: K, patience: Duration, call: impl Fn(Vec<K>) -> F) -> Result<Option<V>>
    where
        F: Future<Output = Result<HashMap<K, V>>>,
    {
        let (sender, mut answer) = oneshot::channel();
        self.waiting().push_back((key, sender));
        let due = tokio::time::Instant::now() + patience;
        loop {
            let turn = async {
                tokio::time::sleep_until(due).await;
                self.turn.lock().await
            };
            let _turn = tokio::select! {
                biased;
                answer = &mut answer => return Ok(answer.ok()),
                turn = turn => turn,
            };
            let batch = self.next_batch();
            if batch.is_empty() {
                continue;
            }
            let values = call(batch.iter().map(|(key, _)| *key).collect()).await?;
            for (key, sender) in batch {
                _ = values.get(&key).map(|value| sender.send(value.clone()));
            }
        }
    }

    fn next_batch(&self) -> Vec<(K, oneshot::Sender<V>)> {
        let mut waiting = self.waiting();
        std::iter::from_fn(|| waiting.pop_front()).filter(|(_, sender)| !sender.is_closed()).take(MAX_BATCH).collect()
    }

    fn waiting(&self) -> MutexGuard<'_, VecDeque<(K, oneshot::Sender<V>)>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use futures::{FutureExt, future::join_all};

    use super::*;
    use crate::Error;

    const NEVER: Duration = Duration::from_hours(1);

    #[tokio::test]
    async fn those_who_wait_share_calls_of_a_bounded_size_and_each_gets_their_own_answer() {
        let (gatherer, sizes) = (Gatherer::default(), &Mutex::new(Vec::new()));
        let double_all_but_7 = |keys: Vec<usize>| async move {
            sizes.lock().unwrap().push(keys.len());
            Ok(keys.into_iter().filter(|key| *key != 7).map(|key| (key, 2 * key)).collect())
        };
        let patience = |key| if key < MAX_BATCH { NEVER } else { Duration::from_millis(1) };
        let answers = join_all((0..=MAX_BATCH).map(|key| gatherer.ask(key, patience(key), double_all_but_7))).await;
        for (key, answer) in answers.into_iter().enumerate() {
            assert_eq!(answer.unwrap(), (key != 7).then_some(2 * key));
        }
        assert_eq!(*sizes.lock().unwrap(), [MAX_BATCH, 1]);
    }

    #[tokio::test]
    async fn a_call_that_fails_or_is_dropped_leaves_nobody_waiting() {
        let gatherer = Gatherer::<u8, u8>::default();
        let fail = |_| async { Err(Error::Stalled) };
        let (joined, made) = tokio::join!(biased; gatherer.ask(1, NEVER, fail), gatherer.ask(2, Duration::ZERO, fail));
        assert_matches!((joined, made), (Ok(None), Err(Error::Stalled)));

        let began = &tokio::sync::Notify::new();
        let hang = |_| async move {
            began.notify_one();
            std::future::pending().await
        };
        let give_up = futures::future::select(gatherer.ask(2, Duration::ZERO, hang).boxed(), began.notified().boxed());
        let (joined, ()) = tokio::join!(biased; gatherer.ask(1, NEVER, hang), give_up.map(drop));
        assert_matches!(joined, Ok(None));
    }
}
