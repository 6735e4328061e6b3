//! GET, COPY, MOVE and DELETE.

use futures::TryStreamExt;
use stowage_protocol::{Code, FileUpdate};

use super::{gateway::Gateway, tap::Tap};
use crate::support::{Stack, eicar, hash_of};

#[tokio::test]
async fn a_get_honours_ranges_and_conditions() {
    let gateway = Gateway::new().await;
    let file = gateway.user.add("/a", "0123456789").await;
    gateway.user.update_file(file.id, &FileUpdate::touch("1960-01-01T00:00:00Z".parse().unwrap())).await.unwrap();
    for (range, text) in [("bytes=2-4", "234"), ("bytes=7-", "789"), ("bytes=-2", "89"), ("bytes=8-99", "89")] {
        assert_eq!(gateway.send("GET /a", &[("range", range)], "").await.expect(206).text(), text);
    }
    let several = gateway.send("GET /a", &[("range", "bytes=6-7,0-1,2-3")], "").await.expect(206).text();
    assert!(["\n67\n", "\n01\n", "\n23\n"].iter().all(|part| several.contains(part)), "{several}");
    assert_eq!(gateway.status("GET /a", &[("range", "bytes=10-")]).await, 416);

    let seen = gateway.send("GET /a", &[], "").await.expect(200);
    let etag = seen.header("etag");
    assert!(gateway.properties("/a", "0", "<D:getetag/>").await.contains(&format!(">{etag}<")));
    assert_eq!(gateway.status("GET /a", &[("if-none-match", etag)]).await, 304);
    gateway.user.add("/a", "abcdefghij").await;
    let resumed = gateway.send("GET /a", &[("range", "bytes=5-"), ("if-range", etag)], "").await;
    assert_eq!(resumed.expect(200).text(), "abcdefghij");
}

#[tokio::test]
async fn bytes_that_lack_the_files_hash_never_arrive_whole() {
    let (stack, gateway) = (Stack::connect().await, Gateway::new().await);
    let id = gateway.user.add("/a", "text").await.id;
    let misrecord = stack.store.in_tree(&gateway.user.owner, |tree| async move {
        let file = tree.with_id(id).await?.unwrap();
        let mut version = file.entry.require_version()?.clone();
        version.content.hash = hash_of(b"else");
        tree.add_version(&file, file.entry.mtime, version).await
    });
    misrecord.await.unwrap();
    assert!(async { gateway.request("GET /a").send().await?.bytes().await }.await.is_err());
    gateway.user.restore_version(id, 1).await.unwrap();
    gateway.user.delete_version(id, 2).await.unwrap();
    assert_eq!(gateway.send("GET /a", &[], "").await.expect(200).text(), "text");
}

#[tokio::test]
async fn an_infected_file_gets_403_and_can_be_deleted() {
    let gateway = Gateway::new().await;
    gateway.user.add_and_wait("/virus", eicar()).await;
    assert!(gateway.send("GET /virus", &[], "").await.expect(403).text().contains("infected"));
    assert_eq!(gateway.status("DELETE /virus", &[]).await, 204);
}

#[tokio::test]
async fn a_deleted_or_replaced_folder_is_one_thing_in_the_trash() {
    let gateway = Gateway::new().await;
    let user = &gateway.user;
    user.add("/a/inner/file", "text").await;
    user.folder("/b/old").await;
    assert_eq!(gateway.status("COPY /a", &[("destination", "/b")]).await, 204);
    assert_eq!(user.names_in("/b").await, ["inner"]);
    assert_eq!(gateway.status("DELETE /a", &[]).await, 204);
    assert_eq!(gateway.status("PROPFIND /a", &[]).await, 404);
    assert_eq!(gateway.status("DELETE /", &[]).await, 403);

    let trash: Vec<_> = user.list_trash().map_ok(|trashed| trashed.file).try_collect().await.unwrap();
    assert_eq!(trash.iter().map(|file| &file.name).collect::<Vec<_>>(), ["a", "b"]);
    user.restore_trashed(trash[0].id, &Default::default()).await.unwrap();
    assert_eq!(user.get_bytes("/a/inner/file").await.unwrap(), b"text");
}

#[tokio::test]
async fn a_move_or_copy_that_fails_spares_its_destination() {
    let stack = Stack::connect().await;
    let user = stack.user();
    user.add("/a/b/file", "text").await;
    let refuse_copies =
        |call: String| async move { call.ends_with("/copy").then(|| Code::QuotaExceeded.because("full")) };
    let gateway = Gateway::start(&user, &Tap::new(&stack, refuse_copies).await.url, &[]).await;
    user.folder("/other").await;
    assert_eq!(gateway.status("COPY /a", &[("destination", "/other")]).await, 507);
    assert_eq!(gateway.status("MOVE /a/b", &[("destination", "/a")]).await, 403);
    assert_eq!(gateway.status("COPY /a/b", &[("destination", "/a"), ("depth", "0")]).await, 403);
    assert_eq!(gateway.status("MOVE /a", &[("destination", "/a/b")]).await, 403);
    assert!(user.list_trash().try_next().await.unwrap().is_none());
}

#[tokio::test]
async fn a_destination_on_another_server_is_refused() {
    let gateway = Gateway::new().await;
    gateway.user.folder("/a").await;
    for elsewhere in ["https://dav.example/b", "https://dav.example/b c", "http://127.0.0.1:1/b"] {
        assert_eq!(gateway.status("MOVE /a", &[("destination", elsewhere)]).await, 502, "{elsewhere}");
    }
    let through_proxy = [("destination", "https://dav.example/b"), ("x-forwarded-host", "dav.example")];
    assert_eq!(gateway.status("MOVE /a", &through_proxy).await, 201);
}

#[tokio::test]
async fn a_move_to_another_spelling_of_the_name_keeps_the_file() {
    let gateway = Gateway::new().await;
    let file = gateway.user.add("/caf\u{e9}", "text").await;
    assert_eq!(gateway.status("MOVE /caf%C3%A9", &[("destination", "/cafe\u{301}")]).await, 204);
    assert_eq!(gateway.user.get_file(file.id).await.unwrap().name, "cafe\u{301}");
    assert!(gateway.send("PUT /a%0Ab", &[], "text").await.expect(400).text().contains("holds the character"));
}
