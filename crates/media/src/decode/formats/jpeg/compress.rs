//! Baseline encoding with libjpeg.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_ulong};
use std::{mem, ptr};

use mozjpeg_sys::*;

use super::errors::{Errors, catching};
use crate::decode::Error;
use crate::decode::picture::{Layout, Planes, QUALITY, Raster, Size};

/// From grey or RGB.
pub fn compress(raster: &Raster, halve_colour: bool) -> Result<Vec<u8>, Error> {
    let rows: Vec<_> = raster.samples.chunks_exact(raster.row_length()).map(<[u8]>::as_ptr).collect();
    let colour_space = if raster.layout == Layout::Grey { JCS_GRAYSCALE } else { JCS_RGB };
    // SAFETY: each row holds the pixels that the encoder has been told of.
    with_encoder(raster.size, colour_space, |encoder| unsafe {
        if !halve_colour {
            ((*encoder.comp_info).h_samp_factor, (*encoder.comp_info).v_samp_factor) = (1, 1);
        }
        jpeg_start_compress(encoder, 1);
        jpeg_write_scanlines(encoder, rows.as_ptr(), rows.len() as u32);
    })
}

/// The colour planes must have half of luma's width and height.
pub fn compress_planes(Planes([luma, blue, red]): &Planes) -> Result<Vec<u8>, Error> {
    let units_across = luma.size.width.div_ceil(16) as usize;
    let mut strips =
        [(luma, 16), (blue, 8), (red, 8)].map(|(plane, side)| (plane, side, vec![0; units_across * side * side]));
    // SAFETY: each strip holds one row of coding units.
    with_encoder(luma.size, JCS_YCbCr, |encoder| unsafe {
        encoder.raw_data_in = 1;
        jpeg_start_compress(encoder, 1);
        for unit_row in 0..luma.size.height.div_ceil(16) as usize {
            let rows = strips.each_mut().map(|(plane, side, strip)| fill_strip(strip, *side, plane, unit_row * *side));
            jpeg_write_raw_data(encoder, rows.each_ref().map(|rows| rows.as_ptr()).as_ptr(), 16);
        }
    })
}

/// Copies rows from `top` on, and repeats the plane's last column and row to fill whole blocks.
fn fill_strip(strip: &mut [u8], height: usize, plane: &Raster, top: usize) -> Vec<*const u8> {
    let (width, stride) = (plane.row_length(), strip.len() / height);
    let rows = strip.chunks_exact_mut(stride).zip(top..).map(|(row, y)| {
        let source = &plane.samples[y.min(plane.size.height as usize - 1) * width..][..width];
        row[..width].copy_from_slice(source);
        row[width..].fill(source[width - 1]);
        row.as_ptr()
    });
    rows.collect()
}

/// `write` gets an encoder that is set up, and must start it and give it every row.
fn with_encoder(
    size: Size,
    colour_space: J_COLOR_SPACE,
    write: impl FnOnce(&mut jpeg_compress_struct),
) -> Result<Vec<u8>, Error> {
    // TurboJPEG's bound for any picture. Were it passed, libjpeg would move to a buffer of its own.
    let mut output = Vec::with_capacity((size.width as usize + 16) * (size.height as usize + 16) * 6 + 2048);
    let (mut start, mut length) = (output.as_mut_ptr(), output.capacity() as c_ulong);
    let mut errors = Errors::new();
    // SAFETY: libjpeg expects a zeroed struct, which all that it points at outlives. It writes `length` bytes.
    unsafe {
        let mut encoder: jpeg_compress_struct = mem::zeroed();
        encoder.common.err = (&raw mut errors).cast();
        let outcome = catching(|| {
            jpeg_create_compress(&mut encoder);
            jpeg_mem_dest(&mut encoder, &mut start, &mut length);
            (encoder.image_width, encoder.image_height) = (size.width, size.height);
            encoder.input_components = if colour_space == JCS_GRAYSCALE { 1 } else { 3 };
            encoder.in_color_space = colour_space;
            jpeg_c_set_int_param(&mut encoder, JINT_COMPRESS_PROFILE, JCP_FASTEST as c_int);
            jpeg_set_defaults(&mut encoder);
            jpeg_set_quality(&mut encoder, QUALITY.into(), 1);
            write(&mut encoder);
            jpeg_finish_compress(&mut encoder);
        });
        jpeg_destroy_compress(&mut encoder);
        outcome?;
        assert!(ptr::eq(start, output.as_ptr()), "the JPEG outgrew its bound");
        output.set_len(length as usize);
    }
    output.shrink_to_fit();
    Ok(output)
}
