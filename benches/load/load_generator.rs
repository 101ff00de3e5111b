//! A closed-loop load generator: 64 connections to one server, each of which sends its next call as soon as it
//! receives a response.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use redeal::games::Flow;
use redeal::table::AccountKind;
use serde_json::json;

use crate::connection::BenchHttpConnection;
use crate::fixture::ServerFixture;
use crate::player::BenchPlayer;
use crate::process::BenchServer;
use crate::timing::measure_duration;

const CONNECTION_COUNT: usize = 64;
const TABLES_PER_CONNECTION: usize = 8;
/// The number of interleaved trials of each system, so that drift in the machine's speed affects all systems equally.
pub const TRIAL_COUNT: u32 = 3;

pub struct LoadGenerator<'a> {
    pub server: &'a BenchServer,
    pub latencies: Vec<Duration>,
    clients: Vec<LoadClient>,
    elapsed: Duration,
    cpu_time: Duration,
}

enum LoadClient {
    Echo(Box<BenchHttpConnection>),
    Player(Box<BenchPlayer<BenchHttpConnection>>),
}

impl<'a> LoadGenerator<'a> {
    pub fn with_echo_clients(server: &'a BenchServer) -> Result<Self> {
        let create_echo_client = |_| Ok(LoadClient::Echo(BenchHttpConnection::new(&server.url, "none")?.into()));
        Ok(Self::new(server, (0..CONNECTION_COUNT).map(create_echo_client).collect::<Result<_>>()?))
    }

    /// Each connection has its own owner, and acts in turn at its tables, which have every game of a Session.
    pub async fn with_players(fixture: &'a ServerFixture, account: AccountKind) -> Result<Self> {
        let mut players = Vec::new();
        for index in 0..CONNECTION_COUNT {
            let games = Flow::Session.iter_games().cycle().skip(index).take(TABLES_PER_CONNECTION);
            let player = BenchPlayer::open_sessions(fixture.connect_new_owner().await?, games, account, 1000).await?;
            players.push(LoadClient::Player(player.into()));
        }
        Ok(Self::new(&fixture.server, players))
    }

    fn new(server: &'a BenchServer, clients: Vec<LoadClient>) -> Self {
        Self { server, clients, latencies: Vec::new(), elapsed: Duration::ZERO, cpu_time: Duration::ZERO }
    }

    /// Warms up for a quarter of `duration`, and then measures for `duration`.
    pub async fn run_trial(&mut self, duration: Duration) -> Result<()> {
        for client in &self.clients {
            client.connection().close_connection().await;
        }
        self.send_calls_for(duration / 4).await?;
        let (started, initial_cpu_time) = (Instant::now(), self.server.read_cpu_time()?);
        let latencies = self.send_calls_for(duration).await?;
        self.elapsed += started.elapsed();
        self.cpu_time += self.server.read_cpu_time()? - initial_cpu_time;
        self.latencies.extend(latencies);
        Ok(())
    }

    async fn send_calls_for(&mut self, duration: Duration) -> Result<Vec<Duration>> {
        let deadline = Instant::now() + duration;
        let clients = self.clients.iter_mut().map(async |client| {
            let mut latencies = vec![client.measure_call().await?];
            while Instant::now() < deadline {
                latencies.push(client.measure_call().await?);
            }
            anyhow::Ok(latencies)
        });
        Ok(try_join_all(clients).await?.concat())
    }

    pub fn calls_per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn cpu_time_per_call(&self) -> Duration {
        self.cpu_time / self.latencies.len() as u32
    }
}

impl LoadClient {
    fn connection(&self) -> &BenchHttpConnection {
        match self {
            Self::Echo(connection) => connection,
            Self::Player(player) => &player.client.connection,
        }
    }

    async fn measure_call(&mut self) -> Result<Duration> {
        match self {
            Self::Echo(connection) => {
                measure_duration(connection.call_tool(&json!({"name": "echo", "arguments": {"text": "hello"}}))).await
            }
            Self::Player(player) => player.play_action().await,
        }
    }
}
