//! A benchmark client that plays consecutive Sessions, with a UUID as each action's idempotency key.

#![expect(clippy::disallowed_methods, reason = "a benchmark reads the machine's clock")]

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use redeal::arena::{Arena, Dependencies, IdempotencyKey, Request, SubmitAction};
use redeal::auth::Provisioner;
use redeal::client::{Connection, DiscoveryResult, InProcessConnection, RetryingClient, policy};
use redeal::entropy::SystemEntropy;
use redeal::games::{Game, Points};
use redeal::ids::AccountId;
use redeal::store::Database;
use redeal::table::{AccountKind, Status, TableView};
use redeal::time::SystemClock;
use uuid::Uuid;

/// A rate limit that no benchmark reaches. Unlike 0, it keeps the rate check and the daily quota enabled.
pub const UNREACHABLE_RATE_LIMIT: u32 = 1_000_000;
/// A stake small enough that no player exhausts its balance.
pub const STAKE: Points = Points::new(2);

pub fn create_client<C: Connection>(connection: C) -> RetryingClient<C> {
    RetryingClient::new(connection, Arc::new(SystemClock), AccountId::random(&SystemEntropy).to_string())
}

/// Creates an in-process arena and `owner_count` owners, and returns one connection for each owner.
pub async fn connect_in_process(database: Arc<dyn Database>, owner_count: u64) -> Result<Vec<InProcessConnection>> {
    let mut dependencies = Dependencies::new(database);
    dependencies.limits = dependencies.limits.with_rate_limit(UNREACHABLE_RATE_LIMIT);
    let (arena, mut connections) = (Arc::new(Arena::new(&dependencies)), Vec::new());
    for index in 0..owner_count {
        let (owner, _) = Provisioner(&dependencies).add_owner(&format!("player {index}")).await?;
        connections.push(InProcessConnection { arena: arena.clone(), owner: owner.id });
    }
    Ok(connections)
}

pub struct BenchPlayer<C> {
    pub client: RetryingClient<C>,
    /// The open Sessions, in the order of their next actions.
    sessions: VecDeque<(DiscoveryResult, TableView)>,
    account: AccountKind,
}

impl<C: Connection> BenchPlayer<C> {
    pub async fn open_session(connection: C, game: Game, account: AccountKind, rounds: u32) -> Result<Self> {
        Self::open_sessions(connection, [game], account, rounds).await
    }

    /// Opens a Session of each of `games`, which must not be empty.
    pub async fn open_sessions(
        connection: C,
        games: impl IntoIterator<Item = Game>,
        account: AccountKind,
        rounds: u32,
    ) -> Result<Self> {
        let (mut client, mut sessions) = (create_client(connection), VecDeque::new());
        for game in games {
            let discovery = client.discover_game(game).await?;
            let table = client.open_session(&discovery, account, rounds).await?;
            sessions.push_back((discovery, table));
        }
        Ok(Self { client, sessions, account })
    }

    /// The table of the next action.
    pub fn table(&self) -> &TableView {
        &self.sessions[0].1
    }

    /// Submits one action, which must be accepted, and returns its latency.
    pub async fn play_action(&mut self) -> Result<Duration> {
        if self.table().status == Status::Closed {
            let (discovery, table) = &mut self.sessions[0];
            *table = self.client.open_session(discovery, self.account, table.rounds).await?;
        }
        let (table, version) = (self.table(), self.table().version);
        let request = Request::SubmitAction(SubmitAction {
            session_id: table.id().context("a Session's view has no id")?.to_string(),
            expected_version: version,
            action: policy::choose_action(table, STAKE).context("an open Session has no legal action")?,
            idempotency_key: IdempotencyKey(Uuid::new_v4().to_string()),
        });
        let started = Instant::now();
        self.sessions[0].1 = self.client.call_tool(&request).await?;
        let latency = started.elapsed();
        ensure!(self.table().version == version + 1, "the action at version {version} was not applied");
        self.sessions.rotate_left(1);
        Ok(latency)
    }
}
