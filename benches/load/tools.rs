//! Measures each tool's latency for a single client, over each transport.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use redeal::arena::{Request, Tool, ToolResponse};
use redeal::client::{Connection, RetryingClient, Task, TransportError};
use redeal::games::{Action, Game};
use redeal::table::AccountKind;
use strum::VariantArray;

use crate::connection::{BenchHttpConnection, BenchStdioConnection};
use crate::fixture::{DatabaseBackend, ServerFixture};
use crate::player::{STAKE, create_client};
use crate::report::{format_duration, print_heading, print_row};
use crate::timing::compute_median;

type LatenciesByTool = BTreeMap<Tool, Vec<Duration>>;

struct LatencyRecordingConnection<'a>(&'a dyn Connection, &'a Mutex<LatenciesByTool>);

#[async_trait]
impl Connection for LatencyRecordingConnection<'_> {
    async fn call_tool(&self, request: &Request) -> Result<ToolResponse, TransportError> {
        let started = Instant::now();
        let response = self.0.call_tool(request).await;
        self.1.lock().entry(request.tool()).or_default().push(started.elapsed());
        response
    }
}

pub async fn measure_tools(trial_duration: Duration) -> Result<()> {
    let mut columns = Vec::new();
    for (backend, over_stdio) in
        [(DatabaseBackend::Sqlite, false), (DatabaseBackend::Sqlite, true), (DatabaseBackend::Postgres, false)]
    {
        let (fixture, latencies) = (ServerFixture::new(backend).await?, Mutex::default());
        let connection: Box<dyn Connection> = if over_stdio {
            Box::new(BenchStdioConnection::spawn_server(&fixture.database.address).await?)
        } else {
            Box::new(fixture.connect_new_owner().await?)
        };
        let (mut measured_client, mut creator) = (
            create_client(LatencyRecordingConnection(&*connection, &latencies)),
            create_client(fixture.connect_new_owner().await?),
        );
        let started = Instant::now();
        while started.elapsed() < trial_duration {
            let iteration_started = Instant::now();
            call_every_tool(&mut measured_client, &mut creator).await?;
            if over_stdio {
                // `redeal stdio` always has the default limit of 200 calls per second.
                tokio::time::sleep_until((iteration_started + Duration::from_millis(250)).into()).await;
            }
        }
        drop(connection);
        columns.push(latencies.into_inner());
        fixture.tear_down().await?;
    }
    print_heading("Each tool", &["Median", "HTTP, SQLite", "stdio, SQLite", "HTTP, PostgreSQL"]);
    for tool in Tool::VARIANTS {
        print_row(
            &format!("`{tool}`"),
            &Vec::from_iter(columns.iter().map(|latencies| format_duration(compute_median(&latencies[tool])))),
        );
    }
    Ok(())
}

async fn call_every_tool(
    measured_client: &mut RetryingClient<LatencyRecordingConnection<'_>>,
    creator: &mut RetryingClient<BenchHttpConnection>,
) -> Result<()> {
    for game in [Game::Blackjack, Game::Holdem] {
        let table = measured_client.run_task(&Task::new(game, 3, STAKE)).await?;
        measured_client.read_table(table.id().expect("a table view has an id"), None).await?;
    }
    let room = creator.create_room(&creator.discover_game(Game::Holdem).await?, AccountKind::Practice, 1, 2, 0).await?;
    let room = measured_client
        .join_room(&measured_client.discover_game(Game::Holdem).await?, room.id().expect("a table view has an id"))
        .await?;
    let room = measured_client.submit_action(&room, Action::Leave).await?;
    creator.submit_action(&room, Action::Leave).await?;
    Ok(())
}
