//! Building a file from segments.

use stowage_protocol::Code;
use stowage_runtime::compose::{Blobs, Composition};
use stowage_store::{Publication, Result, Store, Upload};

pub async fn composition<'a>(
    store: &'a Store,
    upload: &Upload,
    publication: &'a Publication,
) -> Result<Composition<'a, Blobs>> {
    let pieces = stowage_content::plan(&store.runs_of(publication).await?, |_| true)
        .map_err(|error| Code::TooLarge.because(format!("{error}: publish again once the segment is merged")))?;
    Ok(Composition { store, blob: upload.blob, multipart: &publication.multipart, sources: Blobs, pieces })
}
