//! The preview stage: reads a blob's facts and makes its previews, once however many files point at it.

pub mod decoder;

use decoder::{Decoder, Ending, Examined};
use futures::future::try_join_all;
use stowage_protocol::{Code, Media};
use stowage_runtime::queue::{Delivery, Handler, Reply};
use stowage_runtime::stage::{Claim, Outcome, Runner};
use stowage_store::{Blob, Content, Derived, Error, Job, Result, Store};

pub struct Previewer {
    pub decoder: Decoder,
}

impl Handler for Previewer {
    /// One decoder may take most of the function's memory.
    const CONCURRENCY: usize = 1;

    async fn handle(&self, store: &Store, delivery: Delivery) -> Result<Reply> {
        let Job::Stage(job) = delivery.job()? else { return Ok(Reply::Acknowledge) };
        Runner { store, job: &job, deadline: delivery.deadline }.run(|claim| self.preview(store, claim)).await
    }
}

impl Previewer {
    async fn preview(&self, store: &Store, claim: Claim<Blob>) -> Result<Outcome<Blob>> {
        let Blob { id, content, .. } = claim.subject;
        let Content { content_type, size, .. } =
            content.ok_or_else(|| Error::Missing(format!("the content of blob {id}")))?;
        let Examined { facts, ending } =
            self.decoder.examine(&content_type, size, |range| store.read(id, range)).await?;
        let media = Some(facts).filter(|facts| *facts != Media::default());
        let record_facts = move |blob: &mut Blob| blob.media = media.clone();
        Ok(match ending {
            Ending::Done(previews) => {
                let edges: Vec<_> = previews.iter().map(|preview| preview.edge).collect();
                let writes = previews.into_iter().map(|preview| async move {
                    let object = Derived::preview(id, preview.edge);
                    store.write_derived(&object, preview.encoding.content_type(), preview.bytes.into()).await
                });
                try_join_all(writes).await?;
                Outcome::success(move |blob: &mut Blob| {
                    record_facts(blob);
                    blob.previews = edges.clone();
                })
            }
            Ending::Skipped(reason) => Outcome::skipped(reason, record_facts),
            Ending::Failed(reason) => Outcome::fail(Code::Unreadable.because(reason), record_facts),
            Ending::Unavailable(reason) => Outcome::TempFail(reason),
        })
    }
}
