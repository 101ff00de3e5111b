//! Databases with an earlier schema: read-only commands leave them unchanged, and other commands upgrade them.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use redeal::store::{QueryStore, SnapshotQuery, SqlStore, Store};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions};

use crate::cluster::create_database;
use crate::common::TestDatabase;
use crate::helpers::{read_directory, start_arena, try_mutation};
use crate::sql::RawConnection;

const SCHEMA_2_DATABASE: &[u8] = include_bytes!("../../corpus/databases/0.1.0.db");

#[tokio::test]
async fn read_only_commands_change_no_file() {
    for (is_vacuumed, is_read_only) in [(true, false), (true, true), (false, false), (false, true)] {
        let (original, database) = (TestDatabase::new_temporary(), TestDatabase::new_temporary());
        fs::write(&original.address, SCHEMA_2_DATABASE).unwrap();
        if is_vacuumed {
            RawConnection::connect(&original.address)
                .await
                .run_script(&format!("VACUUM INTO '{}'", database.address))
                .await;
        } else {
            fs::copy(&original.address, &database.address).unwrap();
        }
        if is_read_only {
            let mut permissions = fs::metadata(&database.address).unwrap().permissions();
            permissions.set_readonly(true);
            fs::set_permissions(&database.address, permissions).unwrap();
        }
        let files = read_directory(database.directory.path());
        let assert_unchanged = |command| {
            let is_unchanged = read_directory(database.directory.path()) == files;
            assert!(is_unchanged, "{command} changed a file (vacuumed: {is_vacuumed}, read-only: {is_read_only})");
        };
        assert_eq!(database.run_json_command(&["verify"])["tables"], 8);
        assert_unchanged("verify");
        assert!(!database.run_json_command(&["standings"]).as_array().unwrap().is_empty());
        assert_unchanged("standings");
        assert_eq!(database.run_json_command(&["backup", &format!("{}.backup", original.address)])["tables"], 8);
        assert_unchanged("backup");
        let owners = database.run_json_command(&["owner", "list"]);
        assert_unchanged("owner list");
        let owner = owners[0].as_str().unwrap();
        assert!(database.run_json_command(&["owner", "credentials", owner]).is_array());
        assert_unchanged("owner credentials");
        assert!(database.run_json_command(&["agent", "list", "--owner", owner])[0]["agent_id"].is_string());
        assert_unchanged("agent list");
    }
}

