//! PostgreSQL connection handling: poolers, closed connections and the search path.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use redeal::harness::process::ChildServer;
use tempfile::TempDir;
use url::Url;

use crate::cluster::{create_database, edit_url};
use crate::common::tcp_proxy::TcpProxy;
use crate::common::{TestDatabase, get_redeal_path, poll_until};
use crate::helpers::{assert_setup_error, start_arena, try_mutation};
use crate::sql::RawConnection;

struct PgBouncer {
    url: String,
    _process: ChildServer,
    _directory: TempDir,
}

impl PgBouncer {
    fn spawn(database_url: &str, pool_mode: &str) -> Self {
        let (url, directory) = (Url::parse(database_url).unwrap(), TempDir::new().unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={} user={} password={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = {pool_mode}\n",
            url.port().unwrap(),
            url.username(),
            url.password().unwrap(),
        );
        let path = directory.path().join("pgbouncer.ini");
        fs::write(&path, config).unwrap();
        let mut command = Command::new("/usr/sbin/pgbouncer");
        // PgBouncer refuses to run as root.
        if rustix::process::geteuid().is_root() {
            command.args(["--user", "postgres"]);
        }
        command.arg(path);
        let process = ChildServer::spawn(get_redeal_path(), command).unwrap();
        poll_until("PgBouncer to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self {
            url: edit_url(database_url, |url| url.set_port(Some(port)).unwrap()),
            _process: process,
            _directory: directory,
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn pgbouncer_works_in_session_mode_and_is_rejected_in_transaction_mode() {
    let url = create_database().await;
    let pooler = PgBouncer::spawn(&url, "session");
    let database = TestDatabase::from_address(&pooler.url);
    let (_server, ann) = start_arena(&database);
    assert_eq!(try_mutation(&ann).await, None);
    assert_eq!(database.run_json_command(&["verify"])["tables"], 1);

    let pooler = PgBouncer::spawn(&url, "transaction");
    assert_setup_error(
        &TestDatabase::from_address(&pooler.url).run_command(&["owner", "add", "bob"]),
        "pool_mode=session",
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn connection_closed_while_idle_fails_no_call() {
    let url = create_database().await;
    let (proxy, proxy_url) = TcpProxy::spawn(&url).await;
    let (_server, ann) = start_arena(&TestDatabase::from_address(&proxy_url));
    assert_eq!(try_mutation(&ann).await, None);
    let terminate = "SELECT count(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity
                     WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
    assert!(RawConnection::connect(&url).await.query_count(terminate).await > 1);
    assert_eq!(try_mutation(&ann).await, None, "after the server closed the connections");
    proxy.close_connections();
    assert_eq!(try_mutation(&ann).await, None, "after the network closed the connections");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn existing_schema_is_found_in_the_search_path() {
    let database = TestDatabase::from_address(&create_database().await);
    database.add_owner("ann");
    let mut connection = RawConnection::connect(&database.address).await;
    connection.run_script("CREATE SCHEMA AUTHORIZATION redeal").await;
    database.add_owner("bob");
    assert_eq!(connection.query_count("SELECT count(*) FROM public.owners").await, 2);
    assert_eq!(connection.query_count("SELECT count(*) FROM pg_tables WHERE schemaname = 'redeal'").await, 0);
    // Another application's table earlier in the search path does not shadow the arena's.
    connection.run_script("CREATE TABLE redeal.owners (pet TEXT)").await;
    assert_eq!(database.run_json_command(&["verify"])["accounts"], 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn new_arena_does_not_replace_another_programs_view() {
    let database = TestDatabase::from_address(&create_database().await);
    let mut connection = RawConnection::connect(&database.address).await;
    connection.run_script("CREATE VIEW commits AS SELECT 1 AS author").await;
    assert_setup_error(&database.run_command(&["owner", "add", "ann"]), "already exists");
    assert_eq!(connection.query_count("SELECT count(author) FROM commits").await, 1);
}
