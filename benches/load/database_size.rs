//! Runs the same workloads on a small and on a large database.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use indicatif::ProgressBar;
use redeal::arena::{Dependencies, GetAgent, Request};
use redeal::auth::Provisioner;
use redeal::games::{Flow, Game};
use redeal::store::{IfMissing, SqlStore, TableFilter};
use redeal::table::AccountKind;

use crate::connection::BenchHttpConnection;
use crate::fixture::{DatabaseBackend, ServerFixture, start_server};
use crate::load_generator::{LoadGenerator, TRIAL_COUNT};
use crate::player::{BenchPlayer, connect_in_process};
use crate::process::{build_redeal_command, capture_stdout};
use crate::report::{format_count, format_duration, format_ratio, print_heading, print_row};
use crate::timing::{SAMPLE_COUNT, compute_median, measure_duration};

const OWNER_COUNT: u64 = 200;
/// The number of actions in the small database. It fills every listing, so that pages have the same length in
/// both databases.
pub const SMALL_ACTION_COUNT: u64 = 10_000;
const MAX_BLACKJACK_ACTION_COUNT: u64 = 100_000;

pub async fn measure_database_sizes(
    backend: DatabaseBackend,
    large_action_count: u64,
    trial_duration: Duration,
) -> Result<()> {
    let games = Vec::from_iter(Flow::Session.iter_games());
    let fixtures = [
        create_populated_fixture(backend, SMALL_ACTION_COUNT, games.clone()).await?,
        create_populated_fixture(backend, large_action_count, games).await?,
    ];
    let sizes = [SMALL_ACTION_COUNT, large_action_count]
        .map(|action_count| format!("{} actions", format_count(action_count as f64)));
    print_heading(&format!("Growth on {backend}"), &["", &sizes[0], &sizes[1], "Ratio"]);
    measure_reads(&fixtures).await?;
    let measure_verify = async |fixture: &ServerFixture| {
        measure_duration(capture_stdout(&mut build_redeal_command(&["verify"], &fixture.database.address))).await
    };
    let time_per_action = [
        measure_verify(&fixtures[0]).await? / SMALL_ACTION_COUNT as u32,
        measure_verify(&fixtures[1]).await? / large_action_count as u32,
    ];
    print_comparison("`verify --database`, for each action", time_per_action);
    let bytes = [
        fixtures[0].query_database_bytes().await? / SMALL_ACTION_COUNT as f64,
        fixtures[1].query_database_bytes().await? / large_action_count as f64,
    ];
    print_row(
        "Bytes on disk for each action",
        &[format_count(bytes[0]), format_count(bytes[1]), format_ratio(bytes[1], bytes[0])],
    );
    let create_generator = async |fixture| LoadGenerator::with_players(fixture, AccountKind::Practice).await;
    let mut generators = [create_generator(&fixtures[0]).await?, create_generator(&fixtures[1]).await?];
    for _ in 0..TRIAL_COUNT {
        for generator in &mut generators {
            generator.run_trial(trial_duration).await?;
        }
    }
    let compute_action_interval =
        |generator: &LoadGenerator| Duration::from_secs_f64(generator.calls_per_second().recip());
    print_comparison("Time between actions, with 64 connections", generators.each_ref().map(compute_action_interval));
    print_comparison("Server CPU an action", generators.each_ref().map(LoadGenerator::cpu_time_per_call));
    for fixture in fixtures {
        fixture.tear_down().await?;
    }

    let action_count = large_action_count.min(MAX_BLACKJACK_ACTION_COUNT);
    let fixture = create_populated_fixture(backend, action_count, vec![Game::Blackjack]).await?;
    let bytes = format_count(fixture.query_database_bytes().await? / action_count as f64);
    println!("\nWith {} actions of blackjack alone, each takes {bytes} bytes.", format_count(action_count as f64));
    fixture.tear_down().await
}

fn print_comparison(name: &str, [small, large]: [Duration; 2]) {
    print_row(
        name,
        &[format_duration(small), format_duration(large), format_ratio(large.as_secs_f64(), small.as_secs_f64())],
    );
}

