//! The folders that were there a moment ago. Sync tools make sure of a folder before each file that they put in it.
//!
//! This only ever lets a write go ahead, and is never shown. If someone else has deleted the folder since, the service
//! makes it again, as it does when that happens while the write is under way.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use stowage_protocol::FilePath;

const TRUSTED_FOR: Duration = Duration::from_secs(10);
const MAX_FOLDERS: usize = 64;

/// Latest first.
#[derive(Debug, Default)]
pub struct RecentFolders(Mutex<VecDeque<(FilePath, Instant)>>);

impl RecentFolders {
    pub fn note(&self, folder: &FilePath) {
        let mut all = self.all();
        all.retain(|(path, _)| path != folder);
        all.push_front((folder.clone(), Instant::now()));
        all.truncate(MAX_FOLDERS);
    }

    pub fn has(&self, folder: &FilePath) -> bool {
        self.all().iter().any(|(path, seen_at)| path == folder && seen_at.elapsed() < TRUSTED_FOR)
    }

    pub fn forget(&self) {
        self.all().clear();
    }

    fn all(&self) -> MutexGuard<'_, VecDeque<(FilePath, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
