//! What a release has stored must open in every later one. Each file in `stored/` is the records and objects of one
//! owner, as a release wrote them. Never edit one: when the format changes, add another with `STOWAGE_UPDATE=1`.

use std::{fs, path::Path};

use futures::TryStreamExt;
use serde_json::json;
use stowage_client::PutOptions;
use stowage_protocol::{NewShare, Restore, Scan, SharedQuery};
use stowage_store::Damage;

use crate::support::*;

const OWNER: &str = "stored-format";

async fn write_snapshot(stack: &Stack, path: &Path) {
    let user = stack.user_with(&OWNER.parse().unwrap(), Default::default());
    let options =
        PutOptions { metadata: serde_json::from_value(json!({"order": 7})).unwrap(), ..PutOptions::default() };
    user.add_and_wait("/größe/notes.txt", "first").await;
    let notes = user.put_bytes("second", "/größe/notes.txt", &options).await.unwrap().status;
    user.wait(notes.id, stowage_client::Until::Done).await.unwrap();
    let picture = user.add_and_wait("/picture.bmp", bitmap()).await.file.unwrap();
    user.copy_file(picture.id, &to("/copy.bmp")).await.unwrap();
    user.create_share(picture.id, &NewShare::default()).await.unwrap();
    user.trash_file(user.add_and_wait("/old/trashed", "trashed").await.file.unwrap().parent.unwrap()).await.unwrap();
    user.create_segment("log").await.unwrap();
    user.write_segment("log", 0, "one two").await.unwrap();
    user.start("/unfinished", 17 * MIB).await;
    fs::write(path, serde_json::to_string(&stack.export(&user.owner).await).unwrap() + "\n").unwrap();
}

async fn check_snapshot(stack: &Stack, path: &Path) {
    let stack = stack.restored_from(&serde_json::from_slice(&fs::read(path).unwrap()).unwrap()).await;
    let owner = OWNER.parse().unwrap();
    // Nothing has swept it since it was written.
    let faults = stack.store.audit(None, true).await.unwrap().faults;
    assert!(faults.iter().all(|fault| fault.damage == Damage::Stuck), "{faults:?}");

    let user = stack.user_with(&owner, Default::default());
    let files = user.at(&Stack::serve(stowage_files::router(&stack.store)).await);
    assert_eq!(files.names_in("/").await, ["copy.bmp", "größe", "picture.bmp"]);
    let notes = files.find_file("/größe/notes.txt").await.unwrap();
    assert_eq!((notes.revision, notes.scan, &notes.metadata.0["order"]), (2, Some(Scan::Clean), &json!(7)));
    assert_eq!(files.restore_version(notes.id, 1).await.unwrap().revision, 3);
    assert_eq!(files.get_bytes("/größe/notes.txt").await.unwrap(), b"first");

    let share = files.list_shares().try_next().await.unwrap().unwrap();
    let picture = files.get_shared(share.id, &SharedQuery::default()).await.unwrap();
    assert_eq!((picture.media.unwrap().width, picture.previews.len()), (Some(2), 2));
    files
        .restore_trashed(files.list_trash().try_next().await.unwrap().unwrap().file.id, &Restore::default())
        .await
        .unwrap();
    assert_eq!(files.get_bytes("/old/trashed").await.unwrap(), b"trashed");
    assert_eq!(files.changes().await[0].file.as_ref().unwrap().name, "größe");

    let segments = user.at(&Stack::serve(stowage_segments::router(&stack.store)).await);
    assert_eq!(segments.read_segment("log", 4, 3).await.unwrap(), "two");
    let uploads = user.at(&Stack::serve(stowage_upload::router(&stack.store)).await);
    assert_eq!(uploads.list_uploads().try_next().await.unwrap().unwrap().path.to_string(), "/unfinished");
}

#[tokio::test]
async fn what_every_release_stored_still_opens() {
    let (stack, folder) = (Stack::connect().await, Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/stored"));
    let current = folder.join(format!("format-{}.json", stowage_store::FORMAT));
    if std::env::var_os("STOWAGE_UPDATE").is_some() && !current.exists() {
        write_snapshot(&stack, &current).await;
    }
    assert!(current.exists(), "this format has no snapshot yet");
    for snapshot in fs::read_dir(folder).unwrap() {
        check_snapshot(&stack, &snapshot.unwrap().path()).await;
    }
}
