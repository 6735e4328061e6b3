//! Tokens: the stack's own, an OIDC issuer's, scopes and revocation.

use std::sync::{Arc, Mutex};

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use axum::{Json, Router, routing::get};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use serde_json::{Value, json};
use stowage_client::{Client, Until};
use stowage_protocol::{Access, Code, NewToken, TokenInfo, UploadState};

use crate::support::*;

/// An OpenID Connect issuer on loopback.
#[derive(Clone, Default)]
struct Issuer {
    url: Arc<Mutex<String>>,
    published: Arc<Mutex<Vec<Value>>>,
    fetches: Arc<Mutex<u32>>,
}

struct Key(Header, EncodingKey);

impl Issuer {
    async fn start() -> Self {
        let issuer = Self::default();
        let (discovery, keys) = (issuer.clone(), issuer.clone());
        let discovery = async move || Json(json!({"jwks_uri": format!("{}/keys", discovery.url())}));
        let keys = async move || {
            *keys.fetches.lock().unwrap() += 1;
            Json(json!({"keys": *keys.published.lock().unwrap()}))
        };
        let routes = Router::new().route("/.well-known/openid-configuration", get(discovery)).route("/keys", get(keys));
        let url = Stack::serve(routes).await;
        *issuer.url.lock().unwrap() = url;
        issuer
    }

    fn url(&self) -> String {
        self.url.lock().unwrap().clone()
    }

    /// Publishes a new key in place of all earlier ones.
    fn rotate(&self, id: &str) -> Key {
        let key = Key::generate(id);
        let mut jwk = json!(Jwk::from_encoding_key(&key.1, key.0.alg).unwrap());
        jwk["kid"] = json!(id);
        *self.published.lock().unwrap() = vec![json!({"kty": "from the future"}), jwk];
        key
    }

    fn claims(&self) -> Value {
        json!({"iss": self.url(), "aud": "app", "sub": "user-1", "exp": jiff::Timestamp::now().as_second() + 3600})
    }

    /// The URL of an API that trusts this issuer.
    async fn api(&self, stack: &Stack, retry_delay_seconds: f64) -> String {
        let store = stack.store.with_settings(|settings| {
            (settings.oidc_issuer, settings.oidc_audience) = (format!("{}/", self.url()), "app".into());
            settings.retry_delay_seconds = retry_delay_seconds;
        });
        Stack::serve(stowage_files::router(&store)).await
    }
}

impl Key {
    fn generate(id: &str) -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new()).unwrap();
        Self(Header { kid: Some(id.into()), ..Header::new(Algorithm::ES256) }, EncodingKey::from_ec_der(pkcs8.as_ref()))
    }

    fn secret(id: &str, secret: &[u8]) -> Self {
        Self(
            Header { kid: Some(id.into()), ..Header::new(Algorithm::HS256) },
            EncodingKey::from_secret(secret).unwrap(),
        )
    }

    fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.0, claims, &self.1).unwrap()
    }
}

async fn present(url: &str, token: &str) -> stowage_client::Result<TokenInfo> {
    Client::new(url, token).unwrap().with_retries(0).get_token().await
}

fn with(mut claims: Value, name: &str, value: Value) -> Value {
    claims[name] = value;
    claims
}

#[tokio::test]
async fn an_issuers_keys_are_cached_and_a_rotation_is_followed() {
    let (stack, issuer) = (Stack::connect().await, Issuer::start().await);
    let (api, old) = (issuer.api(&stack, 0.0).await, issuer.rotate("old"));
    for _ in 0..3 {
        assert_eq!(present(&api, &old.sign(&issuer.claims())).await.unwrap().owner, "oidc:user-1");
    }
    assert_eq!(*issuer.fetches.lock().unwrap(), 1);

    let new = issuer.rotate("new");
    present(&api, &new.sign(&issuer.claims())).await.unwrap();
    assert_eq!(refusal(present(&api, &old.sign(&issuer.claims())).await), Code::Unauthorized);
}

#[tokio::test]
async fn an_rsa_key_is_accepted() {
    use aws_lc_rs::{encoding::AsDer, rsa};
    let (stack, issuer) = (Stack::connect().await, Issuer::start().await);
    let pkcs8 = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap();
    // PKCS #8 wraps a 2048-bit PKCS #1 key in a header of fixed length.
    let key = Key(Header::new(Algorithm::RS256), EncodingKey::from_rsa_der(&pkcs8.as_ref()[26..]));
    *issuer.published.lock().unwrap() = vec![json!(Jwk::from_encoding_key(&key.1, Algorithm::RS256).unwrap())];
    present(&issuer.api(&stack, 0.0).await, &key.sign(&issuer.claims())).await.unwrap();
}

#[tokio::test]
async fn unknown_keys_do_not_make_the_api_hammer_the_issuer() {
    let (stack, issuer) = (Stack::connect().await, Issuer::start().await);
    let (api, _) = (issuer.api(&stack, 300.0).await, issuer.rotate("real"));
    for id in ["a", "b", "c"] {
        assert_eq!(refusal(present(&api, &Key::generate(id).sign(&issuer.claims())).await), Code::Unauthorized);
    }
    assert_eq!(*issuer.fetches.lock().unwrap(), 1);
}

