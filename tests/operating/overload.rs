//! Overload, disconnects and shutdown, on a server whose commits block until the test releases them.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use futures::future::join_all;
use redeal::arena::Dependencies;
use redeal::auth::Provisioner;
use redeal::error::ErrorCode;
use redeal::ids::{OwnerId, TableId};
use redeal::server::Server;
use redeal::store::{Commit, CommitOutcome, MemoryStore, RejectedRequest, Result, Snapshot, SnapshotQuery, Store};
use redeal::table::Entry;
use redeal::time::Timestamp;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::RwLock;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::fixture::{await_with_timeout, connect_and_write, encode_call, format_post, read_response, wait_until};
use crate::player::{
    TestPlayer, add_idempotency_key, build_id_argument, build_spin, build_submit_arguments, merge_fields,
};

struct BlockableStore {
    store: Arc<MemoryStore>,
    /// Commits block while this lock is held for writing.
    commit_lock: RwLock<()>,
    started_commit_count: AtomicUsize,
    watched_table_count: AtomicUsize,
}

#[async_trait]
impl Store for BlockableStore {
    async fn apply_commit(&self, commit: Commit) -> Result<CommitOutcome> {
        self.started_commit_count.fetch_add(1, SeqCst);
        let _read_guard = self.commit_lock.read().await;
        self.store.apply_commit(commit).await
    }

    async fn read_versions(&self, tables: &[TableId]) -> Result<Vec<(TableId, u64)>> {
        self.watched_table_count.store(tables.len(), SeqCst);
        self.store.read_versions(tables).await
    }

    async fn load_snapshot(&self, query: SnapshotQuery<'_>) -> Result<Snapshot> {
        self.store.load_snapshot(query).await
    }

    async fn read_entries(&self, table: TableId, versions: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        self.store.read_entries(table, versions).await
    }

    async fn read_rejected_requests(
        &self,
        table: TableId,
        owner: OwnerId,
        versions: RangeInclusive<u64>,
        skip: u64,
        limit: u32,
    ) -> Result<Vec<RejectedRequest>> {
        self.store.read_rejected_requests(table, owner, versions, skip, limit).await
    }

    async fn list_expired_tables(&self, now: Timestamp, limit: u32) -> Result<Vec<TableId>> {
        self.store.list_expired_tables(now, limit).await
    }
}

struct BlockableServer {
    store: Arc<BlockableStore>,
    address: SocketAddr,
    token: String,
    ann: TestPlayer,
    stop: CancellationToken,
    server_task: JoinHandle<()>,
}

impl BlockableServer {
    async fn start_server() -> Self {
        let memory = Arc::new(MemoryStore::default());
        let (commit_lock, started_commit_count, watched_table_count) = Default::default();
        let store =
            Arc::new(BlockableStore { store: memory.clone(), commit_lock, started_commit_count, watched_table_count });
        let mut dependencies = Dependencies { store: store.clone(), ..Dependencies::new(memory) };
        dependencies.limits = dependencies.limits.with_rate_limit(0);
        dependencies.limits.waiting_reads = 1;
        let (owner, agent) = Provisioner(&dependencies).add_owner("ann").await.unwrap();
        let token = Provisioner(&dependencies).issue_token(owner.id).await.unwrap().expose_secret().to_owned();

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, stop) = (listener.local_addr().unwrap(), CancellationToken::new());
        let (server, server_stop) =
            (Server::new(dependencies, format!("http://{address}").parse().unwrap()), stop.clone());
        let ann = TestPlayer::from_http_endpoint(server.mcp_url().as_str(), &token, agent.id);
        let server_task = tokio::spawn(async move { server.serve_until_stopped(listener, None, server_stop).await });
        Self { store, address, token, ann, stop, server_task }
    }

    /// Sends a mutation, and returns once the store's `commit` has been called.
    async fn start_commit(&self, tool: &str, arguments: &serde_json::Value) -> TcpStream {
        let initial_count = self.store.started_commit_count.load(SeqCst);
        let stream = connect_and_write(self.address, &format_post(&self.token, &encode_call(tool, arguments))).await;
        wait_until(async || self.store.started_commit_count.load(SeqCst) > initial_count).await;
        stream
    }

    /// Sends a long poll, and returns once the server is watching `room`.
    async fn start_long_poll(&self, room: &serde_json::Value) -> TcpStream {
        let long_poll = encode_call("get_room", &merge_fields(build_id_argument(room), json!({"wait_seconds": 30})));
        let stream = connect_and_write(self.address, &format_post(&self.token, &long_poll)).await;
        wait_until(async || self.store.watched_table_count.load(SeqCst) > 0).await;
        stream
    }
}

