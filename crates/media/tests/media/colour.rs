use moxcms::ColorProfile;

use crate::fixtures::jpeg::{self, BASELINE, Jpeg};
use crate::fixtures::{Pixels, QUARTERS, Rgb};
use crate::support::{assert_close, preview};

/// Full cyan, magenta, yellow and black.
const INKS: [[u8; 4]; 4] = [[255, 0, 0, 0], [0, 255, 0, 0], [0, 0, 255, 0], [0, 0, 0, 255]];
/// How those look on paper, in CIELAB and in sRGB, by Little CMS.
const PRINTED: [([f64; 3], Rgb); 4] = [
    ([60.0, -12.0, -28.0], [87, 152, 193]),
    ([50.0, 65.0, 0.0], [212, 52, 122]),
    ([88.0, -5.0, 75.0], [241, 221, 61]),
    ([15.0, 0.0, 0.0], [37, 37, 37]),
];

fn ink_jpegs() -> [Vec<u8>; 2] {
    let inverted = Pixels::quartered(64, 64, INKS.map(|inks| inks.map(|ink| !ink)));
    [false, true].map(|is_ycck| Jpeg { is_ycck, ..BASELINE }.encode(&inverted))
}

/// An ICC version 2 profile whose table has only the corners: each ink absent or full.
fn press_profile() -> Vec<u8> {
    let corners = (0..16_u32).flat_map(|inks| {
        let [lightness, a, b] = match inks {
            0 => [100.0, 0.0, 0.0],
            8 | 4 | 2 => PRINTED[3 - inks.ilog2() as usize].0,
            _ => PRINTED[3].0,
        };
        [lightness * 652.8, (a + 128.0) * 256.0, (b + 128.0) * 256.0].map(|value| (value as u16).to_be_bytes())
    });
    let identity: Vec<u8> = (0..9).flat_map(|cell| [0, u8::from(cell % 4 == 0), 0, 0]).collect();
    let straight = [0, 0, 0xff, 0xff];
    let corners: Vec<u8> = corners.flatten().collect();
    let table = [
        &b"mft2\0\0\0\0\x04\x03\x02\0"[..],
        &identity,
        &[0, 2, 0, 2],
        &straight.repeat(4),
        &corners,
        &straight.repeat(3),
    ]
    .concat();
    let mut header = [0; 128];
    header[..4].copy_from_slice(&(144 + table.len() as u32).to_be_bytes());
    header[8..24].copy_from_slice(b"\x02\x10\0\0prtrCMYKLab ");
    header[24..30].copy_from_slice(&[7, 228, 0, 1, 0, 1]);
    header[36..40].copy_from_slice(b"acsp");
    [&header[..], b"\0\0\0\x01A2B0\0\0\0\x90", &(table.len() as u32).to_be_bytes(), &table].concat()
}

#[test]
fn inks_without_a_profile_are_taken_as_ideal() {
    let tiff = Pixels::quartered(64, 64, INKS).tiff(8, 5, &[]);
    for file in ink_jpegs().into_iter().chain([tiff]) {
        preview(&file).assert_quarters([[0, 255, 255], [255, 0, 255], [255, 255, 0], [0, 0, 0]]);
    }
}

#[test]
fn inks_with_a_profile_look_as_printed() {
    for file in ink_jpegs() {
        preview(&jpeg::with_icc(&file, &press_profile())).assert_quarters(PRINTED.map(|(_, srgb)| srgb));
    }
}

#[test]
fn display_p3_is_converted_however_the_file_names_it() {
    // The quarters' sRGB colours, in Display P3.
    let wide = [[203, 60, 51], [97, 197, 71], [40, 40, 211], [230, 230, 230]];
    let icc = ColorProfile::new_display_p3().encode().unwrap();
    let (small, large) = (Pixels::quartered(64, 64, wide), Pixels::quartered(3000, 300, wide));
    let files = [
        jpeg::with_icc(&BASELINE.encode(&small), &icc),
        jpeg::with_icc(&Jpeg { sampling: (2, 2), ..BASELINE }.encode(&large), &icc),
        small.png_with(|info| info.icc_profile = Some(icc.clone().into())),
        with_code_points(&small, 12, 13),
    ];
    files.iter().for_each(|file| preview(file).assert_quarters(QUARTERS));
}

#[test]
fn high_dynamic_range_is_neither_dark_nor_burnt_out() {
    // Black, then 37 nits (mid grey), 203 (paper white) and 1,000, under the perceptual quantizer.
    let shown =
        preview(&with_code_points(&Pixels::quartered(64, 64, [0, 105, 148, 192].map(|level| [level; 3])), 9, 16));
    shown.assert_quarters([0, 118, 225, 249].map(|level| [level; 3]));
}

#[test]
fn a_profile_that_is_damaged_or_does_not_fit_is_ignored() {
    let plain = BASELINE.encode(&Pixels::drawn(32, 32, |_, _| QUARTERS[0]));
    for icc in [vec![7; 300], press_profile()] {
        assert_close(preview(&jpeg::with_icc(&plain, &icc)).pixel(16, 16), &QUARTERS[0]);
    }
}

/// Inserts a `cICP` chunk after the header. Its checksum is left blank, since none is read.
fn with_code_points(pixels: &Pixels, primaries: u8, transfer: u8) -> Vec<u8> {
    let png = pixels.png();
    [&png[..33], b"\0\0\0\x04cICP", &[primaries, transfer, 0, 1, 0, 0, 0, 0], &png[33..]].concat()
}
