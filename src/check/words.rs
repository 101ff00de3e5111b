//! The English words by which names and responses are classified. No word is particular to one server.

use heck::ToSnakeCase;

/// A set of lower-case words, separated by spaces.
#[derive(Clone, Copy)]
pub struct WordList(pub &'static str);

pub const READ_VERBS: WordList = WordList(
    "get list read search find query describe show view fetch count lookup retrieve recall inspect browse peek audit",
);
pub const CREATE_VERBS: WordList =
    WordList("create add new write save store set put insert init initialize remember register");
pub const UPDATE_VERBS: WordList = WordList(
    "update edit append modify patch replace increment decrement submit send mark toggle commit apply execute run \
     start join link copy import upsert pop take",
);
pub const DESTRUCTIVE_VERBS: WordList = WordList(
    "delete remove clear drop reset purge destroy forget erase wipe close move rename archive leave cancel stop \
     shutdown exit quit kill truncate prune cleanup",
);
pub const ID_NOUNS: WordList = WordList("id ids uuid handle ref version revision etag");
pub const NAME_NOUNS: WordList = WordList("name names title key keys slug topic query term keyword");
pub const PATH_NOUNS: WordList = WordList("path paths file files filename filepath dir directory folder root cwd");
/// Such a parameter names one of the objects that a tool moves or links.
const ENDPOINT_WORDS: WordList = WordList("source destination target from to parent");
pub const ERROR_WORDS: WordList = WordList(
    "error exception traceback fail failed failure invalid unknown cannot unable denied forbidden unauthorized \
     conflict rejected refused unsupported",
);
/// These say that the same call may succeed later.
pub const TRANSIENT_WORDS: WordList =
    WordList("busy locked retry again later throttled overloaded timeout unavailable limited");
/// A field with such a name measures time or the server's own activity, and is not stored data.
pub const DIAGNOSTIC_NOUNS: WordList = WordList(
    "time timestamp date at ms milliseconds seconds elapsed uptime duration latency took age rss heap cpu pid port \
     request requests calls hits misses remaining",
);

impl WordList {
    pub fn contains(self, word: &str) -> bool {
        self.0.split(' ').any(|listed| listed == word)
    }

    pub fn matches_any(self, words: &[String]) -> bool {
        words.iter().any(|word| self.contains(word))
    }
}

/// Splits a name in any case convention into lower-case words.
pub fn split_name(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Splits the name of a parameter of the tool with `tool_words`, and adds the noun that `source` or `parent` omits.
pub fn split_parameter_name(name: &str, tool_words: &[String]) -> Vec<String> {
    let mut words = split_name(name);
    if words.last().is_some_and(|noun| ENDPOINT_WORDS.contains(noun)) {
        words.push(if PATH_NOUNS.matches_any(tool_words) { "path" } else { "name" }.into());
    }
    words
}

/// Counts the words of `left` that are in `right`. A singular equals its plural.
pub fn count_shared_words(left: &[String], right: &[String]) -> usize {
    fn get_stem(word: &str) -> &str {
        word.trim_end_matches(['s', 'e', 'i', 'y'])
    }
    left.iter().filter(|word| right.iter().any(|other| get_stem(word) == get_stem(other))).count()
}

/// Yields the words of `text` in lower case, without ids, markers and anything else that has a digit.
pub fn iter_words(text: &str) -> impl Iterator<Item = String> {
    let tokens = text.split(|character: char| !character.is_alphanumeric());
    tokens.filter(|token| !token.is_empty() && token.chars().all(char::is_alphabetic)).map(str::to_lowercase)
}
