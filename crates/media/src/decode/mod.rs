//! Facts and previews. Callers should treat every decoder as able to crash or hang on a hostile file.

mod error;
mod facts;
mod formats;
pub mod limits;
mod picture;

use std::io::{Read, Seek};
use std::path::Path;

pub use error::Error;
use formats::heif::Libheif;
use picture::Picture;
pub use picture::{Encoding, PREVIEW_EDGES, Preview};
use stowage_protocol::Media;

use crate::format::Format;

pub struct Findings {
    /// What was read stands even when the previews could not be made.
    pub facts: Media,
    /// One for each of [`PREVIEW_EDGES`], or none for a video or a song without a cover.
    pub previews: Result<Vec<Preview>, Error>,
}

/// Examines files of one type. Once made it opens no file, so the caller may give up the right to.
pub struct Examiner {
    format: Format,
    libheif: Option<Libheif>,
}

impl Examiner {
    /// `codecs_home` is the codecs layer, which only HEIC and AVIF need.
    pub fn new(content_type: &str, codecs_home: &Path) -> Result<Self, Error> {
        let format = Format::of(content_type).ok_or_else(|| Error::unsupported(content_type))?;
        let libheif = (format == Format::Heif).then(|| Libheif::load(codecs_home)).transpose()?;
        Ok(Self { format, libheif })
    }

    /// Reads all of a picture or document, but only the headers and tags of a video or song.
    pub fn examine(&self, file: &mut (impl Read + Seek)) -> Findings {
        let mut facts = Media::default();
        let picture = self.read(file, &mut facts);
        Findings { facts, previews: picture.and_then(|picture| picture.map_or(Ok(Vec::new()), Picture::into_previews)) }
    }

    fn read(&self, file: &mut (impl Read + Seek), facts: &mut Media) -> Result<Option<Picture>, Error> {
        let cover = match self.format {
            Format::Audio => facts::audio::read(file, facts)?,
            Format::Movie => facts::movie::read(file, facts)?,
            Format::Matroska => return facts::matroska::read(file, facts).map(|()| None),
            format => return self.decode(format, limits::read_whole(file)?, facts).map(Some),
        };
        cover.map(|cover| self.decode_cover(cover)).transpose()
    }

    /// A bad cover does not make the song a damaged file.
    fn decode_cover(&self, cover: Vec<u8>) -> Result<Picture, Error> {
        let content_type = crate::sniff(&cover);
        let format =
            Format::of(content_type).ok_or_else(|| Error::unsupported(format!("a cover in {content_type}")))?;
        self.decode(format, cover, &mut Media::default()).map_err(|error| match error {
            Error::Corrupt(cause) => Error::unsupported(format!("a damaged cover: {cause}")),
            other => other,
        })
    }

    fn decode(&self, format: Format, bytes: Vec<u8>, facts: &mut Media) -> Result<Picture, Error> {
        match (format, &self.libheif) {
            (Format::Jpeg, _) => formats::jpeg::decode(bytes, facts),
            (Format::Png, _) => formats::png::decode(&bytes, facts),
            (Format::Gif, _) => formats::bitmap::decode(&bytes, image::ImageFormat::Gif, facts),
            (Format::Bmp, _) => formats::bitmap::decode(&bytes, image::ImageFormat::Bmp, facts),
            (Format::Webp, _) => formats::webp::decode(&bytes, facts),
            (Format::Tiff, _) => formats::tiff::decode(bytes, facts),
            (Format::Heif, Some(libheif)) => formats::heif::decode(libheif, &bytes, facts),
            (Format::Svg, _) => formats::svg::decode(&bytes),
            (Format::Pdf, _) => formats::pdf::decode(bytes, facts),
            _ => Err(Error::unsupported("a cover in this format")),
        }
    }
}
