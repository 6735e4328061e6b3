//! Fanning a stage out into pieces, so that no size of file meets Lambda's time limit.

use stowage_protocol::StageState;
use stowage_store::{Piece, Record, Result, Staged, Store, Upload};

use super::{Claim, Outcome};

pub enum FanOut {
    /// Every piece's output, in order.
    Done(Vec<String>),
    /// What the stage's worker should return.
    NotDone(Outcome<Upload>),
}

/// Sees that `task` has a piece for each of `sizes`, and sends for those that are not done. The stage is run again
/// when they all are or one has failed, and from time to time in case a message was lost.
pub async fn fan_out(store: &Store, claim: &Claim<Upload>, task: &str, sizes: &[u64]) -> Result<FanOut> {
    let mut pieces = store.pieces(&claim.subject, claim.stage, task, sizes).await?;
    for piece in &mut pieces {
        // The stage has been redriven since this piece last started.
        if piece.progress.generation < claim.generation && piece.progress.state != StageState::Success {
            let restart = |piece: &mut Piece| {
                if piece.progress.state != StageState::Success {
                    piece.progress.restart();
                    (piece.progress.generation, piece.failure) = (claim.generation, None);
                }
            };
            *piece = store.update(&piece.key(), restart).await?.unwrap_or_else(|| piece.clone());
        }
        match &piece.failure {
            Some(_) if piece.progress.exhausted => {
                return Ok(FanOut::NotDone(Outcome::Exhausted(piece.progress.error.clone().unwrap_or_default())));
            }
            Some(problem) => return Err(problem.clone().into()),
            None => {}
        }
    }
    if pieces.iter().all(|piece| piece.progress.has_ended()) {
        return Ok(FanOut::Done(pieces.into_iter().map(|piece| piece.output).collect()));
    }
    let ready = pieces.iter().filter(|piece| piece.progress.is_ready(store.now()));
    Ok(FanOut::NotDone(Outcome::Delegated(ready.map(|piece| piece.subject().job(claim.stage)).collect())))
}