/// Creates schema 2 in PostgreSQL, with the rows of the SQLite database in the corpus.
async fn create_schema_2_database() -> TestDatabase {
    let database = TestDatabase::from_address(&create_database().await);
    let mut connection = RawConnection::connect(&database.address).await;
    let schema = concat!(
        r#"CREATE TABLE redeal_migrations (version BIGINT NOT NULL PRIMARY KEY); CREATE DOMAIN ascii_text AS TEXT COLLATE "C";"#,
        include_str!("../../src/store/sql/migrations/1-arena.sql"),
        include_str!("../../src/store/sql/migrations/2-credentials.sql"),
        // An upgrade replaces this view and trigger without running them.
        "CREATE VIEW commits AS SELECT 1 AS place;
         CREATE FUNCTION apply_commit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER apply_commit INSTEAD OF INSERT ON commits FOR EACH ROW EXECUTE FUNCTION apply_commit()",
    );
    connection.run_script(schema).await;

    let path = database.directory.path().join("source.db");
    fs::write(&path, SCHEMA_2_DATABASE).unwrap();
    let mut source = SqliteConnectOptions::new().filename(path).connect().await.unwrap();
    for table in ["redeal_migrations", "owners", "agents", "tables", "entries", "seats", "receipts", "standings"] {
        let query = "SELECT group_concat(format('%Q, \"%w\"', name, name)) FROM pragma_table_info($1)";
        let fields: String = sqlx::query_scalar(query).bind(table).fetch_one(&mut source).await.unwrap();
        let query = format!("SELECT quote(json_group_array(json_object({fields}))) FROM {table}");
        let rows: String = sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut source).await.unwrap();
        connection
            .run_script(&format!("INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, {rows})"))
            .await;
    }
    database
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_schema_2_is_read_unchanged_and_then_upgraded() {
    let database = create_schema_2_database().await;
    let mut connection = RawConnection::connect(&database.address).await;
    assert_eq!(database.run_json_command(&["verify"])["tables"], 8);
    let standings = database.run_json_command(&["standings"]);
    assert_eq!(connection.query_count("SELECT max(version) FROM redeal_migrations").await, 2);

    // The upgrade's new tables must not go to this schema, which is first in the search path.
    connection.run_script("CREATE SCHEMA AUTHORIZATION redeal").await;
    let output = database.run_command(&["owner", "add", "bob"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("upgrading the database's schema from=2"), "{output:?}");
    assert!(connection.query_count("SELECT max(version) FROM redeal_migrations").await > 2);
    assert_eq!(connection.query_count("SELECT count(*) FROM pg_tables WHERE schemaname = 'redeal'").await, 0);
    let incomplete = "SELECT count(*) FROM tables WHERE listing IS NOT NULL AND creator IS NULL AND closed_at IS NULL";
    assert_eq!(connection.query_count(incomplete).await, 0);
    assert_eq!(database.run_json_command(&["standings"]), standings);
    let (_server, ann) = start_arena(&database);
    assert_eq!(try_mutation(&ann).await, None);
    assert_eq!(database.run_json_command(&["verify"])["tables"], 9);
}

/// A receipt's owner, key, fingerprint and response.
type ReceiptRow = (String, String, String, String);

async fn read_schema_2_receipts() -> Vec<ReceiptRow> {
    let database = TestDatabase::new_temporary();
    fs::write(&database.address, SCHEMA_2_DATABASE).unwrap();
    let mut connection = SqliteConnectOptions::new().filename(&database.address).connect().await.unwrap();
    sqlx::query_as("SELECT owner, key, fingerprint, answer FROM receipts").fetch_all(&mut connection).await.unwrap()
}

/// Asserts that `database` returns each of `receipts`, and returns the JSON of its tables and their logs.
async fn check_receipts_and_read_tables(database: &TestDatabase, receipts: &[ReceiptRow]) -> Vec<String> {
    let store = SqlStore::open_read_only(&database.address.parse().unwrap()).await.unwrap();
    for (owner, key, fingerprint, response) in receipts {
        let query = SnapshotQuery { owner: owner.parse().ok(), key: Some(key), ..SnapshotQuery::default() };
        let receipt = store.load_snapshot(query).await.unwrap().receipt.unwrap();
        assert_eq!((&receipt.fingerprint.to_string(), &*receipt.response), (fingerprint, response.as_str()));
    }
    let mut tables = Vec::new();
    for id in store.list_table_ids(None, u32::MAX).await.unwrap() {
        let snapshot =
            store.load_snapshot(SnapshotQuery { table: Some(id), ..SnapshotQuery::default() }).await.unwrap();
        tables.push(redeal::json::to_string(&(snapshot.table, store.read_entries(id, 1..=u64::MAX).await.unwrap())));
    }
    tables
}

/// Kills an upgrade at `kill_count` evenly spaced times, each in a new database, and then repeats it.
async fn check_killed_upgrades(kill_count: u32, create_old_database: impl AsyncFn() -> TestDatabase) {
    let (receipts, database) = (read_schema_2_receipts().await, create_old_database().await);
    let expected_tables = check_receipts_and_read_tables(&database, &receipts).await;
    assert_eq!((receipts.len(), expected_tables.len()), (28, 8));
    let start_time = Instant::now();
    database.add_owner("first");
    let upgrade_duration = start_time.elapsed();

    for index in 0..kill_count {
        let database = create_old_database().await;
        let mut process = database.build_command(&["owner", "add", "first"]).stdout(Stdio::null()).spawn().unwrap();
        tokio::time::sleep(upgrade_duration * index / kill_count).await;
        process.kill().unwrap();
        process.wait().unwrap();
        assert_eq!(check_receipts_and_read_tables(&database, &receipts).await, expected_tables, "kill {index}");
        database.add_owner("second");
        assert_eq!(check_receipts_and_read_tables(&database, &receipts).await, expected_tables, "kill {index}");
        assert_eq!(database.run_json_command(&["verify"])["verified"], true, "kill {index}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_upgrade_keeps_every_response_and_record_when_killed() {
    check_killed_upgrades(30, async || {
        let database = TestDatabase::new_temporary();
        fs::write(&database.address, SCHEMA_2_DATABASE).unwrap();
        database
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_upgrade_keeps_every_response_and_record_when_killed() {
    check_killed_upgrades(12, create_schema_2_database).await;
}
