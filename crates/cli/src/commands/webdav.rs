//! Running the WebDAV gateway.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use clap::{Args, builder::NonEmptyStringValueParser};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{
    remote::{connect, service_url},
    terminal::Terminal,
    webdav::{self, Gate, Session},
};

const PASSWORD_LENGTH: usize = 24;

#[derive(Args)]
pub struct Webdav {
    /// The IP address and port to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4918")]
    listen: SocketAddr,
    /// The password, with any user name. One is made up and printed otherwise
    #[arg(long, env = "STOWAGE_WEBDAV_PASSWORD", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    password: Option<String>,
    /// Take each user's own Stowage token as their password. For running behind a TLS proxy
    #[arg(long, conflicts_with = "password")]
    multi_user: bool,
}

impl Webdav {
    pub async fn run(self, terminal: &Terminal) -> Result<()> {
        let is_on_loopback = self.listen.ip().is_loopback();
        let is_password_needed = !self.multi_user && self.password.is_none();
        let generated = is_password_needed.then(|| Alphanumeric.sample_string(&mut rand::rng(), PASSWORD_LENGTH));
        let gate = match self.password.as_ref().or(generated.as_ref()) {
            Some(password) => Gate::single_user(Session::open(connect()?).await?, password, is_on_loopback),
            None => Gate::multi_user(service_url()?)?,
        };
        let listener =
            TcpListener::bind(self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))?;
        if !is_on_loopback {
            terminal.note("passwords and files cross the network unencrypted, unless a TLS proxy stands in front");
        }
        let url = format!("http://{}/", listener.local_addr()?);
        let document = json!({"url": url, "password": generated});
        terminal.show_fields(&document, vec![("url", url), ("password", generated.unwrap_or_default())])?;
        Ok(webdav::serve(listener, gate).await?)
    }
}
