//! The layer brings its own loader and libc, so the glibc of the machine that runs it does not matter.

use std::{assert_matches, fs};

use stowage_scan::{Clamd, ClamdError, Finding, Limits};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::Engine;
use crate::fixtures::{CLAMAV_HOME, Member, eicar, zip};

fn assert_runs_on_the_layer_alone(process_id: u32) {
    let home = CLAMAV_HOME.canonicalize().unwrap();
    let maps = fs::read_to_string(format!("/proc/{process_id}/maps")).unwrap();
    let files: Vec<_> = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..])).collect();
    for needed in ["ld-linux-x86-64.so.2", "libc.so.6", "libclamav.so"] {
        assert!(files.iter().any(|file| file.contains(needed)), "{needed} is not in {files:?}");
    }
    // glibc tries the name-service plug-ins that the machine's nsswitch.conf lists, and does without any it cannot load.
    let is_foreign = |file: &&str| !file.starts_with(home.to_str().unwrap()) && !file.contains("/libnss_");
    let foreign: Vec<_> = files.into_iter().filter(is_foreign).collect();
    assert!(foreign.is_empty(), "{foreign:?}");
}

#[tokio::test]
async fn clamd_uses_no_library_of_this_machine() {
    let mut engine = Engine::start(Limits::default()).await;
    assert_matches!(engine.scan(&zip(&[Member::Plain(&eicar())])).await, Finding::Infected(_));
    assert_runs_on_the_layer_alone(engine.clamd.process_id().unwrap());
}

#[tokio::test]
async fn freshclam_uses_no_library_of_this_machine() {
    let mirror = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let directory = tempfile::tempdir().unwrap();
    let config = directory.path().join("freshclam.conf");
    let (address, databases) = (mirror.local_addr().unwrap(), directory.path().display());
    fs::write(&config, format!("PrivateMirror http://{address}\nDatabaseDirectory {databases}\nDatabaseOwner root\n"))
        .unwrap();
    let mut freshclam = Command::new(CLAMAV_HOME.join("bin/freshclam"))
        .args(["--quiet", "--no-dns", "--config-file", config.to_str().unwrap()])
        .env_clear()
        .kill_on_drop(true)
        .spawn()
        .unwrap();

    let _request = tokio::select! {
        request = mirror.accept() => request.unwrap(),
        status = freshclam.wait() => panic!("freshclam ended before it asked the mirror: {status:?}"),
    };
    assert_runs_on_the_layer_alone(freshclam.id().unwrap());
}

#[test]
fn every_package_in_the_layer_has_its_licence() {
    let packages = fs::read_to_string(CLAMAV_HOME.join("licenses/PACKAGES")).unwrap();
    assert!(packages.contains("clamav-daemon ") && packages.contains("libc6 "));
    for (package, _version) in packages.lines().map(|line| line.split_once(' ').unwrap()) {
        assert!(CLAMAV_HOME.join(format!("licenses/{package}.txt")).metadata().unwrap().len() > 0);
    }
}

#[tokio::test]
async fn clamd_inherits_no_variables() {
    let engine = Engine::start(Limits::default()).await;
    let environment = fs::read_to_string(format!("/proc/{}/environ", engine.clamd.process_id().unwrap())).unwrap();
    assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
    assert!(!environment.contains("CARGO_MANIFEST_DIR") && !environment.contains("AWS_"), "{environment}");
}

#[tokio::test]
async fn damaged_signatures_stop_clamd_with_the_reason() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("daily.cvd"), "not a database").unwrap();
    let started = Clamd::start(&CLAMAV_HOME, directory.path(), directory.path(), Limits::default()).await;
    assert_matches!(started.err(), Some(ClamdError::Start(log)) if log.contains("daily.cvd"));
}
