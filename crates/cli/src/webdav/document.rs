//! The XML in a request.

use axum::http::StatusCode;
use bytes::Bytes;
use xml::{EventReader, reader::XmlEvent};
use xmltree::{Element, XMLNode};

use super::refusal::{Refusal, Result};

pub const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 32;
/// Roughly the memory that a document takes as a tree, where each element has a copy of every namespace.
const MAX_WEIGHT: usize = 1 << 20;
/// A lock keeps a part of its request.
pub const MAX_LOCK_WEIGHT: usize = 32 << 10;
const NODE_WEIGHT: usize = 128;

/// A namespace, and a name in it.
pub type PropertyName = (String, String);

/// The properties that a PROPFIND asks for.
#[derive(Clone, Debug)]
pub enum Wanted {
    All,
    Names,
    Listed(Vec<PropertyName>),
}

impl Wanted {
    pub fn by(propfind: &Element) -> Self {
        match (propfind.get_child("prop"), propfind.get_child("propname")) {
            (Some(list), _) => {
                let listed = list.children.iter().filter_map(XMLNode::as_element);
                Self::Listed(listed.map(|it| (it.namespace.clone().unwrap_or_default(), it.name.clone())).collect())
            }
            (_, Some(_)) => Self::Names,
            _ => Self::All,
        }
    }
}

pub fn parse(xml: &[u8]) -> Result<Element> {
    check(xml, MAX_WEIGHT)?;
    Element::parse(xml).map_err(malformed)
}

/// Works on the bare events, since a tree is built by recursion and with entities expanded.
pub fn check(xml: &[u8], max_weight: usize) -> Result<()> {
    let (mut depth, mut weight) = (0, xml.len());
    for event in EventReader::new(xml) {
        weight += NODE_WEIGHT;
        match event.map_err(malformed)? {
            XmlEvent::Doctype { .. } => return Err(malformed("it has a DOCTYPE")),
            XmlEvent::StartElement { .. } if depth == MAX_DEPTH => {
                return Err(malformed(format!("it is nested over {MAX_DEPTH} deep")));
            }
            XmlEvent::StartElement { namespace, attributes, .. } => {
                depth += 1;
                weight += namespace.iter().map(|(prefix, url)| NODE_WEIGHT + prefix.len() + url.len()).sum::<usize>();
                weight += attributes.len() * NODE_WEIGHT;
            }
            XmlEvent::EndElement { .. } => depth -= 1,
            _ => {}
        }
        if weight > max_weight {
            let reason = format!("the XML would take over {max_weight} bytes of memory");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
        }
    }
    Ok(())
}

pub fn write(element: &Element) -> Result<Bytes> {
    let mut xml = Vec::new();
    element.write(&mut xml).map_err(malformed)?;
    Ok(xml.into())
}

fn malformed(fault: impl std::fmt::Display) -> Refusal {
    Refusal::bad_request(format!("the XML cannot be used: {fault}"))
}
