//! Database verification: replays every table, and checks balances and standings against the logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde::Serialize;

use crate::games::{Event, Game, Points, Seat};
use crate::ids::{AgentId, OwnerId, TableId};
use crate::store::{Database, SnapshotQuery, Store, StoreError, TableFilter};
use crate::table::{AccountKind, Entry, INITIAL_RANKED_BALANCE, Replay, Table};

/// The result of [`verify_database`].
#[derive(Debug, Default, Serialize)]
pub struct VerificationReport {
    pub tables: u64,
    pub entries: u64,
    pub accounts: u64,
    /// The number of accounts that were modified during verification, whose totals cannot be checked.
    pub accounts_in_play: u64,
    /// A description of the first mismatch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<String>,
}

/// Totals computed from the logs of ranked tables.
#[derive(Default)]
struct RankedTotals {
    versions: BTreeMap<TableId, u64>,
    ledger_sums: BTreeMap<AgentId, Points>,
    standings: StandingTotals,
}

/// The round count and net points for each agent and game.
type StandingTotals = BTreeMap<(AgentId, Game), (u64, Points)>;

/// Replays every table, then checks each ranked balance and standing against the logs. It is safe to run
/// concurrently with servers.
pub async fn verify_database(database: &dyn Database) -> Result<VerificationReport, StoreError> {
    let (mut report, mut totals) = (VerificationReport::default(), RankedTotals::default());
    let mut after = None;
    loop {
        let ids = database.list_table_ids(after, 256).await?;
        let Some(&last) = ids.last() else { break };
        after = Some(last);
        // Subsequent logs are prefetched during each replay.
        let mut logs = stream::iter(Vec::from_iter(ids.iter().map(|&id| read_table_and_log(database, id)))).buffered(8);
        while let Some(result) = logs.next().await {
            let (table, log) = match result {
                Err(StoreError::Damaged(message)) => {
                    return Ok(VerificationReport { difference: Some(message), ..report });
                }
                result => result?,
            };
            let replay = Replay::new(table.state().seed().clone(), &log);
            if let Err(reason) = replay.and_then(|replay| replay.verify_against_table(&table)) {
                return Ok(VerificationReport { difference: Some(format!("{}: {reason}", table.id())), ..report });
            }
            report.tables += 1;
            report.entries += table.version();
            totals.add_table(&table, &log);
        }
    }
    match check_accounts(database, &totals, &mut report).await {
        Err(StoreError::Damaged(message)) => Ok(VerificationReport { difference: Some(message), ..report }),
        result => result.map(|()| report),
    }
}

async fn read_table_and_log(store: &dyn Store, id: TableId) -> Result<(Arc<Table>, Vec<Entry>), StoreError> {
    let table = store.load_snapshot(SnapshotQuery { table: Some(id), ..SnapshotQuery::default() }).await?.table;
    let table = table
        .ok_or_else(|| StoreError::Damaged(format!("{id}: the table is listed, but loading it returned no row")))?;
    let log = store.read_entries(id, 1..=table.version()).await?;
    Ok((table, log))
}

async fn check_accounts(
    database: &dyn Database,
    totals: &RankedTotals,
    report: &mut VerificationReport,
) -> Result<(), StoreError> {
    let mut standings = StandingTotals::new();
    for &game in Game::ALL {
        let rows = database.list_standings(game, u32::MAX).await?;
        standings.extend(rows.iter().map(|row| ((row.agent, game), (row.rounds, row.net))));
    }
    for owner in database.list_owners().await? {
        for agent in database.list_agents(owner.id).await? {
            let refilled = database.get_refilled_points(agent.id).await?;
            let expected =
                INITIAL_RANKED_BALANCE + refilled + totals.ledger_sums.get(&agent.id).copied().unwrap_or_default();
            let has_mismatch =
                |game: &&Game| standings.get(&(agent.id, **game)) != totals.standings.get(&(agent.id, **game));
            let reason = if agent.ranked_balance == expected {
                Game::ALL
                    .iter()
                    .find(has_mismatch)
                    .map(|game| format!("its {game} standing differs from the totals of its logs"))
            } else {
                Some(format!("its balance is {}, but its ledger sums to {expected}", agent.ranked_balance))
            };
            match reason {
                None => report.accounts += 1,
                Some(_) if has_played_since(database, owner.id, totals).await? => report.accounts_in_play += 1,
                // The agent was refilled between the reads of its balance and of its refilled points.
                Some(_) if !database.list_agents(owner.id).await?.contains(&agent) => report.accounts_in_play += 1,
                Some(reason) => {
                    report.difference = Some(format!("{}: {reason}", agent.id));
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

async fn has_played_since(database: &dyn Database, owner: OwnerId, totals: &RankedTotals) -> Result<bool, StoreError> {
    let tables = database.list_tables(TableFilter::PlayedBy(owner), u32::MAX).await?;
    let mut ranked = tables.iter().filter(|table| table.config().account == AccountKind::Ranked);
    Ok(ranked.any(|table| totals.versions.get(&table.id()) != Some(&table.version())))
}

impl RankedTotals {
    fn add_table(&mut self, table: &Table, log: &[Entry]) {
        if table.config().account != AccountKind::Ranked {
            return;
        }
        self.versions.insert(table.id(), table.version());
        let get_agent_at = |seat: Seat| table.get_player(seat).map(|player| player.agent);
        if let Some(agent) = get_agent_at(Seat::SOLE).filter(|_| table.config().uses_ranked_account()) {
            let postings = log.iter().flat_map(|entry| &entry.ledger);
            *self.ledger_sums.entry(agent).or_default() += postings.map(|posting| posting.amount).sum();
            if table.scored_stake() > Points::ZERO {
                self.standings.entry((agent, table.config().game)).or_default().1 +=
                    Points::ZERO - table.scored_stake();
            }
        }
        for event in log.iter().flat_map(|entry| &entry.events) {
            let Event::RoundSettled { results, .. } = event else { continue };
            for (agent, result) in results.iter().filter_map(|result| Some((get_agent_at(result.seat)?, result))) {
                let (rounds, net) = self.standings.entry((agent, table.config().game)).or_default();
                *rounds += 1;
                *net += result.net;
            }
        }
    }
}
