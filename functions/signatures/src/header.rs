//! What ClamAV's databases say about themselves, in their first 512 bytes.

use std::{fs, io, io::Read, path::Path};

use jiff::Timestamp;

const HEADER_BYTES: u64 = 512;
/// Signed, patched from a signed one, and unsigned.
const EXTENSIONS: [&str; 3] = ["cvd", "cld", "cud"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Header {
    /// Such as `daily`.
    pub name: String,
    pub file_name: String,
    pub version: u32,
    pub built_at: Timestamp,
}

/// The headers of the databases in a directory, in order of name.
pub(crate) fn read_all(directory: &Path) -> io::Result<Vec<Header>> {
    let mut headers = Vec::new();
    for entry in fs::read_dir(directory)? {
        let file_name = entry?.file_name().to_string_lossy().into_owned();
        let Some((name, _)) = file_name.rsplit_once('.').filter(|(_, end)| EXTENSIONS.contains(end)) else { continue };
        let mut start = Vec::new();
        fs::File::open(directory.join(&file_name))?.take(HEADER_BYTES).read_to_end(&mut start)?;
        let (version, built_at) = parse(&String::from_utf8_lossy(&start))
            .ok_or_else(|| io::Error::other(format!("{file_name} does not state its version and build time")))?;
        headers.push(Header { name: name.to_owned(), file_name, version, built_at });
    }
    headers.sort();
    Ok(headers)
}

fn parse(header: &str) -> Option<(u32, Timestamp)> {
    match header.trim_end().split(':').collect::<Vec<_>>()[..] {
        ["ClamAV-VDB", _date, version, _count, _level, _md5, _signature, _builder, seconds, ..] => {
            Some((version.parse().ok()?, Timestamp::from_second(seconds.parse().ok()?).ok()?))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_gives_its_version_and_build_time_or_nothing() {
        let header = format!("{:512}", "ClamAV-VDB:01 Jan 2027 04-00 -0400:27500:2000000:90:X:X:builder:1798790400");
        assert_eq!(parse(&header), Some((27500, "2027-01-01T08:00:00Z".parse().unwrap())));
        assert_eq!(parse("ClamAV-VDB:01 Jan 2027 04-00 -0400:27500:2000000:90:X:X:builder"), None);
        assert_eq!(parse("<html>Too many requests</html>"), None);
    }
}
