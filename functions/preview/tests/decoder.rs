//! The real `preview` binary, as the function's child.

#[allow(dead_code)]
#[path = "../../../crates/media/tests/media/fixtures/iso.rs"]
mod iso;
#[path = "../../../crates/media/tests/media/fixtures/layer.rs"]
mod layer;

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{assert_matches, env, fs, future};

use bytes::Bytes;
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use stowage_preview::decoder::{Decoder, Ending, Examined, confine};
use stowage_store::Error;

/// What `provided.al2023` has of the C and unwinding libraries.
const LAMBDA_LIBRARIES: [&str; 6] =
    ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libgcc_s.so.1", "libm.so.6", "libpthread.so.0"];

fn decoder() -> Decoder {
    let program = env!("CARGO_BIN_EXE_preview").into();
    Decoder { program, codecs_home: layer::codecs_home().into(), time_limit: Duration::from_secs(60) }
}

/// Calls `on_read` with the child while that waits for bytes.
async fn examine(decoder: &Decoder, file: &[u8], on_read: impl Fn(&Child)) -> Examined {
    let read = |range: Range<u64>| {
        on_read(&Child::of_this_thread());
        future::ready(Ok(Bytes::copy_from_slice(&file[range.start as usize..range.end as usize])))
    };
    decoder.examine(stowage_media::sniff(file), file.len() as u64, read).await.unwrap()
}

struct Child(Pid);

impl Child {
    /// The latest: an earlier one may not have been reaped yet.
    fn of_this_thread() -> Self {
        let children = fs::read_to_string("/proc/thread-self/children").unwrap();
        Self(Pid::from_raw(children.split_whitespace().last().unwrap().parse().unwrap()).unwrap())
    }

    fn proc(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.0.as_raw_nonzero())).unwrap()
    }
}

fn heic() -> Vec<u8> {
    iso::Heif::default().encode(&iso::HEVC)
}

#[track_caller]
fn assert_failed(examined: Examined, cause: &str) {
    assert_matches!(&examined.ending, Ending::Failed(reason) if reason.contains(cause));
}

#[track_caller]
fn assert_previewed(examined: Examined) {
    assert_matches!(&examined.ending, Ending::Done(previews) if previews.len() == 2);
}

#[tokio::test]
async fn the_child_has_no_environment_and_is_confined_before_it_gets_a_byte() {
    let inspect = |child: &Child| {
        assert_eq!(child.proc("environ"), "");
        let limits = child.proc("limits").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(limits.contains("open files 0 0") && !limits.contains("address space unlimited"), "{limits}");
        assert!(limits.contains("processes 0 0"), "{limits}");
        assert!(child.proc("status").contains("CapPrm:\t0000000000000000"));
    };
    assert_previewed(examine(&decoder(), &heic(), inspect).await);
}

#[test]
fn a_confined_process_can_neither_read_its_parent_s_environment_nor_connect_nor_fork_nor_free_itself() {
    const NAME: &str =
        "a_confined_process_can_neither_read_its_parent_s_environment_nor_connect_nor_fork_nor_free_itself";
    // Confinement is for good, so the test runs itself again in a process of its own.
    let Ok(address) = env::var("PARENT_ADDRESS") else {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut again = Command::new(env::current_exe().unwrap());
        let output = again.arg(NAME).env("PARENT_ADDRESS", server.local_addr().unwrap().to_string()).output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    };
    let environment = format!("/proc/{}/environ", std::os::unix::process::parent_id());
    // The kernel counts threads and processes alike, and a thread needs no descriptor that could be what is refused.
    let forks = || std::thread::Builder::new().spawn(|| ()).is_ok();
    let abilities = || [fs::read(&environment).is_ok(), std::net::TcpStream::connect(&address).is_ok(), forks()];
    assert_eq!(abilities(), [true; 3]);
    confine().unwrap();
    assert!(setrlimit(Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).is_err());
    assert_eq!(abilities(), [false; 3]);
}

#[tokio::test]
async fn a_crash_fails_that_file_alone() {
    let decoder = decoder();
    assert_failed(examine(&decoder, &heic(), |child| kill_process(child.0, Signal::ABORT).unwrap()).await, "crashed");
    assert_previewed(examine(&decoder, &heic(), |_| ()).await);
}

#[tokio::test]
async fn a_file_that_would_take_for_ever_is_cut_off() {
    let filter = "<filter id='f'><feTurbulence baseFrequency='0.5' numOctaves='20'/></filter>";
    let shapes = "<rect width='9' height='9' filter='url(#f)'/>".repeat(2000);
    let drawing = format!("<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 9 9'>{filter}{shapes}</svg>");
    let impatient = Decoder { time_limit: Duration::from_millis(300), ..decoder() };
    assert_failed(examine(&impatient, drawing.as_bytes(), |_| ()).await, "in time");
}

