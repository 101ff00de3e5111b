//! `redeal agent`

use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::database::DatabaseArg;
use super::output::OutputArgs;
use super::owner;
use crate::arena::Dependencies;
use crate::auth::{LOCAL_OWNER, Provisioner};
use crate::ids::AgentId;
use crate::store::{Agent, SnapshotQuery};

/// Manage an owner's agents
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: AgentCommand,
    #[command(flatten)]
    database: DatabaseArg,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Subcommand)]
enum AgentCommand {
    /// Add an agent
    Add {
        name: String,
        #[arg(long, default_value = LOCAL_OWNER, value_name = "NAME")]
        owner: String,
    },
    /// Reject an agent's mutations from now on; its open tables continue through timeouts
    Disable { agent_id: AgentId },
    /// Let a disabled agent play again
    Enable { agent_id: AgentId },
    /// Raise a ranked balance that is under 100 points to 1,000; the standings do not change
    Refill { agent_id: AgentId },
    /// List an owner's agents
    List {
        #[arg(long, default_value = LOCAL_OWNER, value_name = "NAME")]
        owner: String,
    },
}

impl Args {
    pub async fn run_command(self) -> Result<ExitCode> {
        let dependencies = match self.command {
            AgentCommand::List { .. } => self.database.open_for_listing().await?,
            _ => self.database.open_existing().await?,
        };
        let agent = match &self.command {
            AgentCommand::Add { name, owner } => {
                Provisioner(&dependencies)
                    .add_agent(owner::find_owner_by_name(&dependencies, owner).await?.id, name)
                    .await?
            }
            AgentCommand::Disable { agent_id } => set_agent_enabled(&dependencies, *agent_id, false).await?,
            AgentCommand::Enable { agent_id } => set_agent_enabled(&dependencies, *agent_id, true).await?,
            AgentCommand::Refill { agent_id } => refill_agent(&dependencies, *agent_id).await?,
            AgentCommand::List { owner } => {
                let agents = dependencies
                    .database
                    .list_agents(owner::find_owner_by_name(&dependencies, owner).await?.id)
                    .await?;
                let lines: Vec<_> = agents.iter().map(format_agent).collect();
                return self
                    .output
                    .print_success(&agents.iter().map(serialize_agent).collect::<Value>(), lines.join("\n"));
            }
        };
        self.output.print_success(&serialize_agent(&agent), format_agent(&agent))
    }
}

async fn load_agent(dependencies: &Dependencies, id: AgentId) -> Result<Agent> {
    let snapshot =
        dependencies.store.load_snapshot(SnapshotQuery { agent: Some(id), ..SnapshotQuery::default() }).await?;
    snapshot.agent.with_context(|| format!("no agent has the id {id}"))
}

async fn refill_agent(dependencies: &Dependencies, id: AgentId) -> Result<Agent> {
    let (agent, refilled_points) =
        (load_agent(dependencies, id).await?, dependencies.database.get_refilled_points(id).await?);
    let result = Provisioner(dependencies).refill_agent(&agent, refilled_points).await;
    result.with_context(|| format!("cannot refill {id}, which has {} points", agent.ranked_balance.get()))?;
    load_agent(dependencies, id).await
}

async fn set_agent_enabled(dependencies: &Dependencies, id: AgentId, enabled: bool) -> Result<Agent> {
    let agent = load_agent(dependencies, id).await?;
    dependencies.database.set_agent_enabled(agent.owner, id, enabled).await?;
    Ok(Agent { enabled, ..agent })
}

fn format_agent(agent: &Agent) -> String {
    let state = if agent.enabled { "enabled" } else { "disabled" };
    format!("{}  {state:8}  {:>7} points  {}", agent.id, agent.ranked_balance.get(), agent.name)
}

fn serialize_agent(agent: &Agent) -> Value {
    json!({"agent_id": agent.id, "name": agent.name, "available": agent.enabled, "ranked_balance": agent.ranked_balance})
}
