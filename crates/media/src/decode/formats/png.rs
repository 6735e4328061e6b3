//! PNG, and the still picture of an animated one.

use std::io::Cursor;

use moxcms::ColorProfile;
use png::{ColorType, DecodeOptions, Decoder, DecodingError, Info, Reader, Transformations};
use stowage_protocol::Media;

use crate::decode::Error;
use crate::decode::facts::photo;
use crate::decode::picture::{Layout, Orientation, Picture, Raster, Shrinker, Size, colour};

type PngReader<'a> = Reader<Cursor<&'a [u8]>>;

pub fn decode(bytes: &[u8], facts: &mut Media) -> Result<Picture, Error> {
    let mut options = DecodeOptions::default();
    // The upload's hash has shown that these are the bytes that were sent.
    options.set_ignore_checksums(true);
    let mut decoder = Decoder::new_with_options(Cursor::new(bytes), options);
    decoder.set_transformations(Transformations::normalize_to_color8());
    let (width, height) = decoder.read_header_info()?.size();
    let size = Size::new(width, height);
    super::admit(size, Orientation::default(), facts)?;

    let mut reader = decoder.read_info()?;
    let raster = read_pixels(&mut reader, size);
    // Metadata may follow the pixels, where damage does the picture no harm.
    let _ = reader.finish();
    let orientation = read_metadata(reader.info(), facts);
    super::admit(size, orientation, facts)?;
    Ok(Picture { orientation, profile: profile(reader.info()), ..Picture::new(size, raster?) })
}

fn read_pixels(reader: &mut PngReader, size: Size) -> Result<Raster, Error> {
    let layout = match reader.output_color_type().0 {
        ColorType::Grayscale => Layout::Grey,
        ColorType::GrayscaleAlpha => Layout::GreyAlpha,
        ColorType::Rgb | ColorType::Indexed => Layout::Rgb,
        ColorType::Rgba => Layout::Rgba,
    };
    if reader.info().interlaced {
        let mut raster = Raster::blank(size, layout);
        reader.next_frame(&mut raster.samples)?;
        return Ok(Shrinker::whole(size, layout, &raster.samples, raster.row_length()));
    }
    let mut shrinker = Shrinker::new(size, layout);
    for _ in 0..size.height {
        shrinker.push(reader.next_row()?.ok_or_else(|| Error::corrupt("rows are missing"))?.data());
    }
    Ok(shrinker.finish())
}

fn read_metadata(info: &Info, facts: &mut Media) -> Orientation {
    let exif = info.exif_metadata.as_deref().map(<[u8]>::to_vec).or_else(|| exif_in_text(info));
    let xmp = info.utf8_text.iter().find(|chunk| chunk.keyword == "XML:com.adobe.xmp").and_then(|chunk| {
        let mut chunk = chunk.clone();
        chunk.decompress_text().and_then(|()| chunk.get_text()).ok()
    });
    photo::read(exif.as_deref(), xmp.as_deref().map(str::as_bytes), facts)
}

/// ImageMagick, GIMP and exiv2 store EXIF as a name, a length and lines of hexadecimal.
fn exif_in_text(info: &Info) -> Option<Vec<u8>> {
    let is_exif = |keyword: &str| matches!(keyword, "Raw profile type exif" | "Raw profile type APP1");
    let plain = info.uncompressed_latin1_text.iter().find(|chunk| is_exif(&chunk.keyword));
    let text = plain.map(|chunk| chunk.text.clone()).or_else(|| {
        let mut chunk = info.compressed_latin1_text.iter().find(|chunk| is_exif(&chunk.keyword))?.clone();
        chunk.decompress_text().and_then(|()| chunk.get_text()).ok()
    })?;
    hex::decode(text.split_whitespace().skip(2).collect::<String>()).ok()
}

fn profile(info: &Info) -> Option<ColorProfile> {
    let named = info.coding_independent_code_points;
    named
        .and_then(|points| colour::from_code_points(points.color_primaries, points.transfer_function))
        .or_else(|| colour::from_icc(info.icc_profile.as_deref()?))
}

impl From<DecodingError> for Error {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::LimitsExceeded => {
                Self::OverLimit { limit: png::Limits::default().bytes as u64, unit: "bytes of headers" }
            }
            _ => Self::corrupt(error),
        }
    }
}
