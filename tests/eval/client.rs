//! The retrying client, over each kind of connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;
use redeal::arena::{Dependencies, Request, ToolResponse};
use redeal::auth::Provisioner;
use redeal::client::{
    ClientError, Connection, HttpConnection, InProcessConnection, RetryingClient, Task, TransportError,
};
use redeal::error::ErrorCode;
use redeal::games::{Action, Game, Points};
use redeal::server::Server;
use redeal::store::MemoryStore;
use redeal::table::{AccountKind, Move, Status};
use redeal::time::SystemClock;
use tokio::net::TcpListener;

const STAKE: Points = Points::new(11);

/// Starts a server, and returns it with one owner's in-process and HTTP connections.
async fn start_server() -> (Server, InProcessConnection, HttpConnection) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut setup = Dependencies::new(Arc::new(MemoryStore::default()));
    setup.limits = setup.limits.with_rate_limit(0);
    let server = Server::new(setup, format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    tokio::spawn(axum::serve(listener, server.build_router()).into_future());
    let (owner, _) = Provisioner(&server.dependencies).add_owner("ada").await.unwrap();
    let token = Provisioner(&server.dependencies).issue_token(owner.id).await.unwrap();
    let http = HttpConnection::new(server.mcp_url(), token.expose_secret()).unwrap();
    (server.clone(), InProcessConnection { arena: server.arena, owner: owner.id }, http)
}

fn create_client<C: Connection>(connection: C, name: &str) -> RetryingClient<C> {
    RetryingClient::new(connection, Arc::new(SystemClock), name)
}

#[tokio::test]
async fn every_game_is_played_until_it_closes_over_both_connections() {
    let (_, direct, http) = start_server().await;
    let (mut direct, mut http) = (create_client(direct, "direct"), create_client(http, "http"));
    for &game in Game::ALL {
        let task = Task::new(game, 8, STAKE);
        assert_eq!(direct.run_task(&task).await.unwrap().status, Status::Closed, "{game}");
        assert_eq!(http.run_task(&task).await.unwrap().status, Status::Closed, "{game}");
    }
}

#[tokio::test]
async fn a_repeated_request_is_marked_as_stored_over_http() {
    let (_, _, http) = start_server().await;
    let agent = create_client(http.clone(), "http").discover_game(Game::Roulette).await.unwrap().agent;
    let params = serde_json::json!({"name": "open_session", "arguments": {
        "agent_id": agent, "game": "roulette", "rules_version": "1", "account": "practice", "rounds": 1,
        "idempotency_key": "once",
    }});
    let (first, second) =
        (http.send_raw_request(&params).await.unwrap(), http.send_raw_request(&params).await.unwrap());
    assert!(!first.is_error && !first.is_stored);
    assert_eq!(second, ToolResponse { is_stored: true, ..first });
}

#[tokio::test]
async fn http_401_maps_to_unauthenticated() {
    let (server, ..) = start_server().await;
    let unknown_client = create_client(HttpConnection::new(server.mcp_url(), "rdl_unknown").unwrap(), "unknown");
    let result = unknown_client.discover_game(Game::Blackjack).await;
    assert!(matches!(result, Err(ClientError::Tool(error)) if error.code == ErrorCode::Unauthenticated));
}

#[tokio::test]
async fn each_round_is_staked_once_when_alternate_responses_are_lost() {
    struct LossyConnection(InProcessConnection, AtomicU32);
    #[async_trait]
    impl Connection for LossyConnection {
        async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
            let response = self.0.call_tool(request).await;
            if self.1.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
                Err(TransportError("lost".into()))
            } else {
                response
            }
        }
    }
    let mut client = create_client(LossyConnection(start_server().await.1, AtomicU32::new(0)), "lossy");
    let table = client.run_task(&Task::new(Game::Blackjack, 3, STAKE)).await.unwrap();
    let log = client.read_audit_log(table.id().unwrap()).await.unwrap();
    let even_stake = Move::Action(Action::Bet { amount: Points::new(10) });
    assert_eq!(log.iter().filter(|entry| entry.action == even_stake).count(), 3);
}

#[tokio::test]
async fn two_owners_play_one_room_until_it_closes() {
    let (server, ada, _) = start_server().await;
    let (owner, _) = Provisioner(&server.dependencies).add_owner("bo").await.unwrap();
    let (mut ada, mut bo) =
        (create_client(ada, "ada"), create_client(InProcessConnection { arena: server.arena, owner: owner.id }, "bo"));
    let discovery = ada.discover_game(Game::Holdem).await.unwrap();
    let created = ada.create_room(&discovery, AccountKind::Ranked, 5, 2, 0).await.unwrap();
    let discovery = bo.discover_game(Game::Holdem).await.unwrap();
    let joined = bo.join_room(&discovery, created.id().unwrap()).await.unwrap();

    // Joining incremented the version, so Ada's view is stale.
    let started = ada.start_room(created).await.unwrap();
    let (first, second) = tokio::try_join!(ada.play_table(started, STAKE), bo.play_table(joined, STAKE)).unwrap();
    assert_eq!((first.status, first.version), (Status::Closed, second.version));
}
