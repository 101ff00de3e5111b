//! Behaviour of both SQL stores beyond the contract: opening, upgrades and error reporting.

use std::assert_matches;
use std::sync::Arc;

use futures::future::join_all;
use redeal::store::{
    Commit, CommitOutcome, DatabaseUrl, Effect, IfMissing, OpenError, SnapshotQuery, SqlStore, Store, StoreError,
};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, SqliteConnection};

use crate::fixture::{StoreFixture, build_action_effect, build_balance_change, open_store};

test_on_sql_stores!(
    acknowledged_commit_persists_after_reopening,
    database_from_a_newer_release_is_rejected,
    undecodable_table_returns_an_error_without_its_content,
    damaged_frame_fails_only_reads_of_its_table,
    constraint_violation_fails_only_its_own_commit,
    locked_database_fails_calls_until_unlocked,
);

/// A direct database connection that bypasses the store.
pub enum RawConnection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

impl RawConnection {
    pub async fn connect(address: &str) -> Self {
        match address.parse().unwrap() {
            DatabaseUrl::Sqlite(path) => Self::Sqlite(
                SqliteConnectOptions::new().filename(path).create_if_missing(true).connect().await.unwrap(),
            ),
            DatabaseUrl::Postgres(options) => Self::Postgres(options.connect().await.unwrap()),
        }
    }

    pub async fn run_script(&mut self, script: &str) {
        let script = sqlx::raw_sql(AssertSqlSafe(script));
        match self {
            Self::Sqlite(connection) => drop(script.execute(connection).await.unwrap()),
            Self::Postgres(connection) => drop(script.execute(connection).await.unwrap()),
        }
    }

    pub async fn query_count(&mut self, query: &str) -> i64 {
        let query = AssertSqlSafe(query);
        match self {
            Self::Sqlite(connection) => sqlx::query_scalar(query).fetch_one(connection).await.unwrap(),
            Self::Postgres(connection) => sqlx::query_scalar(query).fetch_one(connection).await.unwrap(),
        }
    }

    pub async fn close(self) {
        match self {
            Self::Sqlite(connection) => connection.close().await.unwrap(),
            Self::Postgres(connection) => connection.close().await.unwrap(),
        }
    }

    /// Blocks other connections' writes until `ROLLBACK`.
    pub async fn block_writes(&mut self) {
        self.run_script(if matches!(self, Self::Sqlite(_)) {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN; LOCK receipts IN SHARE MODE"
        })
        .await;
    }
}

pub async fn expect_open_error(address: &str, if_missing: IfMissing) -> OpenError {
    SqlStore::open(&address.parse().unwrap(), if_missing).await.err().expect("opening the database should fail")
}

/// Opens a database without a schema eight times concurrently, and asserts that every store works.
pub async fn open_concurrently(address: &str) {
    let database_url: DatabaseUrl = address.parse().unwrap();
    let stores = join_all((0..8).map(|_| SqlStore::open(&database_url, IfMissing::Create))).await;
    let stores: Vec<_> = stores.into_iter().map(|store| Arc::new(store.unwrap())).collect();
    let fixture = StoreFixture::new(stores[0].clone(), stores[1].clone(), address);
    let table = fixture.create_session(&fixture.create_agent("ann").await).await;
    for store in stores {
        assert_eq!(store.read_versions(&[table.id()]).await.unwrap(), [(table.id(), 1)]);
    }
}

async fn acknowledged_commit_persists_after_reopening(fixture: &StoreFixture) {
    let table = fixture.create_session(&fixture.create_agent("ann").await).await;
    let snapshot = open_store(&fixture.address)
        .await
        .load_snapshot(SnapshotQuery { table: Some(table.id()), ..SnapshotQuery::default() })
        .await;
    assert_eq!(snapshot.unwrap().table, Some(table));
}

async fn database_from_a_newer_release_is_rejected(fixture: &StoreFixture) {
    RawConnection::connect(&fixture.address).await.run_script("INSERT INTO redeal_migrations VALUES (999)").await;
    for if_missing in [IfMissing::Create, IfMissing::Fail] {
        let error = expect_open_error(&fixture.address, if_missing).await;
        assert_matches!(error, OpenError::NewerSchema { found: 999, .. });
    }
}

