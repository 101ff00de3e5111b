//! Encodes a commit as a row of the `commits` view, whose trigger checks the guards and performs the writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::batcher::BatchItem;
use super::compression::compress_text;
use super::dialect::Dialect;
use super::row::{ColumnReader, CompressedColumn, Decode, parse_stored_json};
use super::statement::{Encode, SqlValue, Statement, sql};
use crate::ids::TableId;
use crate::json::to_string as to_json;
use crate::store::commit::{Commit, Effect};
use crate::store::error::{Result, StoreError};
use crate::table::{AccountKind, Status, Table};

/// The format version of a table's stored JSON. A format change increments it, and every earlier format
/// stays readable. Format 2 only adds optional fields to format 1.
const STATE_FORMAT: i64 = 2;
/// The bucket width of the deadline index (the `rough_deadline` column).
const DEADLINE_BUCKET_MS: i64 = 10_000;

/// Acquires all of a batch's locks, which `$1` lists, before any of its guards is checked.
///
/// The locks are advisory, since a row that does not exist yet cannot be locked. Every batch acquires them
/// in the same order, and writes only rows that they cover, so batches cannot deadlock.
///
/// A row lock that then blocks the batch almost always belongs to another client, so `lock_timeout` is short.
const LOCKING_CLAUSE: &str = "
    WHERE (
        SELECT CASE WHEN count(pg_advisory_xact_lock(hashtextextended(name, 0))) >= 0
                    THEN set_config('lock_timeout', '50ms', TRUE) END
        FROM unnest($1) AS name
    ) IS NOT NULL
    RETURNING place";

pub(super) struct CommitRow {
    /// Every column of the view except the first, `place`, which is the commit's index in its batch.
    values: Box<[SqlValue]>,
    /// The owners, agents and table whose rows the guards read or the commit writes.
    locks: Vec<String>,
    /// The table's id, followed by the owner's id.
    contention_keys: Vec<String>,
}

impl CommitRow {
    pub fn new(commit: &Commit, dialect: Dialect) -> Self {
        let (insert, effect) = (commit.receipt_insert.as_ref(), commit.effect.as_ref());
        let receipt = insert.map(|insert| &insert.receipt);
        let attempt = receipt.and_then(|receipt| receipt.rejection.as_ref());
        let table = effect.map(|effect| &*effect.table);
        let deadline = table.and_then(Table::deadline);
        let (balance, assignment) =
            (effect.and_then(|effect| effect.balance), effect.and_then(|effect| effect.seat_assignment));
        let scores = effect.iter().flat_map(|effect| &effect.scores);
        let scores = scores.map(|score| json!({"agent": score.agent, "rounds": score.rounds, "net": score.net}));
        let mut entries = effect.iter().flat_map(|effect| &effect.entries).map(|entry| compress_text(&to_json(entry)));
        let values = Box::new([
            insert.map(|insert| insert.owner).into_sql_value(),
            insert.map(|insert| insert.key.as_str()).into_sql_value(),
            receipt.map(|receipt| receipt.fingerprint.0).into_sql_value(),
            receipt.map(|receipt| compress_text(&receipt.response)).into_sql_value(),
            receipt.map(|receipt| receipt.is_error).into_sql_value(),
            receipt.map(|receipt| receipt.created_at).into_sql_value(),
            receipt.map(|receipt| receipt.created_at.day()).into_sql_value(),
            insert.and_then(|insert| insert.quota).into_sql_value(),
            attempt.map(|(table, _)| *table).into_sql_value(),
            attempt.map(|(_, attempt)| attempt.version).into_sql_value(),
            attempt.map(|(_, attempt)| to_json(attempt)).into_sql_value(),
            table.map(Table::id).into_sql_value(),
            effect.map(|effect| effect.base_version()).into_sql_value(),
            effect.and_then(|effect| effect.cached_table.as_deref()).map(encode_state).into_sql_value(),
            table.map(Table::version).into_sql_value(),
            table.map(Table::opened_at).into_sql_value(),
            effect.map(|effect| effect.transition_time).into_sql_value(),
            deadline.into_sql_value(),
            deadline.map(|deadline| deadline.0 - deadline.0.rem_euclid(DEADLINE_BUCKET_MS)).into_sql_value(),
            table.and_then(classify_listing).into_sql_value(),
            STATE_FORMAT.into_sql_value(),
            table.map(encode_state).into_sql_value(),
            entries.next().into_sql_value(),
            // Most commits have one entry. The others are in hex, since SQLite has no array of binary values.
            entries.map(const_hex::encode).collect::<Vec<_>>().into_sql_value(),
            effect.and_then(|effect| effect.agent).into_sql_value(),
            balance.map(|change| change.agent).into_sql_value(),
            balance.map(|change| change.from).into_sql_value(),
            balance.map(|change| change.to).into_sql_value(),
            assignment.map(|assignment| assignment.owner).into_sql_value(),
            assignment.map(|assignment| assignment.agent).into_sql_value(),
            assignment.map(|assignment| assignment.max_open_tables).into_sql_value(),
            effect
                .map(|effect| effect.released_owners.iter().map(ToString::to_string).collect::<Vec<_>>())
                .into_sql_value(),
            table.map(|table| table.config().game).into_sql_value(),
            scores.map(|score| score.to_string()).collect::<Vec<_>>().into_sql_value(),
        ]);
        if dialect == Dialect::Sqlite {
            return Self { values, locks: Vec::new(), contention_keys: Vec::new() };
        }
        let keys = [table.map(|table| table.id().to_string()), insert.map(|insert| insert.owner.to_string())];
        Self { values, locks: list_lock_names(commit), contention_keys: keys.into_iter().flatten().collect() }
    }
}

