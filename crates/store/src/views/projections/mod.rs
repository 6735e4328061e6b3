//! One file for each kind of view: where it places a node, and how it reads those places back.

pub(super) mod folders;
mod music;
mod photos;
mod search;

use super::{
    node::Node,
    row::{Placement, Projection},
};

const ALL: [Projection; 4] = [folders::place, photos::place, music::place, search::place];

pub(super) fn place_everywhere(node: &Node) -> Vec<Placement> {
    ALL.iter().flat_map(|place| place(node)).collect()
}
