//! A segment's bytes. API Gateway treats them as text, and so spoils them, unless the request names their media type.

use axum::{
    Json,
    body::{Body, Bytes, to_bytes},
    extract::State,
    http::{HeaderMap, HeaderName, header},
    response::IntoResponse,
};
use stowage_protocol::{Code, MAX_CHUNK_BYTES, Problem, ReadQuery, SEGMENT_BYTES, Segment, WriteQuery};
use stowage_runtime::{
    auth::Caller,
    http::{Api, ApiResult, Id, Query},
};

pub async fn write(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
    Query(WriteQuery { offset }): Query<WriteQuery>,
    headers: HeaderMap,
    body: Body,
) -> ApiResult<Json<Segment>> {
    check_content_type(&headers, SEGMENT_BYTES)?;
    let bytes = bytes_of(body).await?;
    Ok(Json(store.write_segment(&caller.owner, &name.parse()?, offset, bytes).await?.document()))
}

pub async fn read(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
    Query(query): Query<ReadQuery>,
    headers: HeaderMap,
) -> ApiResult<impl IntoResponse> {
    let length = query.length.unwrap_or(MAX_CHUNK_BYTES as u64);
    if length > MAX_CHUNK_BYTES as u64 {
        return Err(too_large().into());
    }
    let segment = store.segment(&caller.owner, &name.parse()?).await?;
    if !names_first(&headers, header::ACCEPT, SEGMENT_BYTES) {
        return Err(Code::NotAcceptable.because(format!("send `Accept: {SEGMENT_BYTES}`")).into());
    }
    let bytes = store.read_segment(&segment, query.offset.unwrap_or(segment.start), length).await?;
    Ok(([(header::CONTENT_TYPE, SEGMENT_BYTES)], bytes))
}

pub async fn bytes_of(body: Body) -> Result<Bytes, Problem> {
    to_bytes(body, MAX_CHUNK_BYTES).await.map_err(|_| too_large())
}

pub fn check_content_type(headers: &HeaderMap, media_type: &str) -> Result<(), Problem> {
    if names_first(headers, header::CONTENT_TYPE, media_type) {
        return Ok(());
    }
    Err(Code::WrongContentType.because(format!("send the bytes with `Content-Type: {media_type}`")))
}

fn names_first(headers: &HeaderMap, name: HeaderName, media_type: &str) -> bool {
    let first = headers.get(name).and_then(|value| value.to_str().ok()?.split([',', ';']).next());
    first.is_some_and(|first| first.trim() == media_type)
}

fn too_large() -> Problem {
    Code::TooLarge.because(format!("one request carries at most {MAX_CHUNK_BYTES} bytes (4 MiB)"))
}
