//! Text, and the kinds of text that announce themselves.

use std::borrow::Cow;

pub(super) fn sniff(head: &[u8]) -> Option<&'static str> {
    // Good enough to see the ASCII in text of any encoding.
    let text = utf16(head).map_or_else(|| String::from_utf8_lossy(head), Cow::from);
    if text.bytes().any(|byte| matches!(byte, 0..=6 | 0x0e..=0x19 | 0x1c..=0x1f)) {
        return None;
    }
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let openings = [
        ("%PDF-", "application/pdf"),
        ("%!PS", "application/postscript"),
        ("{\\rtf", "application/rtf"),
        ("BEGIN:VCARD", "text/vcard"),
        ("BEGIN:VCALENDAR", "text/calendar"),
    ];
    let announced = openings.iter().find(|(opening, _)| text.starts_with(opening)).map(|(_, kind)| *kind);
    announced.or_else(|| markup(text)).or_else(|| json(text)).or(Some("text/plain"))
}

/// The text, if a byte order mark says that it is UTF-16.
pub(crate) fn utf16(bytes: &[u8]) -> Option<String> {
    let unit = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return None,
    };
    Some(String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()))
}

fn markup(text: &str) -> Option<&'static str> {
    let starts_with = |opening: &str| text.get(..opening.len()).is_some_and(|it| it.eq_ignore_ascii_case(opening));
    match root_element(text).map(str::to_ascii_lowercase).as_deref() {
        _ if starts_with("<!doctype html") => Some("text/html"),
        Some("svg") => Some("image/svg+xml"),
        Some("html" | "head" | "body" | "script" | "iframe") => Some("text/html"),
        _ => starts_with("<?xml").then_some("application/xml"),
    }
}

/// The first element's name without its prefix, past any declarations and comments.
fn root_element(mut text: &str) -> Option<&str> {
    loop {
        let tag = text.trim_start().strip_prefix('<')?;
        let closing = match tag.as_bytes() {
            [b'!', b'-', b'-', ..] => "-->",
            [b'!', ..] if tag.split('>').next()?.contains('[') => "]",
            [b'!' | b'?', ..] => ">",
            _ => return tag.split(|it: char| it.is_whitespace() || it == '>' || it == '/').next()?.rsplit(':').next(),
        };
        text = tag.split_once(closing)?.1.trim_start().trim_start_matches('>');
    }
}

fn json(text: &str) -> Option<&'static str> {
    let members = text.trim_start_matches(|it: char| it == '[' || it.is_whitespace()).strip_prefix('{')?;
    members.trim_start().starts_with('"').then_some("application/json")
}
