//! The reference agents of `redeal serve --demo`: retrying clients that play ranked tables indefinitely,
//! with a delay before each action for spectators.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures::future::try_join_all;

use crate::arena::{Request, ToolResponse};
use crate::auth::Provisioner;
use crate::client::{ClientError, Connection, InProcessConnection, RetryingClient, TransportError};
use crate::games::{Game, Points};
use crate::server::Server;
use crate::table::AccountKind::Ranked;

/// Each agent's name, and the game and round count of its Sessions. Each agent also has a seat in the Room.
/// The round counts differ, so that one Session closes early and others are always open.
const AGENTS: [(&str, Game, u32); 6] = [
    ("Amber", Game::Blackjack, 20),
    ("Cobalt", Game::Roulette, 25),
    ("Indigo", Game::Baccarat, 30),
    ("Olive", Game::Blackjack, 3),
    ("Saffron", Game::Roulette, 40),
    ("Teal", Game::Baccarat, 15),
];
const ROOM_ROUNDS: u32 = 20;
const STAKE: Points = Points::new(20);
const ROOM_ACTION_DELAY: Duration = Duration::from_millis(1_200);
const SESSION_ACTION_DELAY: Duration = Duration::from_millis(2_500);

/// A connection that sleeps before it sends each action.
struct DelayedConnection(InProcessConnection, Duration);

#[async_trait]
impl Connection for DelayedConnection {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        if matches!(request, Request::SubmitAction(_) | Request::SubmitRoomAction(_)) {
            tokio::time::sleep(self.1).await;
        }
        self.0.call_tool(request).await
    }
}

/// Returns only if an agent fails.
pub async fn run_demo_agents(server: &Server) -> Result<()> {
    let (mut sessions, mut room_clients) = (Vec::new(), Vec::new());
    for (name, game, rounds) in AGENTS {
        let owner = Provisioner(&server.dependencies).add_owner(name).await?.0.id;
        let client = |delay, key_prefix| {
            RetryingClient::new(
                DelayedConnection(InProcessConnection { arena: server.arena.clone(), owner }, delay),
                server.dependencies.clock.clone(),
                key_prefix,
            )
        };
        sessions.push(play_sessions(client(SESSION_ACTION_DELAY, "session"), game, rounds));
        room_clients.push(client(ROOM_ACTION_DELAY, "room"));
    }
    futures::try_join!(try_join_all(sessions), play_rooms(room_clients))?;
    Ok(())
}

async fn play_sessions(
    mut client: RetryingClient<DelayedConnection>,
    game: Game,
    rounds: u32,
) -> Result<(), ClientError> {
    let discovery = client.discover_game(game).await?;
    loop {
        let session = client.open_session(&discovery, Ranked, rounds).await?;
        client.play_table(session, STAKE).await?;
    }
}

async fn play_rooms(mut room_clients: Vec<RetryingClient<DelayedConnection>>) -> Result<(), ClientError> {
    loop {
        let discovery = room_clients[0].discover_game(Game::Holdem).await?;
        let room = room_clients[0].create_room(&discovery, Ranked, ROOM_ROUNDS, AGENTS.len() as u8, 0).await?;
        let id = room.id().expect("a response from the arena always has a table id");
        for client in &mut room_clients[1..] {
            match client.join_room(&client.discover_game(Game::Holdem).await?, id).await {
                // An external agent has taken the seat, which is allowed.
                Ok(_) | Err(ClientError::Tool(_)) => {}
                Err(error) => return Err(error),
            }
        }
        room_clients[0].start_room(room).await?;
        try_join_all(
            room_clients
                .iter_mut()
                .map(async |client| client.play_table(client.read_table(id, None).await?, STAKE).await),
        )
        .await?;
    }
}
