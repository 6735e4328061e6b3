//! The `admin` commands that check a stack, report on it, and erase an owner.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, ensure};
use clap::Subcommand;
use serde_json::json;
use stowage_store::{Fault, Owner, REQUEST_LIMIT, Store};

use super::smoke;
use crate::terminal::{Terminal, text};

/// What an erasure cannot reach, and for how long it stays.
const LINGERING: [(&str, &str); 6] = [
    ("Objects", "as noncurrent S3 versions, for 35 days"),
    ("Records", "in the table's point-in-time backups, for 35 days, and in its stream for 24 hours"),
    ("Messages", "in dead-letter queues, for 14 days; they hold ids and the paths in events"),
    ("Logs", "the owner's id and upload ids, for the stack's LogDays"),
    ("Events", "whatever your own subscribers have kept"),
    ("The owner's id", "in one counter and in its revocations, for good, so that old tokens stay refused"),
];

#[derive(Subcommand)]
pub enum Operate {
    /// Check the tables and buckets against each other. Exits with 1 if anything is damaged
    Fsck {
        /// Every owner and every object, unless given
        owner: Option<Owner>,
        /// Also hash every stored byte
        #[arg(long)]
        deep: bool,
        /// Mend what can be worked out again. Deletes nothing
        #[arg(long)]
        repair: bool,
    },
    /// List stages that have failed, are backing off or are stuck
    Uploads {
        /// Only this owner's uploads, which spares a scan of the table
        owner: Option<Owner>,
    },
    /// Compare the bytes that are stored with those that owners are charged for
    Stats,
    /// Remove everything of an owner's, for good
    Erase {
        owner: Owner,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Try a deployed stack from end to end, as a throwaway owner
    Smoke {
        /// The API's address, if not the stack's own output
        #[arg(long, env = "STOWAGE_URL")]
        url: Option<String>,
    },
}

impl Operate {
    pub async fn run(self, store: &Store, terminal: &Terminal) -> Result<()> {
        match self {
            Self::Fsck { owner, deep, repair } => fsck(store, owner.as_ref(), deep, repair, terminal).await,
            Self::Uploads { owner } => uploads(store, owner.as_ref(), terminal).await,
            Self::Stats => stats(store, terminal).await,
            Self::Erase { owner, yes } => erase(store, &owner, yes, terminal).await,
            Self::Smoke { url } => {
                smoke::run(store, url.as_deref().unwrap_or(&store.resources().api_url), terminal).await
            }
        }
    }
}

async fn fsck(store: &Store, owner: Option<&Owner>, deep: bool, repair: bool, terminal: &Terminal) -> Result<()> {
    let mut audit = store.audit(owner, deep).await?;
    if repair && !audit.faults.is_empty() {
        for fault in &audit.faults {
            if store.repair(fault).await? {
                terminal.note(format_args!("mended: {}", describe(fault)));
            }
        }
        audit = store.audit(owner, deep).await?;
    }
    audit.faults.iter().try_for_each(|fault| terminal.say(describe(fault)))?;
    let (owners, blobs) = (text::count(audit.owners, "owner"), text::count(audit.blobs, "blob"));
    terminal
        .show(&audit, format_args!("Checked {owners} and {blobs}: {}", text::count(audit.faults.len(), "fault")))?;
    ensure!(audit.faults.is_empty(), "the stack is damaged");
    Ok(())
}

fn describe(fault: &Fault) -> String {
    let owner = fault.owner.iter().map(|owner| format!("owner {owner}"));
    let subject: Vec<_> = owner.chain(fault.blob.map(|blob| format!("blob {blob}"))).collect();
    format!("{}: {}: {}", text::word(fault.damage), subject.join(", "), fault.detail)
}

async fn uploads(store: &Store, owner: Option<&Owner>, terminal: &Terminal) -> Result<()> {
    let heading = ["OWNER", "UPLOAD OR BLOB", "PATH", "STAGE", "STATE", "ATTEMPTS", "ERROR"];
    terminal.show_list(store.troubles(owner).await?, heading, |trouble| {
        let remark = match (trouble.stuck, trouble.can_redrive) {
            (true, _) => ", stuck",
            (_, true) => ", can be redriven",
            _ => "",
        };
        [
            trouble.owner.as_ref().map_or("-".into(), Owner::to_string),
            trouble.upload.map_or(trouble.blob.to_string(), String::from),
            trouble.path.clone().map_or("-".into(), String::from),
            trouble.stage.name().into(),
            text::word(trouble.status.state) + remark,
            trouble.status.attempts.to_string(),
            trouble.status.error.clone().unwrap_or_default(),
        ]
    })
}

async fn stats(store: &Store, terminal: &Terminal) -> Result<()> {
    let storage = store.storage().await?;
    let fields = vec![
        ("Owners", storage.owners.to_string()),
        ("Logical", text::size(storage.logical_bytes)),
        (
            "Stored",
            format!("{} in {}", text::size(storage.stored_bytes), text::count(storage.blobs as usize, "object")),
        ),
    ];
    terminal.show_fields(&storage, fields)
}

async fn erase(store: &Store, owner: &Owner, yes: bool, terminal: &Terminal) -> Result<()> {
    if !yes {
        ensure!(stdin().is_terminal(), "erasing cannot be undone: add --yes");
        terminal.confirm(format_args!("Erase everything of {owner}, for good?"))?;
    }
    terminal.note("revoking tokens, and waiting 30 seconds for requests under way");
    let erasure = store.erase(owner, REQUEST_LIMIT).await?;
    let removed = [
        (erasure.files, "file"),
        (erasure.versions, "version"),
        (erasure.segments, "segment"),
        (erasure.shares, "share link"),
        (erasure.uploads, "open upload"),
        (erasure.objects_deleted, "object"),
    ];
    let mut fields = vec![
        ("Erased", format!("{owner}, at {}", erasure.finished_at)),
        ("Removed", removed.map(|(number, noun)| text::count(number, noun)).join(", ")),
        ("Kept", format!("{} that other owners hold too", text::count(erasure.objects_kept, "object"))),
    ];
    fields.extend(LINGERING.map(|(what, place)| ("Lingering", format!("{what}: {place}"))));
    let lingering = LINGERING.map(|(what, place)| json!({"what": what, "where": place}));
    terminal.show_fields(&json!({"owner": owner, "erasure": erasure, "lingering": lingering}), fields)
}
