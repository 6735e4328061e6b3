//! The first page of a TIFF.

use std::io::Cursor;

use stowage_protocol::Media;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{ByteOrder, PhotometricInterpretation, Tag};
use tiff::{ColorType, TiffError};

use crate::decode::facts::photo;
use crate::decode::picture::{Layout, Picture, Raster, Shrinker, Size, colour, ycbcr_to_rgb};
use crate::decode::{Error, limits};

const XMP: Tag = Tag::Unknown(700);

type TiffDecoder<'a> = Decoder<Cursor<&'a [u8]>>;

pub fn decode(mut bytes: Vec<u8>, facts: &mut Media) -> Result<Picture, Error> {
    let palette = take_palette(&mut bytes)?;
    let mut decoder = open(&bytes)?;
    let (width, height) = decoder.dimensions()?;
    let size = Size::new(width, height);
    let orientation = photo::read(Some(&bytes), decoder.get_tag_u8_vec(XMP).ok().as_deref(), facts);
    // Raw camera files start with a thumbnail, whose size is not the photo's.
    let is_thumbnail = decoder.get_tag_u32(Tag::NewSubfileType).is_ok_and(|flags| flags & 1 == 1);
    if is_thumbnail { limits::check_size(size) } else { super::admit(size, orientation, facts) }?;

    let profile = decoder.get_tag_u8_vec(Tag::IccProfile).ok().and_then(|icc| colour::from_icc(&icc));
    Ok(Picture { orientation, profile, ..Picture::new(size, read_pixels(&mut decoder, size, palette.as_deref())?) })
}

fn open(bytes: &[u8]) -> Result<TiffDecoder<'_>, Error> {
    Ok(Decoder::new(Cursor::new(bytes))?.with_limits(Limits::unlimited()))
}

/// The decoder refuses palettes, so such a file is relabelled as grey, whose levels are then looked up here.
fn take_palette(bytes: &mut [u8]) -> Result<Option<Vec<[u8; 3]>>, Error> {
    const PALETTE: u16 = PhotometricInterpretation::RGBPalette.to_u16();
    let mut decoder = open(bytes)?;
    if decoder.get_tag_unsigned(Tag::PhotometricInterpretation).ok() != Some(PALETTE) {
        return Ok(None);
    }
    let map = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    let colours = map.len() / 3;
    let palette = (0..colours).map(|index| [0, 1, 2].map(|channel| (map[channel * colours + index] >> 8) as u8));

    // The directory entry: tag 262, type SHORT, count 1, then the value.
    let (entry, low_byte): (&[u8], _) = match decoder.byte_order() {
        ByteOrder::LittleEndian => (&[6, 1, 3, 0, 1, 0, 0, 0, 3, 0], 8),
        ByteOrder::BigEndian => (&[1, 6, 0, 3, 0, 0, 0, 1, 0, 3], 9),
    };
    let directory = decoder.ifd_pointer().map_or(0, |pointer| pointer.0 as usize);
    if let Some(offset) = memchr::memmem::find(&bytes[directory..], entry) {
        bytes[directory + offset + low_byte] = PhotometricInterpretation::BlackIsZero.to_u16() as u8;
    }
    Ok(Some(palette.collect()))
}

