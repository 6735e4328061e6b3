//! `changes`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use stowage_client::Client;
use stowage_protocol::{Change, ChangeKind, Code, PageQuery};

use crate::terminal::{Terminal, text};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Changes {
    /// Go on from where an earlier run ended, or from now with `latest`
    #[arg(long)]
    cursor: Option<String>,
    /// Keep printing changes as they happen; with --json, one page to a line
    #[arg(short, long)]
    follow: bool,
}

impl Changes {
    pub async fn run(self, client: &Client, terminal: &Terminal) -> Result<()> {
        let (mut cursor, mut earlier, mut pause) = (self.cursor, Vec::new(), SHORTEST_PAUSE);
        loop {
            let mut page = match client.list_changes(&PageQuery { cursor, limit: Some(PageQuery::MAX_LIMIT) }).await {
                Err(error) if error.code() == Some(Code::CursorExpired) => {
                    Err(error).context("changes are kept for 90 days, and --cursor latest starts from now")?
                }
                page => page?,
            };
            page.items.iter().try_for_each(|change| terminal.say(describe(change)))?;
            if self.follow {
                if terminal.is_json && !page.items.is_empty() {
                    terminal.json(&page)?;
                }
                pause = if page.items.is_empty() { LONGEST_PAUSE.min(pause * 2) } else { SHORTEST_PAUSE };
                if !page.more {
                    tokio::time::sleep(pause).await;
                }
            } else if terminal.is_json {
                earlier.append(&mut page.items);
                if !page.more {
                    return terminal.json(&stowage_protocol::Changes { items: earlier, ..page });
                }
            } else if !page.more {
                terminal.note(format_args!("go on from here with --cursor {}", page.cursor));
                return Ok(());
            }
            cursor = Some(page.cursor);
        }
    }
}

fn describe(change: &Change) -> String {
    let subject = match (&change.failure, &change.file, &change.previous_path) {
        (Some(failure), ..) => format!("{}: {}", failure.path, failure.error),
        (_, Some(file), Some(previous)) if *previous != file.path => format!("{previous} -> {}", file.path),
        (_, Some(file), _) if change.kind == ChangeKind::Scanned => format!("{}: {}", file.path, text::word(file.scan)),
        (_, Some(file), _) => file.path.to_string(),
        _ => String::new(),
    };
    format!("{:<5} {}  {:<15} {subject}", change.seq, text::time(change.at), text::word(change.kind))
}
