//! The API for append-only segments, and tus on top of them.

mod data;
mod publish;
mod segment;
mod tus;

use axum::Router;
use stowage_protocol::api;
use stowage_runtime::http::Routes;
use stowage_store::Store;

pub fn router(store: &Store) -> Router {
    let routes = Routes::new(store)
        .on(&api::LIST_SEGMENTS, segment::list)
        .on(&api::CREATE_SEGMENT, segment::create)
        .on(&api::GET_SEGMENT, segment::get)
        .on(&api::DELETE_SEGMENT, segment::delete)
        .on(&api::WRITE_SEGMENT, data::write)
        .on(&api::READ_SEGMENT, data::read)
        .on(&api::SEAL_SEGMENT, segment::seal)
        .on(&api::UNSEAL_SEGMENT, segment::unseal)
        .on(&api::TRUNCATE_SEGMENT, segment::truncate)
        .on(&api::CONCAT_SEGMENT, segment::concat)
        .on(&api::PUBLISH_SEGMENT, publish::publish)
        .on(&api::CREATE_TUS_UPLOAD, tus::create)
        .on(&api::HEAD_TUS_UPLOAD, tus::head)
        .on(&api::PATCH_TUS_UPLOAD, tus::patch)
        .on(&api::DELETE_TUS_UPLOAD, tus::terminate);
    tus::around(routes.into_router(), store)
}
