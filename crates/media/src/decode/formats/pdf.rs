//! The first page of a PDF. Fonts that it does not embed are replaced by the standard ones built into hayro.

use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use stowage_protocol::Media;

use crate::decode::Error;
use crate::decode::picture::{LARGEST_EDGE, Layout, Picture, Raster, Size};

pub fn decode(bytes: Vec<u8>, facts: &mut Media) -> Result<Picture, Error> {
    let document = Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Error::unsupported("a PDF that needs a password"),
        LoadPdfError::Invalid => Error::corrupt("its PDF structure cannot be read"),
    })?;
    let page = document.pages().first().ok_or_else(|| Error::corrupt("it has no pages"))?;
    facts.pages = u32::try_from(document.pages().len()).ok();

    let (width, height) = page.render_dimensions();
    let size = Size::shaped_like((width.into(), height.into()), LARGEST_EDGE);
    // hayro rounds the scaled size down, so aim just above it.
    let scale = |pixels: u32, points: f32| (pixels as f32 + 0.01) / points;
    let target =
        PixmapSettings { x_scale: scale(size.width, width), y_scale: scale(size.height, height), bg_color: WHITE };
    let pixmap =
        hayro::render(page, &RenderCache::new(), &InterpreterSettings::default(), &RenderSettings::default(), &target);
    if (pixmap.width().into(), pixmap.height().into()) != (size.width, size.height) {
        return Err(Error::corrupt("its first page has no size"));
    }
    Ok(Picture::new(size, Raster::new(size, Layout::Rgba, pixmap.data_as_u8_slice().to_vec())))
}
