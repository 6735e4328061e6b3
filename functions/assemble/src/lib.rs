//! The `assemble` stage: makes an upload's object out of what its source provides.

pub mod import;
mod join;
mod patch;
mod segments;

use stowage_runtime::{
    queue::{Delivery, Handler, Reply},
    stage::{Claim, Outcome, Runner},
};
use stowage_store::{Job, Piece, Result, Source, Store, Subject, Upload};

pub struct Assemble;

impl Handler for Assemble {
    const CONCURRENCY: usize = 1;

    async fn handle(&self, store: &Store, delivery: Delivery) -> Result<Reply> {
        let Job::Stage(job) = delivery.job()? else { return Ok(Reply::Acknowledge) };
        let runner = Runner { store, job: &job, deadline: delivery.deadline };
        match job.subject {
            Subject::Piece(_) => runner.run(|claim| assemble_piece(store, claim)).await,
            _ => runner.run(|claim| assemble(store, claim)).await,
        }
    }
}

async fn assemble(store: &Store, claim: Claim<Upload>) -> Result<Outcome<Upload>> {
    let upload = &claim.subject;
    if let Some(transfer) = upload.transfer() {
        join::join_parts(store, transfer).await?;
    }
    match &upload.source {
        Source::Client(_) | Source::Claim(_) => Ok(Outcome::success(|_| ())),
        Source::Patch(patch) => patch::composition(store, upload, patch).await?.run_stage(&claim).await,
        Source::Segments(source) => segments::composition(store, upload, source).await?.run_stage(&claim).await,
        Source::Import(source) => import::PUBLIC.run_stage(store, &claim, source).await,
    }
}

async fn assemble_piece(store: &Store, claim: Claim<Piece>) -> Result<Outcome<Piece>> {
    let Some(upload) = store.get(&claim.subject.upload).await?.filter(|upload| upload.closed_at.is_none()) else {
        return Ok(Outcome::skipped("the upload has ended", |_| ()));
    };
    match &upload.source {
        Source::Patch(patch) => patch::composition(store, &upload, patch).await?.run_piece(&claim.subject).await,
        Source::Segments(source) => {
            segments::composition(store, &upload, source).await?.run_piece(&claim.subject).await
        }
        Source::Import(source) => import::PUBLIC.run_piece(store, &claim, source).await,
        _ => Ok(Outcome::skipped("the upload has no pieces", |_| ())),
    }
}
