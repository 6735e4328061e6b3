//! Photos and videos: a timeline, one for each camera, and a count for each month and camera.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::{Timestamp, civil::Date};
use stowage_protocol::{Camera, Category, Code, Month, Page, PageQuery, Photo, PhotoQuery, Problem};

use crate::{
    Result, ViewReader,
    views::{
        node::{Node, Standing},
        reader::Range,
        row::{Group, Placement},
        text,
    },
};

const COUNTS: &str = "month#";
const MONTH_BYTES: usize = "2020-12".len();
const CAMERA_BYTES: usize = 200;
/// Earlier years would not sort as text.
const YEAR_ONE: Timestamp = Timestamp::constant(-62_135_596_800, 0);

pub fn place(node: &Node) -> Vec<Placement> {
    if node.standing != Standing::Sound || !matches!(node.category(), Category::Photo | Category::Video) {
        return vec![];
    }
    let (time, camera) = (taken_at(node), camera(node));
    let listing = |camera| Placement::Listing(format!("{}{time}#{}", timeline(camera), node.id));
    let key = format!("{COUNTS}{}#{}", text::cut(&time, MONTH_BYTES), camera.as_deref().unwrap_or_default());
    let mut placements = vec![listing(None), Placement::Count(Group { key, members: None })];
    placements.extend(camera.is_some().then(|| listing(camera.as_deref())));
    placements
}

fn timeline(camera: Option<&str>) -> String {
    camera.map_or("photo#".into(), |name| format!("camera#{}#", text::digest(name)))
}

fn taken_at(node: &Node) -> String {
    node.fact(|media| media.taken_at.clone())
        .unwrap_or_else(|| node.mtime.max(YEAR_ONE).strftime("%Y-%m-%dT%H:%M:%S").to_string())
}

fn camera(node: &Node) -> Option<String> {
    // Many makers repeat their name in the model: "NIKON CORPORATION", "NIKON D750".
    let repeats = |make: &str, model: &str| text::words(make).first() == text::words(model).first();
    let name = match (node.fact(|media| media.make.as_deref()), node.fact(|media| media.model.as_deref())) {
        (Some(make), Some(model)) if !repeats(make, model) => format!("{make} {model}"),
        (make, model) => model.or(make)?.to_owned(),
    };
    Some(text::cut(&name, CAMERA_BYTES).to_owned())
}

/// Sorts after every time in the month.
fn end_of(month: &str) -> Result<String, Problem> {
    let first_day = Date::strptime("%Y-%m-%d", format!("{month}-01"))
        .map_err(|_| Code::InvalidRequest.because("`from` must be a month, such as 2020-12"))?;
    Ok(first_day.strftime("%Y-%m~").to_string())
}

/// A form with nothing chosen sends an empty value.
fn chosen(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

impl ViewReader {
    pub async fn photos(&self, query: &PhotoQuery, page: &PageQuery) -> Result<Page<Photo>> {
        let mut range = Range::page(timeline(chosen(&query.camera)), page)?;
        range.after = range.after.or(chosen(&query.from).map(end_of).transpose()?);
        let nodes = self.rows(place, &Range { is_descending: true, ..range }).await?.into_nodes();
        self.show(nodes, |node, item| Photo {
            item,
            taken_at: taken_at(node),
            width: node.fact(|media| media.width),
            height: node.fact(|media| media.height),
            camera: camera(node),
        })
        .await
    }

    pub async fn months(&self, camera: &Option<String>) -> Result<Vec<Month>> {
        let wanted = chosen(camera);
        let counts =
            self.count_by(|month, camera| wanted.is_none_or(|wanted| wanted == camera).then_some(month)).await?;
        Ok(counts.into_iter().rev().map(|(month, count)| Month { month, count }).collect())
    }

    pub async fn cameras(&self) -> Result<Vec<Camera>> {
        let counts = self.count_by(|_, camera| Some(camera).filter(|camera| !camera.is_empty())).await?;
        let mut cameras: Vec<_> = counts.into_iter().map(|(name, count)| Camera { name, count }).collect();
        cameras.sort_by_key(|camera| Reverse(camera.count));
        Ok(cameras)
    }

    /// Adds up the counts under the label that `choose` makes of each one's month and camera.
    async fn count_by(
        &self,
        choose: impl for<'a> Fn(&'a str, &'a str) -> Option<&'a str>,
    ) -> Result<BTreeMap<String, u64>> {
        let mut counts = BTreeMap::new();
        for (key, value) in self.all_rows(place, COUNTS).await? {
            if let Some((month, camera)) = key.split_once('#')
                && let Some(label) = choose(month, camera)
                && let Some(tally) = value.into_tally()
            {
                *counts.entry(label.to_owned()).or_default() += tally.count;
            }
        }
        Ok(counts)
    }
}
