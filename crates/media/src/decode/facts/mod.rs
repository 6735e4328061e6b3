//! What files state about themselves.

pub(super) mod audio;
mod id3;
pub(super) mod matroska;
pub(super) mod movie;
pub(super) mod photo;

use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Timestamp};
use stowage_protocol::{Gps, Media};

/// Keeps a file's facts small enough for its record, whatever its tags hold.
const MAX_TEXT_BYTES: usize = 500;

/// One line without padding, or `None` if that leaves nothing.
fn tidy(text: &str) -> Option<String> {
    let text = text.split('\0').next()?.trim_start_matches('\u{feff}');
    let line = text[..text.floor_char_boundary(MAX_TEXT_BYTES)].replace(char::is_control, " ");
    Some(line.trim().to_owned()).filter(|line| !line.is_empty())
}

fn tidy_bytes(text: &[u8]) -> Option<String> {
    tidy(&String::from_utf8_lossy(text))
}

/// Devices without a fix write 0,0.
fn position(latitude: f64, longitude: f64) -> Option<Gps> {
    let is_real = latitude.abs() <= 90.0 && longitude.abs() <= 180.0 && (latitude, longitude) != (0.0, 0.0);
    is_real.then_some(Gps { latitude, longitude })
}

fn seconds(duration: f64) -> Option<f64> {
    (duration.is_finite() && duration > 0.0).then(|| (duration * 1000.0).round() / 1000.0)
}

/// A time on the local clock. It is never moved to another zone, so a photo stays on the day it was taken.
struct Moment {
    local: DateTime,
    offset: Option<String>,
}

impl Moment {
    /// Reads EXIF's `2020:12:31 23:30:00` and ISO 8601's `2020-12-31T23:30:00.5+02:00`. Seconds may be left out.
    fn parse(text: &str) -> Option<Self> {
        let (date, time) = text.trim().split_at_checked(10)?;
        let time = time.get(1..)?;
        let (time, offset) = time.split_at(time.find(['+', '-', 'Z']).unwrap_or(time.len()));
        let date: Date = date.replace([':', '/', '.'], "-").parse().ok()?;
        let local = date.to_datetime(time.trim().parse().ok()?);
        (date.year() > 0).then(|| Self { local, offset: parse_offset(offset) })
    }

    /// For containers that state only an instant, as a time since their own epoch. Zero means that it was not set.
    fn utc(epoch_year: i16, seconds: i64) -> Option<Self> {
        let local =
            Date::new(epoch_year, 1, 1).ok()?.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds)).ok()?;
        let unix_epoch = jiff::tz::Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH);
        (seconds != 0 && local > unix_epoch).then(|| Self { local, offset: parse_offset("Z") })
    }

    fn record(self, facts: &mut Media) {
        facts.taken_at = Some(self.local.strftime("%Y-%m-%dT%H:%M:%S").to_string());
        facts.taken_at_offset = self.offset;
    }
}

/// Turns `Z`, `+02`, `+0200` or `+02:00` into the last form.
fn parse_offset(text: &str) -> Option<String> {
    let text = if text == "Z" { "+00".to_owned() } else { text.replace(':', "") };
    let (sign, digits) = text.split_at_checked(1).filter(|(sign, _)| matches!(*sign, "+" | "-"))?;
    let (hours, minutes) = digits.split_at_checked(2)?;
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, if minutes.is_empty() { 0 } else { minutes.parse().ok()? });
    (hours <= 14 && minutes < 60).then(|| format!("{sign}{hours:02}:{minutes:02}"))
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