async fn undecodable_table_returns_an_error_without_its_content(fixture: &StoreFixture) {
    let query = SnapshotQuery {
        table: Some(fixture.create_session(&fixture.create_agent("ann").await).await.id()),
        ..SnapshotQuery::default()
    };
    let mut connection = RawConnection::connect(&fixture.address).await;
    connection.run_script(r#"UPDATE tables SET state = '{"opened_at": "a secret"}'"#).await;
    let error = fixture.database.load_snapshot(query).await.unwrap_err().to_string();
    assert!(error.contains("damaged") && !error.contains("secret"), "{error}");
    connection.run_script("UPDATE tables SET format = 999").await;
    let error = fixture.database.load_snapshot(query).await.unwrap_err().to_string();
    assert!(error.contains("newer release"), "{error}");
}

async fn damaged_frame_fails_only_reads_of_its_table(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let damaged_id = fixture.create_session(&agent).await.id();
    RawConnection::connect(&fixture.address).await.run_script("UPDATE entries SET entry = substr(entry, 1, 30)").await;
    let intact_id = fixture.create_session(&agent).await.id();
    let error = fixture.database.read_entries(damaged_id, 1..=1).await.unwrap_err();
    assert_matches!(error, StoreError::Damaged(message) if message.starts_with(&damaged_id.to_string()));
    assert_eq!(fixture.database.read_entries(intact_id, 1..=1).await.unwrap().len(), 1);
}

async fn constraint_violation_fails_only_its_own_commit(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let mut tables = Vec::new();
    for _ in 0..12 {
        tables.push(fixture.create_session(&agent).await);
    }
    let mut effects: Vec<_> = tables.iter().map(|table| build_action_effect(&agent, table)).collect();
    // A commit would write a duplicate entry like this one if the version guard were missing.
    let duplicate_insert = format!("INSERT INTO entries VALUES ('{}', 2, '')", tables[5].id());
    RawConnection::connect(&fixture.address).await.run_script(&duplicate_insert).await;
    effects[8] = Effect { balance: build_balance_change(&agent, 10_000, -1), ..effects[8].clone() };

    let inserts: Vec<_> = tables.iter().map(|_| fixture.build_receipt_insert(agent.owner)).collect();
    let commits = inserts
        .iter()
        .zip(effects)
        .map(|(insert, effect)| Commit { receipt_insert: Some(insert.clone()), effect: Some(effect) });
    for (index, result) in
        join_all(commits.map(|commit| fixture.database.apply_commit(commit))).await.into_iter().enumerate()
    {
        let violates_constraint = index == 5 || index == 8;
        match result {
            Ok(committed) => assert!(committed == CommitOutcome::Written && !violates_constraint, "{index}"),
            Err(error) => assert!(error.to_string().contains("constraint") && violates_constraint, "{index}: {error}"),
        }
        assert_eq!(fixture.load_receipt(&inserts[index]).await.is_none(), violates_constraint);
        assert_eq!(
            fixture.load_table(tables[index].id()).await.unwrap().version(),
            if violates_constraint { 1 } else { 2 }
        );
    }
}

async fn locked_database_fails_calls_until_unlocked(fixture: &StoreFixture) {
    let owner = fixture.create_agent("ann").await.owner;
    let mut connection = RawConnection::connect(&fixture.address).await;
    connection.block_writes().await;
    let commits = (0..5000).map(|_| {
        fixture
            .database
            .apply_commit(Commit { receipt_insert: Some(fixture.build_receipt_insert(owner)), effect: None })
    });
    let errors: Vec<_> = join_all(commits).await.into_iter().map(|result| result.unwrap_err().to_string()).collect();
    assert!(errors.iter().any(|error| error.contains("already waiting")), "the call queue is unbounded");
    connection.run_script("ROLLBACK").await;
    assert_eq!(fixture.apply_commit(Some(fixture.build_receipt_insert(owner)), None).await, CommitOutcome::Written);
}
