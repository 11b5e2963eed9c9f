//! Finds characters that would make two ids differ although they read the same.

use icu_properties::{
    CodePointSetData,
    props::{DefaultIgnorableCodePoint, VariationSelector},
};

/// The zero-width non-joiner and joiner, and the Mongolian vowel separator. They shape the letters
/// around them.
const JOINERS: [char; 3] = ['\u{200C}', '\u{200D}', '\u{180E}'];
/// Tags after this emoji spell out a region's flag.
const BLACK_FLAG: char = '\u{1F3F4}';
const TAGS: std::ops::RangeInclusive<char> = '\u{E0020}'..='\u{E007F}';
const KEYCAP: char = '\u{20E3}';

/// The first invisible character of `id` that changes nothing in how it reads.
pub fn first_in(id: &str) -> Option<char> {
    if id.is_ascii() {
        return None;
    }
    let is_invisible = |c| CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c);
    let is_selector = |c| CodePointSetData::new::<VariationSelector>().contains(c);
    let is_seen = |c: char| !c.is_whitespace() && !is_invisible(c);
    let has_effect = |before: &str, c: char, next: Option<char>| {
        let previous = before.chars().next_back();
        if JOINERS.contains(&c) {
            previous.is_some_and(|c| is_seen(c) || is_selector(c)) && next.is_some_and(is_seen)
        } else if is_selector(c) {
            previous.is_some_and(|c| is_seen(c) && (!c.is_ascii() || next == Some(KEYCAP)))
        } else {
            TAGS.contains(&c)
                && before.trim_end_matches(|c| TAGS.contains(&c)).ends_with(BLACK_FLAG)
        }
    };
    let mut invisible = id.char_indices().filter(|(_, c)| is_invisible(*c));
    let idle = invisible.find(|&(at, c)| !has_effect(&id[..at], c, id[at..].chars().nth(1)));
    idle.map(|(_, c)| c)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_characters_without_effect_are_found() {
        for (id, found) in [
            ("A-01", None),
            ("仓库 é", None),
            ("A\u{200B}1", Some('\u{200B}')),
            ("A\u{2060}1", Some('\u{2060}')),
            ("\u{FEFF}A", Some('\u{FEFF}')),
            ("A\u{AD}B", Some('\u{AD}')),
            ("A\u{200E}", Some('\u{200E}')),
            ("A\u{3164}", Some('\u{3164}')),
            ("می\u{200C}رود", None),
            ("میرود\u{200C}", Some('\u{200C}')),
            ("a \u{200D}b", Some('\u{200D}')),
            ("a\u{200D}\u{200D}b", Some('\u{200D}')),
            ("❤\u{FE0F}\u{200D}🔥", None),
            ("1\u{FE0F}\u{20E3}", None),
            ("A\u{FE0F}", Some('\u{FE0F}')),
            ("🏴\u{E0067}\u{E0062}\u{E007F}", None),
            ("A\u{E0067}", Some('\u{E0067}')),
        ] {
            assert_eq!(super::first_in(id), found, "{id:?}");
        }
    }
}
