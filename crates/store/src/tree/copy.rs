//! Copying. No bytes move: each new file takes another reference to the same blob.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stowage_protocol::{Code, CopyId, CopyState, CopyStatus, File, FileId, FilePath, Hash, Problem};

use super::{Body, Entry, Found, Tree, Vacancy};
use crate::{Blob, Error, Key, Owner, Record, Result, Store, table::as_json};

/// A file costs five actions, and a transaction has 100.
const PER_TRANSACTION: u32 = 16;
const STATUS_LIFE: Duration = Duration::from_hours(7 * 24);

/// A copy, with how far it is. That is written along with each batch, so no crash repeats or skips one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyJob {
    pub owner: Owner,
    pub id: CopyId,
    /// Of the request that started it.
    pub fingerprint: Hash,
    /// The folder that its token was held to.
    pub within: FilePath,
    #[serde(with = "as_json")]
    top: File,
    /// The folders that are part copied, outermost first.
    descent: Vec<Level>,
    copied: u64,
    error: Option<Problem>,
    stepped_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Level {
    source: FileId,
    target: FileId,
    /// The normalized name of the last child that was copied.
    after: Option<String>,
}

impl CopyJob {
    pub fn key_of(owner: &Owner, id: CopyId) -> Key<Self> {
        Key::new(owner.partition(), format!("J#{id}"))
    }

    pub fn is_running(&self) -> bool {
        !self.descent.is_empty()
    }

    pub fn status(&self) -> CopyStatus {
        let state = match (&self.error, self.is_running()) {
            (Some(_), _) => CopyState::Failed,
            (None, true) => CopyState::Running,
            (None, false) => CopyState::Done,
        };
        CopyStatus { id: self.id, state, file: self.top.clone(), copied: self.copied, error: self.error.clone() }
    }

    fn count(&mut self, source: &Entry, copy: &Found) {
        self.copied += 1;
        if let Body::Folder { children: 1.. } = source.body {
            self.descent.push(Level { source: source.id, target: copy.entry.id, after: None });
        }
    }
}

impl Record for CopyJob {
    fn key(&self) -> Key<Self> {
        Self::key_of(&self.owner, self.id)
    }

    fn due_at(&self) -> Option<Timestamp> {
        self.is_running().then_some(self.stepped_at)
    }

    fn disposable_at(&self) -> Option<Timestamp> {
        (!self.is_running()).then(|| self.stepped_at + STATUS_LIFE)
    }
}

impl Tree {
    /// Copies one file, or one folder without its contents, which [`Store::go_on_copying`] then fills.
    pub async fn start_copy(
        &self,
        id: CopyId,
        fingerprint: Hash,
        within: &FilePath,
        source: &Found,
        to: Vacancy,
    ) -> Result<CopyJob> {
        let copy = self.copy_entry(&source.entry, to).await?;
        let mut job = CopyJob {
            owner: self.owner.clone(),
            id,
            fingerprint,
            within: within.clone(),
            top: self.describe(&copy).await?,
            descent: vec![],
            copied: 0,
            error: None,
            stepped_at: self.transaction.store().now(),
        };
        job.count(&source.entry, &copy);
        self.transaction.put(&job);
        Ok(job)
    }

    async fn copy_step(&self, key: &Key<CopyJob>) -> Result<CopyJob> {
        let mut job = self.transaction.require(key).await?;
        let Some(mut level) = job.descent.pop() else { return Ok(job) };
        let (_, target) = tokio::try_join!(self.still_there(level.source, &job), self.still_there(level.target, &job))?;
        let query = Entry::in_folder(&self.owner, level.source).after(level.after.clone()).limit(PER_TRANSACTION);
        let mut children = self.transaction.query(&query).await?;
        // The batch ends at the first folder with contents, which is where the next step goes on.
        if let Some(first_branch) =
            children.iter().position(|child| matches!(child.body, Body::Folder { children: 1.. }))
        {
            children.truncate(first_branch + 1);
        }
        if let Some(last) = children.last() {
            level.after = Some(last.name.normalized());
            job.descent.push(level);
        }
        // The copy may have been moved into its own source.
        children.retain(|child| child.id != job.top.id);
        let blobs = children.iter().filter_map(|child| Some(Blob::key_of(child.version()?.content.blob)));
        let names = children
            .iter()
            .map(|child| Entry::key_of(&self.owner, &super::Place::Folder(target.entry.id), &child.name));
        tokio::try_join!(self.transaction.prefetch(blobs.collect()), self.transaction.prefetch(names.collect()))?;
        for child in &children {
            let path = FilePath::parse_destination(&target.path.join(&child.name).to_string())?;
            if self.child(&target, &child.name).await?.is_some() {
                return Err(Code::AlreadyExists
                    .because(format!("{path} was made while the copy was under way"))
                    .into());
            }
            let copy = self.copy_entry(child, Vacancy { folder: target.clone(), name: child.name.clone() }).await?;
            job.count(child, &copy);
        }
        job.stepped_at = self.transaction.store().now();
        self.transaction.put(&job);
        Ok(job)
    }

    async fn copy_entry(&self, source: &Entry, to: Vacancy) -> Result<Found> {
        let mut body = source.body.clone();
        if let Body::File(version) = &mut body {
            version.upload = None;
        }
        self.add_with(to, source.mtime, body, source.properties.clone()).await
    }

    async fn still_there(&self, folder: FileId, job: &CopyJob) -> Result<Found> {
        let found =
            self.with_id(folder).await?.filter(|found| found.trashed.is_none() && job.within.contains(&found.path));
        Ok(found.ok_or_else(|| Code::NotFound.because("a folder was removed while the copy was under way"))?)
    }
}

impl Store {
    /// Copies until the job ends or `deadline` passes. A job that fails keeps what it has copied.
    pub async fn go_on_copying(&self, mut job: CopyJob, deadline: Instant) -> Result<CopyJob> {
        let key = &job.key();
        while job.is_running() && Instant::now() < deadline {
            job = match self.in_tree(&job.owner, |tree| async move { tree.copy_step(key).await }).await {
                Err(Error::Refused(problem)) => {
                    // If someone else has taken a step meanwhile, what stood in the way may be that step's own work.
                    let fail = |stored: &mut CopyJob| {
                        if stored.copied == job.copied && stored.is_running() {
                            (stored.descent, stored.error) = (vec![], Some(problem.clone()));
                        }
                    };
                    self.update(key, fail).await?.ok_or(problem)?
                }
                stepped => stepped?,
            };
        }
        Ok(job)
    }
}
