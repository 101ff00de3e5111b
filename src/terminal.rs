//! Text for a terminal or a log. It can quote a file or an agent, so it must not contain control sequences.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::HumanCount;

/// Formats `count` with `noun`, which is in the singular and has a regular plural.
pub fn format_count(count: u64, noun: &str) -> String {
    let count_text = HumanCount(count);
    match noun.strip_suffix("ry") {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count_text} {stem}ries"),
        None => format!("{count_text} {noun}s"),
    }
}

/// Writes `message` as a line to standard error. Unlike `eprintln!`, it does not panic if the stream is closed.
pub fn print_diagnostic(message: impl Display) {
    _ = writeln!(io::stderr(), "{}", escape_controls(&message.to_string()));
}

/// Escapes every [control character](is_terminal_control) in `text` except line feeds and tabs.
pub fn escape_controls(text: &str) -> String {
    escape_where(text, |character| is_terminal_control(character) && !matches!(character, '\n' | '\t'))
}

/// Rewrites the control characters that JSON allows inside a string as `\u` escapes. The value is unchanged.
pub fn escape_controls_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if is_terminal_control(character) && character != '\n' {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

pub(crate) fn escape_where(text: &str, must_escape: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if must_escape(character) { escaped.extend(character.escape_default()) } else { escaped.push(character) }
    }
    escaped
}

/// Whether `character` is a control character, a Unicode line separator or a bidirectional override, which
/// reorders the text around it.
pub(crate) fn is_terminal_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::format_count;

    #[test]
    fn only_a_count_of_one_has_the_singular() {
        let texts = [(0, "table"), (1, "entry"), (1_200, "entry")].map(|(count, noun)| format_count(count, noun));
        assert_eq!(texts, ["0 tables", "1 entry", "1,200 entries"]);
    }
}
