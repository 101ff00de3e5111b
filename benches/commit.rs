//! Benchmarks one blackjack action through the commit path on each store, with 1 and with 64 concurrent clients.
//!
//! PostgreSQL is measured if `REDEAL_TEST_POSTGRES` is set, as it does under `.ci/postgres`.

#[path = "common/player.rs"]
mod player;

use std::sync::Arc;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use futures::future::try_join_all;
use redeal::client::InProcessConnection;
use redeal::games::Game;
use redeal::store::{Database, MemoryStore, TempDatabase};
use redeal::table::AccountKind;
use tokio::runtime::Runtime;

use crate::player::BenchPlayer;

async fn seat_players(database: Arc<dyn Database>) -> anyhow::Result<Vec<BenchPlayer<InProcessConnection>>> {
    let open_session = |connection| BenchPlayer::open_session(connection, Game::Blackjack, AccountKind::Practice, 1000);
    try_join_all(player::connect_in_process(database, 64).await?.into_iter().map(open_session)).await
}

fn bench_commits(criterion: &mut Criterion) {
    let runtime = Runtime::new().unwrap();
    let mut group = criterion.benchmark_group("commit");
    let mut bench_store = |name, database| {
        let mut players = runtime.block_on(seat_players(database)).unwrap();
        for concurrency in [1, players.len()] {
            group.throughput(Throughput::Elements(concurrency as u64));
            group.bench_function(BenchmarkId::new(name, concurrency), |bencher| {
                bencher.iter(|| {
                    runtime
                        .block_on(try_join_all(players[..concurrency].iter_mut().map(BenchPlayer::play_action)))
                        .unwrap()
                });
            });
        }
    };
    bench_store("memory", Arc::new(MemoryStore::default()));
    let postgres = std::env::var("REDEAL_TEST_POSTGRES")
        .map(|url| ("postgres", runtime.block_on(TempDatabase::create_postgres(&url))));
    for (name, temp_database) in
        [("sqlite", runtime.block_on(TempDatabase::create_sqlite()))].into_iter().chain(postgres)
    {
        let temp_database = temp_database.unwrap();
        bench_store(name, temp_database.store.clone());
        runtime.block_on(temp_database.drop_database()).unwrap();
    }
    group.finish();
}

criterion_group!(benches, bench_commits);
criterion_main!(benches);
