//! WebDAV's locks. They live in this process, bind only its clients, and always expire.
//!
//! `dav-server`'s own never expire, and would take two spellings of a name for two files.

use std::{
    collections::HashMap,
    future::ready,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use dav_server::{
    davpath::DavPath,
    ls::{DavLock, DavLockSystem, LsFuture},
};
use futures::FutureExt;
use stowage_protocol::FilePath;
use uuid::Uuid;
use xmltree::Element;

use super::Session;

const LONGEST_LIFE: Duration = Duration::from_hours(1);
const MAX_LOCKS_PER_OWNER: usize = 1000;

/// By owner, so that all tokens for one tree meet the same locks.
#[derive(Debug, Default)]
pub struct LockTable(Mutex<HashMap<String, Vec<Lock>>>);

#[derive(Debug)]
struct Lock {
    token: String,
    root: FilePath,
    holder: Option<Element>,
    is_shared: bool,
    is_deep: bool,
    expires_at: Instant,
}

impl Lock {
    fn covers(&self, path: &FilePath) -> bool {
        self.root == *path || self.is_deep && self.root.contains(path)
    }

    /// Whether it covers `path` or, if that is meant in depth, anything under it.
    fn touches(&self, path: &FilePath, in_depth: bool) -> bool {
        self.covers(path) || in_depth && path.contains(&self.root)
    }
}

/// The locks, as one request meets them.
#[derive(Clone, Debug)]
pub struct Locks {
    pub table: Arc<LockTable>,
    pub session: Arc<Session>,
    pub changes_folder: bool,
}

impl Locks {
    /// Works on the owner's live locks. A path that no file can have meets none.
    fn at<T>(&self, path: &DavPath, work: impl FnOnce(&mut Vec<Lock>, FilePath) -> Option<T>) -> Option<T> {
        let (path, owner) = (self.session.path_in_tree(path).ok()?, &self.session.token.owner);
        let mut table = self.table.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut locks = table.remove(owner).unwrap_or_default();
        let now = Instant::now();
        locks.retain(|lock| lock.expires_at > now);
        let outcome = work(&mut locks, path);
        if !locks.is_empty() {
            table.insert(owner.clone(), locks);
        }
        outcome
    }

    fn describe(&self, lock: &Lock) -> DavLock {
        let seconds_left = lock.expires_at.saturating_duration_since(Instant::now()).as_secs_f64().ceil();
        DavLock {
            token: lock.token.clone(),
            owner: lock.holder.clone().map(Box::new),
            timeout: Some(Duration::from_secs_f64(seconds_left)),
            shared: lock.is_shared,
            deep: lock.is_deep,
            ..blank(&self.session.path_for_client(&lock.root))
        }
    }

    /// Whether `tokens` open every lock that stands in the way of writing to `path`.
    fn allow(&self, locks: &[Lock], path: &FilePath, in_depth: bool, tokens: &[String]) -> bool {
        let folder = path.split_last().map(|(folder, _)| folder).filter(|_| self.changes_folder);
        let met = locks.iter().filter(|lock| lock.touches(path, in_depth) || Some(&lock.root) == folder.as_ref());
        let (opened, closed): (Vec<&Lock>, Vec<&Lock>) = met.partition(|lock| tokens.contains(&lock.token));
        closed.iter().all(|lock| {
            let contested = if lock.covers(path) { path } else { &lock.root };
            lock.is_shared && opened.iter().any(|own| own.covers(contested))
        })
    }
}

impl DavLockSystem for Locks {
    fn lock(
        &self,
        path: &DavPath,
        _: Option<&str>,
        holder: Option<&Element>,
        timeout: Option<Duration>,
        is_shared: bool,
        is_deep: bool,
    ) -> LsFuture<'_, Result<DavLock, DavLock>> {
        let granted = self.at(path, |locks, root| {
            let is_rival = |lock: &Lock| lock.touches(&root, is_deep) && !(is_shared && lock.is_shared);
            if locks.len() >= MAX_LOCKS_PER_OWNER || locks.iter().any(is_rival) {
                return None;
            }
            let (token, holder) = (Uuid::new_v4().urn().to_string(), holder.cloned());
            locks.push(Lock { token, root, holder, is_shared, is_deep, expires_at: expiry(timeout) });
            locks.last().map(|lock| self.describe(lock))
        });
        ready(granted.ok_or(blank(path))).boxed()
    }

    fn unlock(&self, path: &DavPath, token: &str) -> LsFuture<'_, Result<(), ()>> {
        let removed =
            self.at(path, |locks, path| locks.extract_if(.., |lock| lock.token == token && lock.covers(&path)).next());
        ready(removed.map(drop).ok_or(())).boxed()
    }

    fn refresh(&self, path: &DavPath, token: &str, timeout: Option<Duration>) -> LsFuture<'_, Result<DavLock, ()>> {
        let refreshed = self.at(path, |locks, path| {
            let lock = locks.iter_mut().find(|lock| lock.token == token && lock.covers(&path))?;
            lock.expires_at = expiry(timeout);
            Some(self.describe(lock))
        });
        ready(refreshed.ok_or(())).boxed()
    }

    /// `dav-server` sets the third argument only to ask whether a token in an `If` header is that of a lock on `path`.
    fn check(
        &self,
        path: &DavPath,
        _: Option<&str>,
        is_condition: bool,
        in_depth: bool,
        tokens: &[String],
    ) -> LsFuture<'_, Result<(), DavLock>> {
        let holds = self.at(path, |locks, path| match is_condition {
            true => Some(locks.iter().any(|lock| lock.covers(&path) && tokens.contains(&lock.token))),
            false => Some(self.allow(locks, &path, in_depth, tokens)),
        });
        ready((holds == Some(true)).ok_or(blank(path))).boxed()
    }

    fn discover(&self, path: &DavPath) -> LsFuture<'_, Vec<DavLock>> {
        let found = self.at(path, |locks, path| {
            Some(locks.iter().filter(|lock| lock.covers(&path)).map(|lock| self.describe(lock)).collect())
        });
        ready(found.unwrap_or_default()).boxed()
    }

    fn delete(&self, path: &DavPath) -> LsFuture<'_, Result<(), ()>> {
        let deleted = self.at(path, |locks, path| {
            locks.retain(|lock| !path.contains(&lock.root));
            Some(())
        });
        ready(deleted.ok_or(())).boxed()
    }
}

fn expiry(timeout: Option<Duration>) -> Instant {
    Instant::now() + timeout.map_or(LONGEST_LIFE, |timeout| timeout.min(LONGEST_LIFE))
}

/// A refusal has to carry a lock, of which `dav-server` reads nothing.
fn blank(path: &DavPath) -> DavLock {
    let path = Box::new(path.clone());
    let (token, principal, owner, timeout_at, timeout, shared, deep) = Default::default();
    DavLock { token, path, principal, owner, timeout_at, timeout, shared, deep }
}
