//! tus 1.0. An upload's bytes gather in a segment that has its id, and the last of them starts the usual stages.
//!
//! A whole upload has its ordinary record from the start, and that record's reservation covers the bytes. A partial one
//! is only a segment, charged like any other, until a final upload takes it.

mod append;
mod concat;
mod create;
mod headers;
mod metadata;
mod resource;

pub use append::patch;
use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode},
    middleware::{self, Next},
    response::Response,
};
pub use create::create;
pub use resource::{head, terminate};
use stowage_protocol::api;
use stowage_store::Store;

const VERSION: &str = "1.0.0";
const EXTENSIONS: &str =
    "creation,creation-with-upload,creation-defer-length,termination,expiration,checksum,concatenation";

/// Adds what tus asks of every request and reply. It lies outside `routes`, since it can change a request's method.
pub fn around(routes: Router, store: &Store) -> Router {
    Router::new().fallback_service(routes).layer(middleware::from_fn_with_state(store.settings().max_file_bytes, frame))
}

async fn frame(State(max_bytes): State<u64>, mut request: Request, next: Next) -> Response {
    if !request.uri().path().starts_with(api::CREATE_TUS_UPLOAD.path) {
        return next.run(request).await;
    }
    let meant = request.headers().get("x-http-method-override").map(|name| Method::from_bytes(name.as_bytes()));
    if let Some(Ok(method)) = meant {
        *request.method_mut() = method;
    }
    let method = request.method().clone();
    let mut response = next.run(request).await;
    let status = response.status();
    // After any other failure of a HEAD, clients throw away what they have sent.
    if method == Method::HEAD && (status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS) {
        *response.status_mut() = StatusCode::LOCKED;
    }
    let headers = response.headers_mut();
    headers.insert("tus-resumable", HeaderValue::from_static(VERSION));
    if method == Method::OPTIONS || status == StatusCode::PRECONDITION_FAILED {
        headers.insert("tus-version", HeaderValue::from_static(VERSION));
    }
    if method == Method::OPTIONS {
        headers.insert("tus-extension", HeaderValue::from_static(EXTENSIONS));
        headers.insert("tus-checksum-algorithm", HeaderValue::from_static("sha1,sha256"));
        headers.insert("tus-max-size", max_bytes.into());
    }
    response
}
