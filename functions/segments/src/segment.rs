//! Everything about a segment but its bytes.

use axum::{Json, extract::State, http::StatusCode};
use stowage_protocol::{Concat, Page, PageQuery, Segment, Truncation};
use stowage_runtime::{
    auth::Caller,
    http::{Api, ApiResult, Body, Id, Query},
};
use stowage_store::Joined;

pub async fn list(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Query(page): Query<PageQuery>,
) -> ApiResult<Json<Page<Segment>>> {
    Ok(Json(store.named_segments(&caller.owner, &page).await?.map(|segment| segment.document())))
}

pub async fn create(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
) -> ApiResult<(StatusCode, Json<Segment>)> {
    Ok((StatusCode::CREATED, Json(store.create_segment(&caller.owner, &name.parse()?).await?.document())))
}

pub async fn get(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
) -> ApiResult<Json<Segment>> {
    Ok(Json(store.segment(&caller.owner, &name.parse()?).await?.document()))
}

pub async fn delete(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
) -> ApiResult<StatusCode> {
    store.delete_segment(&caller.owner, &name.parse()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn seal(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
) -> ApiResult<Json<Segment>> {
    Ok(Json(store.seal_segment(&caller.owner, &name.parse()?).await?.document()))
}

pub async fn unseal(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
) -> ApiResult<Json<Segment>> {
    Ok(Json(store.unseal_segment(&caller.owner, &name.parse()?).await?.document()))
}

pub async fn truncate(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
    Body(Truncation { offset }): Body<Truncation>,
) -> ApiResult<Json<Segment>> {
    Ok(Json(store.truncate_segment(&caller.owner, &name.parse()?, offset).await?.document()))
}

pub async fn concat(
    State(Api { store, .. }): State<Api>,
    caller: Caller,
    Id(name): Id<String>,
    Body(Concat { offset, source }): Body<Concat>,
) -> ApiResult<(StatusCode, Json<Segment>)> {
    Ok(match store.concat_segment(&caller.owner, &name.parse()?, offset, &source.parse()?).await? {
        Joined::Done(target) => (StatusCode::OK, Json(target.document())),
        Joined::NotYet(target) => (StatusCode::ACCEPTED, Json(target.document())),
    })
}
