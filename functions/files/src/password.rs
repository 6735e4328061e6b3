//! Passwords on share links. A password is checked once, slowly, and traded for a key that is quick to check.

use std::time::Duration;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use axum::{
    Json,
    extract::State,
    http::header::RETRY_AFTER,
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use stowage_protocol::{Code, Problem, ShareId, Unlock, Unlocked};
use stowage_runtime::http::{Api, ApiError, ApiResult, Body, Id};
use stowage_store::{During, Record, Result, ShareRecord, Store};
use unicode_normalization::UnicodeNormalization;

use crate::shared::find_share;

const MAX_BYTES: usize = 1024;
const KEY_LIFE: Duration = Duration::from_hours(12);
const MAX_GUESSES: usize = 10;
const GUESSES_COUNT_FOR: Duration = Duration::from_mins(15);

pub fn hash(password: &str) -> Result<String> {
    if password.is_empty() || password.len() > MAX_BYTES {
        return Err(Code::InvalidRequest.because(format!("a password is 1 to {MAX_BYTES} bytes")).into());
    }
    Ok(Argon2::default().hash_password(&as_typed_anywhere(password)).during("hashing a password")?.to_string())
}

pub async fn unlock(State(api): State<Api>, Id(id): Id<ShareId>, Body(request): Body<Unlock>) -> ApiResult<Response> {
    let share = find_share(&api.store, id).await?;
    if let Some(hash) = &share.password {
        let now = api.store.now();
        if let Some(until) = count_guess(&api.store, &share, now).await? {
            return Ok(locked_out(now.duration_until(until).unsigned_abs()));
        }
        check_password(hash, &request.password)?;
        api.store.update(&share.key(), |share| share.guesses.retain(|time| *time != now)).await?;
    }
    let expires_at = api.store.now() + KEY_LIFE;
    let until = expires_at.as_second();
    Ok(Json(Unlocked { key: format!("{until}.{}", voucher(&api, id, until).await?), expires_at }).into_response())
}

pub async fn check_key(api: &Api, share: &ShareRecord, key: Option<&str>) -> Result<()> {
    if share.password.is_none() {
        return Ok(());
    }
    let parsed = key.and_then(|key| key.split_once('.'));
    let parsed = parsed.and_then(|(until, voucher)| Some((until.parse().ok()?, voucher.parse::<blake3::Hash>().ok()?)));
    match parsed {
        Some((until, given))
            if until > api.store.now().as_second() && given == voucher(api, share.id, until).await? =>
        {
            Ok(())
        }
        _ => Err(Code::PasswordRequired.because("this link needs its password").into()),
    }
}

/// A guess is counted before it is judged, so that many at once gain nothing, and a right one is then struck off. If
/// there have been too many, gives the time when the next may be made.
async fn count_guess(store: &Store, share: &ShareRecord, now: Timestamp) -> Result<Option<Timestamp>> {
    let key = &share.key();
    let counted = store.transact(|transaction| async move {
        let mut share = transaction.get(key).await?.ok_or_else(|| Problem::no_such("share link"))?;
        share.guesses.retain(|time| *time + GUESSES_COUNT_FOR > now);
        if share.guesses.len() >= MAX_GUESSES {
            return Ok(share.guesses.iter().min().map(|first| *first + GUESSES_COUNT_FOR));
        }
        share.guesses.push(now);
        transaction.put(&share);
        Ok(None)
    });
    counted.await
}

fn locked_out(wait: Duration) -> Response {
    let seconds = wait.as_secs() + 1;
    let advice = format!("too many wrong passwords: try again in {} min", seconds.div_ceil(60));
    ([(RETRY_AFTER, seconds.to_string())], ApiError(Code::TooManyRequests.because(advice))).into_response()
}

fn check_password(hash: &str, password: &str) -> Result<()> {
    let hash = PasswordHash::new(hash).during("reading a password's hash")?;
    let verified = Argon2::default().verify_password(&as_typed_anywhere(password), &hash);
    verified.map_err(|_| Code::WrongPassword.because("the password is wrong").into())
}

/// Keyboards differ in whether an accent is a character of its own.
fn as_typed_anywhere(password: &str) -> Vec<u8> {
    password.nfc().collect::<String>().into_bytes()
}

async fn voucher(api: &Api, share: ShareId, until: i64) -> Result<blake3::Hash> {
    Ok(api.auth.signer().await?.vouch_for(&format!("share {share} is unlocked until {until}")))
}
