//! A piece: one share of a stage that is too long for one invocation. Each has its own attempts and lease.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stowage_protocol::{Problem, Stage, StageState};

use crate::{Job, Key, Progress, Record, Result, Staged, Store, Subject, Transaction, Upload, table::Query};

/// Longer than its upload can go on for, a redrive included.
const LIFE: Duration = Duration::from_hours(30 * 24);
/// With the upload's own record, as many as one transaction takes.
const CREATED_AT_ONCE: usize = 99;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub upload: Key<Upload>,
    /// Tells apart the rounds of pieces that one upload may go through.
    round: String,
    pub task: String,
    pub stage: Stage,
    /// From 0.
    pub number: u32,
    pub count: u32,
    /// Its share of the stage's `bytes_done`.
    pub bytes: u64,
    pub progress: Progress,
    pub failure: Option<Problem>,
    /// The worker's result, in a form of the worker's choosing.
    pub output: String,
    created_at: Timestamp,
}

fn round(upload: &Upload, task: &str) -> String {
    format!("P#{}#{task}#", upload.blob)
}

impl Record for Piece {
    fn key(&self) -> Key<Self> {
        Key::new(&self.upload.raw.pk, format!("{}{:05}", self.round, self.number))
    }

    fn disposable_at(&self) -> Option<Timestamp> {
        Some(self.created_at + LIFE)
    }
}

impl Staged for Piece {
    fn subject(&self) -> Subject {
        Subject::Piece(self.key())
    }

    fn key_in(subject: &Subject) -> Option<&Key<Self>> {
        if let Subject::Piece(key) = subject { Some(key) } else { None }
    }

    fn progress_mut(&mut self, stage: Stage) -> Option<&mut Progress> {
        (stage == self.stage).then_some(&mut self.progress)
    }

    /// `sweep` watches the upload, whose stage sends for its pieces again.
    fn check_by(&mut self, _: Timestamp) {}

    fn stage_failed(&mut self, problem: Problem, _: Timestamp) {
        self.failure = Some(problem);
    }

    /// Counted in the transaction that ends the piece, so a repeated message cannot count it twice.
    async fn on_success(&self, transaction: &Transaction) -> Result<()> {
        let Some(mut upload) = transaction.get(&self.upload).await? else { return Ok(()) };
        let whole = upload.progress(self.stage);
        if !whole.has_ended() {
            whole.pieces_done += 1;
            whole.bytes_done = Some(whole.bytes_done.unwrap_or(0) + self.bytes);
            transaction.put(&upload);
        }
        Ok(())
    }

    /// The last piece, or one that failed, wakes the stage that it belongs to.
    async fn jobs_after(&self, stage: Stage, store: &Store) -> Result<Vec<Job>> {
        let Some(mut upload) = store.get(&self.upload).await? else { return Ok(vec![]) };
        let decided = self.progress.state == StageState::Fail || upload.progress(stage).pieces_done >= self.count;
        Ok(decided.then(|| upload.subject().job(stage)).into_iter().collect())
    }
}

impl Store {
    /// The pieces of one task in order, one for each of `sizes`. Those that do not exist yet are created.
    pub async fn pieces(&self, upload: &Upload, stage: Stage, task: &str, sizes: &[u64]) -> Result<Vec<Piece>> {
        let mut pieces: Vec<Piece> = self.query_all(Query::new(upload.owner.partition(), round(upload, task))).await?;
        let missing = (0..).zip(sizes).skip(pieces.len()).map(|(number, &bytes)| Piece {
            upload: upload.key(),
            round: round(upload, task),
            task: task.to_owned(),
            stage,
            number,
            count: sizes.len() as u32,
            bytes,
            progress: Progress { generation: upload.stages[&stage].generation, ..Progress::default() },
            failure: None,
            output: String::new(),
            created_at: self.now(),
        });
        let missing: Vec<_> = missing.collect();
        for batch in missing.chunks(CREATED_AT_ONCE) {
            self.transact(|transaction| async move { transaction.create_pieces(batch).await }).await?;
        }
        pieces.extend(missing);
        Ok(pieces)
    }
}

impl Transaction {
    async fn create_pieces(&self, pieces: &[Piece]) -> Result<()> {
        if let [first @ Piece { number: 0, .. }, ..] = pieces {
            let mut upload = self.require(&first.upload).await?;
            let whole = upload.progress(first.stage);
            (whole.pieces_done, whole.bytes_done) = (0, Some(0));
            self.put(&upload);
        }
        pieces.iter().for_each(|piece| self.put(piece));
        Ok(())
    }
}