#[tokio::test]
async fn disconnect_cancels_a_long_poll_but_not_a_commit() {
    let server = BlockableServer::start_server().await;
    let (ann, room) = (&server.ann, server.ann.create_room(json!({"seats": 2, "house_bots": 1})).await);
    let long_poll = server.start_long_poll(&room).await;
    let table = ann.open_session("roulette", json!({"account": "ranked"})).await;
    let (request, commit_guard) =
        (build_submit_arguments(&table, build_spin(10)), server.store.commit_lock.write().await);
    drop(server.start_commit("submit_action", &request).await);

    assert_eq!(ann.wait_for_update(&room, 1).await.unwrap_err().code, ErrorCode::RateLimited);
    drop(long_poll);
    let permit_released = wait_until(async || ann.wait_for_update(&room, 1).await.is_ok());
    tokio::time::timeout(std::time::Duration::from_secs(20), permit_released)
        .await
        .expect("the long poll was not cancelled within 20 seconds of the disconnect");

    drop(commit_guard);
    wait_until(async || ann.read_table(&table).await["version"] == 2).await;
    assert!(ann.send_call("submit_action", &request).await.is_stored);
}

#[tokio::test]
async fn shutdown_responds_to_long_polls_and_completes_commits() {
    let server = BlockableServer::start_server().await;
    let long_poll = server.start_long_poll(&server.ann.create_room(json!({})).await).await;
    let commit_guard = server.store.commit_lock.write().await;
    let pending_commit = server
        .start_commit("open_session", &add_idempotency_key(server.ann.build_session_arguments("roulette", json!({}))))
        .await;

    server.stop.cancel();
    assert!(read_response(long_poll).await.1.contains(r#""status":"waiting""#));
    assert!(!server.server_task.is_finished());

    drop(commit_guard);
    assert!(read_response(pending_commit).await.1.contains(r#""status":"active""#));
    await_with_timeout(server.server_task).await.unwrap();
}

#[tokio::test]
async fn blocked_store_returns_unavailable_sheds_excess_calls_and_recovers() {
    let server = BlockableServer::start_server().await;
    let ann = &server.ann;
    let table = ann.open_session("roulette", json!({})).await;
    let (request, commit_guard) =
        (build_submit_arguments(&table, build_spin(10)), server.store.commit_lock.write().await);

    // The connections are opened first, so that every request arrives before the first one times out.
    let mut connections = Vec::new();
    for _ in 0..1_050 {
        connections.push(connect_and_write(server.address, "").await);
        tokio::task::yield_now().await;
    }
    let bytes = format_post(&server.token, &encode_call("submit_action", &request));
    for stream in &mut connections {
        stream.write_all(bytes.as_bytes()).await.unwrap();
    }
    let responses = join_all(connections.into_iter().map(read_response)).await;
    assert!(responses.iter().all(|(status, body)| *status == 200 && body.contains("UNAVAILABLE")));
    assert!(responses.iter().any(|(_, body)| body.contains("overloaded")));

    drop(commit_guard);
    assert_eq!(ann.expect_success("submit_action", request).await["version"], 2);
}
