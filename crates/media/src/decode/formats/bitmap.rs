//! BMP, and the first frame of a GIF.

use std::io::Cursor;

use image::{ColorType, ImageDecoder, ImageError, ImageFormat, ImageReader};
use stowage_protocol::Media;

use crate::decode::Error;
use crate::decode::picture::{Layout, Orientation, Picture, Raster, Shrinker, Size, colour};

pub fn decode(bytes: &[u8], format: ImageFormat, facts: &mut Media) -> Result<Picture, Error> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let size = Size::new(width, height);
    super::admit(size, Orientation::default(), facts)?;

    let layout = match decoder.color_type() {
        ColorType::L8 => Layout::Grey,
        ColorType::Rgb8 => Layout::Rgb,
        ColorType::Rgba8 => Layout::Rgba,
        other => return Err(Error::unsupported(format!("pixels in {other:?}"))),
    };
    let profile = decoder.icc_profile().ok().flatten().and_then(|icc| colour::from_icc(&icc));
    let mut raster = Raster::blank(size, layout);
    decoder.read_image(&mut raster.samples)?;
    Ok(Picture { profile, ..Picture::new(size, Shrinker::whole(size, layout, &raster.samples, raster.row_length())) })
}

impl From<ImageError> for Error {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Unsupported(_) | ImageError::Limits(_) => Self::unsupported(format!("this picture: {error}")),
            _ => Self::corrupt(error),
        }
    }
}