fn read_pixels(decoder: &mut TiffDecoder, size: Size, palette: Option<&[[u8; 3]]>) -> Result<Raster, Error> {
    let colour_type = decoder.colortype()?;
    let layout = match colour_type {
        ColorType::Gray(..=8) if palette.is_some() => Layout::Rgb,
        ColorType::Gray(_) => Layout::Grey,
        ColorType::GrayA(_) | ColorType::Multiband { num_samples: 2, .. } => Layout::GreyAlpha,
        ColorType::RGB(_) | ColorType::YCbCr(8) => Layout::Rgb,
        ColorType::RGBA(_) => Layout::Rgba,
        ColorType::CMYK(_) | ColorType::CMYKA(_) => Layout::Cmyk,
        other => return Err(Error::unsupported(format!("a TIFF in {other:?}"))),
    };
    let samples = Samples::read(decoder, size, colour_type)?;
    let mut shrinker = Shrinker::new(size, layout);
    let mut row = Raster::blank(Size::new(size.width, 1), layout);
    let is_premultiplied = decoder.get_tag_u16_vec(Tag::ExtraSamples).is_ok_and(|extra| extra.first() == Some(&1));
    for y in 0..size.height as usize {
        for (x, pixel) in row.samples.chunks_exact_mut(layout.channels()).enumerate() {
            let sample = |channel| samples.at(x, y, channel);
            match (colour_type, palette) {
                (ColorType::Gray(..=8), Some(palette)) => {
                    let index = usize::from(sample(0) >> (8 - samples.bits));
                    pixel.copy_from_slice(palette.get(index).unwrap_or(&[0; 3]));
                }
                (ColorType::YCbCr(_), _) => pixel.copy_from_slice(&ycbcr_to_rgb([0, 1, 2].map(sample))),
                _ => pixel.iter_mut().enumerate().for_each(|(channel, it)| *it = sample(channel)),
            }
        }
        if is_premultiplied && layout.has_alpha() {
            row.divide_by_alpha();
        }
        shrinker.push(&row.samples);
    }
    Ok(shrinker.finish())
}

/// Decoded samples of any depth, interleaved or in planes. Strides count samples.
struct Samples {
    values: DecodingResult,
    bits: usize,
    channel_stride: usize,
    pixel_stride: usize,
    row_stride: usize,
}

impl Samples {
    fn read(decoder: &mut TiffDecoder, size: Size, colour_type: ColorType) -> Result<Self, Error> {
        limits::check(decoder.image_buffer_layout()?.complete_len as u64, limits::MAX_DECODED_BYTES, "decoded bytes")?;
        let mut values = DecodingResult::U8(Vec::new());
        let layout = decoder.read_image_to_buffer(&mut values)?;
        let bits = usize::from(colour_type.bit_depth());
        if !matches!(
            (&values, bits),
            (DecodingResult::U8(_), 1 | 2 | 4 | 8)
                | (DecodingResult::U16(_) | DecodingResult::F16(_), 16)
                | (DecodingResult::U32(_) | DecodingResult::F32(_), 32)
        ) {
            return Err(Error::unsupported(format!("a TIFF with {bits}-bit {:?} samples", layout.sample_format)));
        }
        let in_samples = |bytes: usize| bytes * 8 / bits;
        let row_stride = in_samples(layout.len / size.height as usize);
        let (channel_stride, pixel_stride) = match layout.plane_stride {
            Some(stride) if layout.planes > 1 => (in_samples(stride.get()), 1),
            _ => (1, colour_type.num_samples().into()),
        };
        Ok(Self { values, bits, channel_stride, pixel_stride, row_stride })
    }

    /// Scaled to eight bits.
    fn at(&self, x: usize, y: usize, channel: usize) -> u8 {
        let index = y * self.row_stride + x * self.pixel_stride + channel * self.channel_stride;
        match &self.values {
            DecodingResult::U8(values) if self.bits == 8 => values[index],
            DecodingResult::U8(values) => {
                let (bit, largest) = (index * self.bits, (1 << self.bits) - 1);
                (values[bit / 8] >> (8 - self.bits - bit % 8) & largest) * (255 / largest)
            }
            DecodingResult::U16(values) => (values[index] >> 8) as u8,
            DecodingResult::U32(values) => (values[index] >> 24) as u8,
            DecodingResult::F16(values) => (values[index].to_f32() * 255.0) as u8,
            DecodingResult::F32(values) => (values[index] * 255.0) as u8,
            _ => unreachable!("`read` admits no other kind"),
        }
    }
}

impl From<TiffError> for Error {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedError(cause) => Self::unsupported(format!("this TIFF: {cause}")),
            _ => Self::corrupt(error),
        }
    }
}
