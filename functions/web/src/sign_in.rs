//! Where the app signs in. The issuer's endpoints are looked up here, since the page's policy must name them: Cognito
//! keeps them on another host than the issuer's.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stowage_protocol::{Code, Problem};
use stowage_runtime::telemetry::causes;
use stowage_store::Settings;
use tokio::sync::OnceCell;
use url::Url;

const FETCH_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Issuer {
    url: String,
    client_id: String,
    audience: String,
    found: OnceCell<SignIn>,
}

#[derive(Serialize)]
pub struct SignIn {
    pub server: Discovery,
    client_id: String,
    audience: String,
}

/// What the app needs of the issuer's discovery document.
#[derive(Serialize, Deserialize)]
pub struct Discovery {
    issuer: String,
    authorization_endpoint: Url,
    pub token_endpoint: Url,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_session_endpoint: Option<Url>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

impl Issuer {
    /// An empty `client_id` is the audience.
    pub fn configured(settings: &Settings, client_id: &str) -> Option<Self> {
        let Settings { oidc_issuer, oidc_audience, .. } = settings;
        let client_id = if client_id.is_empty() { oidc_audience } else { client_id };
        (!oidc_issuer.is_empty()).then(|| Self::new(oidc_issuer, client_id, oidc_audience))
    }

    fn new(url: &str, client_id: &str, audience: &str) -> Self {
        let url = url.trim_end_matches('/').into();
        Self { url, client_id: client_id.into(), audience: audience.into(), found: OnceCell::new() }
    }

    pub async fn sign_in(&self) -> Result<&SignIn, Problem> {
        self.found.get_or_try_init(|| self.discover()).await.map_err(|error| {
            tracing::warn!(error = causes(&error), "the issuer's discovery document could not be fetched");
            Code::Unavailable.because("the sign-in service could not be reached: try again")
        })
    }

    async fn discover(&self) -> reqwest::Result<SignIn> {
        let http = reqwest::Client::builder().timeout(FETCH_TIMEOUT).build()?;
        let reply = http.get(format!("{}/.well-known/openid-configuration", self.url)).send().await?;
        let server = reply.error_for_status()?.json().await?;
        Ok(SignIn { server, client_id: self.client_id.clone(), audience: self.audience.clone() })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    };

    use axum::{Json, Router, http::StatusCode, routing::get};
    use serde_json::json;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_failed_discovery_is_tried_again_and_a_good_one_is_kept() {
        let document = json!({
            "issuer": "https://issuer.test/",
            "authorization_endpoint": "https://login.test/authorize",
            "token_endpoint": "https://login.test/token",
            "scopes_supported": ["openid"],
        });
        let calls = Arc::new(AtomicUsize::new(0));
        let (counter, served) = (calls.clone(), document.clone());
        let answer = async move || match counter.fetch_add(1, Ordering::SeqCst) {
            0 => Err(StatusCode::BAD_GATEWAY),
            _ => Ok(Json(served)),
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = Issuer::new(&format!("http://{}/", listener.local_addr().unwrap()), "app", "api");
        let router = Router::new().route("/.well-known/openid-configuration", get(answer));
        tokio::spawn(axum::serve(listener, router).into_future());

        assert_eq!(issuer.sign_in().await.err().unwrap().code, Code::Unavailable);
        for _ in 0..2 {
            let expected = json!({"server": document, "client_id": "app", "audience": "api"});
            assert_eq!(json!(issuer.sign_in().await.unwrap()), expected);
        }
        assert_eq!(calls.load(Ordering::SeqCst), 2);
    }
}
