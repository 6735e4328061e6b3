//! Conversion to sRGB, which is what viewers assume of a picture without a profile.

use std::sync::Arc;

use moxcms::{
    CicpProfile, ColorProfile, DataColorSpace, MatrixCoefficients, ToneReprCurve, TransferCharacteristics,
    Transform8BitExecutor, TransformOptions,
};

use super::{Layout, Raster, Size};

/// Viewers ignore a profile that they cannot read.
pub(crate) fn from_icc(icc: &[u8]) -> Option<ColorProfile> {
    ColorProfile::new_from_slice(icc).ok()
}

/// The colour space that HEIF and PNG name with ITU-T H.273 code points.
pub(crate) fn from_code_points(primaries: u8, transfer: u8) -> Option<ColorProfile> {
    let curve = match transfer.try_into().ok()? {
        TransferCharacteristics::Smpte2084 => Some(tone_mapped(perceptual_quantizer)),
        TransferCharacteristics::Hlg => Some(tone_mapped(hybrid_log_gamma)),
        TransferCharacteristics::Linear => Some(ToneReprCurve::Lut(vec![0, u16::MAX])),
        // Browsers show stills with any of the television curves as if they had sRGB's.
        _ => None,
    };
    let mut profile = ColorProfile::new_srgb();
    profile.update_rgb_colorimetry_from_cicp(CicpProfile {
        color_primaries: primaries.try_into().ok()?,
        transfer_characteristics: TransferCharacteristics::Srgb,
        matrix_coefficients: MatrixCoefficients::Identity,
        full_range: true,
    });
    profile.cicp = None;
    if curve.is_some() {
        (profile.red_trc, profile.green_trc, profile.blue_trc) = (curve.clone(), curve.clone(), curve);
    }
    Some(profile)
}

/// Takes grey and RGB to be sRGB already, and inks to be ideal. The result is grey, RGB or RGBA.
pub(super) fn without_profile(raster: Raster) -> Raster {
    match raster.layout {
        Layout::GreyAlpha => raster.map(Layout::Rgba, |[grey, alpha]| [grey, grey, grey, alpha]),
        Layout::Cmyk => raster.map(Layout::Rgb, |[cyan, magenta, yellow, black]| {
            [cyan, magenta, yellow].map(|ink| (u16::from(!ink) * u16::from(!black) / 255) as u8)
        }),
        _ => raster,
    }
}

pub(super) struct Conversion {
    transform: Arc<Transform8BitExecutor>,
    target: Layout,
}

impl Conversion {
    /// `None` if the profile changes nothing or does not fit the pixels.
    pub fn new(layout: Layout, profile: &ColorProfile) -> Option<Self> {
        let from = match (layout, profile.color_space) {
            (Layout::Grey, DataColorSpace::Gray) => moxcms::Layout::Gray,
            (Layout::GreyAlpha, DataColorSpace::Gray) => moxcms::Layout::GrayAlpha,
            (Layout::Rgb, DataColorSpace::Rgb) => moxcms::Layout::Rgb,
            (Layout::Rgba, DataColorSpace::Rgb) | (Layout::Cmyk, DataColorSpace::Cmyk) => moxcms::Layout::Rgba,
            _ => return None,
        };
        let (target, to) =
            if layout.has_alpha() { (Layout::Rgba, moxcms::Layout::Rgba) } else { (Layout::Rgb, moxcms::Layout::Rgb) };
        let srgb = ColorProfile::new_srgb();
        let transform = profile.create_transform_8bit(from, &srgb, to, TransformOptions::default()).ok()?;
        Some(Self { transform, target }).filter(|conversion| target != layout || conversion.changes_colours())
    }

    /// Most embedded profiles are sRGB under one of its many names.
    fn changes_colours(&self) -> bool {
        let scattered = (0..256 * self.target.channels()).map(|index| (index * index * 37 / 7) as u8);
        let probe = Raster::new(Size::new(256, 1), self.target, scattered.collect());
        probe.samples.iter().zip(self.apply(&probe).samples).any(|(before, after)| before.abs_diff(after) > 2)
    }

    pub fn apply(&self, raster: &Raster) -> Raster {
        let mut converted = Raster::blank(raster.size, self.target);
        self.transform.transform(&raster.samples, &mut converted.samples).expect("both hold the same whole pixels");
        converted
    }
}

/// Brings high dynamic range down to a plain display: mid-tones stay as they are and highlights are compressed.
fn tone_mapped(nits_of: fn(f64) -> f64) -> ToneReprCurve {
    const REFERENCE_WHITE_NITS: f64 = 203.0;
    const KNEE: f64 = 0.5;
    let levels = (0..=255).map(|level| {
        let light = nits_of(f64::from(level) / 255.0) / REFERENCE_WHITE_NITS;
        let shown = if light <= KNEE { light } else { 1.0 - (1.0 - KNEE).powi(2) / (light + 1.0 - 2.0 * KNEE) };
        (shown * f64::from(u16::MAX)) as u16
    });
    ToneReprCurve::Lut(levels.collect())
}

/// ITU-R BT.2100, table 4.
fn perceptual_quantizer(signal: f64) -> f64 {
    let power = signal.powf(1.0 / 78.84375);
    10_000.0 * ((power - 0.8359375).max(0.0) / (18.8515625 - 18.6875 * power)).powf(1.0 / 0.1593017578125)
}

/// ITU-R BT.2100, table 5, on a display of 1,000 nits.
fn hybrid_log_gamma(signal: f64) -> f64 {
    let scene = if signal <= 0.5 {
        signal * signal / 3.0
    } else {
        (((signal - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12.0
    };
    1_000.0 * scene.powf(1.2)
}
