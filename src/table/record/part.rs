//! Parses one part of a record, a header field or an entry, strictly and in bounded memory.
//!
//! A `Value`, and serde's buffer for a tagged enum, can take 80 times the size of their JSON, so the size of
//! a part's text is checked before either is built.

use std::fmt;

use serde::Serialize;
use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{VerifyError, build_mismatch_error, check_value_matches};

/// The maximum size of a part, excluding whitespace. The largest valid entry, a spin of 200 bets, has 16 KB.
const MAX_PART_BYTES: usize = 128 * 1024;
/// The maximum depth of the search for the oversized value in a part. No valid entry is deeper.
const MAX_SEARCH_DEPTH: usize = 6;
const MAX_EXCERPT_BYTES: usize = 120;

/// The field name or array index of a value in its parent.
pub enum PathSegment {
    Field(String),
    Index(usize),
}

impl PathSegment {
    pub fn append_to_path(&self, path: &str) -> String {
        match self {
            Self::Index(index) => format!("{path}[{index}]"),
            Self::Field(name) => {
                let name = name[..name.floor_char_boundary(MAX_EXCERPT_BYTES)].escape_debug();
                if path.is_empty() { name.to_string() } else { format!("{path}.{name}") }
            }
        }
    }
}

/// Parses `json` as a `T`. Fails unless it equals the serialization of that `T`, apart from whitespace, key
/// order and escapes.
pub fn parse_part<T: Serialize + DeserializeOwned>(path: &str, json: &RawValue) -> Result<T, VerifyError> {
    check_size(path, json, 0)?;
    // Fast path: text that equals the canonical serialization, as `redeal export` writes it, has no extra or
    // duplicate field.
    if let Ok(part) = serde_json::from_str::<T>(json.get())
        && strip_white_space(json).eq(crate::json::to_string(&part).bytes())
    {
        return Ok(part);
    }
    // Deserialize from the text, because a `Value` silently drops a duplicate key.
    let part =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json.get())).map_err(|error| {
            let path = match error.path().to_string() {
                inner if inner == "." => path.into(),
                inner if inner.starts_with('[') => format!("{path}{inner}"),
                inner => format!("{path}.{inner}"),
            };
            build_mismatch_error(path, format_error(error.inner()))
        })?;
    // This comparison detects input that deserialization ignored, such as an unknown field.
    let value: Value =
        serde_json::from_str(json.get()).map_err(|error| build_mismatch_error(path, format_error(&error)))?;
    check_value_matches(path, &value, &part)?;
    Ok(part)
}

/// Fails with the path of the innermost value that exceeds `MAX_PART_BYTES`.
fn check_size(path: &str, json: &RawValue, depth: usize) -> Result<(), VerifyError> {
    if !is_oversized(json) {
        return Ok(());
    }
    if depth < MAX_SEARCH_DEPTH {
        visit_children(json, |segment, child| {
            if is_oversized(child) { check_size(&segment.append_to_path(path), child, depth + 1) } else { Ok(()) }
        })?;
    }
    let (max_kib, excerpt) = (MAX_PART_BYTES >> 10, format_excerpt(json));
    Err(build_mismatch_error(
        path,
        format!("the record has more than {max_kib} KiB here, which no replay has: {excerpt}"),
    ))
}

fn is_oversized(json: &RawValue) -> bool {
    json.get().len() > MAX_PART_BYTES && strip_white_space(json).nth(MAX_PART_BYTES).is_some()
}

/// Returns the bytes of `json` without the whitespace between its tokens.
fn strip_white_space(json: &RawValue) -> impl Iterator<Item = u8> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.get().bytes().filter(move |&byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        in_string || !byte.is_ascii_whitespace()
    })
}

pub fn format_excerpt(json: &RawValue) -> String {
    String::from_utf8_lossy_owned(strip_white_space(json).take(MAX_EXCERPT_BYTES).collect())
}

/// Formats `error` without its line and column, which are relative to the part and not to the file.
fn format_error(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_suffix(&position).into()
}

/// Calls `visit` on each field of an object or element of an array, and stops at the first error.
pub fn visit_children<'a>(
    json: &'a RawValue,
    mut visit: impl FnMut(PathSegment, &'a RawValue) -> Result<(), VerifyError>,
) -> Result<(), VerifyError> {
    if !json.get().starts_with(['{', '[']) {
        return Ok(());
    }
    let mut failure = None;
    let visitor = ChildVisitor(|key, child| visit(key, child).map_err(|error| failure = Some(error)).is_ok());
    let result = serde_json::Deserializer::from_str(json.get()).deserialize_any(visitor);
    result.map_err(|error| failure.unwrap_or_else(|| VerifyError::Malformed(format_error(&error))))
}

/// A serde visitor that calls `F` on each child, until `F` returns false.
struct ChildVisitor<F>(F);

impl<'a, F: FnMut(PathSegment, &'a RawValue) -> bool> Visitor<'a> for ChildVisitor<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<(), A::Error> {
        while let Some((name, child)) = fields.next_entry()? {
            self.0(PathSegment::Field(name), child).ok_or_else(|| de::Error::custom("stopped"))?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut elements: A) -> Result<(), A::Error> {
        for index in 0.. {
            let Some(child) = elements.next_element()? else { break };
            self.0(PathSegment::Index(index), child).ok_or_else(|| de::Error::custom("stopped"))?;
        }
        Ok(())
    }
}
