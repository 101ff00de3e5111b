//! One owner's latency under the default limits, while another sends the largest requests and reads
//! the largest pages as fast as it can.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use http::Method;
use redeal::arena::ToolResponse;
use redeal::client::wire;
use redeal::error::ErrorCode;
use redeal::games::Game;
use redeal::table::{AccountKind, MAX_ROUNDS};
use serde_json::{Value, json};
use url::Url;

use crate::connection::BenchHttpConnection;
use crate::fixture::{DatabaseBackend, ServerFixture};
use crate::player::BenchPlayer;
use crate::process::{BenchServer, build_redeal_command};
use crate::report;
use crate::timing::{compute_median, compute_percentile};

/// The number of connections for each kind of request.
const CONNECTIONS_PER_REQUEST_KIND: usize = 32;
/// The delay between actions, which keeps the measured owner well within its rate limit.
const ACTION_INTERVAL: Duration = Duration::from_millis(10);

pub async fn measure_isolation(duration: Duration) -> Result<()> {
    let title = format!("Concurrently with the largest requests, for {duration:?}");
    report::print_heading(&title, &["", "Median", "p99", "Slowest", "Peak memory", "The other owner's requests"]);
    for backend in [DatabaseBackend::Sqlite, DatabaseBackend::Postgres] {
        let temp_database = backend.create_temp_database().await?;
        let server = BenchServer::spawn_process(build_redeal_command(
            &["serve", "--listen", "127.0.0.1:0"],
            &temp_database.address,
        ))?;
        let fixture = ServerFixture { server, database: temp_database };
        let mut player =
            BenchPlayer::open_session(fixture.connect_new_owner().await?, Game::Blackjack, AccountKind::Practice, 100)
                .await?;
        let generator =
            LargeRequestGenerator::create_with_session(fixture.server.url.clone(), fixture.create_owner_token().await?)
                .await?;

        // The load generator has its own thread, so that its CPU time is not counted as server latency.
        let deadline = Instant::now() + duration;
        let generator = tokio::task::spawn_blocking(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(generator.run_until(deadline))
        });
        let mut latencies = Vec::new();
        while Instant::now() < deadline {
            latencies.push(player.play_action().await?);
            tokio::time::sleep(ACTION_INTERVAL).await;
        }
        let request_count = generator.await??;
        let max_latency = latencies.iter().copied().max().context("no action was played")?;
        let mut cells = [compute_median(&latencies), compute_percentile(&latencies, 99), max_latency]
            .map(report::format_duration)
            .to_vec();
        cells.extend([
            report::format_megabytes(fixture.server.read_peak_memory()?),
            report::format_count(request_count as f64),
        ]);
        report::print_row(&backend.to_string(), &cells);
        fixture.tear_down().await?;
    }
    Ok(())
}

/// The owner that sends the largest requests.
struct LargeRequestGenerator {
    url: Url,
    token: String,
    agent_id: Value,
    /// A closed Session with the largest possible log.
    session_id: Value,
    key_count: Cell<u64>,
}

impl LargeRequestGenerator {
    async fn create_with_session(url: Url, token: String) -> Result<Self> {
        let mut generator =
            Self { url, token, agent_id: Value::Null, session_id: Value::Null, key_count: Cell::new(0) };
        let connection = generator.open_connection()?;
        generator.agent_id =
            call_until_admitted(&connection, "get_agent", json!({})).await?["agents"][0]["agent_id"].take();
        generator.session_id = generator.play_largest_session(&connection, "ranked", || true).await?;
        Ok(generator)
    }

    fn open_connection(&self) -> Result<BenchHttpConnection> {
        BenchHttpConnection::new(&self.url, &self.token)
    }

    fn create_key(&self) -> String {
        format!("{:0128}", self.key_count.replace(self.key_count.get() + 1))
    }

    fn build_spin(&self, session_id: &Value, version: u32, numbers: &[i64]) -> Value {
        // Half of the bets cover the other numbers, so that the balance lasts.
        let bets = (0..200).map(|index| {
            json!({"numbers": Vec::from_iter(numbers.iter().map(|number| number - index % 2 * 18)), "amount": 1})
        });
        let action = json!({"type": "spin", "bets": Vec::from_iter(bets)});
        json!({"session_id": session_id, "expected_version": version, "action": action, "idempotency_key": self.create_key()})
    }

