//! The session settings on which the correctness of a commit depends. They override the server's defaults.

use sqlx::{PgConnection, Row};

/// The settings of pooled connections.
pub(in crate::store::sql) const POOL_SETTINGS: &str = "
    -- A commit acquires its locks and then reads, and must see the writes made while it waited.
    SET default_transaction_isolation = 'read committed';
    -- These timeouts end statements whose caller has timed out, and transactions whose client has disconnected.
    SET statement_timeout = '4s';
    SET lock_timeout = 0;
    SET idle_in_transaction_session_timeout = '5s';
    -- Every query uses a generic index plan, even if it was planned while a table was small.
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET enable_material = off;
    SET jit = off;";

/// The settings for migrations, which have no timeout.
pub(in crate::store::sql) const MIGRATION_SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = 0;
    SET lock_timeout = 0;";

/// Makes the session's next writes durable, or fails. A reload can change `fsync` and `synchronous_commit`
/// at any time, so this precedes every write. A commit skips this round trip, since its trigger makes the
/// same check.
pub(in crate::store::sql) async fn require_durability(connection: &mut PgConnection) -> sqlx::Result<()> {
    // Setting NULL restores the configured value, and returns it.
    let query = "SELECT current_setting('fsync') = 'on', set_config(
                     'synchronous_commit',
                     CASE set_config('synchronous_commit', NULL, FALSE) WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END,
                     FALSE
                 )";
    let has_fsync: bool = sqlx::query_scalar(query).fetch_one(connection).await?;
    let message = "the server has fsync=off, so a power failure would lose acknowledged commits; set fsync=on";
    has_fsync.ok_or_else(|| sqlx::Error::Configuration(message.into()))
}

/// Reads the process id of the backend of `connection`. It prepares no statement, so it works through any pooler.
pub(in crate::store::sql) async fn read_backend_id(connection: &mut PgConnection) -> sqlx::Result<i64> {
    sqlx::raw_sql("SELECT pg_backend_pid()::BIGINT").fetch_one(connection).await?.try_get(0)
}
