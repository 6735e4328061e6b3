//! Text as people compare it.

use std::collections::BTreeSet;

use stowage_protocol::caseless;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Enough to tell words apart, and to keep a key small.
const TERM_BYTES: usize = 32;
const SORTED_BYTES: usize = 60;

/// Without regard to accents, case, width or spacing.
pub(super) fn fold(text: &str) -> String {
    let mut plain = String::new();
    for character in caseless(text).nfd().filter(|&c| !is_optional(c)) {
        match character {
            // Letters that Unicode does not take apart.
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' | 'ð' => plain.push('d'),
            'ħ' => plain.push('h'),
            other => plain.push(other),
        }
    }
    plain.nfc().collect()
}

/// Accents, Hebrew and Arabic vowel points, invisible marks, joiners and variation selectors. The marks of Indic scripts, Thai and kana
/// are part of the spelling.
fn is_optional(character: char) -> bool {
    let is_point = matches!(character, '\u{591}'..='\u{5c7}' | '\u{610}'..='\u{6ed}') && is_combining_mark(character);
    let is_invisible = matches!(character, '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}');
    is_point
        || is_invisible
        || matches!(character, '\u{300}'..='\u{36f}' | '\u{640}' | '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}')
}

/// Whether a word may begin here with no space before it: Thai, Lao, Tibetan, Burmese, Khmer, kana, Han and emoji.
fn is_unspaced(character: char) -> bool {
    match character {
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{312f}' => is_letter(character),
        '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => true,
        '\u{2600}'..='\u{27bf}' | '\u{1f000}'..='\u{1faff}' => true,
        _ => false,
    }
}

fn is_letter(character: char) -> bool {
    character.is_alphanumeric() || is_combining_mark(character)
}

/// The folded words. A run of a script without spaces counts as one.
pub(super) fn words(text: &str) -> Vec<String> {
    let characters: Vec<_> = fold(text).chars().collect();
    let class = |&character: &char| (is_unspaced(character), is_unspaced(character) || is_letter(character));
    let runs = characters.chunk_by(|a, b| class(a) == class(b));
    runs.filter(|run| class(&run[0]).1).map(String::from_iter).collect()
}

/// What follows each place in `words` where a match may begin.
pub(super) fn beginnings(words: &str) -> impl Iterator<Item = &str> {
    words.split_terminator(' ').flat_map(|word| {
        let starts = word.char_indices().filter(|&(at, c)| at == 0 || is_unspaced(c) && !is_combining_mark(c));
        starts.map(|(at, _)| &word[at..])
    })
}

/// The fewest keys, in order, such that each possible match begins one of them.
pub(super) fn terms(words: &str) -> Vec<&str> {
    let mut terms = Vec::<&str>::new();
    for term in beginnings(words).map(as_term).collect::<BTreeSet<_>>() {
        terms.pop_if(|shorter| term.starts_with(*shorter));
        terms.push(term);
    }
    terms
}

pub(super) fn as_term(word: &str) -> &str {
    cut(word, TERM_BYTES)
}

/// A piece of a key that sorts by `name`, with "The" ignored and no name last.
pub(super) fn sortable(name: Option<&str>) -> String {
    let Some(folded) = name.map(fold) else { return "1".into() };
    // The tab sorts before anything in a folded name.
    format!("0{}\t", cut(folded.trim_prefix("the "), SORTED_BYTES))
}

/// The same for names that differ only in case or spacing.
pub(super) fn identity(names: &[Option<&str>]) -> String {
    digest(&names.iter().map(|name| name.map_or_default(caseless)).collect::<Vec<_>>().join("\n"))
}

pub(super) fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}

pub(super) fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(query: &str, name: &str) -> bool {
        let name = words(name).join(" ");
        words(query).iter().all(|word| {
            beginnings(&name).any(|it| it.starts_with(word))
                && terms(&name).iter().any(|it| it.starts_with(as_term(word)))
        })
    }

    #[test]
    fn a_word_is_found_by_its_beginning_whatever_the_case_and_accents() {
        for (query, name) in [
            ("cafe", "Café.txt"),
            ("ភាសាខ្មែរ", "ភាសា\u{200b}ខ្មែរ"),
            ("CAFÉ", "cafe\u{301}.txt"),
            ("strasse", "Große_Straße.pdf"),
            ("lodz", "Łódź"),
            ("istan", "İSTANBUL"),
            ("οδος", "ΟΔΌΣΤΡΩΜΑ"),
            ("елка", "Ёлка"),
            ("שלום", "שָׁלוֹם"),
            ("محمد", "مُحَمَّد"),
            ("हिन्", "हिन्दी गाना"),
            ("사진", "\u{1109}\u{1161}\u{110c}\u{1175}\u{11ab}첩"),
            ("abc", "ＡＢＣ"),
            ("ete l", "l’été"),
            ("donaudampfschifffahrtsgesellschaftsk", "Donaudampfschifffahrtsgesellschaftskapitän"),
        ] {
            assert!(finds(query, name), "{query} in {name}");
        }
    }

    #[test]
    fn a_script_without_spaces_is_found_from_any_character() {
        for (query, name) in [
            ("報告", "年度報告書.pdf"),
            ("猫", "我的猫.jpg"),
            ("タワー", "東京ﾀﾜｰの写真"),
            ("2024 旅", "家族旅行2024年"),
            ("ทะเล", "ไปเที่ยวทะเล"),
            ("🎉", "party🎂🎉"),
        ] {
            assert!(finds(query, name), "{query} in {name}");
        }
    }

    #[test]
    fn other_text_is_not_found() {
        for (query, name) in [("port", "report"), ("告報", "報告"), ("カス", "ガス"), ("कल", "काल")] {
            assert!(!finds(query, name), "{query} in {name}");
        }
    }

    #[test]
    fn a_word_that_begins_another_needs_no_key() {
        assert_eq!(terms("photos photo a photo"), ["a", "photos"]);
    }

    #[test]
    fn case_and_spaces_do_not_split_a_name_and_accents_do() {
        assert_eq!(identity(&[Some(" The  BEATLES\u{a0}")]), identity(&[Some("the beatles")]));
        assert_eq!(identity(&[Some("BARIŞ İLHAN")]), identity(&[Some("Barış ilhan")]));
        assert_ne!(identity(&[Some("Mø")]), identity(&[Some("Mo")]));
    }
}
