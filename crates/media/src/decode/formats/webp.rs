//! WebP, and the first frame of an animated one, through libwebp.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::{ptr, slice};

use libwebp_sys::*;
use stowage_protocol::Media;

use crate::decode::Error;
use crate::decode::facts::photo;
use crate::decode::picture::{LARGEST_EDGE, Layout, Picture, Pixels, Planes, QUALITY, Raster, Size, colour};

/// libwebp shrinks by averaging while it decodes, and Lanczos does the rest.
const DECODED_EDGE: u32 = LARGEST_EDGE * 3 / 2;

pub fn decode(bytes: &[u8], facts: &mut Media) -> Result<Picture, Error> {
    let container = Container::parse(bytes)?;
    let full_size = container.canvas_size();
    let orientation = photo::read(container.chunk(b"EXIF"), container.chunk(b"XMP "), facts);
    super::admit(full_size, orientation, facts)?;

    let frame = container.first_frame()?;
    let size = full_size.fit(DECODED_EDGE);
    let pixels = if frame.size != full_size {
        Pixels::Interleaved(frame.decode_onto_canvas(full_size, size)?)
    } else if size != full_size && frame.is_opaque_and_lossy() {
        Pixels::Planar(frame.decode_planes(full_size.fit(LARGEST_EDGE))?)
    } else {
        Pixels::Interleaved(frame.decode(size)?)
    };
    Ok(Picture { pixels, full_size, orientation, profile: container.chunk(b"ICCP").and_then(colour::from_icc) })
}

/// Lossy, with lossless alpha.
pub fn encode(rgba: &Raster) -> Result<Vec<u8>, Error> {
    assert_eq!((rgba.layout, rgba.samples.len()), (Layout::Rgba, rgba.size.area() * 4));
    let (width, height, stride) = (rgba.size.width as i32, rgba.size.height as i32, rgba.row_length() as i32);
    let mut output = ptr::null_mut();
    // SAFETY: the raster holds `height` rows of `stride` bytes. On success `output` is `length` bytes for us to free.
    unsafe {
        let length = WebPEncodeRGBA(rgba.samples.as_ptr(), width, height, stride, QUALITY.into(), &mut output);
        let bytes = (length > 0).then(|| slice::from_raw_parts(output, length).to_vec());
        WebPFree(output.cast());
        bytes.ok_or_else(|| Error::unsupported("this picture: WebP cannot hold it"))
    }
}

struct Container<'a> {
    demuxer: NonNull<WebPDemuxer>,
    _bytes: &'a [u8],
}

impl<'a> Container<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let data = WebPData { bytes: bytes.as_ptr(), size: bytes.len() };
        // SAFETY: the demuxer points into `bytes`, which it cannot outlive.
        let demuxer = unsafe { WebPDemuxInternal(&data, 0, ptr::null_mut(), WebPGetDemuxABIVersion()) };
        let demuxer =
            NonNull::new(demuxer).ok_or_else(|| Error::corrupt("its WebP chunks are cut short or invalid"))?;
        Ok(Self { demuxer, _bytes: bytes })
    }

    fn canvas_size(&self) -> Size {
        // SAFETY: the demuxer is live.
        let get = |feature| unsafe { WebPDemuxGetI(self.demuxer.as_ptr(), feature) };
        Size::new(get(WebPFormatFeature::WEBP_FF_CANVAS_WIDTH), get(WebPFormatFeature::WEBP_FF_CANVAS_HEIGHT))
    }

    fn chunk(&self, name: &[u8; 4]) -> Option<&'a [u8]> {
        let mut found = MaybeUninit::uninit();
        // SAFETY: on success the iterator is filled in, owns nothing, and points into the file's bytes.
        unsafe {
            (WebPDemuxGetChunk(self.demuxer.as_ptr(), name.as_ptr().cast(), 1, found.as_mut_ptr()) != 0).then(|| {
                let chunk = found.assume_init().chunk;
                slice::from_raw_parts(chunk.bytes, chunk.size)
            })
        }
    }

    fn first_frame(&self) -> Result<Frame<'a>, Error> {
        let mut found = MaybeUninit::uninit();
        // SAFETY: as for `chunk`.
        unsafe {
            if WebPDemuxGetFrame(self.demuxer.as_ptr(), 1, found.as_mut_ptr()) == 0 {
                return Err(Error::corrupt("it has no frame"));
            }
            let frame = found.assume_init();
            Ok(Frame {
                bytes: slice::from_raw_parts(frame.fragment.bytes, frame.fragment.size),
                offset: Size::new(frame.x_offset as u32, frame.y_offset as u32),
                size: Size::new(frame.width as u32, frame.height as u32),
                layout: if frame.has_alpha == 0 { Layout::Rgb } else { Layout::Rgba },
            })
        }
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        // SAFETY: the demuxer is live, and is not used again.
        unsafe { WebPDemuxDelete(self.demuxer.as_ptr()) }
    }
}

