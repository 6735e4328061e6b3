//! SVG, drawn from nothing but its own bytes and the built-in fonts.

use std::borrow::Cow;

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, Font, FontData, FontFamily, FontKey, FontResolver, ImageHrefResolver, Resolvers, Tree};

use crate::decode::Error;
use crate::decode::picture::{LARGEST_EDGE, Layout, Picture, Raster, Size};

pub fn decode(bytes: &[u8]) -> Result<Picture, Error> {
    // The default would read the file that a link names. `data:` URLs do not come this way.
    let image_href = ImageHrefResolver { resolve_string: Box::new(|_, _, _| None), ..Default::default() };
    let resolvers = Resolvers { image_href, font: &BuiltInFonts };
    let tree = Tree::from_str(&text(bytes), &usvg::Options::default(), &resolvers).map_err(|error| match error {
        usvg::Error::ElementsLimitReached => Error::unsupported("an SVG with this many elements or levels"),
        _ => Error::corrupt(error),
    })?;

    // A drawing has no resolution of its own, so even an icon is drawn at the full size.
    let (width, height) = (tree.size().width(), tree.size().height());
    let size = Size::shaped_like((width.into(), height.into()), LARGEST_EDGE);
    let mut pixmap = Pixmap::new(size.width, size.height).expect("a preview's size is never zero or huge");
    let scale = Transform::from_scale(size.width as f32 / width, size.height as f32 / height);
    resvg::render(&tree, scale, &mut pixmap.as_mut());
    let mut raster = Raster::new(size, Layout::Rgba, pixmap.take());
    raster.divide_by_alpha();
    Ok(Picture::new(size, raster))
}

/// Editors also save UTF-16 and Latin-1.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    let unicode = crate::sniff::text::utf16(bytes).map(Cow::from).or_else(|| str::from_utf8(bytes).ok().map(Cow::from));
    unicode.unwrap_or_else(|| bytes.iter().copied().map(char::from).collect())
}

/// Lambda has no fonts, so DejaVu stands in for every family.
struct BuiltInFonts;

/// Each regular face is followed by its bold one.
const FACES: [fn() -> &'static [u8]; 6] = [
    dejavu::sans_condensed::regular,
    dejavu::sans_condensed::bold,
    dejavu::serif_condensed::regular,
    dejavu::serif_condensed::bold,
    dejavu::sans_mono::regular,
    dejavu::sans_mono::bold,
];
const SANS: u64 = 0;
const SERIF: u64 = 2;
const MONOSPACE: u64 = 4;

impl FontResolver for BuiltInFonts {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        let regular = font.families().iter().find_map(|family| match family {
            FontFamily::Serif => Some(SERIF),
            FontFamily::Monospace => Some(MONOSPACE),
            FontFamily::Named(name) if name.starts_with("Times") => Some(SERIF),
            FontFamily::Named(name) if name.starts_with("Courier") || name.ends_with("Mono") => Some(MONOSPACE),
            FontFamily::Named(_) => None,
            _ => Some(SANS),
        });
        Some(FontKey(regular.unwrap_or(SANS) + u64::from(font.weight() >= 600)))
    }

    /// The sans face has the most scripts.
    fn select_fallback(&self, _: char, _: &Font, used: &[FontKey]) -> Option<FontKey> {
        Some(FontKey(SANS)).filter(|sans| !used.contains(sans))
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        Some(FontData::new(FACES.get(key.0 as usize)?(), 0))
    }
}