/// A connection for an owner with stored history, and the id of one of that owner's closed tables.
struct ReadClient<'a> {
    connection: BenchHttpConnection,
    table_id: String,
    database: &'a str,
}

impl<'a> ReadClient<'a> {
    async fn from_fixture(fixture: &'a ServerFixture) -> Result<Self> {
        let dependencies = Dependencies::new(fixture.database.store.clone());
        let table = dependencies.database.list_tables(TableFilter::ClosedRanked { after: None }, 1).await?.remove(0);
        let connection = BenchHttpConnection::new(
            &fixture.server.url,
            Provisioner(&dependencies).issue_token(table.creator()).await?.expose_secret(),
        )?;
        Ok(Self { connection, table_id: table.id().to_string(), database: &fixture.database.address })
    }

    async fn run_command(&self, arguments: &[&str]) -> Result<String> {
        capture_stdout(&mut build_redeal_command(arguments, self.database)).await
    }
}

async fn measure_reads([small, large]: &[ServerFixture; 2]) -> Result<()> {
    let readers = &[ReadClient::from_fixture(small).await?, ReadClient::from_fixture(large).await?];
    measure_interleaved("`get_agent`", readers, async |reader| {
        reader.connection.call_tool(&Request::GetAgent(GetAgent::default())).await
    })
    .await?;
    measure_interleaved("The lobby page", readers, async |reader| reader.connection.get_page("/").await).await?;
    measure_interleaved("The standings page", readers, async |reader| reader.connection.get_page("/standings").await)
        .await?;
    measure_interleaved("A table's page", readers, async |reader| {
        reader.connection.get_page(&format!("/tables/{}", reader.table_id)).await
    })
    .await?;
    measure_interleaved("`redeal standings`", readers, async |reader| reader.run_command(&["standings"]).await).await?;
    measure_interleaved("`redeal export`", readers, async |reader| {
        reader.run_command(&["export", &reader.table_id]).await
    })
    .await?;
    measure_interleaved("Starting `redeal serve`", readers, async |reader| start_server(reader.database)).await
}

async fn measure_interleaved<T>(
    name: &str,
    readers: &[ReadClient<'_>; 2],
    read: impl AsyncFn(&ReadClient) -> Result<T>,
) -> Result<()> {
    let mut durations = [Vec::new(), Vec::new()];
    for _ in 0..SAMPLE_COUNT {
        for (reader, durations) in readers.iter().zip(&mut durations) {
            durations.push(measure_duration(read(reader)).await?);
        }
    }
    print_comparison(name, durations.map(|durations| compute_median(&durations)));
    Ok(())
}

async fn create_populated_fixture(
    backend: DatabaseBackend,
    action_count: u64,
    games: Vec<Game>,
) -> Result<ServerFixture> {
    let temp_database = backend.create_temp_database().await?;
    let address = temp_database.address.clone();
    tokio::task::spawn_blocking(move || populate_database(&address, action_count, games)).await??;
    ServerFixture::from_database(temp_database)
}

/// Plays ranked Sessions of ten rounds through the production commit path, using every core.
#[tokio::main]
async fn populate_database(address: &str, action_count: u64, games: Vec<Game>) -> Result<()> {
    let store = Arc::new(SqlStore::open(&address.parse()?, IfMissing::Fail).await?);
    let (mut players, progress) = (Vec::new(), ProgressBar::new(action_count));
    for (connection, game) in connect_in_process(store, OWNER_COUNT).await?.into_iter().zip(games.into_iter().cycle()) {
        let progress = progress.clone();
        players.push(async move {
            let mut player = BenchPlayer::open_session(connection, game, AccountKind::Ranked, 10).await?;
            for _ in 0..action_count / OWNER_COUNT {
                player.play_action().await?;
                progress.inc(1);
            }
            anyhow::Ok(())
        });
    }
    let results = try_join_all(players.into_iter().map(tokio::spawn)).await?;
    progress.finish_and_clear();
    results.into_iter().collect()
}
