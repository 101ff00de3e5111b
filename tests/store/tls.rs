//! libpq's connection parameters, in the URL and in the environment: each is applied or rejected.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use redeal::store::PostgresConfig;
use tempfile::TempDir;

use crate::cluster::{PrivateCluster, create_database, edit_url, generate_name};
use crate::common::{TestDatabase, get_postgres_url};
use crate::helpers::assert_setup_error;

fn get_ca_path() -> String {
    std::env::var("REDEAL_TEST_POSTGRES_CA").expect(".ci/postgres sets REDEAL_TEST_POSTGRES_CA")
}

fn build_url(url: &str, host: &str, query: &str) -> String {
    edit_url(url, |url| {
        url.set_host(Some(host)).unwrap();
        url.set_query(Some(query));
    })
}

/// A user with an empty home directory.
struct TlsTestClient {
    url: String,
    home: TempDir,
}

impl TlsTestClient {
    fn new(url: &str) -> Self {
        Self { url: url.into(), home: TempDir::new().unwrap() }
    }

    fn run_connecting_command(&self, host: &str, query: &str, variables: &[(&str, &str)]) -> Output {
        let mut command = TestDatabase::from_address(&build_url(&self.url, host, query)).build_command(&[
            "owner",
            "add",
            &generate_name(),
        ]);
        command.env("HOME", self.home.path()).envs(variables.iter().copied()).output().unwrap()
    }

    #[track_caller]
    fn assert_connects(&self, host: &str, query: &str, variables: &[(&str, &str)]) {
        let output = self.run_connecting_command(host, query, variables);
        assert!(output.status.success(), "{query} {variables:?}: {output:?}");
    }

    /// Creates a CA that has signed nothing, and returns the path of its certificate.
    fn create_unrelated_ca(&self) -> String {
        let mut command = Command::new("openssl");
        command.args("req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout other.key -out other.crt".split(' '));
        assert!(command.current_dir(self.home.path()).output().unwrap().status.success());
        self.home.path().join("other.crt").display().to_string()
    }

