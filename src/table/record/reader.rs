//! Splits a record's text into its header fields and its entries, without building a `Value` tree.

use serde_json::value::RawValue;

use super::part::{PathSegment, format_excerpt, parse_part, visit_children};
use super::{Record, VerifyError, build_mismatch_error};
use crate::table::Entry;

const FIELDS: [&str; 6] = ["format", "game", "rules_version", "seed_commitment", "seed", "entries"];

/// Returns the record without entries, and the text of its `entries`.
pub fn read_header(text: &str) -> Result<(Record, &RawValue), VerifyError> {
    let root: &RawValue = serde_json::from_str(text).map_err(|error| VerifyError::Malformed(error.to_string()))?;
    let (mut values, mut first_field_error) = ([None; FIELDS.len()], None);
    visit_children(root, |key, value| {
        let PathSegment::Field(name) = key else { return Ok(()) };
        match FIELDS.iter().position(|field| *field == name) {
            Some(index) if values[index].is_none() => values[index] = Some(value),
            _ if first_field_error.is_some() => {}
            Some(_) => first_field_error = Some(build_mismatch_error(&name, format!("duplicate field `{name}`"))),
            None => {
                let message = format!("the record has {}, the replay has nothing", format_excerpt(value));
                first_field_error = Some(build_mismatch_error(PathSegment::Field(name).append_to_path(""), message));
            }
        }
        Ok(())
    })?;

    // Another format version may have other fields, so `format` is checked first.
    let format = values[0].ok_or_else(|| VerifyError::Malformed("it has no `format`".into()))?;
    if format.get().parse() != Ok(Record::FORMAT) {
        return Err(build_mismatch_error(
            "format",
            format!("this release reads format 1, not {}", format_excerpt(format)),
        ));
    }
    let [_, game, rules_version, seed_commitment, seed, entries] = std::array::from_fn(|index| {
        values[index].ok_or_else(|| build_mismatch_error(FIELDS[index], "this field is missing"))
    });
    let record = Record {
        format: Record::FORMAT,
        game: parse_part("game", game?)?,
        rules_version: parse_part("rules_version", rules_version?)?,
        seed_commitment: parse_part("seed_commitment", seed_commitment?)?,
        seed: parse_part("seed", seed?)?,
        entries: Vec::new(),
    };
    first_field_error.map_or(Ok((record, entries?)), Err)
}

/// Parses each element of `entries` and passes it to `accept`. Stops at the first error from either.
pub fn read_entries(
    entries: &RawValue,
    mut accept: impl FnMut(Entry) -> Result<(), VerifyError>,
) -> Result<(), VerifyError> {
    if !entries.get().starts_with('[') {
        return Err(build_mismatch_error("entries", format!("expected an array, found {}", format_excerpt(entries))));
    }
    visit_children(entries, |key, entry| accept(parse_part(&key.append_to_path("entries"), entry)?))
}
