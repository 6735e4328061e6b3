//! Reaching the service, and turning the paths that people type into files.

use std::env;

use anyhow::{Context, Result, bail};
use stowage_client::Client;
use stowage_protocol::{Code, File, FilePath, Kind, Name};

use crate::arguments::RemotePath;

pub fn connect() -> Result<Client> {
    let url = service_url()?;
    let token = setting("STOWAGE_TOKEN", "a token, such as one from `stowage admin token OWNER`")?;
    Ok(Client::new(&url, &token)?)
}

pub fn service_url() -> Result<String> {
    setting("STOWAGE_URL", "the deployment's API URL")
}

fn setting(name: &str, meaning: &str) -> Result<String> {
    env::var(name).ok().filter(|value| !value.is_empty()).with_context(|| format!("set {name} to {meaning}"))
}

pub async fn find(client: &Client, path: &FilePath) -> Result<File> {
    client.find_file(&path.to_string()).await.with_context(|| path.clone())
}

/// None if there is nothing at the path, or nothing that this token may see.
pub async fn look_up(client: &Client, path: &FilePath) -> Result<Option<File>> {
    match client.find_file(&path.to_string()).await {
        Err(error) if matches!(error.code(), Some(Code::NotFound | Code::Forbidden)) => Ok(None),
        file => Ok(Some(file?)),
    }
}

pub fn last_name(path: &FilePath) -> Option<Name> {
    path.names().last().cloned()
}

/// The last argument of a command like `cp`.
pub struct Target {
    pub path: FilePath,
    pub existing: Option<File>,
    /// Whether the command line itself says that this is a folder to put things in.
    pub is_named_as_folder: bool,
}

impl Target {
    pub async fn resolve(client: &Client, typed: &RemotePath, sources: usize) -> Result<Self> {
        let existing = look_up(client, &typed.path).await?;
        let is_named_as_folder = typed.ends_in_slash || sources > 1;
        if is_named_as_folder && existing.as_ref().is_some_and(|file| file.kind == Kind::File) {
            bail!("{} is a file, so nothing can be put into it", typed.path);
        }
        Ok(Self { path: typed.path.clone(), existing, is_named_as_folder })
    }

    /// Where a source goes. Its name is asked for only if the target is a folder.
    pub fn path_for(&self, name: impl FnOnce() -> Result<Name>) -> Result<FilePath> {
        match self.is_named_as_folder || self.existing.as_ref().is_some_and(|file| file.kind == Kind::Folder) {
            true => Ok(self.path.join(&name()?)),
            false => Ok(self.path.clone()),
        }
    }
}
