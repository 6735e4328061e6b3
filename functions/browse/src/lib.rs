//! The API for the photo, music and search views. It reads the views table, and cannot read the main one.

use axum::{Extension, Json, Router, extract::FromRequestParts, http::request::Parts};
use stowage_protocol::{
    Album, AlbumQuery, Camera, Month, MonthQuery, MusicGroup, Page, PageQuery, Photo, PhotoQuery, SearchQuery, Track,
    TrackQuery, ViewItem, api,
};
use stowage_runtime::{
    auth::Caller,
    http::{Api, ApiError, ApiResult, Query, Routes},
};
use stowage_store::{Store, SubtreeCache, ViewReader};

pub fn router(store: &Store) -> Router {
    Routes::new(store)
        .on(&api::LIST_PHOTOS, photos)
        .on(&api::LIST_MONTHS, months)
        .on(&api::LIST_CAMERAS, cameras)
        .on(&api::LIST_ARTISTS, artists)
        .on(&api::LIST_GENRES, genres)
        .on(&api::LIST_ALBUMS, albums)
        .on(&api::LIST_TRACKS, tracks)
        .on(&api::SEARCH, search)
        .into_router()
        .layer(Extension(SubtreeCache::default()))
}

/// The caller's views, of the token's folder and no more.
struct Views(ViewReader);

impl FromRequestParts<Api> for Views {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> ApiResult<Self> {
        let caller = Caller::from_request_parts(parts, api).await?;
        let cache = parts.extensions.get_or_insert_default();
        Ok(Self(api.store.views(&caller.owner).reader(&caller.scope.folder, cache).await?))
    }
}

type Listed<T> = ApiResult<Json<Page<T>>>;
type Paging = Query<PageQuery>;

async fn photos(Query(query): Query<PhotoQuery>, Query(page): Paging, Views(views): Views) -> Listed<Photo> {
    Ok(Json(views.photos(&query, &page).await?))
}

async fn months(Query(query): Query<MonthQuery>, Views(views): Views) -> Listed<Month> {
    Ok(Json(Page { items: views.months(&query.camera).await?, cursor: None }))
}

async fn cameras(Views(views): Views) -> Listed<Camera> {
    Ok(Json(Page { items: views.cameras().await?, cursor: None }))
}

async fn artists(Query(page): Paging, Views(views): Views) -> Listed<MusicGroup> {
    Ok(Json(views.artists(&page).await?))
}

async fn genres(Query(page): Paging, Views(views): Views) -> Listed<MusicGroup> {
    Ok(Json(views.genres(&page).await?))
}

async fn albums(Query(query): Query<AlbumQuery>, Query(page): Paging, Views(views): Views) -> Listed<Album> {
    Ok(Json(views.albums(&query, &page).await?))
}

async fn tracks(Query(query): Query<TrackQuery>, Query(page): Paging, Views(views): Views) -> Listed<Track> {
    Ok(Json(views.tracks(&query, &page).await?))
}

async fn search(Query(query): Query<SearchQuery>, Query(page): Paging, Views(views): Views) -> Listed<ViewItem> {
    Ok(Json(views.search(&query, &page).await?))
}
