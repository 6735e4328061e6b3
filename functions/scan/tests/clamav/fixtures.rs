//! The layer, the test signatures and files to scan. The end-to-end suite shares them.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use jiff::Timestamp;
use zip::ZipWriter;
use zip::unstable::write::FileOptionsExt;
use zip::write::SimpleFileOptions;

pub const EICAR_NAME: &str = "Stowage.Test.EICAR";
pub const MIB: usize = 1 << 20;

/// `$CLAMAV_HOME`, or else a layer that is built on first use.
pub static CLAMAV_HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("CLAMAV_HOME").map(PathBuf::from).unwrap_or_else(|| {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let recipe =
            ["build.sh", "launch.sh"].map(|name| fs::read(in_repository("infra/layers/clamav").join(name)).unwrap());
        let home = cache.join(format!("clamav-{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(recipe)));
        if !home.exists() {
            let fresh = tempfile::tempdir_in(cache).unwrap();
            run(Command::new(in_repository("infra/layers/clamav/build.sh")).arg(fresh.path()));
            // Another test process may have won the race.
            assert!(fs::rename(fresh.path(), &home).is_ok() || home.exists());
        }
        home
    })
});

/// Writes `stowage-test.cud` into the directory.
pub fn build_test_signatures(directory: &Path, built_at: Timestamp) {
    run(Command::new("python3")
        .arg(in_repository("localstack/signatures/build.py"))
        .arg(directory)
        .arg(format!("--built-at={}", built_at.as_second())));
}

/// Joined at run time, so that no virus scanner quarantines this file or the test program.
pub fn eicar() -> Vec<u8> {
    let backwards = r"*H+H$!ELIF-TSET-SURIVITNA-DRADNATS-RACIE$}7)CC7)^P(45XZP\4[PA@%P!O5X";
    std::hint::black_box(backwards).bytes().rev().collect()
}

/// The test string at the end of enough zeros to make `size` bytes.
pub fn padded_eicar(size: usize) -> Vec<u8> {
    [vec![0; size - eicar().len()], eicar()].concat()
}

pub enum Member<'a> {
    Plain(&'a [u8]),
    Encrypted(&'a [u8]),
}

pub fn zip(members: &[Member]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (number, member) in members.iter().enumerate() {
        let deflated = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated);
        let (options, bytes) = match member {
            Member::Plain(bytes) => (deflated, bytes),
            Member::Encrypted(bytes) => (deflated.with_deprecated_encryption(b"secret").unwrap(), bytes),
        };
        archive.start_file(format!("member-{number}"), options).unwrap();
        // In a deflate block of its own a short text is stored as it is, and would match without unpacking.
        archive.write_all(&[bytes, &[b' '; 40][..]].concat()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn in_repository(path: &str) -> PathBuf {
    let mut candidates = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|directory| directory.join(path));
    candidates.find(|candidate| candidate.exists()).unwrap()
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
