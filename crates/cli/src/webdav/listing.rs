//! The answer to a PROPFIND, which `dav-server` writes in one chunk for each file.

use std::{io, sync::Arc};

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, stream};
use xml::{EventReader, escape::escape_str_attribute, reader::XmlEvent};

use super::{
    document::{PropertyName, Wanted},
    exchange::Exchange,
    refusal::Result,
};

/// A listing is held back up to this size, some thousands of files, so that a failure can still be its status.
const HELD_BACK_BYTES: usize = 4 << 20;
const RESPONSE_START: &str = "<D:response>";
const RESPONSE_END: &str = "</D:response>";
/// In `multistatus`, `response`, `propstat` and `prop`.
const PROPERTY_DEPTH: usize = 5;

/// A listing that lacks files must never look complete, or a sync tool deletes its own copies of them.
pub async fn whole_or_cut_off(listing: dav_server::body::Body, exchange: Arc<Exchange>) -> Result<Body> {
    let mut missing = Missing { wanted: exchange.intent.wanted.clone(), preamble: None };
    let mut listing = listing.map(move |chunk| chunk.map(|chunk| missing.add_to(&chunk).unwrap_or(chunk)));
    let mut start = BytesMut::new();
    let rest = loop {
        let chunk = listing.next().await;
        exchange.check()?;
        match chunk {
            None => return Ok(start.freeze().into()),
            Some(Ok(chunk)) if start.len() < HELD_BACK_BYTES => start.extend_from_slice(&chunk),
            Some(chunk) => break stream::iter([Ok(start.freeze()), chunk]).chain(listing),
        }
    };
    let checked = move |chunk: io::Result<Bytes>| exchange.check().map_err(io::Error::other).and(chunk);
    Ok(Body::from_stream(rest.map(checked)))
}

/// Reports with a 404 the properties that were asked for in vain, which `dav-server` leaves out.
struct Missing {
    wanted: Wanted,
    /// What comes before the first response, and declares its prefixes.
    preamble: Option<String>,
}

impl Missing {
    /// `None` if the chunk is right as it is.
    fn add_to(&mut self, chunk: &[u8]) -> Option<Bytes> {
        let Wanted::Listed(wanted) = &self.wanted else { return None };
        let unclosed = str::from_utf8(chunk).ok()?.strip_suffix(RESPONSE_END)?;
        let (before, response) = unclosed.split_at(unclosed.find(RESPONSE_START)?);
        let found = properties_in(&format!("{}{response}", self.preamble.get_or_insert_with(|| before.into())));
        let element =
            |(namespace, name): &PropertyName| format!(r#"<{name} xmlns="{}"/>"#, escape_str_attribute(namespace));
        let missing: String = wanted.iter().filter(|property| !found.contains(property)).map(element).collect();
        let propstat = format!("<D:prop>{missing}</D:prop><D:status>HTTP/1.1 404 Not Found</D:status>");
        (!missing.is_empty()).then(|| format!("{unclosed}<D:propstat>{propstat}</D:propstat>{RESPONSE_END}").into())
    }
}

fn properties_in(start_of_multistatus: &str) -> Vec<PropertyName> {
    let (mut depth, mut properties) = (0, Vec::new());
    for event in EventReader::from_str(start_of_multistatus).into_iter().map_while(|event| event.ok()) {
        match event {
            XmlEvent::StartElement { name, .. } => {
                depth += 1;
                if depth == PROPERTY_DEPTH {
                    properties.push((name.namespace.unwrap_or_default(), name.local_name));
                }
            }
            XmlEvent::EndElement { .. } => depth -= 1,
            _ => {}
        }
    }
    properties
}
