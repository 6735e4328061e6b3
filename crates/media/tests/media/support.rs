use std::io::Cursor;

use stowage_media::{Encoding, Error, Examiner, Findings, Preview, sniff};
use stowage_protocol::Media;
use zune_jpeg::JpegDecoder;

use crate::fixtures::{Rgb, layer::codecs_home};

/// Goes by the sniffed type, as the pipeline does.
pub fn examine(file: &[u8]) -> Findings {
    Examiner::new(sniff(file), codecs_home()).unwrap().examine(&mut Cursor::new(file))
}

pub fn facts(file: &[u8]) -> Media {
    let findings = examine(file);
    findings.previews.unwrap();
    findings.facts
}

pub fn refusal(file: &[u8]) -> Error {
    examine(file).previews.map(|previews| previews.len()).unwrap_err()
}

/// The larger, then the smaller.
pub fn previews(file: &[u8]) -> [Shown; 2] {
    let previews: [Preview; 2] = examine(file).previews.unwrap().try_into().unwrap();
    assert_eq!(previews.each_ref().map(|preview| preview.edge), [1024, 256]);
    previews.map(Shown::from)
}

pub fn preview(file: &[u8]) -> Shown {
    let [larger, _] = previews(file);
    larger
}

pub struct Shown {
    pub size: (u32, u32),
    pub encoding: Encoding,
    pub bytes: Vec<u8>,
    pub samples: Vec<u8>,
}

impl From<Preview> for Shown {
    fn from(Preview { encoding, bytes, .. }: Preview) -> Self {
        assert_eq!(sniff(&bytes), encoding.content_type());
        let (size, samples) = match encoding {
            Encoding::Jpeg => {
                let mut decoder = JpegDecoder::new(Cursor::new(&bytes));
                let samples = decoder.decode().unwrap();
                (decoder.info().map(|info| (info.width.into(), info.height.into())).unwrap(), samples)
            }
            Encoding::Webp => {
                let mut decoder = image_webp::WebPDecoder::new(Cursor::new(&bytes)).unwrap();
                let mut samples = vec![0; decoder.output_buffer_size().unwrap()];
                decoder.read_image(&mut samples).unwrap();
                (decoder.dimensions(), samples)
            }
        };
        Self { size, encoding, bytes, samples }
    }
}

impl Shown {
    pub fn pixel(&self, x: u32, y: u32) -> &[u8] {
        let channels = self.samples.len() / (self.size.0 * self.size.1) as usize;
        &self.samples[(y * self.size.0 + x) as usize * channels..][..channels]
    }

    /// Checks the middle of each quarter, in reading order.
    #[track_caller]
    pub fn assert_quarters(&self, expected: [Rgb; 4]) {
        for (quarter, colour) in (0..).zip(expected) {
            let (x, y) = (self.size.0 * (1 + quarter % 2 * 2) / 4, self.size.1 * (1 + quarter / 2 * 2) / 4);
            assert_close(&self.pixel(x, y)[..3], &colour);
        }
    }
}

#[track_caller]
pub fn assert_close(actual: &[u8], expected: &[u8]) {
    let is_close = actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| a.abs_diff(*b) <= 8);
    assert!(is_close, "{actual:?} is not close to {expected:?}");
}
