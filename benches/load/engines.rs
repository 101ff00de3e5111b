//! Measures rounds of random play per second on one core, compared with OpenSpiel.

use std::time::{Duration, Instant};

use anyhow::Result;
use redeal::games::Game;

use crate::baselines::OpenSpiel;
use crate::load_generator::TRIAL_COUNT;
use crate::random_play::create_round_runner;
use crate::report::{format_count, format_ratio, print_heading, print_row};

pub async fn measure_engines(trial_duration: Duration) -> Result<()> {
    let (openspiel, trial_duration) = (OpenSpiel::install_package().await?, trial_duration / 4);
    print_heading("Engines", &["Rounds a second", "Redeal", "OpenSpiel", "Ratio"]);
    for (name, game) in [("Blackjack", Game::Blackjack), ("Six-seat no-limit Hold'em", Game::Holdem)] {
        let (mut redeal_rate, mut openspiel_rate) = (0.0, 0.0);
        for _ in 0..TRIAL_COUNT {
            redeal_rate += measure_round_rate(game, trial_duration) / f64::from(TRIAL_COUNT);
            openspiel_rate += openspiel.measure_round_rate(game, trial_duration).await? / f64::from(TRIAL_COUNT);
        }
        print_row(
            name,
            &[format_count(redeal_rate), format_count(openspiel_rate), format_ratio(redeal_rate, openspiel_rate)],
        );
    }
    Ok(())
}

fn measure_round_rate(game: Game, duration: Duration) -> f64 {
    let (mut play_round, mut round_count, started) = (create_round_runner(game), 0, Instant::now());
    while started.elapsed() < duration {
        (0..1000).for_each(|_| play_round());
        round_count += 1000;
    }
    f64::from(round_count) / started.elapsed().as_secs_f64()
}
