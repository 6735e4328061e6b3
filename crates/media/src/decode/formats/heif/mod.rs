//! HEIC and AVIF, through the libheif in the codecs layer.

mod libheif;

pub use libheif::Libheif;
use stowage_protocol::Media;

use crate::decode::Error;
use crate::decode::facts::photo;
use crate::decode::picture::{Orientation, Picture, colour};

pub fn decode(libheif: &Libheif, bytes: &[u8], facts: &mut Media) -> Result<Picture, Error> {
    let image = libheif.primary_image(bytes)?;
    // libheif turns the picture as the container says. EXIF's orientation only repeats that.
    photo::read(image.metadata(c"Exif").as_deref(), image.metadata(c"mime").as_deref(), facts);
    super::admit(image.size(), Orientation::default(), facts)?;

    let pixels = image.decode()?;
    let mut raster = pixels.shrunk();
    if raster.layout.has_alpha() && image.is_premultiplied() {
        raster.divide_by_alpha();
    }
    let profile = colour::from_icc(&image.icc()).or_else(|| {
        let (primaries, transfer) = image.code_points().or_else(|| pixels.code_points())?;
        colour::from_code_points(primaries, transfer)
    });
    Ok(Picture { profile, ..Picture::new(pixels.size, raster) })
}
