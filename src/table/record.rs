//! Records (a closed table's seed and log), and their verification by replay.

mod part;
mod reader;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Entry, FairHouse, Move, Status, Table, TableState};
use crate::games::{DealSeed, Game, Points};
use crate::json::sanitize_message;

/// The export of a closed table, which can be verified offline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub game: Game,
    pub rules_version: String,
    pub seed_commitment: String,
    pub seed: String,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError {
    #[error("not a record: {0}")]
    Malformed(String),
    #[error("{path}: {message}")]
    Mismatch { path: String, message: String },
}

/// Builds a `Mismatch`. `path` and `message` can quote keys and values of an untrusted file, so both are sanitized.
fn build_mismatch_error(path: impl AsRef<str>, message: impl ToString) -> VerifyError {
    VerifyError::Mismatch { path: sanitize_message(path.as_ref()), message: sanitize_message(&message.to_string()) }
}

impl Record {
    pub const FORMAT: u32 = 1;
    /// The maximum size of a record file.
    pub const MAX_BYTES: u64 = 256 << 20;

    /// Returns `None` while `table` is open, since its seed is still secret.
    pub fn new(table: &Table, entries: Vec<Entry>) -> Option<Self> {
        Some(Self {
            format: Self::FORMAT,
            game: table.config().game,
            rules_version: table.config().rules_version.clone(),
            seed_commitment: table.state().commitment.to_string(),
            seed: table.state().revealed_seed()?,
            entries,
        })
    }

    /// Parses and verifies the record in `text`. Whitespace and key order are ignored; any other difference
    /// is an error.
    ///
    /// Each entry is replayed before the next is parsed, so only verified entries are held in memory.
    pub fn verify_text(text: &str) -> Result<Self, VerifyError> {
        let (mut record, entries) = reader::read_header(text)?;
        let mut state = None;
        reader::read_entries(entries, |entry| {
            let entries = std::slice::from_ref(&entry);
            let replay = match state.take() {
                Some(state) => Replay::from_state(state, entries),
                None => record.start_replay(entries)?,
            };
            state = Some(replay.replay_remaining_entries()?);
            record.entries.push(entry);
            Ok(())
        })?;
        record.check_final_state(&state.ok_or_else(build_missing_open_error)?)?;
        Ok(record)
    }

    /// Replays the moves from the seed. The error has the path of the first difference between the record and
    /// the replay.
    pub fn verify_entries(&self) -> Result<(), VerifyError> {
        self.check_final_state(&self.start_replay(&self.entries)?.replay_remaining_entries()?)
    }

    fn start_replay<'a>(&self, entries: &'a [Entry]) -> Result<Replay<'a>, VerifyError> {
        let seed = DealSeed::from_text(&self.seed);
        // The seed and the two copies of its commitment must agree. If two of them do, the error reports the third.
        if let Some(Entry { action: Move::Open { seed_commitment, .. }, .. }) = entries.first()
            && seed.commitment() == self.seed_commitment
        {
            check_value_matches(
                "entries[0].action.seed_commitment",
                &to_value(seed_commitment),
                &self.seed_commitment,
            )?;
        }
        Replay::new(seed, entries)
    }

    fn check_final_state(&self, state: &TableState) -> Result<(), VerifyError> {
        check_value_matches("game", &to_value(&self.game), &state.config.game)?;
        check_value_matches("rules_version", &to_value(&self.rules_version), &state.config.rules_version)?;
        check_value_matches("seed_commitment", &to_value(&self.seed_commitment), &state.commitment)?;
        if state.status != Status::Closed {
            return Err(build_mismatch_error(
                format!("entries[{}]", self.entries.len()),
                "the log ends before the table closes",
            ));
        }
        Ok(())
    }
}

fn build_missing_open_error() -> VerifyError {
    build_mismatch_error("entries[0].action", "the first entry's action must be `open`")
}

/// Rebuilds a table's state from its seed and moves, and verifies each entry.
pub struct Replay<'a> {
    state: TableState,
    /// The entries that follow `state`.
    entries: &'a [Entry],
}

impl<'a> Replay<'a> {
    /// A log contains no ranked balance, so a replay uses one that covers every logged stake.
    const UNLIMITED_BALANCE: Option<Points> = Some(Points::new(1 << 40));

