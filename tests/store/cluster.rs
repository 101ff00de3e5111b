//! PostgreSQL databases and clusters that are private to one test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use redeal::entropy::{SystemEntropy, generate_bytes};
use url::Url;

use crate::common::get_postgres_url;
use crate::sql::RawConnection;

/// A cluster whose settings a test may change.
pub struct PrivateCluster {
    pub url: String,
    script: Child,
}

impl PrivateCluster {
    pub fn spawn() -> Self {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/postgres"));
        command.args(["sh", "-c", r#"echo "$REDEAL_TEST_POSTGRES"; cat"#]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = command.spawn().unwrap();
        let url = BufReader::new(script.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url, script }
    }

    /// Sets the parameter `name`, and waits until new sessions have `value`. Existing sessions have been
    /// signalled by then.
    pub async fn set_parameter(&self, name: &str, value: &str) {
        let mut connection = RawConnection::connect(&self.url).await;
        connection.run_script(&format!("ALTER SYSTEM SET {name} = '{value}'")).await;
        connection.run_script("SELECT pg_reload_conf()").await;
        let query = format!("SELECT count(*) WHERE current_setting('{name}') = '{value}'");
        while RawConnection::connect(&self.url).await.query_count(&query).await == 0 {}
    }
}

/// Closes the script's input, which stops the cluster.
impl Drop for PrivateCluster {
    fn drop(&mut self) {
        _ = self.script.wait();
    }
}

pub fn generate_name() -> String {
    format!("redeal_{}", const_hex::encode(generate_bytes::<8>(&SystemEntropy)))
}

/// Creates an empty database in the shared cluster, and returns its URL.
pub async fn create_database() -> String {
    let name = generate_name();
    RawConnection::connect(&get_postgres_url()).await.run_script(&format!("CREATE DATABASE {name}")).await;
    edit_url(&get_postgres_url(), |url| url.set_path(&name))
}

pub fn edit_url(address: &str, edit: impl FnOnce(&mut Url)) -> String {
    let mut url = address.parse().unwrap();
    edit(&mut url);
    url.into()
}
