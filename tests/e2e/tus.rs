//! tus, by hand and with the real client.

mod client;
mod protocol;

use stowage_client::Until;
use stowage_protocol::{UploadId, UploadStatus};

use crate::{
    segments::{MESSAGE, TRANSACTION, assert_nothing_is_left, fail, held},
    support::*,
};

fn id_in(url: &str) -> UploadId {
    url.rsplit('/').next().unwrap().parse().unwrap()
}

/// Waits until the upload at a tus URL is a file, and sees that it has `bytes`.
async fn assert_filed(user: &User, url: &str, path: &str, bytes: &[u8]) -> UploadStatus {
    let status = user.wait(id_in(url), Until::Available).await.unwrap();
    assert!(user.get_bytes(path).await.unwrap() == bytes, "{path} has other bytes");
    status
}
