//! Compares the simulator's request rate with its upper bound, the rate of empty round trips under madsim.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use redeal::games::Flow;
use redeal::store::MemoryStore;
use redeal::table::AccountKind::Practice;

use crate::load_generator::TRIAL_COUNT;
use crate::player::{BenchPlayer, connect_in_process};
use crate::process::{build_redeal_command, build_self_command, capture_stdout};
use crate::report::{format_count, format_ratio, print_heading, print_row};

/// The first is the baseline of the others.
const SWEEP_OPTIONS: [&str; 4] = [
    "--store memory --transport direct --jobs 1",
    "--store sqlite --transport direct --jobs 1",
    "--store memory --transport http --jobs 1",
    "--store memory --transport direct --jobs 2",
];

pub async fn measure_round_trips(trial_duration: Duration) -> Result<()> {
    if cfg!(not(madsim_supported)) {
        eprintln!("The round-trips suite is skipped, because this target has no simulator.");
        return Ok(());
    }
    let (duration_text, mut rates) = (humantime::format_duration(trial_duration).to_string(), Vec::new());
    for _ in 0..TRIAL_COUNT {
        let madsim_output = capture_stdout(build_self_command("round-trips")?.args(["--turn", &duration_text])).await?;
        let mut trial_rates = vec![madsim_output.trim().parse()?, measure_arena_rate(trial_duration).await?];
        for options in SWEEP_OPTIONS {
            trial_rates.push(measure_sweep_rate(options, &duration_text).await?);
        }
        rates.push(trial_rates);
    }
    let compute_mean = |index: usize| rates.iter().map(|trial| trial[index]).sum::<f64>() / f64::from(TRIAL_COUNT);
    let baseline_names = ["madsim, empty round trips", "The arena and one client, with no simulator"];
    let (madsim_rate, direct_rate) = (compute_mean(0), compute_mean(baseline_names.len()));
    print_heading("Simulated calls", &["", "Calls a second", "÷ madsim", "÷ `direct` in memory"]);
    let names = baseline_names.map(String::from).into_iter().chain(SWEEP_OPTIONS.map(|options| format!("`{options}`")));
    for (name, rate) in names.zip((0..).map(compute_mean)) {
        print_row(&name, &[format_count(rate), format!("{:.3}", rate / madsim_rate), format_ratio(rate, direct_rate)]);
    }
    Ok(())
}

async fn measure_sweep_rate(options: &str, duration: &str) -> Result<f64> {
    let mut command = build_redeal_command(&["sim", "--from", "1000000", "--for", duration, "--json"], "");
    let started = Instant::now();
    let report: serde_json::Value = serde_json::from_str(&capture_stdout(command.args(options.split(' '))).await?)?;
    let request_count = report["requests"].as_f64().context("the simulator's report has no `requests` field")?;
    Ok(request_count / started.elapsed().as_secs_f64())
}

/// Returns the actions per second on the memory store. The simulator does this work too, so it cannot be faster.
async fn measure_arena_rate(duration: Duration) -> Result<f64> {
    let connection = connect_in_process(Arc::new(MemoryStore::default()), 1).await?.remove(0);
    let mut player = BenchPlayer::open_sessions(connection, Flow::Session.iter_games(), Practice, 10).await?;
    let (mut action_count, started) = (0, Instant::now());
    while started.elapsed() < duration {
        player.play_action().await?;
        action_count += 1;
    }
    Ok(f64::from(action_count) / started.elapsed().as_secs_f64())
}

/// Prints round trips per second. It runs in its own process, since madsim intercepts its thread's system calls.
#[cfg(madsim)]
pub fn simulate_round_trips(duration: Duration) -> Result<()> {
    use madsim::net::Endpoint;
    const CALLS_PER_RUN: u32 = 10_000;

    let run_seed = |seed| {
        let runtime = madsim::runtime::Runtime::with_seed_and_config(seed, madsim::Config::default());
        let [server, client] = [1, 2].map(|host| std::net::SocketAddr::from(([10, 0, 0, host], 1)));
        runtime.create_node().ip(server.ip()).build().spawn(async move {
            let (endpoint, mut message) = (Endpoint::bind(server).await.unwrap(), [0]);
            while let Ok((_, sender)) = endpoint.recv_from(0, &mut message).await {
                endpoint.send_to(sender, 0, &message).await.unwrap();
            }
        });
        let calls = runtime.create_node().ip(client.ip()).build().spawn(async move {
            let endpoint = Endpoint::bind(client).await.unwrap();
            madsim::time::sleep(Duration::from_secs(1)).await;
            for _ in 0..CALLS_PER_RUN {
                endpoint.send_to(server, 0, &[0]).await.unwrap();
                endpoint.recv_from(0, &mut [0]).await.unwrap();
            }
        });
        runtime.block_on(calls).unwrap();
    };
    let (mut run_count, started) = (0, Instant::now());
    while started.elapsed() < duration {
        std::thread::scope(|scope| _ = scope.spawn(|| run_seed(run_count.into())));
        run_count += 1;
    }
    println!("{}", f64::from(run_count * CALLS_PER_RUN) / started.elapsed().as_secs_f64());
    Ok(())
}

#[cfg(not(madsim))]
pub fn simulate_round_trips(_: Duration) -> Result<()> {
    anyhow::bail!("the round-trips suite needs RUSTFLAGS=\"--cfg madsim\"")
}
