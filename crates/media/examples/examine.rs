//! Examines each file named on standard input, and prints a line of JSON about it.
//!
//! `examine DIRECTORY` leaves the latest file's previews there, named `1024` and `256`. HEIC and AVIF need `CODECS_HOME`.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use stowage_media::{Examiner, SNIFF_BYTES, sniff};

fn main() -> Result<(), Box<dyn Error>> {
    let directory = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: examine DIRECTORY")?);
    let codecs_home = PathBuf::from(std::env::var_os("CODECS_HOME").unwrap_or_default());
    for path in io::stdin().lines() {
        let mut file = File::open(path?)?;
        let mut head = Vec::new();
        file.by_ref().take(SNIFF_BYTES as u64).read_to_end(&mut head)?;
        let content_type = sniff(&head);
        let (facts, previews) = match Examiner::new(content_type, &codecs_home).map(|it| it.examine(&mut file)) {
            Ok(findings) => (Some(findings.facts), findings.previews),
            Err(error) => (None, Err(error)),
        };
        for preview in previews.iter().flatten() {
            fs::write(directory.join(preview.edge.to_string()), &preview.bytes)?;
        }
        let error = previews.err().map(|error| error.to_string());
        println!("{}", serde_json::json!({ "content_type": content_type, "media": facts, "error": error }));
    }
    Ok(())
}
