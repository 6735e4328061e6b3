//! A decoder for each kind of picture. Each states the facts first, then checks the limits, then decodes.

pub(super) mod bitmap;
pub(super) mod heif;
pub(super) mod jpeg;
pub(super) mod pdf;
pub(super) mod png;
pub(super) mod svg;
pub(super) mod tiff;
pub(super) mod webp;

use stowage_protocol::Media;

use super::picture::{Orientation, Size};
use super::{Error, limits};

/// Records the size as displayed, and refuses one that is over the limits.
fn admit(stored: Size, orientation: Orientation, facts: &mut Media) -> Result<(), Error> {
    let displayed = orientation.size_of(stored);
    if displayed.area() > 0 {
        (facts.width, facts.height) = (Some(displayed.width), Some(displayed.height));
    }
    limits::check_size(stored)
}
