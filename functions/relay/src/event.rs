//! A change as CloudEvents 1.0, in the JSON format.

use serde_json::json;
use stowage_protocol::{Change, ChangeKind, Kind, Scan};
use stowage_store::{Attribute, ChangeRecord, Message};

/// The change's own event, and a second one if the change gives a version its verdict.
pub fn events_of(record: &ChangeRecord, source: &str) -> Vec<Message> {
    let ChangeRecord { owner, change, .. } = record;
    // An owner who is erased, or a table that is restored, uses numbers again. The time tells those changes apart.
    let id = format!("{}-{}-{}", owner.digest(), change.seq, change.at.as_millisecond());
    let own = event(record, source, &id, &name_of(change));
    let verdict =
        verdict_in(change).map(|name| event(record, source, &format!("{id}-{name}"), &format!("file.{name}")));
    [own].into_iter().chain(verdict).collect()
}

fn name_of(change: &Change) -> String {
    let kind = json!(change.kind);
    let kind = kind.as_str().unwrap_or_default();
    match change.file.as_ref().map(|file| file.kind) {
        Some(Kind::File) => format!("file.{kind}"),
        Some(Kind::Folder) => format!("folder.{kind}"),
        None => kind.replacen('_', ".", 1),
    }
}

/// A duplicate, a copy or a restored version can be born with its verdict, and then no `scanned` change follows.
fn verdict_in(change: &Change) -> Option<&'static str> {
    let is_news = matches!(change.kind, ChangeKind::Created | ChangeKind::Updated | ChangeKind::Scanned);
    match change.file.as_ref().filter(|_| is_news)?.scan? {
        Scan::Pending => None,
        Scan::Clean => Some("ready"),
        Scan::Infected => Some("infected"),
        Scan::NotScanned => Some("not_scanned"),
    }
}

fn event(ChangeRecord { owner, change, .. }: &ChangeRecord, source: &str, id: &str, name: &str) -> Message {
    let (file, failure) = (change.file.as_ref(), change.failure.as_ref());
    let event_type = format!("stowage.{name}.v1");
    let body = json!({
        "specversion": "1.0",
        "id": id,
        "source": source,
        "type": event_type,
        "subject": file.map(|file| file.id.to_string()).or(change.upload.map(|upload| upload.to_string())),
        "time": change.at,
        "datacontenttype": "application/json",
        "data": {
            "owner": owner,
            "metadata": file.map(|file| &file.metadata).or(failure.map(|failure| &failure.metadata)),
            "change": change,
        },
    });
    let path = file.map(|file| &file.path).or(failure.map(|failure| &failure.path));
    let attributes = [
        ("type", Some(Attribute::Text(event_type))),
        ("owner", Some(Attribute::Text(owner.to_string()))),
        ("path", path.map(|path| Attribute::Text(path.to_string()))),
        ("content_type", file.and_then(|file| file.content_type.clone()).map(Attribute::Text)),
        ("size", file.filter(|file| file.kind == Kind::File).map(|file| Attribute::Number(file.size))),
    ];
    Message::new(&body, attributes.into_iter().filter_map(|(name, value)| Some((name, value?))))
}
