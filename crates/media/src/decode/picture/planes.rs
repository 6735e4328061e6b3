use fast_image_resize::FilterType;

use super::{Layout, Raster, Size};

/// JPEG's luma, blue and red planes, each a grey raster with a resolution of its own.
pub(crate) struct Planes(pub [Raster; 3]);

impl Planes {
    /// With colour at half of `size`.
    pub fn resized(self, size: Size) -> Self {
        self.resized_apart(size, size.halved())
    }

    /// The eye cannot tell a cheaper filter in colour.
    fn resized_apart(self, luma_size: Size, colour_size: Size) -> Self {
        let Self([luma, blue, red]) = self;
        let [blue, red] = [blue, red].map(|plane| plane.resized_with(FilterType::CatmullRom, colour_size));
        Self([luma.resized(luma_size), blue, red])
    }

    /// Stretches video's levels, in which luma runs from 16 to 235 and colour from 16 to 240, to JPEG's.
    pub fn widen_levels(&mut self) {
        let [luma, blue, red] = &mut self.0;
        for (plane, from, to, gain) in [(luma, 16, 0, 298), (blue, 128, 128, 291), (red, 128, 128, 291)] {
            for level in &mut plane.samples {
                *level = (to + (((i32::from(*level) - from) * gain + 128) >> 8)).clamp(0, 255) as u8;
            }
        }
    }

    pub fn into_rgb(self, size: Size) -> Raster {
        let [luma, blue, red] = self.resized_apart(size, size).0.map(|plane| plane.samples);
        let mut rgb = Raster::blank(size, Layout::Rgb);
        for (pixel, ((luma, blue), red)) in
            rgb.samples.as_chunks_mut().0.iter_mut().zip(luma.into_iter().zip(blue).zip(red))
        {
            *pixel = ycbcr_to_rgb([luma, blue, red]);
        }
        rgb
    }
}

/// ITU-T T.871, with its coefficients in 64ths so that the sums fit 16 bits.
pub(crate) fn ycbcr_to_rgb(pixel: [u8; 3]) -> [u8; 3] {
    let [luma, blue, red] = pixel.map(i16::from);
    let (blue, red) = (blue - 128, red - 128);
    [90 * red, -22 * blue - 46 * red, 113 * blue]
        .map(|difference| (luma + ((difference + 32) >> 6)).clamp(0, 255) as u8)
}