    fn get_default_path(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.home.path().join(".postgresql")).unwrap();
        self.home.path().join(".postgresql").join(name)
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn root_certificate_file_is_checked_in_every_tls_mode() {
    let client = TlsTestClient::new(&create_database().await);
    let (authority, other) = (get_ca_path(), client.create_unrelated_ca());
    for mode in ["require", "prefer", "allow", "verify-ca", "verify-full"] {
        assert_setup_error(
            &client.run_connecting_command("localhost", &format!("sslmode={mode}&sslrootcert={other}"), &[]),
            "certificate",
        );
        assert_setup_error(
            &client.run_connecting_command("localhost", "", &[("PGSSLMODE", mode), ("PGSSLROOTCERT", &other)]),
            "certificate",
        );
        client.assert_connects("localhost", &format!("sslmode={mode}&sslrootcert={authority}"), &[]);
    }
    // Only verify-full checks the host name.
    client.assert_connects("127.0.0.1", &format!("sslmode=require&sslrootcert={authority}"), &[]);
    assert_setup_error(
        &client.run_connecting_command("localhost", "sslmode=require&sslrootcert=missing.crt", &[]),
        "sslrootcert",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn root_certificate_file_replaces_system_authorities() {
    let client = TlsTestClient::new(&create_database().await);
    let (authority, other) = (get_ca_path(), client.create_unrelated_ca());
    let system = [("SSL_CERT_FILE", &*authority)];
    let query = format!("sslmode=verify-full&sslrootcert={other}");
    assert_setup_error(&client.run_connecting_command("localhost", &query, &system), "certificate");
    assert_setup_error(
        &client.run_connecting_command("localhost", "sslmode=verify-ca", &system),
        "requires sslrootcert",
    );
    client.assert_connects("localhost", "sslmode=verify-full", &system);
    client.assert_connects("localhost", "sslrootcert=system", &system);
    client.assert_connects("localhost", "", &[system[0], ("PGSSLROOTCERT", "system")]);
    assert_setup_error(&client.run_connecting_command("127.0.0.1", "sslrootcert=system", &system), "certificate");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn default_root_certificate_file_is_checked() {
    let client = TlsTestClient::new(&create_database().await);
    client.assert_connects("localhost", "sslmode=require", &[]);
    fs::copy(client.create_unrelated_ca(), client.get_default_path("root.crt")).unwrap();
    assert_setup_error(&client.run_connecting_command("localhost", "sslmode=require", &[]), "certificate");
    fs::copy(get_ca_path(), client.get_default_path("root.crt")).unwrap();
    client.assert_connects("localhost", "sslmode=verify-full", &[]);
    fs::write(client.get_default_path("root.crl"), "").unwrap();
    assert_setup_error(&client.run_connecting_command("localhost", "sslmode=verify-full", &[]), "revocation lists");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn server_without_tls_is_rejected_by_every_setting_that_requires_tls() {
    let cluster = PrivateCluster::spawn();
    cluster.set_parameter("ssl", "off").await;
    let client = TlsTestClient::new(&cluster.url);
    let with_file = format!("sslmode=require&sslrootcert={}", get_ca_path());
    for query in ["sslrootcert=system", "sslmode=require", "ssl=true", "requiressl=1", &with_file] {
        assert_setup_error(&client.run_connecting_command("localhost", query, &[]), "does not support TLS");
    }
    for variable in [("PGSSLROOTCERT", "system"), ("PGREQUIRESSL", "1")] {
        assert_setup_error(&client.run_connecting_command("localhost", "", &[variable]), "does not support TLS");
    }
    client.assert_connects("localhost", "", &[]);
    client.assert_connects("localhost", &format!("sslrootcert={}", get_ca_path()), &[]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn unsupported_parameter_is_rejected_and_named_in_the_error() {
    let client = TlsTestClient::new(&create_database().await);
    for (parameter, variable, value) in [
        ("sslmode", "PGSSLMODE", "verify_full"),
        ("channel_binding", "PGCHANNELBINDING", "require"),
        ("gssencmode", "PGGSSENCMODE", "require"),
        ("require_auth", "PGREQUIREAUTH", "scram-sha-256"),
        ("requirepeer", "PGREQUIREPEER", "postgres"),
        ("service", "PGSERVICE", "arena"),
        ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "TLSv1.3"),
        ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", "TLSv1.2"),
        ("sslcertmode", "PGSSLCERTMODE", "require"),
        ("sslcrl", "PGSSLCRL", "revoked.crl"),
        ("sslcrldir", "PGSSLCRLDIR", "revoked"),
        ("sslnegotiation", "PGSSLNEGOTIATION", "direct"),
        ("sslsni", "PGSSLSNI", "0"),
        ("target_session_attrs", "PGTARGETSESSIONATTRS", "standby"),
        ("hostaddr", "PGHOSTADDR", "not-an-address"),
    ] {
        assert_setup_error(&client.run_connecting_command("localhost", "", &[(variable, value)]), variable);
        assert_setup_error(
            &client.run_connecting_command("localhost", &format!("{parameter}={value}"), &[]),
            parameter,
        );
    }
    assert_setup_error(
        &client.run_connecting_command("localhost", "sslmode=require&sslrootcert=system", &[]),
        "verify-full",
    );
    let read_only = "target_session_attrs=read-write&options=-cdefault_transaction_read_only%3Don";
    assert_setup_error(&client.run_connecting_command("localhost", read_only, &[]), "target_session_attrs");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn hosting_provider_urls_are_accepted() {
    let client = TlsTestClient::new(&create_database().await);
    for query in [
        "sslmode=require&connect_timeout=10",
        "sslmode=require&channel_binding=prefer&connect_timeout=0",
        "ssl=true&gssencmode=disable&target_session_attrs=read-write",
        "keepalives=1&keepalives_idle=30&client_encoding=utf8&ssl_min_protocol_version=TLSv1.2",
    ] {
        client.assert_connects("localhost", query, &[]);
    }
    // The URL overrides a variable, and an empty variable is unset.
    client.assert_connects(
        "localhost",
        "channel_binding=disable",
        &[("PGCHANNELBINDING", "require"), ("PGSSLCRL", "")],
    );
}

#[tokio::test]
async fn connect_timeout_limits_wait_for_unresponsive_server() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann@{}/db?connect_timeout=1", listener.local_addr().unwrap());
    assert_setup_error(&TestDatabase::from_address(&url).run_command(&["verify"]), "connect_timeout (1 s)");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn client_certificate_and_application_name_reach_the_server() {
    let authority = get_ca_path();
    // The cluster accepts any certificate from its authority, including its own.
    let identity = ["crt", "key"].map(|extension| authority.replace("ca.crt", &format!("server.{extension}")));
    for root in ["", &authority] {
        let query = format!("sslmode=require&sslcert={}&sslkey={}&sslrootcert={root}", identity[0], identity[1]);
        let config: PostgresConfig = build_url(&get_postgres_url(), "localhost", &query).parse().unwrap();
        let query =
            "SELECT client_dn, current_setting('application_name') FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        let row: (String, String) =
            sqlx::query_as(query).fetch_one(&mut config.connect().await.unwrap()).await.unwrap();
        assert_eq!(row, ("/CN=localhost".into(), "redeal".into()));
    }
}
