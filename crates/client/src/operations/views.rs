//! The photo, music and search views.

use stowage_protocol::{
    Album, AlbumQuery, Camera, Month, MonthQuery, MusicGroup, Photo, PhotoQuery, SearchQuery, Track, TrackQuery,
    ViewItem, api,
};

use crate::{Client, Listing};

impl Client {
    pub fn list_photos(&self, query: &PhotoQuery) -> Listing<Photo> {
        self.call(&api::LIST_PHOTOS, &[]).query(query).listing()
    }

    pub fn list_months(&self, query: &MonthQuery) -> Listing<Month> {
        self.call(&api::LIST_MONTHS, &[]).query(query).listing()
    }

    pub fn list_cameras(&self) -> Listing<Camera> {
        self.call(&api::LIST_CAMERAS, &[]).listing()
    }

    pub fn list_artists(&self) -> Listing<MusicGroup> {
        self.call(&api::LIST_ARTISTS, &[]).listing()
    }

    pub fn list_genres(&self) -> Listing<MusicGroup> {
        self.call(&api::LIST_GENRES, &[]).listing()
    }

    pub fn list_albums(&self, query: &AlbumQuery) -> Listing<Album> {
        self.call(&api::LIST_ALBUMS, &[]).query(query).listing()
    }

    pub fn list_tracks(&self, query: &TrackQuery) -> Listing<Track> {
        self.call(&api::LIST_TRACKS, &[]).query(query).listing()
    }

    pub fn search(&self, query: &SearchQuery) -> Listing<ViewItem> {
        self.call(&api::SEARCH, &[]).query(query).listing()
    }
}