/// The demuxer has checked that it lies within the canvas.
struct Frame<'a> {
    bytes: &'a [u8],
    offset: Size,
    size: Size,
    layout: Layout,
}

impl Frame<'_> {
    fn decode(&self, size: Size) -> Result<Raster, Error> {
        let mut raster = Raster::blank(size, self.layout);
        let stride = raster.row_length();
        self.decode_into(&mut raster.samples, stride, size, self.layout)?;
        Ok(raster)
    }

    fn is_opaque_and_lossy(&self) -> bool {
        self.bytes.starts_with(b"VP8 ")
    }

    /// Decoding in full and resampling with SIMD is quicker than libwebp's own scaling.
    fn decode_planes(&self, size: Size) -> Result<Planes, Error> {
        let sizes = [self.size, self.size.halved(), self.size.halved()];
        let mut planes = Planes(sizes.map(|size| Raster::blank(size, Layout::Grey)));
        let mut config = default_config();
        // Smoothing the edges of blocks makes no difference that survives the reduction.
        config.options.bypass_filtering = 1;
        config.output.colorspace = WEBP_CSP_MODE::MODE_YUV;
        let [y, u, v] = planes.0.each_mut().map(|plane| plane.samples.as_mut_ptr());
        let [y_stride, u_stride, v_stride] = sizes.map(|size| size.width as i32);
        let [y_size, u_size, v_size] = sizes.map(Size::area);
        let (a, a_stride, a_size) = (ptr::null_mut(), 0, 0);
        config.output.u.YUVA =
            WebPYUVABuffer { y, u, v, a, y_stride, u_stride, v_stride, a_stride, y_size, u_size, v_size, a_size };
        // SAFETY: the planes have the sizes stated.
        unsafe { self.decode_with(config) }?;
        let mut planes = planes.resized(size);
        planes.widen_levels();
        Ok(planes)
    }

    /// An animation's first frame may leave out a transparent border.
    fn decode_onto_canvas(&self, full_size: Size, size: Size) -> Result<Raster, Error> {
        let scaled = |part: Size| {
            Size::new(
                (u64::from(part.width) * u64::from(size.width) / u64::from(full_size.width)) as u32,
                (u64::from(part.height) * u64::from(size.height) / u64::from(full_size.height)) as u32,
            )
        };
        let (offset, frame_size) = (scaled(self.offset), scaled(self.size));
        let mut canvas = Raster::blank(size, Layout::Rgba);
        if frame_size.area() > 0 {
            let stride = canvas.row_length();
            let corner = offset.height as usize * stride + offset.width as usize * 4;
            self.decode_into(&mut canvas.samples[corner..], stride, frame_size, Layout::Rgba)?;
        }
        Ok(canvas)
    }

    fn decode_into(&self, samples: &mut [u8], stride: usize, size: Size, layout: Layout) -> Result<(), Error> {
        let mut config = default_config();
        config.options.use_scaling = (size != self.size).into();
        (config.options.scaled_width, config.options.scaled_height) = (size.width as i32, size.height as i32);
        config.output.colorspace = if layout.has_alpha() { WEBP_CSP_MODE::MODE_RGBA } else { WEBP_CSP_MODE::MODE_RGB };
        config.output.u.RGBA =
            WebPRGBABuffer { rgba: samples.as_mut_ptr(), stride: stride as i32, size: samples.len() };
        // SAFETY: `samples` has the size stated.
        unsafe { self.decode_with(config) }
    }

    /// # Safety
    /// The output buffers must be as large as `config` says. libwebp checks that the picture fits them.
    unsafe fn decode_with(&self, mut config: WebPDecoderConfig) -> Result<(), Error> {
        config.output.is_external_memory = 1;
        match unsafe { WebPDecode(self.bytes.as_ptr(), self.bytes.len(), &mut config) } {
            VP8StatusCode::VP8_STATUS_OK => Ok(()),
            status => Err(Error::corrupt(format!("libwebp says {status:?}"))),
        }
    }
}

fn default_config() -> WebPDecoderConfig {
    WebPDecoderConfig::new().expect("libwebp is linked with its own headers")
}
