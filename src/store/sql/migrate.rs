//! Schema migrations. All pending migrations are applied in one transaction under one lock, so any number
//! of servers may start concurrently, and a failed upgrade changes nothing.

use std::collections::BTreeMap;

use super::connection::SqlConnection;
use super::dialect::Dialect;
use super::open_error::OpenError;
use super::open_policy::IfMissing;
use super::row::decode_rows;
use super::statement::sql;

/// The dialect to which a script is restricted, if any, and the script.
type MigrationScript = (Option<Dialect>, &'static str);

/// Schema version `n` consists of the first `n` migrations. A released migration never changes.
const MIGRATIONS: &[&[MigrationScript]] = &[
    &[
        (None, "CREATE TABLE redeal_migrations (version BIGINT NOT NULL PRIMARY KEY)"),
        (Some(Dialect::Postgres), r#"CREATE DOMAIN ascii_text AS TEXT COLLATE "C""#),
        (None, include_str!("migrations/1-arena.sql")),
    ],
    &[(None, include_str!("migrations/2-credentials.sql"))],
    &[
        (None, include_str!("migrations/3-listings.sql")),
        (None, include_str!("migrations/3-owners.sql")),
        (None, include_str!("migrations/3-health.sql")),
        (Some(Dialect::Postgres), include_str!("migrations/3-origin.postgres.sql")),
    ],
    &[(Some(Dialect::Postgres), include_str!("migrations/4-binary-values.postgres.sql"))],
];

/// The columns that a migration added to a table: its schema number, the table, and the value that
/// each column has after the migration. Read-only commands read an older schema through these values.
const ADDED_COLUMNS: &[(usize, &str, &str)] = &[
    (3, "owners", "FALSE AS suspended"),
    (3, "agents", "CAST(0 AS BIGINT) AS refilled_points"),
    (3, "tables", "CAST(NULL AS TEXT) AS creator, CASE WHEN listing = 'closed' THEN opened_at END AS closed_at"),
    (3, "seats", "CASE WHEN NOT is_open THEN opened_at END AS released_at"),
];

/// The `commits` view and its triggers contain no data, so every upgrade recreates them from these scripts.
const SQLITE_COMMIT_VIEW: &str = include_str!("migrations/commit.sqlite.sql");
const POSTGRES_COMMIT_VIEW: &str = include_str!("migrations/commit.postgres.sql");
const DROP_SQLITE_COMMIT_VIEW: &str = "DROP VIEW writes; DROP VIEW commits";
const DROP_POSTGRES_COMMIT_VIEW: &str =
    "DROP VIEW commits; DROP FUNCTION apply_commit; DROP FUNCTION IF EXISTS prepare_commits";

/// A script that shadows the tables of `schema` with temporary views that have the current columns.
pub(super) fn build_compatibility_views(schema: usize, dialect: Dialect) -> String {
    let mut columns_by_table = BTreeMap::<_, Vec<_>>::new();
    for &(_, table, columns) in ADDED_COLUMNS.iter().filter(|added| added.0 > schema) {
        columns_by_table.entry(table).or_default().push(columns);
    }
    // SQLite resolves a view's names each time it is used, and PostgreSQL once.
    let qualifier = dialect.select_variant("main.", "");
    let views = columns_by_table.into_iter().map(|(table, columns)| {
        format!("CREATE TEMPORARY VIEW {table} AS SELECT *, {} FROM {qualifier}{table};", columns.join(", "))
    });
    views.collect()
}

/// Returns the database's schema version, or 0 if it has no schema. It fails for a database that this
/// release must not write to, and writes nothing itself.
pub(super) async fn read_schema_version(
    connection: &mut SqlConnection,
    if_missing: IfMissing,
) -> Result<usize, OpenError> {
    // A PostgreSQL schema may also contain other applications' tables. A SQLite file may not.
    let names = connection.dialect().select_variant(
        "SELECT name FROM sqlite_schema",
        "SELECT tablename::TEXT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'redeal_migrations'",
    );
    let names: Vec<String> = decode_rows(connection.run_statement(sql!(names)).await?)?;
    if names.is_empty() {
        return if if_missing == IfMissing::Create { Ok(0) } else { Err(OpenError::Missing) };
    }
    if !names.iter().any(|name| name == "redeal_migrations") {
        return Err(OpenError::NotRedealDatabase);
    }
    let versions: Vec<usize> =
        decode_rows(connection.run_statement(sql!("SELECT version FROM redeal_migrations")).await?)?;
    match (versions.into_iter().max(), MIGRATIONS.len()) {
        (None, _) => Err(OpenError::NotRedealDatabase),
        (Some(found), known) if found > known => Err(OpenError::NewerSchema { found, known }),
        (Some(found), _) => Ok(found),
    }
}

pub(super) async fn apply_migrations(connection: &mut SqlConnection, if_missing: IfMissing) -> Result<(), OpenError> {
    if read_schema_version(connection, if_missing).await? == MIGRATIONS.len() {
        return Ok(());
    }
    connection.begin_transaction("redeal_migrations".into()).await?;
    // Another server may have applied the migrations while this one waited for the lock.
    let (applied_count, dialect) = (read_schema_version(connection, if_missing).await?, connection.dialect());
    // In a new database, objects with these names would belong to another application.
    if (1..MIGRATIONS.len()).contains(&applied_count) {
        tracing::info!(from = applied_count, to = MIGRATIONS.len(), "upgrading the database's schema");
        connection.run_script(dialect.select_variant(DROP_SQLITE_COMMIT_VIEW, DROP_POSTGRES_COMMIT_VIEW)).await?;
    }
    for (index, scripts) in MIGRATIONS.iter().enumerate().skip(applied_count) {
        for &(required_dialect, script) in *scripts {
            if required_dialect.is_none_or(|required_dialect| required_dialect == dialect) {
                connection.run_script(script).await?;
            }
        }
        connection.run_statement(sql!("INSERT INTO redeal_migrations VALUES ($1)", index + 1)).await?;
    }
    if applied_count < MIGRATIONS.len() {
        connection.run_script(dialect.select_variant(SQLITE_COMMIT_VIEW, POSTGRES_COMMIT_VIEW)).await?;
    }
    Ok(connection.run_script("COMMIT").await?)
}
