//! Building a patched file from its base and its new bytes.

use bytes::Bytes;
use stowage_content::{Origin, Recipe, Run};
use stowage_protocol::BlobId;
use stowage_runtime::compose::{Composition, Sources};
use stowage_store::{Patch, Planned, Result, Store, Upload, invalid_recipe};

pub struct Ingredients<'a> {
    patch: &'a Patch,
    recipe: Recipe,
}

pub async fn composition<'a>(
    store: &'a Store,
    upload: &Upload,
    patch: &'a Patch,
) -> Result<Composition<'a, Ingredients<'a>>> {
    let Planned { recipe, pieces } = store.planned(patch, upload.size.unwrap_or(0)).await?;
    Ok(Composition {
        store,
        blob: upload.blob,
        multipart: &patch.multipart,
        sources: Ingredients { patch, recipe },
        pieces,
    })
}

impl Sources for Ingredients<'_> {
    type Source = Origin;

    fn blob(&self, _: &Origin) -> BlobId {
        self.patch.base
    }

    async fn read(&self, store: &Store, run: &Run<Origin>) -> Result<Bytes> {
        match run.source {
            Origin::Base => store.read(self.patch.base, run.range()).await,
            Origin::New => {
                let frames = self.recipe.frames();
                let packed = store.read(self.patch.packed.blob, frames.packed_range(&run.range())).await?;
                Ok(frames.unpack(&run.range(), &packed).map_err(invalid_recipe)?.into())
            }
        }
    }
}
