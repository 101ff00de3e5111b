//! Encodes a snapshot query as a row of a batched `SELECT`, all of whose rows share one database snapshot.

use super::batcher::BatchItem;
use super::dialect::Dialect;
use super::row::{ColumnReader, CompressedColumn, Decode, DigestColumn, JsonColumn, impl_decode_struct};
use super::statement::{Encode, SqlValue, Statement, sql};
use crate::store::commit::{Receipt, Snapshot, SnapshotQuery};
use crate::store::error::Result;

const QUERY_PREFIX: &str = "WITH q (place, owner, key, table_id, agent, day) AS (";
const QUERY_SUFFIX: &str = ")
    SELECT q.place,
           r.fingerprint, r.answer, r.is_error, r.answered_at, r.attempt_table, r.attempt,
           t.id, t.format, t.state,
           a.id, a.owner, a.name, a.enabled, a.account, a.ranked_balance,
           CASE WHEN q.agent IS NULL THEN 0 ELSE (SELECT count(*) FROM seats WHERE owner = q.owner AND is_open) END,
           coalesce(k.used, 0)
    FROM q
    LEFT JOIN receipts r ON r.owner = q.owner AND r.key = q.key
    LEFT JOIN tables t ON t.id = q.table_id
    LEFT JOIN seats s ON s.table_id = q.table_id AND s.owner = q.owner
    LEFT JOIN agents a ON a.id = coalesce(q.agent, s.agent)
    LEFT JOIN key_counts k ON k.owner = q.owner AND k.day = q.day";

pub(super) struct LoadRow([SqlValue; 5]);

impl LoadRow {
    pub fn new(SnapshotQuery { owner, key, table, agent, day }: SnapshotQuery<'_>) -> Self {
        // No idempotency key contains NUL, and PostgreSQL would fail the whole batch on one.
        let key = key.filter(|key| !key.contains('\0'));
        Self([
            owner.into_sql_value(),
            key.into_sql_value(),
            table.into_sql_value(),
            agent.into_sql_value(),
            day.into_sql_value(),
        ])
    }
}

impl BatchItem for LoadRow {
    fn build_statement(dialect: Dialect, loads: &[&Self]) -> Statement {
        sql!(QUERY_PREFIX).with_rows(dialect, &Vec::from_iter(loads.iter().map(|load| &load.0[..])), QUERY_SUFFIX)
    }
}

impl_decode_struct!(Snapshot { receipt, table, agent, open_table_count, used_key_count });

impl Decode for Receipt {
    const COLUMNS: usize = 6;

    fn decode_columns(columns: &mut ColumnReader<'_>) -> Result<Self> {
        Ok(Self {
            fingerprint: columns.decode_next::<DigestColumn>()?.0,
            response: columns.decode_next::<CompressedColumn>()?.0.into(),
            is_error: columns.decode_next()?,
            created_at: columns.decode_next()?,
            rejection: columns.decode_next::<Option<_>>()?.map(|(table, JsonColumn(attempt))| (table, attempt)),
        })
    }
}
