//! Opening a PostgreSQL database: finding its schema, and detecting a restored dump.

use std::sync::Arc;

use sqlx::AssertSqlSafe;

use crate::runtime::TokioRuntime;
use crate::store::error::StoreError;
use crate::store::sql::call_limits::run_with_timeout;
use crate::store::sql::connection::SqlConnection;
use crate::store::sql::connection_target::ConnectionTarget;
use crate::store::sql::dialect::Dialect;
use crate::store::sql::migrate::{apply_migrations, build_compatibility_views, read_schema_version};
use crate::store::sql::open_error::OpenError;
use crate::store::sql::open_policy::{BackupPolicy, IfMissing};
use crate::store::sql::pool::Pool;
use crate::store::sql::postgres::{MIGRATION_SETTINGS, POOL_SETTINGS, PostgresConfig, read_backend_id};
use crate::store::sql::row::decode_rows;
use crate::store::sql::sql_store::SqlStore;
use crate::store::sql::statement::sql;

/// The size of both the reader pool and the writer pool. They are separate so that blocked writes delay no read.
const POOL_SIZE: usize = 6;
/// The first schema that has `redeal_origin`.
const FIRST_SCHEMA_WITH_ORIGIN: usize = 3;

pub(super) async fn open_store(
    config: &PostgresConfig,
    if_missing: IfMissing,
    backup_policy: BackupPolicy,
) -> Result<SqlStore, OpenError> {
    let (mut connection, search_path) = connect_to_arena_schema(config).await?;
    connection.prepare_for_write().await?;
    let has_origin = read_schema_version(&mut connection, if_missing).await? >= FIRST_SCHEMA_WITH_ORIGIN;
    let query = "SELECT 1 FROM redeal_origin WHERE table_oid = 'redeal_origin'::REGCLASS::OID::BIGINT";
    backup_policy.check_backup_mark(has_origin && connection.run_statement(sql!(query)).await?.is_empty())?;
    apply_migrations(&mut connection, if_missing).await?;
    if backup_policy != BackupPolicy::Reject {
        connection.run_script("DELETE FROM redeal_origin").await?;
    }
    connection.close().await?;
    Ok(build_store(config, format!("{POOL_SETTINGS} {search_path}")))
}

pub(super) async fn open_read_only(config: &PostgresConfig) -> Result<SqlStore, OpenError> {
    let (mut connection, search_path) = connect_to_arena_schema(config).await?;
    let views =
        build_compatibility_views(read_schema_version(&mut connection, IfMissing::Fail).await?, Dialect::Postgres);
    connection.close().await?;
    Ok(build_store(config, format!("{POOL_SETTINGS} {search_path} {views} SET default_transaction_read_only = on")))
}

/// Records that this database is the live one, and no longer a copy.
pub(in crate::store::sql) const CLEAR_BACKUP_MARK: &str =
    concat!("DROP TABLE redeal_origin;", include_str!("../migrations/3-origin.postgres.sql"));

fn build_store(config: &PostgresConfig, setup_script: String) -> SqlStore {
    let target = ConnectionTarget::Postgres { config: config.clone().into(), setup_script };
    let readers = Pool::new_for_reading(target.clone(), POOL_SIZE, Arc::new(TokioRuntime));
    SqlStore::new(readers.clone(), Pool::new_for_writing(target, POOL_SIZE, readers))
}

/// Returns a connection, and the statement that restricts a session to the arena's schema: the first in the
/// search path that has an arena, or else the one in which tables are created. Other schemas in the path
/// then neither shadow a table nor receive one that a migration creates.
async fn connect_to_arena_schema(config: &PostgresConfig) -> Result<(SqlConnection, String), OpenError> {
    let mut connection = connect_for_migration(config).await?;
    let query = "SELECT coalesce(
                     (SELECT relnamespace::REGNAMESPACE::TEXT FROM pg_class WHERE oid = to_regclass('redeal_migrations')),
                     quote_ident(current_schema())
                 )";
    let schema = decode_rows::<Option<String>>(connection.run_statement(sql!(query)).await?)?.pop().flatten();
    let search_path = format!("SET search_path = {};", schema.ok_or(OpenError::NoSchema)?);
    connection.run_script(AssertSqlSafe(search_path.as_str())).await?;
    Ok((connection, search_path))
}

/// A connection for changing the schema, with no statement timeout.
pub(in crate::store::sql) async fn connect_for_migration(config: &PostgresConfig) -> Result<SqlConnection, OpenError> {
    let mut connection = connect_with_own_session(config).await?;
    connection.run_script(MIGRATION_SETTINGS).await?;
    Ok(connection)
}

/// Connects, and rejects a pooler in transaction or statement mode, which would expose this session's
/// settings to other clients. Such a pooler reuses a backend for a second client, or rotates backends.
async fn connect_with_own_session(config: &PostgresConfig) -> Result<SqlConnection, OpenError> {
    let (mut first, mut second) = tokio::try_join!(config.connect(), config.connect())?;
    let mut backend_ids = [0; 3];
    for (index, id) in backend_ids.iter_mut().enumerate() {
        let connection = if index == 1 { &mut second } else { &mut first };
        *id = run_with_timeout(&TokioRuntime, async { Ok(read_backend_id(connection).await?) }).await?;
    }
    SqlConnection::Postgres(second).close().await?;
    if backend_ids[0] == backend_ids[1] || backend_ids[0] != backend_ids[2] {
        let message = "its pooler shares sessions between clients; use pool_mode=session, or connect directly";
        return Err(StoreError::Unavailable(message.into()).into());
    }
    Ok(SqlConnection::Postgres(first))
}
