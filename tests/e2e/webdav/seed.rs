//! Large folders, made without uploads. The benchmark uses this too.

use stowage_store::{Body, Vacancy};

use crate::support::{Stack, User};

const PER_TRANSACTION: usize = 15;

pub async fn fill(stack: &Stack, user: &User, folder: &str, files: usize) {
    let seed = user.add_and_wait("/seed", "text").await.file.unwrap().id;
    for first in (0..files).step_by(PER_TRANSACTION) {
        let batch = stack.store.in_tree(&user.owner, |tree| async move {
            let (seed, folder) = (tree.with_id(seed).await?.unwrap().entry, tree.make_folders(&folder.parse()?).await?);
            for number in first..files.min(first + PER_TRANSACTION) {
                let vacancy = Vacancy { folder: folder.clone(), name: format!("{number}.txt").parse()? };
                tree.add(vacancy, seed.mtime, Body::File(seed.require_version()?.clone())).await?;
            }
            Ok(())
        });
        batch.await.unwrap();
    }
}
