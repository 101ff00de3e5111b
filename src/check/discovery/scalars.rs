//! Generates a string or a number from a parameter's name and schema.

use rand::distr::Distribution;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;
use serde_json::{Value, json};

use super::arguments::{ArgumentGenerator, CONTENT_NOUNS, is_idempotency_key};
use crate::check::server::ToolKind;
use crate::check::template::{MARKER, MARKER_UUID, STATE_DIRECTORY};
use crate::check::words::{
    ID_NOUNS, NAME_NOUNS, PATH_NOUNS, WordList, count_shared_words, split_name, split_parameter_name,
};

/// The length of a marker with its letter.
const TOKEN_LENGTH: u64 = 11;
const MAX_PADDED_LENGTH: u64 = 2_000;
const DIRECTORY_NOUNS: WordList = WordList("dir directory folder root cwd repo repository workspace");
/// An error with such a word may reject a path because nothing is there.
const EXISTENCE_WORDS: WordList = WordList("exist existing directory enoent");
const NEW_VALUE_WORDS: WordList = WordList("new destination");
const LIMIT_NOUNS: WordList = WordList("limit max size top");
const LIFETIME_NOUNS: WordList = WordList("ttl expire expires expiry expiration lifetime");
const DATE: &str = "2040-01-15";
const DATE_TIME: &str = "2040-01-15T12:00:00Z";

