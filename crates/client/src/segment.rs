//! Handles that write and read a segment in order, at any size.

use std::time::Duration;

use bytes::Bytes;
use stowage_protocol::{Code, MAX_CHUNK_BYTES, Segment};

use crate::{Client, Result};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Writes one stream of bytes, and keeps its own place in it. Another writer of the same stream does it no harm, and
/// one of a different stream makes a write fail.
#[derive(Debug)]
pub struct SegmentWriter {
    client: Client,
    name: String,
    offset: u64,
}

#[derive(Debug)]
pub struct SegmentReader {
    client: Client,
    name: String,
    offset: u64,
}

impl Client {
    /// A writer at the segment's end. The segment is made if there is none.
    ///
    /// ```no_run
    /// # async fn example(client: stowage_client::Client, frame: Vec<u8>) -> stowage_client::Result<()> {
    /// let mut writer = client.open_for_writing("door.ts").await?;
    /// writer.write(frame).await?;
    ///
    /// let mut reader = client.open_for_reading("door.ts").await?;
    /// let bytes = reader.follow(u64::MAX).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn open_for_writing(&self, name: &str) -> Result<SegmentWriter> {
        let offset = self.segment_or_new(name).await?.length;
        Ok(SegmentWriter { client: self.clone(), name: name.to_owned(), offset })
    }

    /// A reader at the segment's start.
    pub async fn open_for_reading(&self, name: &str) -> Result<SegmentReader> {
        let offset = self.get_segment(name).await?.start;
        Ok(SegmentReader { client: self.clone(), name: name.to_owned(), offset })
    }

    async fn segment_or_new(&self, name: &str) -> Result<Segment> {
        let mut backoff = self.retries.backoff();
        loop {
            match self.get_segment(name).await {
                Err(error) if error.code() == Some(Code::NotFound) => {}
                segment => return segment,
            }
            match self.create_segment(name).await {
                Err(error) if error.code() == Some(Code::AlreadyExists) => return self.get_segment(name).await,
                Err(error) if error.is_transient() => backoff.pause(error, None).await?,
                segment => return segment,
            }
        }
    }
}

impl SegmentWriter {
    /// Where the next write goes. After an error, what lies before it is stored.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes back, to send a stream again of which the segment may have some.
    pub fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Sets how often each request is repeated after a passing fault.
    pub fn with_retries(self, retries: usize) -> Self {
        Self { client: self.client.with_retries(retries), ..self }
    }

    /// Returns once the bytes are stored. More than 4 MiB take several requests, and readers may see the first of them.
    pub async fn write(&mut self, bytes: impl Into<Bytes>) -> Result<()> {
        let mut rest = bytes.into();
        while !rest.is_empty() {
            let chunk = rest.split_to(rest.len().min(MAX_CHUNK_BYTES));
            self.write_chunk(&chunk).await?;
            self.offset += chunk.len() as u64;
        }
        Ok(())
    }

    /// A reader may truncate what a write stored before that write's lost reply is made up for.
    async fn write_chunk(&self, chunk: &Bytes) -> Result<()> {
        let once = self.client.clone().with_retries(0);
        match once.write_segment(&self.name, self.offset, chunk.clone()).await {
            Err(error) if error.is_transient() => {}
            written => return written.map(drop),
        }
        let mut skipped = 0;
        while skipped < chunk.len() {
            match self.client.write_segment(&self.name, self.offset + skipped as u64, chunk.slice(skipped..)).await {
                Err(error) if error.code() == Some(Code::OutOfRange) => {
                    let dropped = self.client.get_segment(&self.name).await?.start.saturating_sub(self.offset) as usize;
                    skipped = if dropped > skipped { dropped } else { return Err(error) };
                }
                written => return written.map(drop),
            }
        }
        Ok(())
    }

    pub async fn seal(self) -> Result<Segment> {
        self.client.seal_segment(&self.name).await
    }
}

impl SegmentReader {
    /// Where the next read starts.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Sets how often each request is repeated after a passing fault.
    pub fn with_retries(self, retries: usize) -> Self {
        Self { client: self.client.with_retries(retries), ..self }
    }

    /// The next bytes, at most `limit` and at most 4 MiB. None at the end.
    pub async fn read(&mut self, limit: u64) -> Result<Bytes> {
        let bytes = self.client.read_segment(&self.name, self.offset, limit.min(MAX_CHUNK_BYTES as u64)).await?;
        self.offset += bytes.len() as u64;
        Ok(bytes)
    }

    /// Like [`Self::read`], but waits at the end for more, until the segment is sealed.
    pub async fn follow(&mut self, limit: u64) -> Result<Bytes> {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let segment = self.client.get_segment(&self.name).await?;
            if segment.length != self.offset || segment.sealed {
                return self.read(limit).await;
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }
}
