//! Share links.

use std::time::Duration;

use futures::TryStreamExt;
use serde_json::json;
use stowage_protocol::{Code, NewShare, Restore, Scan, Scope, SharedQuery, Unlock};
use stowage_store::{Blob, DAY};

use crate::support::*;

fn within(path: &str) -> SharedQuery {
    SharedQuery { path: Some(path.into()), ..SharedQuery::default() }
}

#[tokio::test]
async fn a_link_redirects_to_a_fresh_short_url_until_it_is_revoked() {
    let user = Stack::connect().await.user();
    let file = user.add_and_wait("/private/a.txt", "shared text").await.file.unwrap();
    let share = user.create_share(file.id, &NewShare::default()).await.unwrap();
    let redirect = http().get(&share.url).send().await.unwrap();
    let location = redirect.headers()["location"].to_str().unwrap();
    assert!(redirect.status() == 303 && location.contains("X-Amz-Expires=900"));
    assert_eq!(http().get(location).send().await.unwrap().text().await.unwrap(), "shared text");
    assert!(!json!(user.get_shared(share.id, &SharedQuery::default()).await.unwrap()).to_string().contains("private"));

    assert_eq!(
        user.list_shares().map_ok(|share| share.url).try_collect::<Vec<_>>().await.unwrap(),
        [share.url.as_str()]
    );
    user.revoke_share(share.id).await.unwrap();
    assert_eq!(http().get(&share.url).send().await.unwrap().status(), 404);
}

#[tokio::test]
async fn a_folders_link_reaches_what_is_inside_and_only_while_it_is_in_the_tree() {
    let user = Stack::connect().await.user();
    user.add_and_wait("/album/day/a", "inside").await;
    let album = user.find_file("/album").await.unwrap().id;
    let share = user.create_share(album, &NewShare::default()).await.unwrap().id;
    let listed = user.list_shared(share, &within("day")).map_ok(|file| file.path.to_string());
    assert_eq!(listed.try_collect::<Vec<_>>().await.unwrap(), ["/day/a"]);
    assert_eq!(user.download_shared(share, &within("/day/a")).await.unwrap().size, 6);
    assert_eq!(refusal(user.get_shared(share, &within("../album")).await), Code::InvalidName);

    user.trash_file(album).await.unwrap();
    assert_eq!(refusal(user.download_shared(share, &within("/day/a")).await), Code::NotFound);
    user.restore_trashed(album, &Restore { path: Some("/renamed".into()) }).await.unwrap();
    user.download_shared(share, &within("/day/a")).await.unwrap();
}

#[tokio::test]
async fn a_visitor_is_served_only_what_the_verdict_allows() {
    let stack = Stack::connect().await;
    let user = stack.user();
    let file = user.add_and_wait("/a", unique_bytes(9)).await.file.unwrap();
    let (share, blob) =
        (user.create_share(file.id, &NewShare::default()).await.unwrap().id, user.blob_at(&stack, "/a").await);
    let cases = [
        (Scan::Pending, [Some(Code::ScanPending); 2]),
        (Scan::NotScanned, [Some(Code::NotScanned), None]),
        (Scan::Infected, [Some(Code::Infected); 2]),
        (Scan::Clean, [None; 2]),
    ];
    for (scan, refusals) in cases {
        let judge = |blob: &mut Blob| (blob.verdict.as_mut().unwrap().scan, blob.previews) = (scan, vec![256]);
        stack.store.update(&Blob::key_of(blob), judge).await.unwrap();
        for (accept_unscanned, expected) in [false, true].into_iter().zip(refusals) {
            let query = SharedQuery { accept_unscanned, ..SharedQuery::default() };
            assert_eq!(user.download_shared(share, &query).await.err().and_then(|error| error.code()), expected);
            assert_eq!(user.get_shared(share, &query).await.unwrap().previews.is_empty(), expected.is_some());
        }
        assert_eq!(user.download_file(file.id, None).await.is_ok(), scan != Scan::Infected);
    }
}

#[tokio::test]
async fn a_password_is_traded_for_a_key_and_cannot_be_guessed_at_length() {
    let user = Stack::connect().await.user();
    let (folder, locked) =
        (user.folder("/a").await.id, NewShare { password: Some("pässword".into()), expires_at: None });
    let (share, other) =
        (user.create_share(folder, &locked).await.unwrap().id, user.create_share(folder, &locked).await.unwrap().id);
    let visitor = (*user).clone().with_retries(0);
    let unlock = async |password: &str| visitor.unlock_shared(share, &Unlock { password: password.into() }).await;
    assert_eq!(refusal(visitor.get_shared(share, &SharedQuery::default()).await), Code::PasswordRequired);

    let query = SharedQuery { key: Some(unlock("pa\u{308}ssword").await.unwrap().key), ..SharedQuery::default() };
    assert_eq!(refusal(visitor.get_shared(other, &query).await), Code::PasswordRequired);
    for _ in 0..10 {
        assert_eq!(refusal(unlock("guess").await), Code::WrongPassword);
    }
    assert_eq!(refusal(unlock("pässword").await), Code::TooManyRequests);
    let request = http().post(format!("{}/v1/shared/{share}/unlock", Stack::connect().await.url));
    let reply = request.json(&json!({"password": "guess"})).send().await.unwrap();
    let seconds: u32 = reply.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((600..=901).contains(&seconds), "{seconds}");
    visitor.get_shared(share, &query).await.unwrap();
}

#[tokio::test]
async fn a_link_expires_and_is_then_swept() {
    let stack = Stack::connect().await;
    let user = stack.user();
    let expiring = NewShare { expires_at: Some(stack.store.now() + Duration::from_hours(1)), password: None };
    let share = user.create_share(user.folder("/a").await.id, &expiring).await.unwrap().id;
    user.get_shared(share, &SharedQuery::default()).await.unwrap();
    let tomorrow = user.at(&Stack::serve(stowage_files::router(&stack.store.later(DAY))).await);
    assert_eq!(refusal(tomorrow.get_shared(share, &SharedQuery::default()).await), Code::Expired);
    stack.sweep(&user.owner, &[], 1).await;
    assert!(stack.store.share(share).await.unwrap().is_none());
}

#[tokio::test]
async fn a_scoped_tokens_link_does_not_follow_its_file_out_of_the_scope() {
    let stack = Stack::connect().await;
    let user = stack.user();
    let folder = user.folder("/team/plans").await.id;
    let member = stack.user_with(&user.owner, Scope { folder: "/team".parse().unwrap(), ..Scope::default() });
    let share = member.create_share(folder, &NewShare::default()).await.unwrap().id;
    user.move_file(folder, &to("/private")).await.unwrap();
    assert_eq!(refusal(member.get_shared(share, &SharedQuery::default()).await), Code::NotFound);
}
