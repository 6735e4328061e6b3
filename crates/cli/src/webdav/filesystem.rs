//! The tree as `dav-server` wants to see it.
//!
//! It deletes and copies a folder entry by entry, and deletes a destination before it writes there. The service does
//! each of these in one step, so only a PROPFIND is shown what a folder holds, and only a DELETE removes anything.

use std::{
    future::ready,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::http::StatusCode;
use dav_server::{
    DavMethod,
    davpath::DavPath,
    fs::{
        DavDirEntry, DavFile, DavFileSystem, DavMetaData, DavProp, FsError, FsFuture, FsResult, FsStream, OpenOptions,
        ReadDirMeta,
    },
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use stowage_protocol::{File, Kind};

use super::{download::Download, exchange::Exchange, properties, refusal::Result, upload::Upload};

#[derive(Clone)]
pub struct Filesystem(pub Arc<Exchange>);

impl Filesystem {
    fn attempt<'a, T>(&'a self, step: impl Future<Output = Result<T>> + Send + 'a) -> FsFuture<'a, T>
    where
        T: 'a,
    {
        self.0.attempt(step).boxed()
    }

    fn is_for(&self, method: DavMethod) -> bool {
        self.0.intent.method == method
    }
}

impl DavFileSystem for Filesystem {
    fn metadata<'a>(&'a self, path: &'a DavPath) -> FsFuture<'a, Box<dyn DavMetaData>> {
        self.attempt(self.0.find(path)).map(|file| Ok(Resource::of(file?.ok_or(FsError::NotFound)?, &self.0))).boxed()
    }

    fn read_dir<'a>(&'a self, path: &'a DavPath, _: ReadDirMeta) -> FsFuture<'a, FsStream<Box<dyn DavDirEntry>>> {
        self.attempt(async move {
            if !self.is_for(DavMethod::PropFind) {
                return Ok(stream::empty().boxed());
            }
            let exchange = self.0.clone();
            let children = exchange.session.client.list_children(exchange.require(path).await?.id);
            let entries = children.map(move |child| {
                let file = child.map_err(|error| exchange.fail(error.into()))?;
                exchange.note_listed(&file);
                Ok(Box::new(Resource { file, exchange: exchange.clone() }) as Box<dyn DavDirEntry>)
            });
            Ok(entries.boxed())
        })
    }

    fn open<'a>(&'a self, path: &'a DavPath, options: OpenOptions) -> FsFuture<'a, Box<dyn DavFile>> {
        self.attempt(async move {
            if !options.write {
                return Ok(Box::new(Download::open(self.0.require(path).await?, &self.0).await?) as Box<dyn DavFile>);
            }
            let mut upload = Upload::begin(&self.0, options.size).await?;
            // Locking a free name makes an empty file, and nothing more is done with this handle.
            if self.is_for(DavMethod::Lock) {
                upload.finish().await?;
            }
            Ok(Box::new(upload))
        })
    }

    fn create_dir<'a>(&'a self, path: &'a DavPath) -> FsFuture<'a, ()> {
        match self.is_for(DavMethod::Copy) {
            true => self.attempt(self.0.copy_to(path)),
            false => self.attempt(self.0.make_folder()),
        }
    }

    fn remove_dir<'a>(&'a self, path: &'a DavPath) -> FsFuture<'a, ()> {
        self.remove_file(path)
    }

    fn remove_file<'a>(&'a self, path: &'a DavPath) -> FsFuture<'a, ()> {
        if self.is_for(DavMethod::Delete) { self.attempt(self.0.trash(path)) } else { ready(Ok(())).boxed() }
    }

    fn rename<'a>(&'a self, _: &'a DavPath, to: &'a DavPath) -> FsFuture<'a, ()> {
        self.attempt(self.0.move_to(to))
    }

    fn copy<'a>(&'a self, _: &'a DavPath, to: &'a DavPath) -> FsFuture<'a, ()> {
        self.attempt(self.0.copy_to(to))
    }

    fn have_props<'a>(&'a self, _: &'a DavPath) -> BoxFuture<'a, bool> {
        ready(true).boxed()
    }

    fn patch_props<'a>(
        &'a self,
        path: &'a DavPath,
        patch: Vec<(bool, DavProp)>,
    ) -> FsFuture<'a, Vec<(StatusCode, DavProp)>> {
        let changes = patch.into_iter().map(|(_, property)| property).collect();
        self.attempt(async move { properties::patch(&self.0.session, &self.0.require(path).await?, changes).await })
    }

    fn get_props<'a>(&'a self, path: &'a DavPath, _: bool) -> FsFuture<'a, Vec<DavProp>> {
        self.attempt(async move { Ok(properties::all(&self.0.require(path).await?, &self.0.intent.wanted)) })
    }

    fn get_prop<'a>(&'a self, path: &'a DavPath, property: DavProp) -> FsFuture<'a, Vec<u8>> {
        let file = self.attempt(self.0.require(path));
        file.map(move |file| properties::one(&file?, &property).ok_or(FsError::NotFound)).boxed()
    }

    fn get_quota(&self) -> FsFuture<'_, (u64, Option<u64>)> {
        let usage = self.attempt(self.0.fetch_usage());
        usage
            .map(|usage| usage?.map(|it| (it.used + it.reserved, Some(it.quota))).ok_or(FsError::NotImplemented))
            .boxed()
    }
}

/// A file or folder.
#[derive(Clone, Debug)]
pub struct Resource {
    file: File,
    exchange: Arc<Exchange>,
}

impl Resource {
    pub fn of(file: File, exchange: &Arc<Exchange>) -> Box<dyn DavMetaData> {
        Box::new(Self { file, exchange: exchange.clone() })
    }
}

impl DavMetaData for Resource {
    fn len(&self) -> u64 {
        match (self.file.kind, self.exchange.usage.get()) {
            // A folder's length is used for nothing but its quota, and all folders share the owner's.
            (Kind::Folder, Some(usage)) => usage.used + usage.reserved,
            _ => self.file.size,
        }
    }

    /// An HTTP date cannot be written for a time before 1970.
    fn modified(&self) -> FsResult<SystemTime> {
        Ok(SystemTime::UNIX_EPOCH + self.file.mtime.as_duration().try_into().unwrap_or(Duration::ZERO))
    }

    fn is_dir(&self) -> bool {
        self.file.kind == Kind::Folder
    }

    /// A folder has none, since nothing of it changes with what lies deeper.
    fn etag(&self) -> Option<String> {
        let tag = format!("{:.32}", self.file.blake3?);
        // `dav-server` adds the quotes in a header, but not in a property.
        Some(if self.exchange.intent.method == DavMethod::PropFind { format!("\"{tag}\"") } else { tag })
    }
}

impl DavDirEntry for Resource {
    fn name(&self) -> Vec<u8> {
        self.file.name.clone().into()
    }

    fn metadata(&self) -> FsFuture<'_, Box<dyn DavMetaData>> {
        ready(Ok(Box::new(self.clone()) as Box<dyn DavMetaData>)).boxed()
    }
}

pub fn unsupported<'a, T: Send + 'a>() -> FsFuture<'a, T> {
    ready(Err(FsError::NotImplemented)).boxed()
}
