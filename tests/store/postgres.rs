//! PostgreSQL across a network: TLS, round trips, closed connections and partitions.

use std::assert_matches;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::join_all;
use redeal::store::{Commit, CommitOutcome, IfMissing, OpenError, QueryStore, TempDatabase};

use crate::cluster::edit_url;
use crate::common::get_postgres_url;
use crate::common::tcp_proxy::TcpProxy;
use crate::fixture::{StoreBackend, StoreFixture, build_action_effect, open_store};
use crate::sql::{RawConnection, expect_open_error, open_concurrently};

macro_rules! test_on_postgres {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            test_on_store!(#[ignore = "needs PostgreSQL"] postgres, Postgres, $test);
        }
    )+};
}

test_on_postgres!(
    concurrently_starting_servers_migrate_once,
    disabling_an_agent_waits_for_a_commit_that_has_passed_its_guards,
    tls_checks_the_servers_certificate_and_name,
    wrong_password_is_rejected_and_omitted_from_the_error,
    load_and_commit_take_one_round_trip_each,
    network_partition_fails_calls_until_healed,
    terminated_connections_fail_no_call,
    commit_whose_response_was_lost_is_not_reported_as_a_conflict,
    unsafe_server_defaults_are_overridden,
);

fn append_parameters(address: &str, parameters: &[(&str, &str)]) -> String {
    edit_url(address, |url| _ = url.query_pairs_mut().extend_pairs(parameters))
}

async fn connect_fixture(address: &str) -> StoreFixture {
    let store = open_store(address).await;
    StoreFixture::new(store.clone(), store, address)
}

async fn concurrently_starting_servers_migrate_once(fixture: &StoreFixture) {
    let reset_script = "DO $$ DECLARE name TEXT := current_schema();
                 BEGIN EXECUTE format('DROP SCHEMA %s CASCADE; CREATE SCHEMA %1$s', name); END $$";
    for _ in 0..3 {
        RawConnection::connect(&fixture.address).await.run_script(reset_script).await;
        assert_matches!(expect_open_error(&fixture.address, IfMissing::Fail).await, OpenError::Missing);
        open_concurrently(&fixture.address).await;
    }
}

async fn disabling_an_agent_waits_for_a_commit_that_has_passed_its_guards(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let effect = build_action_effect(&agent, &*fixture.create_session(&agent).await);
    let fixture = connect_fixture(&append_parameters(&fixture.address, &[("application_name", "blocked")])).await;
    let (mut blocker, mut observer) =
        (RawConnection::connect(&fixture.address).await, RawConnection::connect(&fixture.address).await);
    let mut wait_for_blocked_calls = async |call_count| {
        let waiting = "SELECT count(*) FROM pg_stat_activity
                       WHERE application_name = 'blocked' AND wait_event IN ('PgSleep', 'advisory')";
        while observer.query_count(waiting).await < call_count {}
    };
    // A commit does not wait long for a lock, so a trigger suspends it.
    let suspend = "CREATE TABLE resumed ();
                   CREATE FUNCTION suspend() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                       WHILE NOT EXISTS (SELECT FROM resumed) LOOP PERFORM pg_sleep(0.01); END LOOP;
                       RETURN NEW;
                   END $$;
                   CREATE TRIGGER suspend BEFORE INSERT ON receipts FOR EACH ROW EXECUTE FUNCTION suspend()";
    blocker.run_script(suspend).await;
    let disable = async {
        wait_for_blocked_calls(1).await;
        let mut disabling = fixture.database.set_agent_enabled(agent.owner, agent.id, false);
        tokio::select! {
            _ = &mut disabling => panic!("the agent was disabled while one of its commits was in progress"),
            () = wait_for_blocked_calls(2) => blocker.run_script("INSERT INTO resumed DEFAULT VALUES").await,
        }
        disabling.await.unwrap()
    };
    assert_eq!(
        tokio::join!(fixture.apply_commit(Some(fixture.build_receipt_insert(agent.owner)), Some(effect)), disable),
        (CommitOutcome::Written, true)
    );
}

async fn tls_checks_the_servers_certificate_and_name(fixture: &StoreFixture) {
    let authority = std::env::var("REDEAL_TEST_POSTGRES_CA").expect(".ci/postgres sets REDEAL_TEST_POSTGRES_CA");
    let ip_url = append_parameters(&fixture.address, &[("sslmode", "verify-full"), ("application_name", "over-tls")]);
    let host_name_url = edit_url(&ip_url, |url| url.set_host(Some("localhost")).unwrap());
    let add_root_certificate = |address| append_parameters(address, &[("sslrootcert", &authority)]);

    let store = open_store(&add_root_certificate(&host_name_url)).await;
    store.ping_database().await.unwrap();
    let encrypted = "SELECT count(*) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE ssl AND application_name = 'over-tls'";
    assert!(RawConnection::connect(&fixture.address).await.query_count(encrypted).await > 0);
    for address in [&host_name_url, &add_root_certificate(&ip_url)] {
        let error = expect_open_error(address, IfMissing::Fail).await.to_string();
        assert!(error.contains("certificate"), "{error}");
    }
}