/// The commits are applied in order, and the statement returns a row for each one that passed its guards.
impl BatchItem for CommitRow {
    fn build_statement(dialect: Dialect, commits: &[&Self]) -> Statement {
        let rows = &Vec::from_iter(commits.iter().map(|commit| &*commit.values));
        if dialect == Dialect::Sqlite {
            return sql!("INSERT INTO commits").with_rows(dialect, rows, "RETURNING place");
        }
        let locks: BTreeSet<_> = commits.iter().flat_map(|commit| &commit.locks).cloned().collect();
        sql!("INSERT INTO commits", Vec::from_iter(locks)).with_rows(dialect, rows, LOCKING_CLAUSE)
    }

    fn contention_keys(&self) -> &[String] {
        &self.contention_keys
    }
}

/// A seat's row is covered by its table's lock. Releasing a seat needs no lock on its owner, since it can
/// only decrease the count that the owner's guard reads.
fn list_lock_names(Commit { receipt_insert: insert, effect }: &Commit) -> Vec<String> {
    let mut locks = Vec::from_iter(insert.as_ref().map(|insert| insert.owner.to_string()));
    if let Some(Effect { table, agent, balance, seat_assignment: assignment, scores, .. }) = effect {
        let other_agents = balance.iter().map(|change| &change.agent).chain(scores.iter().map(|score| &score.agent));
        locks.extend(agent.iter().chain(other_agents).map(ToString::to_string));
        locks.extend(assignment.map(|assignment| assignment.owner.to_string()));
        locks.push(table.id().to_string());
    }
    locks
}

/// An open table's state is not compressed, since its next move replaces it.
fn encode_state(table: &Table) -> Arc<[u8]> {
    match table.status() {
        Status::Closed => compress_text(&to_json(table)),
        Status::Waiting | Status::Active => crate::json::to_bytes(table).into(),
    }
}

fn classify_listing(table: &Table) -> Option<&'static str> {
    (table.config().account == AccountKind::Ranked).then(|| match table.status() {
        Status::Closed => "closed",
        _ if table.is_joinable() => "joinable",
        _ => "live",
    })
}

/// Decodes a table from the columns `id, format, state`.
impl Decode for Arc<Table> {
    const COLUMNS: usize = 3;

    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
        let id: TableId = columns.decode_next()?;
        let table = columns.decode_next().and_then(|format| match format {
            1..=STATE_FORMAT => columns.decode_next().and_then(|CompressedColumn(text)| parse_stored_json(&text)),
            _ => Err(StoreError::Damaged(format!("its state has format {format}, from a newer release of Redeal"))),
        });
        table.map_err(|error| error.into_table_damage(id))
    }
}
