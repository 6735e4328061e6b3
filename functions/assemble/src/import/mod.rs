//! Fetching an import: in pieces if its source serves ranges of a fixed version, and otherwise in one pass.

mod fault;
mod ranges;
mod record;
mod web;
mod whole;

use bytes::Bytes;
use fault::Fetched;
use reqwest::{Certificate, StatusCode, header};
use stowage_runtime::{
    address::{Rule, is_public},
    stage::{Claim, FanOut, Outcome, fan_out},
};
use stowage_store::{Error, Import, ImportPlan, Origin, Piece, Result, SourceObject, Store, Upload};
use web::Web;

use crate::join::join_parts;

const TASK: &str = "import";

/// Whom an import may connect to and trust.
pub struct Importer {
    pub rule: Rule,
    /// Beside the system's.
    pub extra_roots: Vec<Certificate>,
}

/// The only one that the function uses.
pub const PUBLIC: Importer = Importer { rule: is_public, extra_roots: Vec::new() };

enum Reader {
    Web(Web),
    Bucket(SourceObject),
}

impl Importer {
    pub async fn run_stage(&self, store: &Store, claim: &Claim<Upload>, import: &Import) -> Result<Outcome<Upload>> {
        Box::pin(self.fetch(store, claim, import)).await.or_else(|fault| fault.into_outcome(claim.attempt))
    }

    pub async fn run_piece(&self, store: &Store, claim: &Claim<Piece>, import: &Import) -> Result<Outcome<Piece>> {
        let plan = import.plan.as_ref().ok_or_else(|| Error::Missing("the import's plan".into()))?;
        let fetch = async {
            ranges::fetch_piece(store, &self.reader(import)?, plan, claim.subject.number, claim.attempt).await
        };
        Box::pin(fetch).await.map_or_else(|fault| fault.into_outcome(claim.attempt), |()| Ok(Outcome::success(|_| ())))
    }

    async fn fetch(&self, store: &Store, claim: &Claim<Upload>, import: &Import) -> Fetched<Outcome<Upload>> {
        let done = Outcome::success(|_| ());
        // The size is written just before the object, so an earlier attempt may have got that far.
        if claim.subject.size.is_some() && store.object_size(claim.subject.blob).await?.is_some() {
            return Ok(done);
        }
        let reader = self.reader(import)?;
        let plan = match &import.plan {
            Some(plan) => Some(plan.clone()),
            None => begin(store, claim, &reader).await?,
        };
        let Some(plan) = plan else { return Ok(done) };
        let sizes = ranges::piece_sizes(&plan.transfer);
        if sizes.len() == 1 {
            ranges::fetch_piece(store, &reader, &plan, 0, claim.attempt).await?;
        } else if let FanOut::NotDone(outcome) = fan_out(store, claim, TASK, &sizes).await? {
            return Ok(outcome);
        }
        join_parts(store, &plan.transfer).await?;
        Ok(done)
    }

    fn reader(&self, import: &Import) -> Fetched<Reader> {
        Ok(match import.origin.as_ref().ok_or_else(|| Error::Missing("the import's source".into()))? {
            Origin::Url(url) => Reader::Web(Web::new(self, url)?),
            Origin::Object(object) => Reader::Bucket(object.clone()),
        })
    }
}

/// Looks at the source, and either plans its ranges or stores all of it and gives `None`.
async fn begin(store: &Store, claim: &Claim<Upload>, reader: &Reader) -> Fetched<Option<ImportPlan>> {
    let web = match reader {
        Reader::Web(web) => web,
        Reader::Bucket(object) => {
            return Ok(match store.examine_source(object).await? {
                (0, _) => whole::store_small(store, claim, Bytes::new()).await.map(|()| None)?,
                (size, pin) => Some(ranges::plan(store, claim, size, pin).await?),
            });
        }
    };
    // Asking for everything as a range shows whether ranges are served, and a small source needs no second request.
    let mut reply = web.get(&[(header::RANGE, "bytes=0-")]).await?;
    let length = match (reply.range(), reply.pin()) {
        (Some((_, size)), Some(pin)) if size > store.settings().part_bytes => {
            return Ok(Some(ranges::plan(store, claim, size, pin).await?));
        }
        (Some((sent, size)), _) if sent == (0..size) => Some(size),
        _ => {
            // An empty source has no range to give.
            if matches!(reply.status(), StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE) {
                reply = web.get(&[]).await?;
            }
            if reply.status() != StatusCode::OK {
                return Err(reply.refusal());
            }
            reply.length()
        }
    };
    whole::fetch(store, claim, reply, length).await.map(|()| None)
}
