//! Benchmarks rounds of random play per second, for each game.

#[path = "common/random_play.rs"]
mod random_play;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use redeal::games::Game;

fn bench_rounds(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("rounds");
    group.throughput(Throughput::Elements(1));
    for &game in Game::ALL {
        let mut play_round = random_play::create_round_runner(game);
        group.bench_function(game.to_string(), |bencher| bencher.iter(&mut play_round));
    }
    group.finish();
}

criterion_group!(benches, bench_rounds);
criterion_main!(benches);
