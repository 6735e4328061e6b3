//! Buffered reading of a file that is walked mostly forwards, and sometimes a little way back.

use std::io;
use std::ops::Range;

use positioned_io::ReadAt;

const READ_BYTES: u64 = 256 << 10;

pub(super) struct Window<'a, F> {
    file: &'a F,
    size: u64,
    held: Range<u64>,
    buffer: Vec<u8>,
}

impl<'a, F: ReadAt> Window<'a, F> {
    pub(super) fn new(file: &'a F, size: u64) -> Self {
        Self { file, size, held: 0..0, buffer: Vec::new() }
    }

    pub(super) fn read(&mut self, range: Range<u64>) -> io::Result<&[u8]> {
        if range.start < self.held.start {
            self.load(range.start.min(range.end.saturating_sub(READ_BYTES))..range.end)?;
        } else if range.end > self.held.end {
            self.load(range.start..range.end.max(self.size.min(range.start + READ_BYTES)))?;
        }
        Ok(&self.buffer[(range.start - self.held.start) as usize..(range.end - self.held.start) as usize])
    }

    fn load(&mut self, range: Range<u64>) -> io::Result<()> {
        let length = (range.end - range.start) as usize;
        self.buffer.resize(length.max(self.buffer.len()), 0);
        self.file.read_exact_at(range.start, &mut self.buffer[..length])?;
        self.held = range;
        Ok(())
    }
}
