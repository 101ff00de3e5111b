//! An acknowledged commit is durable, whatever the database's settings are or become.

use std::sync::Arc;

use futures::future::join_all;
use redeal::error::ErrorCode;
use redeal::store::{Commit, CommitOutcome, IfMissing, SqlStore};

use crate::cluster::PrivateCluster;
use crate::common::TestDatabase;
use crate::fixture::{StoreBackend, StoreFixture};
use crate::helpers::{assert_setup_error, start_arena, try_mutation, wait_for_health_status};
use crate::sql::RawConnection;

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_writes_with_synchronous_full_in_wal_mode() {
    StoreFixture::run_test(StoreBackend::Sqlite, async |fixture| {
        let script = "CREATE TABLE observed (synchronous, journal_mode);
                      CREATE TRIGGER observe AFTER INSERT ON receipts BEGIN
                          INSERT INTO observed SELECT * FROM pragma_synchronous, pragma_journal_mode;
                      END";
        let mut connection = RawConnection::connect(&fixture.address).await;
        connection.run_script(script).await;
        assert_eq!(
            fixture
                .apply_commit(Some(fixture.build_receipt_insert(fixture.create_agent("ann").await.owner)), None)
                .await,
            CommitOutcome::Written
        );
        // `synchronous = 2` means `FULL`.
        assert_eq!(
            connection
                .query_count("SELECT count(*) FROM observed WHERE synchronous = 2 AND journal_mode = 'wal'")
                .await,
            1
        );
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn synchronous_commit_is_on_or_stricter_after_every_reload() {
    let cluster = PrivateCluster::spawn();
    let store = TestDatabase::from_address(&cluster.url);
    let (_server, ann) = start_arena(&store);
    // A deferred trigger sees the value with which the transaction commits.
    let script = "CREATE TABLE observed (value TEXT);
                  CREATE FUNCTION observe() RETURNS trigger LANGUAGE plpgsql AS $$
                  BEGIN INSERT INTO observed VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
                  CREATE CONSTRAINT TRIGGER observe AFTER INSERT ON receipts INITIALLY DEFERRED
                      FOR EACH ROW EXECUTE FUNCTION observe();
                  CREATE CONSTRAINT TRIGGER observe AFTER INSERT ON tokens INITIALLY DEFERRED
                      FOR EACH ROW EXECUTE FUNCTION observe()";
    let mut connection = RawConnection::connect(&cluster.url).await;
    connection.run_script(script).await;
    assert_eq!(try_mutation(&ann).await, None);
    for (configured, expected) in
        [("off", "on"), ("remote_apply", "remote_apply"), ("local", "on"), ("remote_write", "on")]
    {
        cluster.set_parameter("synchronous_commit", configured).await;
        connection.run_script("DELETE FROM observed").await;
        assert_eq!(try_mutation(&ann).await, None);
        store.run_json_command(&["owner", "token", "ann"]);
        let write_count =
            connection.query_count(&format!("SELECT count(*) FROM observed WHERE value = '{expected}'")).await;
        assert_eq!(write_count, 2, "with synchronous_commit = {configured}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn writes_are_rejected_while_fsync_is_off() {
    let cluster = PrivateCluster::spawn();
    let database = TestDatabase::from_address(&cluster.url);
    let (server, ann) = start_arena(&database);
    assert_eq!(try_mutation(&ann).await, None);
    cluster.set_parameter("fsync", "off").await;
    assert_eq!(try_mutation(&ann).await, Some(ErrorCode::Unavailable));
    assert!(server.read_log().contains("fsync=off"));
    wait_for_health_status(&server, 503);
    assert_setup_error(&database.run_command(&["owner", "add", "bob"]), "fsync=off");
    assert_eq!(database.run_json_command(&["verify"])["tables"], 1);
    cluster.set_parameter("fsync", "on").await;
    assert_eq!(try_mutation(&ann).await, None);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn backends_that_wait_for_a_standby_count_against_the_pool() {
    let cluster = PrivateCluster::spawn();
    let store = Arc::new(SqlStore::open(&cluster.url.parse().unwrap(), IfMissing::Create).await.unwrap());
    let fixture = StoreFixture::new(store.clone(), store, &cluster.url);
    let mut owners = Vec::new();
    for index in 0..12 {
        owners.push(fixture.create_agent(&index.to_string()).await.owner);
    }
    cluster.set_parameter("synchronous_standby_names", "missing").await;
    let mut connection = RawConnection::connect(&cluster.url).await;
    // Commits wait only once the checkpointer has read the setting.
    connection.run_script("CHECKPOINT").await;
    for owners in owners.chunks(4) {
        let commit = fixture
            .database
            .apply_commit(Commit { receipt_insert: Some(fixture.build_receipt_insert(owners[0])), effect: None });
        let agents = Vec::from_iter(owners[1..].iter().map(|&owner| fixture.build_agent(owner, "second")));
        let additions = join_all(agents.iter().map(|agent| fixture.database.add_agent(agent, 9)));
        let (commit, additions) = tokio::join!(commit, additions);
        assert!(commit.is_err() && additions.iter().all(Result::is_err));
    }
    let waiting_count =
        connection.query_count("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'").await;
    assert!((1..=6).contains(&waiting_count), "{waiting_count} backends wait for the standby");
    fixture.database.ping_database().await.unwrap();

    cluster.set_parameter("synchronous_standby_names", "").await;
    assert_eq!(fixture.apply_commit(Some(fixture.build_receipt_insert(owners[0])), None).await, CommitOutcome::Written);
}