async fn wrong_password_is_rejected_and_omitted_from_the_error(fixture: &StoreFixture) {
    let error = expect_open_error(
        &edit_url(&fixture.address, |url| url.set_password(Some("hunter2")).unwrap()),
        IfMissing::Create,
    )
    .await;
    let message = format!("{error} {error:?}");
    assert!(message.contains("password authentication failed") && !message.contains("hunter2"), "{message}");
}

async fn load_and_commit_take_one_round_trip_each(fixture: &StoreFixture) {
    let (proxy, address) = TcpProxy::spawn(&fixture.address).await;
    let fixture = connect_fixture(&address).await;
    let agent = fixture.create_agent("ann").await;
    // The first load and the first commit each prepare a statement.
    let mut table = fixture.load_table(fixture.create_session(&agent).await.id()).await.unwrap();
    let before = proxy.round_trip_count.load(SeqCst);
    for _ in 0..10 {
        assert_eq!(
            fixture
                .apply_commit(
                    Some(fixture.build_receipt_insert(agent.owner)),
                    Some(build_action_effect(&agent, &table))
                )
                .await,
            CommitOutcome::Written
        );
        table = fixture.load_table(table.id()).await.unwrap();
    }
    assert_eq!(proxy.round_trip_count.load(SeqCst) - before, 20);
}

async fn network_partition_fails_calls_until_healed(fixture: &StoreFixture) {
    let (proxy, address) = TcpProxy::spawn(&fixture.address).await;
    let store = open_store(&address).await;
    let pings = || join_all((0..50).map(|_| store.ping_database()));
    assert!(pings().await.iter().all(Result::is_ok));
    proxy.start_partition();
    assert!(pings().await.iter().all(Result::is_err));
    proxy.heal_partition();
    assert!(pings().await.iter().all(Result::is_ok));
}

async fn terminated_connections_fail_no_call(fixture: &StoreFixture) {
    let fixture = connect_fixture(&append_parameters(&fixture.address, &[("application_name", "to-terminate")])).await;
    fixture.create_agent("ann").await;
    join_all((0..8).map(|_| fixture.database.ping_database())).await;
    let terminate_query =
        "SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity WHERE application_name = 'to-terminate'";
    assert!(RawConnection::connect(&get_postgres_url()).await.query_count(terminate_query).await > 1);
    fixture.database.ping_database().await.unwrap();
    fixture.create_agent("bob").await;
}

async fn commit_whose_response_was_lost_is_not_reported_as_a_conflict(fixture: &StoreFixture) {
    let (proxy, address) = TcpProxy::spawn(&fixture.address).await;
    let fixture = connect_fixture(&address).await;
    let owner = fixture.create_agent("ann").await.owner;
    // The first commit prepares the statement.
    assert_eq!(fixture.apply_commit(Some(fixture.build_receipt_insert(owner)), None).await, CommitOutcome::Written);
    let insert = fixture.build_receipt_insert(owner);
    proxy.close_at_next_response();
    fixture.database.apply_commit(Commit { receipt_insert: Some(insert.clone()), effect: None }).await.unwrap_err();
    assert_eq!(fixture.load_receipt(&insert).await, Some(insert.receipt));
}

async fn unsafe_server_defaults_are_overridden(fixture: &StoreFixture) {
    let check = "ALTER TABLE receipts ADD CHECK (current_setting('synchronous_commit') = 'on'
                 AND current_setting('transaction_isolation') = 'read committed')";
    RawConnection::connect(&fixture.address).await.run_script(check).await;
    let defaults = "-csynchronous_commit=off -cdefault_transaction_isolation=serializable";
    let fixture = connect_fixture(&append_parameters(&fixture.address, &[("options", defaults)])).await;
    assert_eq!(
        fixture.apply_commit(Some(fixture.build_receipt_insert(fixture.create_agent("ann").await.owner)), None).await,
        CommitOutcome::Written
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn dropping_a_temp_database_removes_only_its_schema() {
    StoreFixture::run_test(StoreBackend::Postgres, async |other_fixture| {
        let agent = other_fixture.create_agent("ann").await;
        // The temporary schema takes precedence even if the URL specifies another.
        let temp_database = TempDatabase::create_postgres(&other_fixture.address).await.unwrap();
        connect_fixture(&temp_database.address).await.create_agent("ann").await;
        let schema = temp_database.address.rsplit("%3D").next().unwrap().to_owned();
        let mut connection = RawConnection::connect(&get_postgres_url()).await;
        let exists = format!("SELECT count(*) FROM pg_namespace WHERE nspname = '{schema}'");
        assert_eq!(connection.query_count(&exists).await, 1);
        temp_database.drop_database().await.unwrap();
        assert_eq!(connection.query_count(&exists).await, 0);
        assert_eq!(other_fixture.load_account(&agent).await.agent, Some(agent));
    })
    .await;
}
