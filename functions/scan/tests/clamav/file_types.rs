//! No file is skipped for the way it starts.

use std::fs;
use std::process::Command;

use stowage_scan::Finding::{Clean, Unread};
use stowage_scan::{Limits, Obstacle};
use tempfile::TempDir;

use crate::Engine;
use crate::fixtures::Member::Plain;
use crate::fixtures::{eicar, padded_eicar, zip};
use crate::verdicts::infected;

const SONG: &[u8] = b"ID3\x04";
/// Like the official table, this tells ClamAV to skip songs.
const DAILY_TYPES: &str = "\
0:0:504b0304:ZIP:CL_TYPE_ANY:CL_TYPE_ZIP
0:0:494433:MP3:CL_TYPE_ANY:CL_TYPE_IGNORED
0:0:664c6143:FLAC:CL_TYPE_ANY:CL_TYPE_IGNORED
";

fn infected_after(start: &[u8]) -> Vec<u8> {
    [start, &padded_eicar(1000)].concat()
}

/// ClamAV loads the official table first, but unsigned ones as the directory lists them, by name's hash or by age.
fn directory_with_daily_types(listed_first: bool) -> TempDir {
    let directories = (0..1000).map(|attempt| {
        let directory = tempfile::tempdir().unwrap();
        let mut names = [format!("daily-{attempt}.ftm"), "stowage.ftm".to_owned()];
        names.rotate_left(attempt % 2);
        for name in names {
            fs::write(directory.path().join(name), DAILY_TYPES).unwrap();
        }
        directory
    });
    let first_name = |directory: &TempDir| fs::read_dir(directory).unwrap().next().unwrap().unwrap().file_name();
    directories.into_iter().find(|directory| (first_name(directory) != "stowage.ftm") == listed_first).unwrap()
}

#[tokio::test]
async fn songs_and_databases_are_read_alone_and_in_archives() {
    let mut engine = Engine::start(Limits::default()).await;
    let pdf_image = [&b"/RGB\nID\n"[..], &[0xff; 32]].concat();
    for start in [SONG, b"\xff\xfb\x90\0", b"OggS", b".RMF", b"\0\0\x01\xba", b"SQLite format 3\0", &pdf_image] {
        let file = infected_after(start);
        let zipped = zip(&[Plain(&file)]);
        for file in [zip(&[Plain(&zipped)]), zipped, file] {
            assert_eq!(engine.scan(&file).await, infected(), "{start:?}");
        }
        assert_eq!(engine.scan(&zip(&[Plain(start), Plain(start)])).await, Clean, "{start:?}");
    }
}

#[tokio::test]
async fn songs_are_read_although_the_sets_own_table_skips_them() {
    let mut engine = Engine::start_in(directory_with_daily_types(true), Limits::default()).await;
    assert_eq!(engine.scan(&zip(&[Plain(&infected_after(SONG))])).await, infected());
    assert_eq!(engine.scan(&zip(&[Plain(SONG)])).await, Clean);
}

#[tokio::test]
async fn a_part_that_is_skipped_all_the_same_is_unread() {
    for (listed_first, start) in [(true, &b"fLaC"[..]), (false, SONG)] {
        let mut engine = Engine::start_in(directory_with_daily_types(listed_first), Limits::default()).await;
        let file = infected_after(start);
        for file in [zip(&[Plain(b"Dear diary"), Plain(&file)]), file] {
            assert_eq!(engine.scan(&file).await, Unread(Obstacle::Unsupported("SkippedType".into())), "{start:?}");
        }
    }
}

#[tokio::test]
async fn a_tar_is_unpacked_although_its_first_name_starts_like_an_image_or_a_song() {
    let mut engine = Engine::start(Limits::default()).await;
    let directory = tempfile::tempdir().unwrap();
    for name in ["GIFs.zip", "MMS.zip", "BMW.zip", "ID3 tags.zip"] {
        fs::write(directory.path().join(name), zip(&[Plain(&eicar())])).unwrap();
        let tar = Command::new("tar").args(["-cf", "-", name]).current_dir(&directory).output().unwrap();
        assert_eq!(engine.scan(&tar.stdout).await, infected(), "{name}");
    }
}