impl ArgumentGenerator<'_> {
    pub(super) fn generate_string(&mut self, name: &str, schema: &Value) -> Value {
        let (words, token) = (split_parameter_name(name, &self.tool_words), self.take_token());
        let new_values = self.list_new_strings(&words, schema, &token);
        if is_idempotency_key(name, self.sources.key_names) {
            return self.choose_option(new_values);
        }
        let observed_texts = self.sources.write_pool.into_iter().flat_map(|pool| pool.list_texts());
        let [observed, pooled] = self.list_pooled_values(&words, false);
        let mut observed = Vec::from_iter(observed.into_iter().chain(observed_texts));
        // A search for a token's prefix returns the token, which no echo of the query contains. A new file
        // is in its directory's listing.
        if !observed.is_empty() {
            observed.insert(1, if PATH_NOUNS.matches_any(&words) { STATE_DIRECTORY } else { MARKER }.into());
        }
        let documented = self.list_documented_values(schema).into_iter().filter(Value::is_string).collect();
        let options = if self.prefers_existing_value(&words) {
            [observed, pooled, new_values, documented]
        } else {
            [observed, new_values, pooled, documented]
        };
        self.choose_option(options.concat())
    }

    pub(super) fn generate_number(&mut self, name: &str, schema: &Value) -> Value {
        let words = split_name(name);
        let get_bound = |keyword: &str, offset: f64| schema[keyword].as_f64().map(|bound| bound + offset);
        let min = get_bound("minimum", 0.0).or(get_bound("exclusiveMinimum", 1.0)).unwrap_or(f64::MIN);
        let max = get_bound("maximum", 0.0).or(get_bound("exclusiveMaximum", -1.0)).unwrap_or(f64::MAX);
        let preferred: &[f64] = match () {
            () if LIFETIME_NOUNS.matches_any(&words) => &[3_600.0],
            () if LIMIT_NOUNS.matches_any(&words) => &[100.0, 10.0],
            () => &[1.0, 2.0, 10.0, 0.0],
        };
        let is_id = words.last().is_some_and(|noun| ID_NOUNS.contains(noun));
        let mut options = if is_id { self.list_pooled_values(&words, true).concat() } else { Vec::new() };
        options.extend(preferred.iter().map(|number| json!(number.min(max).max(min).ceil() as i64)));
        options.extend(self.list_documented_values(schema).into_iter().filter(Value::is_number));
        self.choose_option(options)
    }

    /// Lists the matches in the observed write, and those in other calls.
    fn list_pooled_values(&self, words: &[String], is_number: bool) -> [Vec<Value>; 2] {
        let [mut observed, mut pooled] = [self.sources.write_pool, Some(self.sources.pool)]
            .map(|pool| pool.map_or_default(|pool| pool.list_matches(words, &self.tool_words, is_number)));
        // A call that links two objects needs two different ones, unless it undoes a write that had equal ones.
        // A literal number, such as a count, names no object.
        let chosen_objects = self.chosen_values.iter().filter(|value| !value.is_number());
        let chosen_texts = Vec::from_iter(chosen_objects.map(|value| self.sources.pool.get_text(value)));
        let is_chosen = |value: &Value| chosen_texts.contains(&self.sources.pool.get_text(value));
        pooled.sort_by_cached_key(is_chosen);
        if self.kind != ToolKind::Destructive {
            observed.sort_by_cached_key(is_chosen);
        }
        [observed, pooled]
    }

    /// `entity_name` of `add_observation` names something that exists, and `name` of `create_entity` does not.
    fn prefers_existing_value(&self, words: &[String]) -> bool {
        let [qualifiers @ .., noun] = words else { return false };
        let is_name = NAME_NOUNS.contains(noun) || PATH_NOUNS.contains(noun);
        match self.kind {
            _ if NEW_VALUE_WORDS.matches_any(words) || self.is_optional_content => false,
            _ if self.reuses_all_values() => !CONTENT_NOUNS.contains(noun) || is_name,
            ToolKind::Read | ToolKind::Destructive => true,
            ToolKind::Update => ID_NOUNS.contains(noun) || is_name && noun != "title",
            ToolKind::Create | ToolKind::Unknown => {
                let names_other_object = count_shared_words(qualifiers, &self.tool_words) < qualifiers.len();
                (ID_NOUNS.contains(noun) || NAME_NOUNS.contains(noun)) && names_other_object
            }
        }
    }

    fn list_new_strings(&mut self, words: &[String], schema: &Value, token: &str) -> Vec<Value> {
        let has_word = |expected: &str| words.iter().any(|word| word == expected);
        let format = schema["format"]
            .as_str()
            .or_else(|| ["email", "url", "uri", "uuid", "date"].into_iter().find(|word| has_word(word)));
        let min_length = schema["minLength"].as_u64().unwrap_or(0).min(MAX_PADDED_LENGTH);
        let text = match schema["maxLength"].as_u64() {
            Some(max_length) if max_length < TOKEN_LENGTH => "x".repeat(max_length as usize),
            _ => format!("{token}{}", "x".repeat(min_length.saturating_sub(TOKEN_LENGTH) as usize)),
        };
        let mut values = match format {
            Some("email") => vec![format!("{token}@example.invalid")],
            Some("uri" | "url") => {
                vec![format!("https://example.invalid/{token}"), format!("file://{STATE_DIRECTORY}/{token}")]
            }
            Some("uuid") => vec![MARKER_UUID.into()],
            Some("date") => vec![DATE.into(), DATE_TIME.into()],
            Some("date-time") => vec![DATE_TIME.into()],
            _ if words.last().is_some_and(|noun| PATH_NOUNS.contains(noun)) => self.list_paths(words, schema, token),
            _ => self.build_embedded_json(schema).into_iter().chain([text]).collect(),
        };
        values.extend(schema["pattern"].as_str().and_then(|pattern| self.sample_pattern(pattern)));
        values.into_iter().map(Value::from).collect()
    }

    /// For a string whose description has an example of the JSON that it holds. Only the scalar members of the example's
    /// first object are kept, since a nested value is usually optional and its example a description.
    fn build_embedded_json(&mut self, schema: &Value) -> Option<String> {
        let description = schema["description"].as_str()?;
        let example = description.get(description.find(['[', '{'])?..=description.rfind([']', '}'])?)?;
        let example: Value = jsonc_parser::parse_to_serde_value(example, &Default::default()).ok()?;
        let mut object = example.get(0).unwrap_or(&example).as_object()?.clone();
        object.retain(|_, value| !value.is_array() && !value.is_object());
        object.values_mut().filter(|value| value.is_string()).for_each(|value| *value = self.take_token().into());
        let has_token = object.values().any(Value::is_string);
        has_token.then(|| if example.is_array() { json!([object]) } else { json!(object) }.to_string())
    }

    fn list_paths(&self, words: &[String], schema: &Value, token: &str) -> Vec<String> {
        let texts =
            [schema["description"].as_str().unwrap_or_default(), self.tool_description, self.sources.last_error];
        let suffixes = texts.into_iter().flat_map(|text| text.split('.').skip(1));
        let extensions =
            suffixes.filter_map(|rest| rest.split(|character: char| !character.is_ascii_lowercase()).next());
        let extension =
            extensions.into_iter().find(|name| (2..=5).contains(&name.len()) && *name != "txt").unwrap_or("txt");
        let mut paths = vec![
            format!("{STATE_DIRECTORY}/{token}.{extension}"),
            format!("{token}.{extension}"),
            format!("{token}.md"),
            STATE_DIRECTORY.into(),
        ];
        let error_words = split_name(self.sources.last_error);
        let needs_existing_path = EXISTENCE_WORDS.matches_any(&error_words);
        if DIRECTORY_NOUNS.matches_any(words) || needs_existing_path || self.kind == ToolKind::Read {
            paths.rotate_right(1);
        }
        paths
    }

    fn sample_pattern(&mut self, pattern: &str) -> Option<String> {
        // In JSON Schema these classes are ASCII, and a sample needs no anchors.
        let pattern = pattern.trim_prefix("^").trim_suffix("$").replace(r"\d", "[0-9]").replace(r"\w", "[a-z]");
        let regex = rand_regex::Regex::compile(&pattern, 8).ok()?;
        let is_small = regex.is_utf8() && regex.capacity() as u64 <= MAX_PADDED_LENGTH;
        is_small.then(|| regex.sample(&mut ChaCha8Rng::seed_from_u64(self.prng.next_u32().into())))
    }

    /// Lists the schema's examples and default, and the quoted words and numbers of its description and the last error.
    fn list_documented_values(&self, schema: &Value) -> Vec<Value> {
        let texts = [schema["description"].as_str().unwrap_or_default(), self.sources.last_error];
        let is_word = |part: &&str| {
            part.starts_with(char::is_alphabetic)
                && part.chars().all(|character| character.is_alphanumeric() || "_-".contains(character))
        };
        let words = texts.into_iter().flat_map(|text| text.split(['\'', '"', '`']).skip(1).filter(is_word).take(3));
        let numbers =
            texts.into_iter().filter_map(|text| text.split_whitespace().find_map(|word| word.parse::<u32>().ok()));
        let examples =
            schema["examples"].as_array().into_iter().flatten().take(2).chain(schema.get("default")).cloned();
        examples.chain(words.map(Value::from)).chain(numbers.map(Value::from)).collect()
    }
}
