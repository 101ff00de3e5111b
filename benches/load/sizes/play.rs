//! Measures the gameplay tools over HTTP.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use redeal::arena::{GetAgent, GetRoom, Limits, Request};
use redeal::client::policy;
use redeal::games::{Action, Game, Points, RouletteBet};
use redeal::table::AccountKind::Practice;
use redeal::table::{MAX_ROUNDS, Status};

use super::measure_at_sizes;
use crate::connection::BenchHttpConnection;
use crate::fixture::ServerFixture;
use crate::player::{BenchPlayer, STAKE, create_client};
use crate::timing::{compute_median, measure_median};

pub async fn measure_play(fixture: &ServerFixture) -> Result<()> {
    measure_late_actions(fixture).await?;
    measure_at_sizes("A spin, by its bets", [1, 200], async |bets| measure_spin(fixture, bets).await).await?;
    let seats = [2, 9];
    measure_at_sizes("A Room action and the house bots' replies, by seats", seats, async |seats| {
        measure_house_bot_action(fixture, seats).await
    })
    .await?;
    measure_at_sizes("A turn that wakes the next agent, by seats", seats, async |seats| {
        measure_turn_handoff(fixture, seats).await
    })
    .await?;
    measure_at_sizes("Waking every waiting `get_room`, by calls", [1, 1000], async |poll_count| {
        measure_long_poll_wakeup(fixture, poll_count).await
    })
    .await?;
    let tables = [1, Limits::default().open_tables];
    measure_at_sizes("`get_agent`, by open tables", tables, async |tables| measure_get_agent(fixture, tables).await)
        .await
}

/// Actions on a new table and on an old one are interleaved, so that disk latency affects both equally.
async fn measure_late_actions(fixture: &ServerFixture) -> Result<()> {
    const SAMPLED_ROUNDS: u32 = 100;
    let open_session = async || {
        BenchPlayer::open_session(fixture.connect_new_owner().await?, Game::Blackjack, Practice, MAX_ROUNDS).await
    };
    let (mut old_player, mut new_player) = (open_session().await?, open_session().await?);
    while old_player.table().round <= MAX_ROUNDS - SAMPLED_ROUNDS {
        old_player.play_action().await?;
    }
    let (mut late_latencies, mut early_latencies) = (Vec::new(), Vec::new());
    while old_player.table().status != Status::Closed {
        late_latencies.push(old_player.play_action().await?);
        early_latencies.push(new_player.play_action().await?);
    }
    let name = format!("A blackjack action, in the {SAMPLED_ROUNDS} rounds up to");
    measure_at_sizes(&name, [SAMPLED_ROUNDS, MAX_ROUNDS], async |round| {
        Ok(compute_median(if round == SAMPLED_ROUNDS { &early_latencies } else { &late_latencies }))
    })
    .await
}

async fn measure_spin(fixture: &ServerFixture, bet_count: u32) -> Result<Duration> {
    let player =
        BenchPlayer::open_session(fixture.connect_new_owner().await?, Game::Roulette, Practice, MAX_ROUNDS).await?;
    let (mut table, mut client) = (player.table().clone(), player.client);
    let build_straight_up_bet = |number| RouletteBet { numbers: vec![number], amount: Points::new(1) };
    let bets: Vec<_> = (0..=36).cycle().take(bet_count as usize).map(build_straight_up_bet).collect();
    measure_median(async || {
        table = client.submit_action(&table, Action::Spin { bets: bets.clone() }).await?;
        Ok(())
    })
    .await
}

async fn measure_house_bot_action(fixture: &ServerFixture, seats: u32) -> Result<Duration> {
    let (mut creator, seats, mut latencies) =
        (create_client(fixture.connect_new_owner().await?), seats.try_into()?, Vec::new());
    let discovery = creator.discover_game(Game::Holdem).await?;
    while latencies.len() < 200 {
        let room = creator.create_room(&discovery, Practice, 50, seats, seats - 1).await?;
        let mut room = creator.start_room(room).await?;
        while let Some(action) = policy::choose_action(&room, STAKE) {
            let started = Instant::now();
            room = creator.submit_action(&room, action).await?;
            latencies.push(started.elapsed());
        }
    }
    Ok(compute_median(&latencies))
}

async fn measure_turn_handoff(fixture: &ServerFixture, seats: u32) -> Result<Duration> {
    let mut players = Vec::new();
    for _ in 0..seats {
        let client = create_client(fixture.connect_new_owner().await?);
        players.push((client.discover_game(Game::Holdem).await?, client));
    }
    let ((discovery, creator), joiners) = players.split_first_mut().expect("the list is not empty");
    let mut room = creator.create_room(discovery, Practice, 30, seats.try_into()?, 0).await?;
    let id = room.id().expect("a table view has an id");
    for (discovery, joiner) in joiners {
        room = joiner.join_room(discovery, id).await?;
    }
    let (first_version, started) = (creator.start_room(room).await?.version, Instant::now());
    let play =
        players.iter_mut().map(async |(_, player)| player.play_table(player.read_table(id, None).await?, STAKE).await);
    let last_version = try_join_all(play).await?.iter().map(|room| room.version).max().expect("the list is not empty");
    Ok(started.elapsed() / (last_version - first_version) as u32)
}

/// Measures the time from sending the action that ends `poll_count` long polls until the last of their responses.
async fn measure_long_poll_wakeup(fixture: &ServerFixture, poll_count: u32) -> Result<Duration> {
    const POLL_SETUP_DELAY: Duration = Duration::from_secs(2);
    let mut creator = create_client(fixture.connect_new_owner().await?);
    let room = creator.create_room(&creator.discover_game(Game::Holdem).await?, Practice, 1, 2, 0).await?;
    let room_id = room.id().expect("a table view has an id").to_string();
    let long_poll = Request::GetRoom(GetRoom { room_id, wait_seconds: Some(30) });

    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let file_limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: file_limit.maximum, ..file_limit })?;
    }
    let (mut connections, mut token) = (Vec::new(), String::new());
    for index in 0..poll_count {
        if index % Limits::default().waiting_reads == 0 {
            token = fixture.create_owner_token().await?;
        }
        connections.push(BenchHttpConnection::new(&fixture.server.url, &token)?);
    }
    let polls =
        connections.iter().map(async |connection| connection.call_tool(&long_poll).await.map(|_| Instant::now()));
    let close = async {
        tokio::time::sleep(POLL_SETUP_DELAY).await;
        let close_time = Instant::now();
        creator.submit_action(&room, Action::Leave).await?;
        Ok(close_time)
    };
    let (response_times, close_time) = tokio::try_join!(try_join_all(polls), close)?;
    ensure!(
        response_times.iter().all(|&response_time| response_time > close_time),
        "a long poll returned before the Room closed"
    );
    Ok(*response_times.iter().max().expect("the list is not empty") - close_time)
}

async fn measure_get_agent(fixture: &ServerFixture, table_count: u32) -> Result<Duration> {
    let mut client = create_client(fixture.connect_new_owner().await?);
    let discovery = client.discover_game(Game::Blackjack).await?;
    for _ in 0..table_count {
        client.open_session(&discovery, Practice, 1).await?;
    }
    measure_median(async || client.connection.call_tool(&Request::GetAgent(GetAgent::default())).await).await
}
