//! Quota, and the deployer's limits on size and type.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use stowage_client::Until;
use stowage_protocol::{Code, NewUpload, Stage, StageState, Usage};
use stowage_runtime::queue::{Delivery, Handler};
use stowage_store::Staged;

use crate::support::*;

#[tokio::test]
async fn the_quota_is_exact_when_uploads_race_for_it() {
    let stack = Stack::connect().await;
    let user = stack.user();
    stack.store.set_quota(&user.owner, Some(350)).await.unwrap();
    let started = join_all((0..6).map(async |number| user.start(&format!("/{number}"), 100).await)).await;
    let ended = join_all(started.iter().map(async |started| {
        put_parts(&started.parts, &unique_bytes(100)).await;
        user.wait(started.upload.id, Until::Available).await
    }));
    let refusals: Vec<_> = ended.await.into_iter().filter(Result::is_err).map(refusal).collect();
    assert_eq!(refusals, [Code::QuotaExceeded; 3]);
    assert_eq!(user.get_usage().await.unwrap(), Usage { used: 300, reserved: 0, quota: 350 });
    assert_eq!(refusal(user.create_upload(&NewUpload { size: 51, ..upload_to("/over") }).await), Code::QuotaExceeded);
    user.add("/fits", [0; 50]).await;
}

#[tokio::test]
async fn large_uploads_cannot_set_aside_more_than_the_quota() {
    let stack = Stack::connect().await;
    let user = stack.user();
    stack.store.set_quota(&user.owner, Some(50 * MIB as u64)).await.unwrap();
    let request = NewUpload { size: 20 * MIB as u64, ..upload_to("/large") };
    let created = join_all((0..5).map(|_| user.create_upload(&request))).await;
    let refusals: Vec<_> = created.into_iter().filter(Result::is_err).map(refusal).collect();
    assert_eq!(refusals, [Code::QuotaExceeded; 3]);
    assert_eq!(user.get_usage().await.unwrap().reserved, 40 * MIB as u64);

    let file = user.add("/small", vec![0; 6 * MIB]).await;
    assert_eq!(refusal(user.copy_file(file.id, &to("/copy")).await), Code::QuotaExceeded);
}

#[tokio::test]
async fn allowed_types_are_judged_on_the_bytes() {
    let stack = Stack::connect().await;
    let jpeg_only = stack.store.with_settings(|settings| settings.allowed_content_types = vec!["image/jpeg".into()]);
    let user = stack.user();
    // Keeps the deployed function, which allows every type, away from this owner.
    let rule = json!({"service": "dynamodb", "function": "commit", "containing": user.owner, "status": 400, "code": "AccessDeniedException"});
    let commit = async |path: &str, bytes: &[u8]| {
        let fault = Fault::add(rule.clone()).await;
        let id = user.send(&upload_to(path), bytes).await;
        user.status_when(id, "it is hashed", |status| status.stages[&Stage::Checksum].state == StageState::Success)
            .await;
        let job = user.record(&stack, id).await.subject().job(Stage::Commit);
        stowage_commit::Commit
            .handle(&jpeg_only, Delivery::of(&job, jpeg_only.now() + Duration::from_mins(1)))
            .await
            .unwrap();
        fault.remove().await;
        user.wait(id, Until::Available).await
    };
    let problem = commit("/x.jpg", b"GIF89a\x01\0\x01\0\0\0\0;").await.unwrap_err().problem().cloned().unwrap();
    assert!(problem.code == Code::TypeNotAllowed && problem.detail.contains("image/gif"), "{problem:?}");
    commit("/x.gif", b"\xff\xd8\xff\xe0\0\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0\xff\xd9").await.unwrap();
}
