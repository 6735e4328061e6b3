//! Paged lists.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Asks for the next page; absent after the last. A short or empty page is not the end.
    pub cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), cursor: self.cursor }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
pub struct PageQuery {
    /// From the previous page.
    pub cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 500.
    pub limit: Option<u32>,
}

impl PageQuery {
    pub const MAX_LIMIT: u32 = 500;

    pub fn limit(&self) -> u32 {
        self.limit.unwrap_or(100).clamp(1, Self::MAX_LIMIT)
    }

    /// An empty cursor means the start, like none.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }
}
