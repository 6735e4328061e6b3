//! Tokens from the deployer's OpenID Connect issuer.

use std::time::Duration;

use jiff::Timestamp;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use stowage_protocol::Scope;
use stowage_store::{During, Result, Store};
use tokio::sync::Mutex;

use super::{Times, Verified, decode, refused};
use crate::telemetry::causes;

/// Keeps the issuer's users apart from owners that the stack's own tokens name.
pub const OIDC_OWNER_PREFIX: &str = "oidc:";
/// After this a key that the issuer has withdrawn stops working.
const KEYS_FRESH_FOR: Duration = Duration::from_mins(10);
/// How long the keys at hand outlast an issuer that is down.
const KEYS_USABLE_FOR: Duration = Duration::from_hours(6);
const FETCH_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct Issuer {
    store: Store,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    keys: Vec<Jwk>,
    fetched_at: Timestamp,
    tried_at: Timestamp,
}

#[derive(Deserialize)]
struct Claims {
    #[serde(flatten)]
    times: Times,
    #[serde(flatten)]
    others: Value,
}

impl Issuer {
    pub fn configured(store: &Store) -> Option<Self> {
        (!store.settings().oidc_issuer.is_empty()).then(|| Self { store: store.clone(), cache: Mutex::default() })
    }

    /// Auth0's name ends in a slash and Cognito's does not, and deployers type either.
    pub fn is_named(&self, name: &str) -> bool {
        name.trim_end_matches('/') == self.url()
    }

    pub async fn verify(&self, token: &str) -> Result<Verified> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("is not a JWT"))?;
        let key = self.key(header.kid.as_deref()).await?.and_then(|key| DecodingKey::from_jwk(&key).ok());
        // A published key cannot be a secret one.
        let key = key.filter(|key| key.family() != AlgorithmFamily::Hmac);
        let key = key.ok_or_else(|| refused("is signed with a key that its issuer does not publish"))?;
        let Claims { times, others } = decode(token, &key, Validation::new(header.alg))?;

        let settings = self.store.settings();
        // Cognito's access tokens name their audience in `client_id`, and have no `aud`.
        let audience = others.get("aud").unwrap_or(&others["client_id"]);
        let audiences = audience.as_array().map_or(std::slice::from_ref(audience), Vec::as_slice);
        if !audiences.iter().any(|audience| *audience == *settings.oidc_audience) {
            return Err(refused("is meant for another audience").into());
        }
        let claim = &settings.oidc_owner_claim;
        let user = others[claim].as_str().filter(|user| !user.is_empty());
        let owner = user.and_then(|user| format!("{OIDC_OWNER_PREFIX}{user}").parse().ok());
        let owner = owner.ok_or_else(|| refused(&format!("has no usable `{claim}` claim")))?;
        // Many issuers let anyone sign up under any address.
        if claim == "email" && others["email_verified"] != true && others["email_verified"] != "true" {
            return Err(refused("is for an email address that has not been verified").into());
        }
        Ok(Verified { owner, scope: Scope::default(), times, parent: None })
    }

    /// An unknown id may mean a rotation, so it brings a new fetch, but no more often than the retry delay.
    async fn key(&self, id: Option<&str>) -> Result<Option<Jwk>> {
        let find =
            |cache: &Cache| cache.keys.iter().find(|key| id.is_none() || key.common.key_id.as_deref() == id).cloned();
        let (mut cache, now) = (self.cache.lock().await, self.store.now());
        let needs_fetch = find(&cache).is_none() || cache.fetched_at + KEYS_FRESH_FOR < now;
        if needs_fetch && cache.tried_at + self.store.settings().retry_delay() <= now {
            cache.tried_at = now;
            match self.fetch_keys().await {
                Ok(keys) => (cache.keys, cache.fetched_at) = (keys, now),
                Err(error) => tracing::warn!(error = causes(&error), "the issuer's keys could not be fetched"),
            }
        }
        if cache.fetched_at + KEYS_USABLE_FOR < now {
            return Err("no keys at hand").during("fetching the issuer's keys");
        }
        Ok(find(&cache))
    }

    async fn fetch_keys(&self) -> Result<Vec<Jwk>> {
        #[derive(Deserialize)]
        struct Discovery {
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let http = reqwest::Client::builder().timeout(FETCH_TIMEOUT).build().during("fetching the issuer's keys")?;
        let discovery: Discovery = fetch(&http, &format!("{}/.well-known/openid-configuration", self.url())).await?;
        let set: KeySet = fetch(&http, &discovery.jwks_uri).await?;
        // One key of a kind that we do not know must not spoil the rest.
        Ok(set
            .keys
            .into_iter()
            .filter(|key| key["use"] != "enc")
            .filter_map(|key| serde_json::from_value(key).ok())
            .collect())
    }

    fn url(&self) -> &str {
        self.store.settings().oidc_issuer.trim_end_matches('/')
    }
}

async fn fetch<T: DeserializeOwned>(http: &reqwest::Client, url: &str) -> Result<T> {
    let fetch = async { http.get(url).send().await?.error_for_status()?.json().await };
    fetch.await.during("fetching the issuer's keys")
}
