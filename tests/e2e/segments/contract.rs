//! What each request promises.

use serde_json::Value;
use stowage_protocol::{Access, Code, Publish, Scope, Segment};

use super::*;

#[tokio::test]
async fn a_write_replays_what_is_there_and_appends_the_rest() {
    let user = Stack::connect().await.user();
    fill(&user, "log", ["hello", " wor"]).await;
    assert_eq!(user.write_segment("log", 3, "lo world").await.unwrap().length, 11);
    assert_eq!(user.write_segment("log", 0, "hello w").await.unwrap().length, 11);
    assert_eq!(refusal(user.write_segment("log", 12, "!").await), Code::Gap);
    assert_eq!(refusal(user.write_segment("log", u64::MAX, "!").await), Code::Gap);
    assert_eq!(refusal(user.write_segment("log", 9, "lD and more").await), Code::BytesDiffer);
    assert_eq!(refusal(user.create_segment("log").await), Code::AlreadyExists);
    assert_eq!(user.read_segment("log", 4, 6).await.unwrap(), "o worl");
    assert_eq!(user.read_segment("log", 11, 6).await.unwrap(), "");
    assert_eq!(refusal(user.read_segment("log", 12, 1).await), Code::OutOfRange);
    assert_eq!((contents(&user, "log").await, held(&user).await), (b"hello world".into(), (11, 0)));
}

#[tokio::test]
async fn seal_unseal_and_truncate_can_be_repeated_and_offsets_do_not_shift() {
    let user = Stack::connect().await.user();
    fill_and_seal(&user, "log", ["0123", "4567"]).await;
    assert!(user.seal_segment("log").await.unwrap().sealed);
    assert_eq!(refusal(user.write_segment("log", 8, "8").await), Code::Sealed);
    for offset in [5, 5, 2] {
        user.unseal_segment("log").await.unwrap();
        let expected = Segment { name: "log".into(), start: 5, length: 8, sealed: false };
        assert_eq!(user.truncate_segment("log", offset).await.unwrap(), expected);
    }
    assert_eq!(refusal(user.truncate_segment("log", 9).await), Code::OutOfRange);
    assert_eq!(refusal(user.read_segment("log", 4, 2).await), Code::OutOfRange);
    assert_eq!(refusal(user.write_segment("log", 4, "45678").await), Code::OutOfRange);
    user.write_segment("log", 7, "78").await.unwrap();
    assert_eq!((contents(&user, "log").await, held(&user).await), (b"5678".into(), (4, 0)));
}

#[tokio::test]
async fn the_quota_counts_exactly_the_bytes_that_are_kept() {
    let stack = Stack::connect().await;
    let user = stack.user();
    stack.store.set_quota(&user.owner, Some(10)).await.unwrap();
    fill(&user, "log", ["0123456789"]).await;
    assert_eq!(refusal(user.write_segment("log", 10, "a").await), Code::QuotaExceeded);
    user.write_segment("log", 0, "0123456789").await.unwrap();
    user.truncate_segment("log", 1).await.unwrap();
    user.write_segment("log", 5, "56789a").await.unwrap();
    user.delete_segment("log").await.unwrap();
    assert_eq!(held(&user).await, (0, 0));
}

#[tokio::test]
async fn any_legal_name_works_and_is_listed_as_spelled() {
    let user = Stack::connect().await.user();
    let names = ["100%25 + a?b#c;d", "cafe\u{301} 報告.log", "data"];
    for name in names {
        fill(&user, name, [name]).await;
        assert_eq!(contents(&user, name).await, name.as_bytes());
    }
    assert!(user.segment_exists("caf\u{e9} 報告.log").await.unwrap() && !user.segment_exists("Data").await.unwrap());
    assert_eq!(user.list_segments().map_ok(|it| it.name).try_collect::<Vec<_>>().await.unwrap(), names);
    assert_eq!(refusal(user.create_segment("..").await), Code::InvalidName);
}

#[tokio::test]
async fn requests_that_api_gateway_would_spoil_or_cannot_carry_are_refused() {
    let stack = Stack::connect().await;
    let (user, bytes) = (stack.user(), unique_bytes(4 * MIB));
    fill(&user, "log", [&bytes]).await;
    assert!(user.read_segment("log", 0, 4 * MIB as u64).await.unwrap() == bytes);
    assert_eq!(refusal(user.read_segment("log", 0, 4 * MIB as u64 + 1).await), Code::TooLarge);
    assert_eq!(refusal(user.write_segment("log", 0, vec![0; 4 * MIB + 1]).await), Code::TooLarge);

    let url = format!("{}/v1/segments/log/data?offset=0", stack.url);
    let as_form = http().put(&url).header("content-type", "application/x-www-form-urlencoded").body("a");
    for (request, code) in [(as_form, "wrong_content_type"), (http().get(&url), "not_acceptable")] {
        let problem: Value = request.bearer_auth(&user.token).send().await.unwrap().json().await.unwrap();
        assert_eq!(problem["code"], code);
    }
}

#[tokio::test]
async fn only_a_token_for_the_whole_tree_reaches_segments() {
    let stack = Stack::connect().await;
    let user = stack.user();
    fill_and_seal(&user, "log", ["secret"]).await;
    let with = |access, folder: &str| stack.user_with(&user.owner, Scope { access, folder: folder.parse().unwrap() });
    let publish = Publish { path: "/inbox/log".into(), ..Publish::default() };
    for outsider in [with(Access::Full, "/inbox"), with(Access::Read, "/inbox"), with(Access::Upload, "/")] {
        assert_eq!(refusal(outsider.read_segment("log", 0, 6).await), Code::Forbidden);
        assert_eq!(refusal(outsider.list_segments().try_collect::<Vec<_>>().await), Code::Forbidden);
        assert_eq!(refusal(outsider.publish_segment("log", &publish).await), Code::Forbidden);
    }
    let reader = with(Access::Read, "/");
    assert_eq!(contents(&reader, "log").await, b"secret");
    assert_eq!(refusal(reader.truncate_segment("log", 1).await), Code::Forbidden);
    assert_eq!(refusal(stack.user().read_segment("log", 0, 6).await), Code::NotFound);
}