#[tokio::test]
async fn a_child_that_misbehaves_is_not_believed() {
    let finished = |ending: &str| format!(r#"{{"finished":{{"facts":{{}},"ending":{ending}}}}}"#);
    let huge = r#"{"encoding":"Jpeg","length":99999999999}"#;
    let messages = [
        r#"{"read":{"start":0,"end":99999}}"#.to_owned(),
        finished(&format!(r#"{{"done":[{huge},{huge}]}}"#)),
        finished(&format!(r#"{{"failed":"{}"}}"#, "a".repeat(40_000))),
    ];
    for message in messages {
        let directory = tempfile::tempdir().unwrap();
        let program = directory.path().join("impostor");
        // Another process writes it, or a test that forks meanwhile would hold it open and make it busy.
        let mut install =
            Command::new("install").arg("/dev/stdin").arg(&program).stdin(Stdio::piped()).spawn().unwrap();
        write!(install.stdin.take().unwrap(), "#!/bin/sh\necho '{message}'").unwrap();
        assert!(install.wait().unwrap().success());
        assert_failed(examine(&Decoder { program, ..decoder() }, &heic(), |_| ()).await, "invalid");
    }
}

#[tokio::test]
async fn faults_of_storage_and_of_the_deployment_are_not_blamed_on_the_file() {
    let outcome = decoder().examine("image/png", 100, |_| future::ready(Err(Error::Contended))).await;
    assert_matches!(outcome, Err(Error::Contended));
    let without_layer = Decoder { codecs_home: PathBuf::from("/nowhere"), ..decoder() };
    assert_matches!(examine(&without_layer, &heic(), |_| ()).await.ending, Ending::Unavailable(_));
}

/// Examines `start`, then `gap` zeroes, then `end`, and counts the bytes that are asked for.
async fn examine_sparse(start: &[u8], gap: u64, end: &[u8]) -> (Examined, u64) {
    let (end_at, asked) = (start.len() as u64 + gap, Cell::new(0));
    let byte =
        |at: u64| start.get(at as usize).or_else(|| end.get(at.checked_sub(end_at)? as usize)).map_or(0, |it| *it);
    let read = |range: Range<u64>| {
        asked.update(|asked| asked + range.end - range.start);
        future::ready(Ok(range.map(byte).collect()))
    };
    let examined = decoder().examine(stowage_media::sniff(start), end_at + end.len() as u64, read).await.unwrap();
    (examined, asked.get())
}

#[tokio::test]
async fn of_a_huge_video_or_song_less_than_a_mebibyte_is_read() {
    let (video, asked) = examine_sparse(&iso::movie_start(50 << 30), 50 << 30, &iso::movie_box(b"vide", &[])).await;
    assert_eq!(video.facts.duration_s, Some(12.5));
    assert!(asked < 1 << 20, "{asked}");

    // Two channels of 16 bits at 48 kHz.
    let format = b"fmt \x10\0\0\0\x01\0\x02\0\x80\xbb\0\0\0\xee\x02\0\x04\0\x10\0";
    let length = 3600 * 192_000_u32;
    let start = [&b"RIFF"[..], &(length + 36).to_le_bytes(), b"WAVE", format, b"data", &length.to_le_bytes()].concat();
    let (song, asked) = examine_sparse(&start, length.into(), &[]).await;
    assert_eq!(song.facts.duration_s, Some(3600.0));
    assert!(asked < 1 << 20, "{asked}");
}

#[tokio::test]
async fn a_picture_over_the_byte_limit_is_skipped_unread() {
    let (examined, asked) = examine_sparse(b"\xff\xd8\xff\xe0", stowage_media::limits::MAX_BYTES, &[]).await;
    assert_matches!(&examined.ending, Ending::Skipped(reason) if reason.contains("too large"));
    assert_eq!(asked, 0);
}

#[tokio::test]
async fn the_decoder_uses_no_library_but_the_layer_s_and_lambda_s_and_no_glibc_after_2_34() {
    let maps = RefCell::new(String::new());
    assert_previewed(examine(&decoder(), &heic(), |child| *maps.borrow_mut() = child.proc("maps")).await);
    let maps = maps.into_inner();
    let mut files: Vec<&Path> = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..]))).collect();
    files.dedup();
    let home = layer::codecs_home().canonicalize().unwrap();
    let (shipped, borrowed): (Vec<&Path>, Vec<&Path>) =
        files.iter().partition(|file| file.starts_with(&home) || file.ends_with("preview"));
    assert_eq!(shipped.len(), 1 + fs::read_dir(home.join("lib")).unwrap().count());
    assert!(borrowed.iter().all(|file| LAMBDA_LIBRARIES.iter().any(|name| file.ends_with(name))), "{borrowed:?}");

    for file in shipped {
        let versions = Command::new("readelf").arg("--version-info").arg(file).output().unwrap().stdout;
        let versions = String::from_utf8(versions).unwrap();
        let minors = versions.split("GLIBC_2.").skip(1).map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next());
        let newest: Option<u32> = minors.map(|minor| minor.unwrap().parse().unwrap()).max();
        assert!(newest.is_some_and(|minor| minor <= 34), "{file:?} needs glibc 2.{newest:?}");
    }
}
