//! A song's tags, length and cover.

use std::io::{Read, Seek, SeekFrom};

use lofty::config::{GlobalOptions, ParseOptions, ParsingMode};
use lofty::file::{AudioFile, FileType, TaggedFile, TaggedFileExt};
use lofty::picture::PictureType;
use lofty::probe::Probe;
use lofty::tag::{Accessor, ItemKey, Tag, TagType};
use stowage_protocol::Media;

use super::{id3, seconds, tidy};
use crate::decode::{Error, limits};

const MAX_ARTISTS: usize = 20;
/// How far past the tags the first audio frame may start. Taggers leave padding that they do not declare.
const MAX_JUNK_BYTES: usize = 1 << 20;
/// Bare AAC states no duration, so all of it must be read to find one.
const MAX_MEASURED_AAC_BYTES: u64 = 16 << 20;

/// Returns the cover, if there is one.
pub fn read(file: &mut (impl Read + Seek), facts: &mut Media) -> Result<Option<Vec<u8>>, Error> {
    lofty::config::apply_global_options(GlobalOptions::new().allocation_limit(limits::MAX_HEADER_BYTES as usize));
    let options = ParseOptions::new().parsing_mode(ParsingMode::Relaxed).max_junk_bytes(MAX_JUNK_BYTES);
    // Damage to the audio need not hide the tags, nor the other way round.
    let song = parse(file, options)
        .or_else(|_| parse(file, options.clone().read_properties(false)))
        .or_else(|error| parse(file, options.clone().read_tags(false)).or(Err(error)))?;
    facts.duration_s = seconds(song.properties().duration().as_secs_f64());

    // ID3v1 and RIFF do not name their character set, so they only fill gaps in the tags that do.
    let mut tags: Vec<&Tag> = song.tags().iter().collect();
    tags.sort_by_key(|tag| (tag.tag_type() != song.primary_tag_type(), tag.tag_type() == TagType::Id3v1));
    read_tags(&tags, facts);
    if let Some(artists) = id3::repeated_artists(file) {
        facts.artists = artists.iter().filter_map(|artist| tidy(artist)).collect();
    }
    facts.artists.dedup();
    facts.artists.truncate(MAX_ARTISTS);

    let pictures = tags.iter().flat_map(|tag| tag.pictures()).filter(|picture| !picture.data().is_empty());
    let cover = pictures.min_by_key(|picture| picture.pic_type() != PictureType::CoverFront);
    facts.has_cover = Some(cover.is_some());
    Ok(cover.map(|cover| cover.data().to_vec()))
}

fn parse(file: &mut (impl Read + Seek), mut options: ParseOptions) -> Result<TaggedFile, Error> {
    let length = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let is_ogg = limits::read_header(file, 4)? == b"OggS";
    file.rewind()?;
    let probe = Probe::new(file).options(options).guess_file_type()?;
    match probe.file_type() {
        // In an Ogg stream that it does not know, lofty finds chance signs of MPEG.
        Some(FileType::Mpeg | FileType::Aac) if is_ogg => return Err(Error::unsupported("this kind of Ogg")),
        None => return Err(Error::unsupported("this kind of audio")),
        Some(FileType::Aac) if length > MAX_MEASURED_AAC_BYTES => options = options.read_properties(false),
        Some(_) => {}
    }
    probe.options(options).read().map_err(Error::corrupt)
}

fn read_tags(tags: &[&Tag], facts: &mut Media) {
    let all = |key| {
        let mut lists = tags.iter().map(|tag| tag.get_strings(key).filter_map(tidy).collect::<Vec<_>>());
        lists.find(|values| !values.is_empty()).unwrap_or_default()
    };
    let first = |key| all(key).into_iter().next();
    facts.title = first(ItemKey::TrackTitle);
    facts.artists = all(ItemKey::TrackArtist);
    facts.album_artist = first(ItemKey::AlbumArtist);
    facts.album = first(ItemKey::AlbumTitle);
    facts.genre = tags.iter().find_map(|tag| tidy(&tag.genre()?));
    facts.track = first(ItemKey::TrackNumber).and_then(|text| leading_number(&text));
    facts.disc = first(ItemKey::DiscNumber).and_then(|text| leading_number(&text));
    facts.compilation = first(ItemKey::FlagCompilation).map(|flag| matches!(flag.as_str(), "1" | "true" | "True"));
    let mut dates = [ItemKey::RecordingDate, ItemKey::Year, ItemKey::ReleaseDate].into_iter();
    facts.year = dates.find_map(|key| leading_number(first(key)?.get(..4)?));
}

/// The 2 of `02/12`. Zero stands for unknown.
fn leading_number(text: &str) -> Option<u32> {
    text.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok().filter(|number| *number > 0)
}
