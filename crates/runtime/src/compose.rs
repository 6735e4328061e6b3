//! Carrying out the compose planner's plan: building an object from runs of others.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use stowage_content::{PARTS_AT_ONCE, Part, READS_AT_ONCE, Run, Stitch};
use stowage_protocol::BlobId;
use stowage_store::{Error, Piece, Result, Store, StoredPart, Upload};

use crate::stage::{Claim, FanOut, Outcome, fan_out};

/// Where the runs of a plan are.
pub trait Sources: Sync {
    type Source: Clone + Ord + Send + Sync;

    /// The object that holds a source which the plan was told it can copy.
    fn blob(&self, source: &Self::Source) -> BlobId;

    fn read(&self, store: &Store, run: &Run<Self::Source>) -> impl Future<Output = Result<Bytes>> + Send;
}

/// For runs that are all of blobs, just as they are stored.
pub struct Blobs;

impl Sources for Blobs {
    type Source = BlobId;

    fn blob(&self, source: &BlobId) -> BlobId {
        *source
    }

    async fn read(&self, store: &Store, run: &Run<BlobId>) -> Result<Bytes> {
        store.read(run.source, run.range()).await
    }
}

/// One object being built in a multipart upload. Every step is safe to repeat.
pub struct Composition<'a, S: Sources> {
    pub store: &'a Store,
    pub blob: BlobId,
    pub multipart: &'a str,
    pub sources: S,
    pub pieces: Vec<stowage_content::Piece<S::Source>>,
}

impl<S: Sources> Composition<'_, S> {
    /// Builds the object at once if that is one piece of work, and otherwise fans out.
    pub async fn run_stage(&self, claim: &Claim<Upload>) -> Result<Outcome<Upload>> {
        if self.store.object_size(self.blob).await?.is_some() {
            return Ok(Outcome::success(|_| ()));
        }
        let sizes = self.sizes();
        let outputs = match sizes.len() {
            1 => vec![self.write_piece(0).await?],
            _ => match fan_out(self.store, claim, "compose", &sizes).await? {
                FanOut::Done(outputs) => outputs,
                FanOut::NotDone(outcome) => return Ok(outcome),
            },
        };
        self.finish(&outputs).await?;
        Ok(Outcome::success(|_| ()))
    }

    pub async fn run_piece(&self, piece: &Piece) -> Result<Outcome<Piece>> {
        let output = self.write_piece(piece.number as usize).await?;
        Ok(Outcome::success(move |piece: &mut Piece| piece.output = output.clone()))
    }

    /// How many bytes each piece makes.
    pub fn sizes(&self) -> Vec<u64> {
        self.pieces.iter().map(|piece| piece.iter().map(|(_, part)| part.length()).sum()).collect()
    }

    /// Joins the parts, given what [`Self::write_piece`] returned for each piece.
    pub async fn finish(&self, outputs: &[String]) -> Result<()> {
        let etags = outputs.iter().flat_map(|output| output.lines().map(str::to_owned));
        let stored =
            |((number, part), etag): (&(u32, Part<_>), _)| StoredPart { number: *number, size: part.length(), etag };
        let parts: Vec<_> = self.pieces.iter().flatten().zip(etags).map(stored).collect();
        self.store.complete_multipart(self.blob, self.multipart, &parts).await
    }

    /// Returns its parts' ETags, one to a line.
    pub async fn write_piece(&self, index: usize) -> Result<String> {
        let parts = self.pieces.get(index).ok_or_else(|| Error::Missing("a piece's parts".into()))?;
        let writes: Vec<_> = parts.iter().map(|(number, part)| self.write_part(*number, part)).collect();
        Ok(stream::iter(writes).buffered(PARTS_AT_ONCE).try_collect::<Vec<_>>().await?.join("\n"))
    }

    async fn write_part(&self, number: u32, part: &Part<S::Source>) -> Result<String> {
        let Self { store, blob, multipart, .. } = *self;
        match part {
            Part::Copy(run) => {
                store.copy_part(blob, multipart, number, self.sources.blob(&run.source), run.range()).await
            }
            Part::Stitch(stitch) => store.write_part(blob, multipart, number, self.stitch(stitch).await?).await,
        }
    }

    async fn stitch(&self, stitch: &Stitch<S::Source>) -> Result<Bytes> {
        let reads = stitch.reads();
        let fetches: Vec<_> = reads.iter().map(|read| self.sources.read(self.store, &read.run)).collect();
        let mut fetched = stream::iter(fetches).buffered(READS_AT_ONCE);
        let mut bytes = vec![0; stitch.length() as usize];
        let mut reads = reads.iter();
        while let (Some(read), Some(source)) = (reads.next(), fetched.try_next().await?) {
            read.fill(&source, &mut bytes);
        }
        Ok(bytes.into())
    }
}