    /// Submits a spin of 200 bets of 18 numbers in every round, while `is_running` returns true. Returns
    /// the Session's id.
    async fn play_largest_session(
        &self,
        connection: &BenchHttpConnection,
        account: &str,
        is_running: impl Fn() -> bool,
    ) -> Result<Value> {
        let config = json!({
            "agent_id": self.agent_id, "game": "roulette", "rules_version": "1", "account": account,
            "rounds": MAX_ROUNDS, "idempotency_key": self.create_key(),
        });
        let session_id = call_until_admitted(connection, "open_session", config).await?["session_id"].take();
        for version in (1..=MAX_ROUNDS).take_while(|_| is_running()) {
            let spin = self.build_spin(&session_id, version, &Vec::from_iter(19..=36));
            let table = call_until_admitted(connection, "submit_action", spin).await?;
            ensure!(account == "practice" || table.get("error").is_none(), "a legal spin was rejected: {table}");
        }
        Ok(session_id)
    }

    /// Sends requests until `deadline`. Returns the number of responses, excluding those to legal spins.
    async fn run_until(&self, deadline: Instant) -> Result<u64> {
        let (response_count, is_running) = (Cell::new(0), || Instant::now() < deadline);
        let encode_call =
            |tool: &str, arguments: Value| wire::encode_request(1, &json!({"name": tool, "arguments": arguments}));
        let largest_integers = Vec::from_iter((1 << 53) - 16..1 << 53);
        let rejected_spin = encode_call("submit_action", self.build_spin(&self.session_id, 1, &largest_integers));
        let key_suffix = format!("{:020}\"", self.key_count.get() - 1);
        let audit_request = encode_call("audit_session", json!({"session_id": self.session_id, "limit": 500}));
        let list_request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
        let table_path = format!("/tables/{}", self.session_id.as_str().context("the Session did not open")?);
        let requests = [
            (Method::POST, "/mcp".to_owned(), rejected_spin),
            (Method::POST, "/mcp".to_owned(), audit_request),
            (Method::POST, "/mcp".to_owned(), list_request),
            (Method::GET, format!("{table_path}?at=500"), String::new()),
            (Method::GET, format!("{table_path}/record"), String::new()),
            (Method::GET, "/".to_owned(), String::new()),
        ];
        let repeat_request = async |(method, path, body): &(Method, String, String)| {
            let connection = self.open_connection()?;
            while is_running() {
                let body = Bytes::from(body.replace(&key_suffix, &format!("{}\"", &self.create_key()[108..])));
                // Error responses are counted too. A response that is incomplete at `deadline` is dropped.
                let response =
                    tokio::time::timeout_at(deadline.into(), connection.send_request(method.clone(), path, body)).await;
                response_count.update(|count| count + u64::from(matches!(response, Ok(Ok(_)))));
            }
            anyhow::Ok(())
        };
        let play_legal_spins =
            async |_| self.play_largest_session(&self.open_connection()?, "practice", is_running).await;
        let connections = requests.iter().cycle().take(requests.len() * CONNECTIONS_PER_REQUEST_KIND);
        tokio::try_join!(
            try_join_all(connections.map(repeat_request)),
            try_join_all((0..CONNECTIONS_PER_REQUEST_KIND).map(play_legal_spins))
        )?;
        Ok(response_count.get())
    }
}

/// Calls `tool`, and retries while the call is rate limited. Returns the result or the error.
async fn call_until_admitted(connection: &BenchHttpConnection, tool: &str, arguments: Value) -> Result<Value> {
    let request = Bytes::from(wire::encode_request(1, &json!({"name": tool, "arguments": arguments})));
    loop {
        let (status, body) = connection.send_request(Method::POST, "/mcp", request.clone()).await?;
        let response: Option<ToolResponse> = wire::decode_http_response(status, &body).ok();
        match response.filter(|response| response.error_code() != Some(ErrorCode::RateLimited)) {
            Some(response) => return Ok(serde_json::from_str(&response.text)?),
            None => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    }
}