    /// Verifies the first of `entries` against `seed`, and returns a replay at version 1.
    pub fn new(seed: DealSeed, entries: &'a [Entry]) -> Result<Self, VerifyError> {
        let Some(first @ Entry { action: Move::Open { terms: config, seed_commitment }, .. }) = entries.first() else {
            return Err(build_missing_open_error());
        };
        config.validate_fields().map_err(|error| {
            build_mismatch_error(format!("entries[0].action.terms.{}", error.path.unwrap_or_default()), error.message)
        })?;
        if *seed_commitment != seed.commitment() {
            return Err(build_mismatch_error("seed", "its hash is not entries[0].action.seed_commitment"));
        }
        let (state, replayed_entry) = TableState::open(config.clone(), seed, &FairHouse);
        check_entry_matches(0, first, &replayed_entry)?;
        Ok(Self::from_state(state, &entries[1..]))
    }

    /// Continues from `state` with the `entries` that follow it, so that a log can be replayed in pages.
    pub fn from_state(state: TableState, entries: &'a [Entry]) -> Self {
        Self { state, entries }
    }

    pub fn state(&self) -> &TableState {
        &self.state
    }

    /// Replays and verifies one entry. Returns that entry, or `None` at the end of the log.
    pub fn replay_next_entry(&mut self) -> Result<Option<&'a Entry>, VerifyError> {
        let index = self.state.version as usize;
        let Some(entry) = self.entries.split_off_first() else { return Ok(None) };
        let replayed_entry = self
            .state
            .apply_move(entry.actor, entry.action.clone(), Self::UNLIMITED_BALANCE, &FairHouse)
            .map_err(|error| {
                build_mismatch_error(
                    format!("entries[{index}]"),
                    format!("the rules reject this actor and action: {}", error.message),
                )
            })?;
        check_entry_matches(index, entry, &replayed_entry)?;
        Ok(Some(entry))
    }

    pub fn replay_remaining_entries(mut self) -> Result<TableState, VerifyError> {
        while self.replay_next_entry()?.is_some() {}
        Ok(self.state)
    }

    /// Replays the remaining entries, and checks that the final state equals the stored state of `table`.
    pub fn verify_against_table(self, table: &Table) -> Result<(), VerifyError> {
        let state = self.replay_remaining_entries()?;
        let message = if state.version != table.version() {
            format!("the table is at version {}, and its log ends at {}", table.version(), state.version)
        } else if state != *table.state() {
            "the stored state differs from the replay of its log".into()
        } else {
            return Ok(());
        };
        Err(build_mismatch_error("entries", message))
    }
}

fn check_entry_matches(index: usize, actual: &Entry, replayed_entry: &Entry) -> Result<(), VerifyError> {
    if actual == replayed_entry {
        return Ok(());
    }
    // A difference in any other field also changes `hash`, and is more informative, so it is reported first.
    let rehashed = Entry { hash: replayed_entry.hash, ..actual.clone() };
    let actual = if rehashed == *replayed_entry { actual } else { &rehashed };
    check_value_matches(&format!("entries[{index}]"), &to_value(actual), replayed_entry)
}

fn check_value_matches(path: &str, actual: &Value, expected: &impl Serialize) -> Result<(), VerifyError> {
    let Some((subpath, actual, expected)) = &find_first_difference(Some(actual), Some(&to_value(expected))) else {
        return Ok(());
    };
    let path = format!("{path}{subpath}");
    Err(build_mismatch_error(
        path.trim_start_matches('.'),
        format!("the record has {actual}, the replay has {expected}"),
    ))
}

/// Returns the path of the first difference between `actual` and `expected`, and an excerpt of each at that path.
fn find_first_difference(actual: Option<&Value>, expected: Option<&Value>) -> Option<(String, String, String)> {
    let prepend_segment =
        |segment: String, (path, actual, expected): (String, _, _)| (segment + &path, actual, expected);
    match (actual, expected) {
        _ if actual == expected => None,
        (Some(Value::Object(actual)), Some(Value::Object(expected))) => {
            expected.keys().chain(actual.keys()).find_map(|key| {
                let difference = find_first_difference(actual.get(key), expected.get(key))?;
                Some(prepend_segment(format!(".{}", key.escape_debug()), difference))
            })
        }
        (Some(Value::Array(actual)), Some(Value::Array(expected))) => {
            (0..actual.len().max(expected.len())).find_map(|index| {
                let difference = find_first_difference(actual.get(index), expected.get(index))?;
                Some(prepend_segment(format!("[{index}]"), difference))
            })
        }
        _ => Some((String::new(), format_value_excerpt(actual), format_value_excerpt(expected))),
    }
}

fn format_value_excerpt(value: Option<&Value>) -> String {
    value.map_or_else(|| "nothing".into(), |value| format!("{:.120}", value.to_string()))
}

fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("every part of a record serializes to JSON")
}
