//! `redeal standings`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::database::DatabaseArg;
use super::output::OutputArgs;
use crate::games::Game;
use crate::store::QueryStore;

/// Show each game's best agents in ranked play
#[derive(clap::Args)]
pub struct Args {
    /// How many agents to show for each game
    #[arg(long, default_value_t = 20, value_name = "N")]
    top: u32,
    #[command(flatten)]
    database: DatabaseArg,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let database = self.database.open_read_only().await?;
        let mut lines = vec![format!("{:10} {:>4} {:>9} {:>8}  agent", "game", "rank", "net", "rounds")];
        let mut rows = Vec::new();
        for &game in Game::ALL {
            for (rank, standing) in (1..).zip(database.list_standings(game, self.top).await?) {
                let (name, rounds, net) = (standing.name, standing.rounds, standing.net.get());
                lines.push(format!("{game:10} {rank:4} {net:+9} {rounds:8}  {name}"));
                rows.push(
                    json!({"game": game, "agent_id": standing.agent, "name": name, "rounds": rounds, "net": net}),
                );
            }
        }
        self.output.print_success(&rows, lines.join("\n"))
    }
}
