//! `share`.

use std::io;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use futures::{TryStreamExt, future};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use stowage_client::Client;
use stowage_protocol::{NewShare, Scan, ShareId};

use crate::{
    arguments::{RemotePath, lifetime},
    remote::find,
    terminal::{Terminal, text},
};

#[derive(Args)]
#[command(subcommand_negates_reqs = true)]
pub struct Share {
    /// The file or folder to make a link for
    #[arg(required = true)]
    path: Option<RemotePath>,
    /// How long the link works, such as 12h or 7d; until it is revoked, unless given
    #[arg(long, value_name = "TIME", value_parser = lifetime)]
    expires_in: Option<SignedDuration>,
    /// A password for the link, or - to read one from standard input
    #[arg(long)]
    password: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List share links
    #[command(alias = "ls")]
    List,
    /// Revoke a link, or every link to a path
    Revoke {
        /// A link, its id, or a path that starts with /
        link: String,
    },
}

impl Share {
    pub async fn run(self, client: &Client, terminal: &Terminal) -> Result<()> {
        match (&self.action, &self.path) {
            (Some(Action::Revoke { link }), _) => revoke(link, client, terminal).await,
            (_, Some(typed)) => self.create(typed, client, terminal).await,
            _ => list(client, terminal).await,
        }
    }

    async fn create(&self, typed: &RemotePath, client: &Client, terminal: &Terminal) -> Result<()> {
        let password = match self.password.as_deref() {
            Some("-") => Some(io::stdin().lines().next().context("standard input holds no password")??),
            _ => self.password.clone(),
        };
        let expires_at = self.expires_in.map(|lifetime| Timestamp::now().checked_add(lifetime)).transpose()?;
        let file = find(client, &typed.path).await?;
        let share = client.create_share(file.id, &NewShare { expires_at, password }).await.context(file.path)?;
        match file.scan {
            Some(Scan::Infected) => terminal.warn("the file is infected, so the link will not serve it"),
            Some(Scan::Pending) => terminal.note("the link will work once the file has been scanned"),
            Some(Scan::NotScanned) => terminal.note("the file could not be scanned, and visitors must accept that"),
            Some(Scan::Clean) | None => {}
        }
        terminal.show(&share, &share.url)
    }
}

async fn list(client: &Client, terminal: &Terminal) -> Result<()> {
    terminal.show_list(client.list_shares().try_collect().await?, ["LINK", "EXPIRES", "ACCESS", "PATH"], |share| {
        let access = match (share.in_trash, share.has_password) {
            (true, _) => "in trash",
            (_, true) => "password",
            _ => "open",
        };
        [share.url.clone(), share.expires_at.map_or("never".into(), text::time), access.into(), share.path.to_string()]
    })
}

async fn revoke(link: &str, client: &Client, terminal: &Terminal) -> Result<()> {
    let ids: Vec<ShareId> = if link.starts_with('/') {
        let path = link.parse()?;
        let to_path = client.list_shares().try_filter(|share| future::ready(share.path == path));
        to_path.map_ok(|share| share.id).try_collect().await?
    } else {
        let id = link.rsplit(['/', '?', '#']).find_map(|piece| piece.parse().ok());
        vec![id.context("expected a share link, its id, or a path that starts with /")?]
    };
    ensure!(!ids.is_empty(), "there is no link to {link}");
    for id in &ids {
        client.revoke_share(*id).await?;
    }
    terminal.show(&json!({ "revoked": ids }), format_args!("Revoked {}", text::count(ids.len(), "link")))
}
