//! The built app, read once from its layer. No request names a path on the disk.

use std::{collections::HashMap, fs, io, path::Path};

use axum::body::Bytes;

pub struct Assets {
    page: String,
    by_name: HashMap<String, Asset>,
}

pub struct Asset {
    pub content_type: &'static str,
    pub text: Bytes,
}

impl Assets {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let read_asset = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let asset = Asset { content_type: content_type(&name)?, text: fs::read(entry.path())?.into() };
            Ok((name, asset))
        };
        Ok(Self {
            page: fs::read_to_string(folder.join("index.html"))?,
            by_name: fs::read_dir(folder.join("app"))?.map(read_asset).collect::<io::Result<_>>()?,
        })
    }

    pub fn page(&self) -> &str {
        &self.page
    }

    pub fn named(&self, name: &str) -> Option<&Asset> {
        self.by_name.get(name)
    }
}

/// Text only: API Gateway would send a browser anything else as base64.
fn content_type(name: &str) -> io::Result<&'static str> {
    match name.rsplit('.').next() {
        Some("js") => Ok("text/javascript; charset=utf-8"),
        Some("css") => Ok("text/css; charset=utf-8"),
        Some("svg") => Ok("image/svg+xml"),
        Some("txt") => Ok("text/plain; charset=utf-8"),
        _ => Err(io::Error::other(format!("the app's file {name} is not of a type that can be served"))),
    }
}
