//! Patches: their bases, their recipes, and the block signatures that they are made from.

use serde::{Deserialize, Serialize};
use stowage_content::{MIN_SIGNED_BYTES, Origin, Piece, Recipe};
use stowage_protocol::{BlobId, BlockSignature, Code, FileId, Problem, Scan, Scope};

use crate::{Blob, Derived, Result, Store, Transfer, Tree, Version};

/// The type of objects that only Stowage reads.
pub const OPAQUE: &str = "application/octet-stream";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patch {
    pub base: BlobId,
    pub base_size: u64,
    /// The new bytes. The recipe is kept beside them, and goes when they do.
    pub packed: Transfer,
    /// S3's id for the multipart upload that builds the result.
    pub multipart: String,
}

/// A recipe that is known to make a file of its size from its base, and the work of following it.
pub struct Planned {
    pub recipe: Recipe,
    pub pieces: Vec<Piece<Origin>>,
}

impl Planned {
    pub fn of(recipe: &[u8], base_size: u64, size: u64) -> Result<Self, Problem> {
        let recipe = Recipe::decode(recipe, base_size, size).map_err(invalid_recipe)?;
        Ok(Self { pieces: recipe.plan().map_err(invalid_recipe)?, recipe })
    }
}

pub fn invalid_recipe(cause: impl ToString) -> Problem {
    Code::InvalidRecipe.because(cause.to_string())
}

impl Derived {
    pub fn block_signature(blob: BlobId) -> Self {
        Self::named(blob, "signature")
    }

    /// That of one range, on its way to being merged.
    pub fn range_signature(blob: BlobId, range: u32) -> Self {
        Self::named(blob, &format!("signature-{range}"))
    }

    pub fn recipe(patch: &Patch) -> Self {
        Self::named(patch.packed.blob, "recipe")
    }
}

impl Store {
    pub async fn planned(&self, patch: &Patch, size: u64) -> Result<Planned> {
        let recipe = self.read_derived(&Derived::recipe(patch), None).await?;
        let recipe = recipe.ok_or_else(|| invalid_recipe("the recipe was not stored: start the patch again"))?;
        Ok(Planned::of(&recipe, patch.base_size, size)?)
    }

    pub async fn block_signature(&self, version: &Version) -> Result<BlockSignature> {
        if version.content.size < MIN_SIGNED_BYTES {
            return Err(Code::NotFound
                .because(format!("files under {MIN_SIGNED_BYTES} bytes have no signature"))
                .into());
        }
        let expires_at = self.now() + self.settings.url_life();
        let url = self.derived_url(&Derived::block_signature(version.content.blob)).await?;
        Ok(BlockSignature { url, expires_at, revision: version.revision })
    }
}

impl Tree {
    /// A version, the current one unless `revision` is given, if a token with `scope` could download it.
    pub async fn readable_version(&self, scope: &Scope, file: FileId, revision: Option<u64>) -> Result<Version> {
        let found = self.with_id(file).await?.filter(|found| found.trashed.is_none() && scope.can_read(&found.path));
        let mut found = found.ok_or_else(|| Problem::no_such("file or folder"))?;
        if let Some(revision) = revision {
            found = self.at_revision(&found, revision).await?.ok_or_else(|| Problem::no_such("version"))?;
        }
        let version = found.entry.require_version()?;
        if self.transaction().require(&Blob::key_of(version.content.blob)).await?.scan() == Scan::Infected {
            return Err(Code::Infected.because("an infected file cannot be the base of a patch").into());
        }
        Ok(version.clone())
    }
}
