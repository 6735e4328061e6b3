//! Cross-origin requests. Functions answer preflights themselves, since SAM's mock fails with binary media types.

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::Api;

pub(super) async fn apply(State(api): State<Api>, request: Request, next: Next) -> Response {
    let is_allowed =
        |origin: &&HeaderValue| api.store.settings().allowed_origins.iter().any(|it| it == "*" || it == *origin);
    let origin = request.headers().get(header::ORIGIN).filter(is_allowed).cloned();
    // Not only a browser's: it is also how a tus client asks what the server can do.
    let mut response = if request.method() == Method::OPTIONS { preflight(&request) } else { next.run(request).await };
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("Origin"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        // Tokens travel in a header and never in a cookie, so the wildcard holds.
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    }
    response
}

fn preflight(request: &Request) -> Response {
    let allowed = [(header::ACCESS_CONTROL_ALLOW_METHODS, "*"), (header::ACCESS_CONTROL_MAX_AGE, "7200")];
    let mut response = (StatusCode::NO_CONTENT, allowed).into_response();
    // Named, because a wildcard would leave out `Authorization`.
    if let Some(asked) = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}
