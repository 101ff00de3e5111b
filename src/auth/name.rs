//! Validation of the names of owners, agents and connections: a name is trimmed and has a visible character.

use icu_properties::CodePointSetData;
use icu_properties::props::{BinaryProperty, DefaultIgnorableCodePoint, GraphemeExtend, JoinControl};

const MAX_NAME_CHARS: usize = 64;
/// Symbols with an empty glyph that Unicode classifies as neither white space nor ignorable.
const BLANK_SYMBOLS: [char; 3] = ['\u{2800}', '\u{fffc}', '\u{1d159}'];

#[derive(Debug, thiserror::Error)]
#[error("a name has 1 to {MAX_NAME_CHARS} characters, at least one of them visible, and no control characters")]
pub struct InvalidName;

/// Returns `text` trimmed, if that is a valid name.
pub fn parse_name(text: &str) -> Result<&str, InvalidName> {
    let name = trim_name(text);
    let is_valid = is_visible(name) && name.chars().count() <= MAX_NAME_CHARS && !name.contains(char::is_control);
    is_valid.then_some(name).ok_or(InvalidName)
}

/// Removes blank characters from both ends, except trailing ones that modify the character before
/// them: variation selectors, emoji tags and joiners.
pub fn trim_name(text: &str) -> &str {
    let is_modifier = |character| has_property::<GraphemeExtend>(character) || has_property::<JoinControl>(character);
    text.trim_start_matches(is_blank).trim_end_matches(|character| is_blank(character) && !is_modifier(character))
}

pub fn is_visible(name: &str) -> bool {
    name.chars().any(|character| !is_blank(character) && !has_property::<GraphemeExtend>(character))
}

/// Returns `name`, or a placeholder if it is invisible. An earlier release accepted invisible names.
pub fn format_name(name: &str) -> &str {
    if is_visible(name) { name } else { "(invisible name)" }
}

fn is_blank(character: char) -> bool {
    character.is_whitespace()
        || has_property::<DefaultIgnorableCodePoint>(character)
        || BLANK_SYMBOLS.contains(&character)
}

fn has_property<P: BinaryProperty>(character: char) -> bool {
    CodePointSetData::new::<P>().contains(character)
}
