use super::{Raster, Size};

/// How stored pixels must be moved to stand upright.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Orientation {
    reverse_rows: bool,
    reverse_columns: bool,
    /// Done after the reversals.
    transpose: bool,
}

impl Orientation {
    pub fn from_exif(value: u32) -> Self {
        Self {
            reverse_rows: matches!(value, 3 | 4 | 6 | 7),
            reverse_columns: matches!(value, 2 | 3 | 7 | 8),
            transpose: matches!(value, 5..=8),
        }
    }

    pub fn size_of(self, stored: Size) -> Size {
        if self.transpose { Size::new(stored.height, stored.width) } else { stored }
    }

    pub fn apply(self, stored: Raster) -> Raster {
        if self == Self::default() {
            return stored;
        }
        let mut upright = Raster::blank(self.size_of(stored.size), stored.layout);
        match stored.layout.channels() {
            1 => self.copy::<1>(&stored, &mut upright),
            2 => self.copy::<2>(&stored, &mut upright),
            3 => self.copy::<3>(&stored, &mut upright),
            _ => self.copy::<4>(&stored, &mut upright),
        }
        upright
    }

    fn copy<const CHANNELS: usize>(self, stored: &Raster, upright: &mut Raster) {
        let (width, height) = (stored.size.width as isize, stored.size.height as isize);
        let (first_column, next_column) = if self.reverse_columns { (width - 1, -1) } else { (0, 1) };
        let (first_row, next_row) = if self.reverse_rows { ((height - 1) * width, -width) } else { (0, width) };
        let (across, down) = if self.transpose { (next_row, next_column) } else { (next_column, next_row) };
        let source = stored.samples.as_chunks::<CHANNELS>().0;
        let rows = upright.samples.as_chunks_mut().0.chunks_exact_mut(upright.size.width as usize);
        for (y, row) in (0..).zip(rows) {
            for (x, pixel) in (0..).zip(row) {
                *pixel = source[(first_row + first_column + y * down + x * across) as usize];
            }
        }
    }
}
