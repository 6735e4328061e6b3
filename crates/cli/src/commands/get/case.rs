//! Names that differ only in case, which Stowage keeps apart and the usual disks of macOS and Windows do not.

use std::{collections::HashSet, io};

use cap_std::fs::Dir;
use stowage_protocol::Name;

pub const CLASH: &str = "another name in its remote or local folder differs only in case, which this disk ignores";

/// Those of `names` that would overwrite another of them in `dir`, or something that is there under another name.
pub fn clashing(dir: &Dir, names: impl IntoIterator<Item = Name>) -> io::Result<HashSet<String>> {
    let mut present = HashSet::new();
    for entry in dir.entries()? {
        let name = entry?.file_name().to_str().and_then(|name| name.parse::<Name>().ok());
        present.extend(name.map(|name| name.normalized()));
    }
    let displaced = displaced(names, &present);
    Ok(if displaced.is_empty() || ignores_case(dir)? { displaced } else { HashSet::new() })
}

/// The same for one name. It lists the folder only if something there answers to the name.
pub fn clashes(dir: &Dir, name: Name) -> io::Result<bool> {
    Ok(dir.symlink_metadata(name.as_str()).is_ok() && !clashing(dir, [name])?.is_empty())
}

/// A place belongs to the name that is there already, or else to the first that asks for it.
fn displaced(names: impl IntoIterator<Item = Name>, present: &HashSet<String>) -> HashSet<String> {
    // Both ways, since some letters have two small forms or two capital ones.
    let place = |name: &String| name.to_lowercase().to_uppercase();
    let mut taken: HashSet<_> = present.iter().map(place).collect();
    let mut has_place = |name: String| present.contains(&name) || taken.insert(place(&name));
    names.into_iter().filter(|name| !has_place(name.normalized())).map(|name| name.to_string()).collect()
}

/// Only trying tells, since it can differ from one folder to the next.
fn ignores_case(dir: &Dir) -> io::Result<bool> {
    let probe = format!(".stowage-{:x}.case", rand::random::<u64>());
    dir.create(&probe)?;
    let is_found = dir.try_exists(probe.to_uppercase());
    dir.remove_file(&probe)?;
    is_found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left_out(names: &[&str], present: &[&str]) -> Vec<String> {
        let present = present.iter().map(ToString::to_string).collect();
        let mut left_out = Vec::from_iter(displaced(names.iter().map(|name| name.parse().unwrap()), &present));
        left_out.sort();
        left_out
    }

    #[test]
    fn of_names_that_differ_only_in_case_the_first_is_kept() {
        let names = ["README", "Readme", "readme", "other", "\u{c9}", "e\u{301}", "e", "οδοσ", "οδος"];
        assert_eq!(left_out(&names, &[]), ["Readme", "e\u{301}", "readme", "οδος"]);
    }

    #[test]
    fn a_name_that_is_on_the_disk_keeps_its_place() {
        assert_eq!(left_out(&["README", "readme"], &["readme"]), ["README"]);
        assert_eq!(left_out(&["e\u{301}", "\u{c9}"], &["\u{e9}"]), ["\u{c9}"]);
    }

    #[test]
    fn a_name_that_is_only_on_the_disk_keeps_its_place_too() {
        assert_eq!(left_out(&["readme", "other"], &["README"]), ["readme"]);
    }
}