#[tokio::test]
async fn an_issuers_token_must_be_current_signed_by_it_and_meant_for_this_app() {
    let (stack, issuer) = (Stack::connect().await, Issuer::start().await);
    let (api, key, good) = (issuer.api(&stack, 0.0).await, issuer.rotate("key"), issuer.claims());
    let mut cognito = with(good.clone(), "client_id", json!("app"));
    cognito.as_object_mut().unwrap().remove("aud");
    for claims in [cognito, with(good.clone(), "aud", json!(["other", "app"]))] {
        present(&api, &key.sign(&claims)).await.unwrap();
    }
    let refused = [
        (key.sign(&with(good.clone(), "aud", json!("other"))), "audience"),
        (key.sign(&with(good.clone(), "exp", json!(1000))), "expired"),
        (key.sign(&with(good.clone(), "nbf", json!(9_000_000_000u64))), "not valid yet"),
        (key.sign(&with(good.clone(), "sub", json!(""))), "`sub`"),
        (key.sign(&with(good.clone(), "iss", json!("https://elsewhere.example"))), "issuer"),
        (key.sign(&with(good.clone(), "iss", json!("stowage"))), "signature"),
        (Key::generate("key").sign(&good), "signature"),
        (Key::secret("key", &[1; 64]).sign(&good), "signature"),
    ];
    for (token, cause) in refused {
        let problem = present(&api, &token).await.unwrap_err().problem().cloned().unwrap();
        assert!(
            problem.code == Code::Unauthorized && problem.detail.contains(cause),
            "{problem:?} should name {cause}"
        );
    }
}

#[tokio::test]
async fn a_backend_that_holds_the_secret_can_sign_a_token_with_any_jwt_library() {
    let stack = Stack::connect().await;
    let now = jiff::Timestamp::now().as_second();
    let claims =
        json!({"iss": "stowage", "sub": "user-7", "iat": now, "exp": now + 600, "access": "read", "folder": "/docs"});
    let key = Key::secret("", stack.store.token_secret().await.unwrap().as_bytes());
    let info = present(&stack.url, &key.sign(&claims)).await.unwrap();
    assert_eq!(
        (info.owner.as_str(), info.scope.access, info.scope.folder.to_string().as_str()),
        ("user-7", Access::Read, "/docs")
    );

    let changed = |claim, value| key.sign(&with(claims.clone(), claim, value));
    for (token, cause) in [
        ("nonsense".to_owned(), "not a JWT"),
        (Key::secret("", &[1; 64]).sign(&claims), "wrong signature"),
        (changed("access", json!("readonly")), "readonly"),
        (changed("acess", json!("read")), "acess"),
        (changed("folder", json!("")), "`folder` is empty"),
        (changed("exp", json!((now + 600) * 1000)), "milliseconds"),
        (changed("iat", json!(now + 300)), "future"),
    ] {
        let error = present(&stack.url, &token).await.unwrap_err();
        assert!(error.code() == Some(Code::Unauthorized) && error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn an_empty_folder_earns_no_token_for_the_whole_tree() {
    let user = Stack::connect().await.user();
    let request = |folder: &str| NewToken { access: Access::Read, folder: Some(folder.into()), expires_in: None };
    assert_eq!(refusal(user.create_token(&request("")).await), Code::InvalidRequest);
    user.create_token(&request("/")).await.unwrap();
}

#[tokio::test]
async fn revoking_a_token_takes_those_made_from_it_along_and_no_others() {
    let stack = Stack::connect().await;
    let user = stack.user();
    let sibling = stack.user_with(&user.owner, Default::default());
    let read_only = NewToken { access: Access::Read, expires_in: Some(u32::MAX), ..NewToken::default() };
    let (first, second) = (user.create_token(&read_only).await.unwrap(), user.create_token(&read_only).await.unwrap());
    let parent = user.get_token().await.unwrap();
    assert_eq!(first.expires_at, parent.expires_at);

    user.revoke_token(first.id).await.unwrap();
    assert_eq!(refusal(present(&stack.url, &first.token).await), Code::Unauthorized);
    present(&stack.url, &second.token).await.unwrap();
    sibling.revoke_token(parent.id).await.unwrap();
    assert_eq!(refusal(present(&stack.url, &second.token).await), Code::Unauthorized);

    sibling.get_token().await.unwrap();
    stack.store.revoke(&user.owner, None).await.unwrap();
    assert_eq!(refusal(sibling.get_token().await), Code::Unauthorized);
}

#[tokio::test]
async fn an_upload_only_token_adds_files_and_neither_overwrites_nor_sees_any() {
    let stack = Stack::connect().await;
    let user = stack.user();
    user.add("/inbox/report.txt", "the owner's").await;
    let drop_box = NewToken { access: Access::Upload, folder: Some("/inbox".into()), expires_in: None };
    let guest = User::new(&stack.url, user.owner.clone(), user.create_token(&drop_box).await.unwrap().token);

    let status =
        guest.wait(guest.send(&upload_to("/inbox/report.txt"), b"the guest's").await, Until::Done).await.unwrap();
    assert_eq!((status.state, status.file, status.filing), (UploadState::Done, None, None));
    assert_eq!(user.get_bytes("/inbox/report.txt").await.unwrap(), b"the owner's");
    assert_eq!(user.names_in("/inbox").await.len(), 2);
    assert_eq!(refusal(guest.create_upload(&upload_to("/inbox2/a")).await), Code::Forbidden);
    assert_eq!(refusal(guest.get_upload(user.start("/inbox/b", 1).await.upload.id).await), Code::NotFound);
}
