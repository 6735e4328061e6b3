//! The commands that move no bytes.

use serde_json::Value;
use stowage_protocol::{Changes, Code, File, IssuedToken, Page, Problem, Share, Usage, Version};

use super::{Ran, Shell, assert_says};
use crate::support::{http, refusal};

#[tokio::test]
async fn mv_and_cp_take_targets_as_their_namesakes_do() {
    let shell = Shell::new().await;
    shell.user.add("/a", "a").await;
    shell.user.add("/b", "b").await;
    for line in ["mkdir /dir", "cp /a /dir", "cp /a /b /new/", "cp /new /dir", "mv /new /renamed", "mv /b /a"] {
        shell.ok(line).await;
    }
    let listed = shell.ok("ls -R /").await.replace('\n', " ");
    assert_eq!(listed, "/a /dir/ /dir/a /dir/new/ /dir/new/a /dir/new/b /renamed/ /renamed/a /renamed/b ");
    assert_eq!(shell.ok("get /a -").await, "b");
    assert_says(&shell.ok("trash").await, "/a");

    for (line, reason) in [
        ("mv /a /a", "already"),
        ("cp /a /", "already"),
        ("mv -n /a /dir", "there is a file at /dir/a"),
        ("mv /renamed /a", "there is a file at /a"),
        ("mv /dir/a /a/", "/a is a file"),
        ("mv /dir /dir/new", "is inside"),
    ] {
        assert_says(&shell.complaint(line).await, reason);
    }
    assert_eq!(shell.ok("ls -R /").await.replace('\n', " "), listed);
}

#[tokio::test]
async fn restore_goes_by_path_to_the_trash_or_to_a_version() {
    let shell = Shell::new().await;
    shell.user.add("/dir/a", "one").await;
    shell.user.add("/dir/a", "two").await;
    shell.ok("restore /dir/a --revision 1").await;
    assert_eq!(shell.json::<Page<Version>>("versions /dir/a").await.items.len(), 3);

    shell.ok("rm /dir/a").await;
    shell.user.add("/dir/a", "newcomer").await;
    assert_says(&shell.complaint("restore /dir/a").await, "--to");
    shell.ok("restore /dir/a --to /").await;
    assert_eq!(shell.ok("get /a -").await, "one");

    assert_says(&shell.complaint("rm /missing /dir").await, "/missing");
    assert_says(&shell.complaint("restore /dir/a").await, "the folder /dir");
    shell.ok("trash empty").await;
    assert_eq!(shell.ok("trash").await, "");
}

#[tokio::test]
async fn share_prints_a_link_that_works_until_it_is_revoked() {
    let shell = Shell::new().await;
    shell.user.add_and_wait("/a", "a").await;
    let link = shell.ok("share /a").await;
    let status = async |link: &str| http().get(link).send().await.unwrap().status().as_u16();
    assert_eq!(status(link.trim_end()).await, 303);

    let locked: Share = shell.json("share /a --password sesame --expires-in 7d").await;
    assert!(locked.has_password && locked.expires_at.is_some());
    shell.ok(&format!("share revoke {}", link.trim_end())).await;
    assert_eq!(status(link.trim_end()).await, 404);
    assert_eq!(shell.run("share --json list").await.json::<Page<Share>>().items.len(), 1);
    shell.ok("share revoke /a").await;
    assert_eq!(shell.ok("share list").await, "");
}

#[tokio::test]
async fn names_reach_the_terminal_as_text() {
    let (shell, name) = (Shell::new().await, "invoice\u{202e}fdp.exe");
    shell.user.add(&format!("/{name}"), "a").await;
    for line in ["ls", "ls -l", "ls --json", "changes", "get -r / out", &format!("stat {name}")] {
        assert_says(&shell.ok(line).await, r"invoice\u202efdp.exe");
    }
    assert_eq!(shell.json::<File>(&format!("stat {name}")).await.name, name);
}

#[tokio::test]
async fn changes_go_on_from_a_cursor() {
    let shell = Shell::new().await;
    shell.ok("mkdir /a").await;
    let first: Changes = shell.json("changes").await;
    shell.ok("mv /a /b").await;
    let later = shell.ok(&format!("changes --cursor {}", first.cursor)).await;
    assert_eq!((first.items.len(), later.lines().count()), (1, 1));
    assert_says(&later, "/a -> /b");
    assert_says(&shell.complaint("changes --cursor 99").await, "--cursor latest");
}

#[tokio::test]
async fn an_operator_issues_and_revokes_tokens_and_sets_quotas() {
    let shell = Shell::new().await;
    let owner = &shell.user.owner;
    assert_eq!(shell.json::<Usage>(&format!("admin quota {owner} 1kB")).await.quota, 1000);
    shell.write("big", [0; 1001]);
    assert_eq!(shell.run("put big / --json").await.expect(1).json::<Problem>().code, Code::QuotaExceeded);

    let reader: IssuedToken = shell.json(&format!("admin token {owner} --access read --folder /docs")).await;
    let show = async || Ran::from(shell.command("token show --json").env("STOWAGE_TOKEN", &reader.token)).await;
    assert_eq!(show().await.json::<Value>()["scope"], serde_json::json!({"access": "read", "folder": "/docs"}));
    shell.ok(&format!("admin revoke {owner} --token {}", reader.id)).await;
    assert_says(&show().await.expect(1).stderr, "revoked");
    shell.ok("usage").await;
    shell.ok(&format!("admin revoke {owner}")).await;
    assert_eq!(refusal(shell.user.get_usage().await), Code::Unauthorized);
}

#[tokio::test]
async fn an_operator_who_names_the_wrong_owner_is_told() {
    let shell = Shell::new().await;
    let owner = &shell.user.owner;
    assert_says(&shell.run(&format!("admin quota {owner}")).await.expect(0).stderr, "nothing is stored");

    let meant = format!("oidc:{owner}");
    shell.ok(&format!("admin quota {meant} 1kB")).await;
    assert_says(&shell.run(&format!("admin revoke {owner}")).await.expect(3).stderr, &meant);
    assert_eq!(shell.run(&format!("admin revoke {meant}")).await.expect(0).stderr, "");
}

#[tokio::test]
async fn restore_mentions_a_folder_that_was_deleted_later() {
    let shell = Shell::new().await;
    shell.user.add("/dir/a", "earlier").await;
    shell.ok("rm /dir/a").await;
    shell.user.add("/dir/a", "later").await;
    shell.ok("rm /dir").await;
    assert_says(&shell.run("restore /dir/a --to /").await.expect(0).stderr, "/dir was deleted later");
    assert_eq!(shell.ok("get /a -").await, "earlier");
}
