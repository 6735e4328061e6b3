//! The tree itself: each node by its id, and by the folder that holds it.

use stowage_protocol::FileId;
use unicode_normalization::UnicodeNormalization;

use crate::views::{node::Node, row::Placement, text};

pub fn place(node: &Node) -> Vec<Placement> {
    // Ends in the id, since two nodes can share a name while a walk is ahead of the log.
    let in_folder = format!("{}{}", named(node.parent, &node.name), node.id);
    vec![Placement::Listing(by_id(node.id)), Placement::Listing(in_folder)]
}

pub fn by_id(id: FileId) -> String {
    format!("node#{id}")
}

pub fn inside(folder: FileId) -> String {
    format!("in#{folder}#")
}

pub fn named(folder: FileId, name: &str) -> String {
    format!("{}{}#", inside(folder), text::digest(&name.nfc().collect::<String>()))
}
