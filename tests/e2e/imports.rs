//! Imports. Every source is a server or a bucket that the test itself sets up.

mod bucket;
mod https;
mod rig;
mod server;

use stowage_protocol::{Code, NewImport, UploadId, UploadState, UploadStatus};

use crate::support::User;

fn import_of(source: &str) -> NewImport {
    let (path, source) = ("/imported".into(), source.into());
    NewImport { path, source, blake3: None, metadata: None, base_revision: None, mtime: None }
}

async fn ended(user: &User, upload: UploadId) -> UploadStatus {
    user.status_when(upload, "the import has ended", |status| status.state != UploadState::Processing).await
}

async fn assert_imported(user: &User, status: &UploadStatus, bytes: &[u8]) {
    assert_eq!((&status.error, status.size), (&None, Some(bytes.len() as u64)));
    assert!(user.get_bytes("/imported").await.unwrap() == bytes, "the bytes differ");
}

#[track_caller]
fn assert_failed(status: &UploadStatus, code: Code, words: &str) {
    let error = status.error.as_ref().expect("the import should have failed");
    assert!(error.code == code && error.detail.contains(words), "{error:?}");
}
