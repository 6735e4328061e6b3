//! Values as people read them.

use std::fmt::{Display, Write};

use bytesize::ByteSize;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

/// Whether a character would steer the terminal, or reorder the text around it.
fn is_invisible_command(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells such characters out, in the way that JSON does, so that compact JSON keeps its meaning.
pub fn plain(text: impl Display) -> String {
    let mut plain = String::new();
    for character in text.to_string().chars() {
        match is_invisible_command(character) {
            true => _ = write!(plain, "\\u{:04x}", u32::from(character)),
            false => plain.push(character),
        }
    }
    plain
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// In the local time zone.
pub fn time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// The API's own word for a state or a kind.
pub fn word(value: impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        serde_json::Value::String(word) => word,
        serde_json::Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_to_the_terminal_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(plain("a\u{202e}gpj.exe\x1b[2J\u{9b}\n"), r"a\u202egpj.exe\u001b[2J\u009b\u000a");
        let ordinary = "größe 報告 שלום 👩\u{200d}🚀";
        assert_eq!(plain(ordinary), ordinary);
    }

    #[test]
    fn json_means_the_same_once_it_is_plain() {
        let name = "a\\\u{202e}\u{7f}\n\"";
        assert_eq!(serde_json::from_str::<String>(&plain(serde_json::json!(name))).unwrap(), name);
    }
}
