//! What is being uploaded. A file is checked after every read, so no byte from a later state of it is ever sent.

use std::{
    fs::{File, Metadata},
    io,
    ops::Range,
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use bytes::Bytes;
use futures::{Stream, stream};
use jiff::Timestamp;
use positioned_io::ReadAt;
use stowage_content::{Halves, Key, Patch, hash_halves};
use stowage_protocol::Hash;

use crate::{Error, Result, blocking, progress::Meter};

const CHUNK_BYTES: u64 = 512 << 10;

#[derive(Clone)]
pub(super) enum Source {
    File {
        file: Arc<File>,
        size: u64,
        modified: SystemTime,
    },
    Bytes(Bytes),
    /// A patch's new bytes, as they travel.
    Packed {
        of: Box<Source>,
        patch: Arc<Patch>,
    },
}

impl Source {
    pub async fn open(path: &Path) -> Result<Self> {
        // Checked first, because opening a pipe would wait for a writer.
        check_regular(&tokio::fs::metadata(path).await?)?;
        Self::from_file(tokio::fs::File::open(path).await?.into_std().await)
    }

    pub fn from_file(file: File) -> Result<Self> {
        let metadata = file.metadata()?;
        check_regular(&metadata)?;
        // Files such as those under /proc claim to be empty, and would be stored so.
        if metadata.len() == 0 && file.read_at(0, &mut [0])? > 0 {
            return Err(io::Error::other("the file has content but no size: send it through a pipe").into());
        }
        Ok(Self::File { file: Arc::new(file), size: metadata.len(), modified: metadata.modified()? })
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Packed { patch, .. } => patch.recipe().frames().packed_bytes(),
        }
    }

    pub fn mtime(&self) -> Option<Timestamp> {
        match self {
            Self::File { modified, .. } => Timestamp::try_from(*modified).ok(),
            _ => None,
        }
    }

    /// A change that keeps both size and time gets past this, and fails the service's check of the hash.
    pub fn check_unchanged(&self) -> Result<()> {
        match self {
            Self::File { file, size, modified } => {
                let now = file.metadata()?;
                if (now.len(), now.modified()?) == (*size, *modified) { Ok(()) } else { Err(Error::SourceChanged) }
            }
            Self::Bytes(_) => Ok(()),
            Self::Packed { of, .. } => of.check_unchanged(),
        }
    }

    /// For a source that is too small to have [`Self::halves`].
    pub async fn hash_at_once(&self) -> Result<Hash> {
        self.read_with(|source| Ok(Hash(blake3::hash(&source.read(0..source.size())?).into()))).await
    }

    pub async fn halves(&self, key: Option<Key>, meter: Meter) -> Result<Halves> {
        self.read_with(move |source| {
            Ok(hash_halves(source, source.size(), key.as_ref(), |bytes| meter.advance(bytes))?)
        })
        .await
    }

    pub fn chunks(&self, range: Range<u64>) -> impl Stream<Item = Result<Bytes>> + Send + use<> {
        stream::try_unfold((self.clone(), range), async |(source, rest)| {
            let Range { start, end } = rest;
            if start == end {
                return Ok(None);
            }
            let chunk = source.read_with(move |source| Ok(source.chunk_from(start..end)?)).await?;
            let rest = start + chunk.len() as u64..end;
            Ok(Some((chunk, (source, rest))))
        })
    }

    /// Runs `read` where it may block. If the file has changed, that is the error, whatever `read` made of it.
    pub async fn read_with<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let source = self.clone();
        blocking(move || {
            let outcome = read(&source);
            source.check_unchanged()?;
            outcome
        })
        .await
    }

    pub fn metered(&self, meter: Meter) -> impl ReadAt {
        Metered { source: self, meter }
    }

    /// The start of `range`: as much as is handy to read at a time.
    fn chunk_from(&self, range: Range<u64>) -> io::Result<Bytes> {
        match self {
            Self::Packed { of, patch } => Ok(patch.packed_from(range, &**of)?.into()),
            _ => self.read(range.start..range.end.min(range.start + CHUNK_BYTES)),
        }
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut chunk = vec![0; (range.end - range.start) as usize];
        self.read_exact_at(range.start, &mut chunk)?;
        Ok(chunk.into())
    }
}

impl ReadAt for Source {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File { file, .. } => file.read_at(offset, buffer),
            Self::Bytes(bytes) => (&bytes[..]).read_at(offset, buffer),
            Self::Packed { .. } => (&self.chunk_from(offset..self.size())?[..]).read_at(0, buffer),
        }
    }
}

struct Metered<'a> {
    source: &'a Source,
    meter: Meter,
}

impl ReadAt for Metered<'_> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read_at(offset, buffer).inspect(|count| self.meter.advance(*count as u64))
    }
}

fn check_regular(metadata: &Metadata) -> io::Result<()> {
    match metadata.is_file() {
        true => Ok(()),
        false => Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file")),
    }
}
