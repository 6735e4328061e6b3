//! What the functions share: the stage runner, HTTP auth and errors, logs and metrics.

pub mod address;
pub mod auth;
pub mod compose;
pub mod http;
pub mod opening;
pub mod queue;
pub mod stage;
pub mod status;
pub mod telemetry;

use stowage_store::Store;

/// What a function's `main` fails with.
pub type Fatal = lambda_runtime::Error;

/// The first thing that every function does.
pub async fn start() -> Result<Store, Fatal> {
    telemetry::init();
    Ok(Store::for_function().await?)
}

/// A hash cut to the length of an id.
fn digest<const BYTES: usize>(input: &[u8]) -> [u8; BYTES] {
    let mut digest = [0; BYTES];
    blake3::Hasher::new().update(input).finalize_xof().fill(&mut digest);
    digest
}
