//! Corrects how ClamAV tells one type of file from another, so that it skips none for the way it starts.
//!
//! The rule that is loaded last wins, and the official `daily` database is loaded before any file of ours.

use std::{fs, io, path::Path};

const FILE_NAME: &str = "stowage.ftm";
/// Only ClamAV's makers can sign these, and they hold a full table of types.
const OFFICIAL_TABLES: [&str; 2] = ["daily.cvd", "daily.cld"];
/// Rules that start so compare fixed bytes at a fixed place. No other kind can be overruled.
const FIXED_RULE: &str = "0:";
/// The type of MP3, Ogg, MPEG, SQLite and a few rarer files, of which ClamAV reads only the first bytes.
const IGNORED: &str = ":CL_TYPE_IGNORED";
const PLAIN_DATA: &str = ":CL_TYPE_BINARY_DATA";

/// A tar file starts with its first member's name. ClamAV would take `GIFs/` or `MMS/` for an image and unpack nothing.
const STRICTER_IMAGES: &str = "\
0:0:474946:Not GIF:CL_TYPE_ANY:CL_TYPE_BINARY_DATA
0:0:47494638:GIF:CL_TYPE_ANY:CL_TYPE_GIF
0:0:4d4d:Not TIFF:CL_TYPE_ANY:CL_TYPE_BINARY_DATA
0:0:4d4d00:TIFF:CL_TYPE_ANY:CL_TYPE_TIFF
";

pub(crate) fn add_rules(home: &Path, databases: &Path) -> io::Result<()> {
    let is_official = OFFICIAL_TABLES.iter().any(|name| databases.join(name).exists());
    fs::write(databases.join(FILE_NAME), rules(&built_in_rules(home)?, is_official))
}

/// Any rule of ours turns the built-in table off, so beside a set that may bring none they must repeat it.
fn rules(built_in: &[String], set_has_table: bool) -> String {
    let (ignoring, others): (Vec<_>, Vec<_>) = built_in.iter().partition(|rule| rule.contains(IGNORED));
    let repeated = others.into_iter().filter(|_| !set_has_table);
    let overruled = ignoring.into_iter().filter(|rule| rule.starts_with(FIXED_RULE));
    overruled.chain(repeated).map(|rule| rule.replace(IGNORED, PLAIN_DATA) + "\n").collect::<String>() + STRICTER_IMAGES
}

/// ClamAV has no command that prints its table, but its library holds each rule as a string, in order.
fn built_in_rules(home: &Path) -> io::Result<Vec<String>> {
    let mut rules = Vec::new();
    for entry in fs::read_dir(home.join("lib"))? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("libclamav.so") {
            let library = fs::read(entry.path())?;
            let strings = library.split(|&byte| byte == 0).filter(|bytes| matches!(bytes, [b'0'..=b'9', b':', ..]));
            let strings = strings.filter_map(|bytes| str::from_utf8(bytes).ok());
            rules.extend(strings.filter(|text| text.contains(":CL_TYPE_")).map(str::to_owned));
        }
    }
    if rules.is_empty() {
        return Err(io::Error::other("ClamAV's library holds no table of file types"));
    }
    Ok(rules)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beside_the_official_table_only_corrections_are_added() {
        let built_in = ["0:0:494433:MP3:CL_TYPE_ANY:CL_TYPE_IGNORED", "1:*:504b0304:SFX:CL_TYPE_ANY:CL_TYPE_ZIPSFX"];
        let rules = rules(&built_in.map(String::from), true);
        assert_eq!(rules.strip_suffix(STRICTER_IMAGES), Some("0:0:494433:MP3:CL_TYPE_ANY:CL_TYPE_BINARY_DATA\n"));
    }
}
