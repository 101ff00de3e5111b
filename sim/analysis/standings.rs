//! The standings that follow from the tables' logs.

use std::collections::BTreeMap;

use super::{CheckerContext, get_table_config, sum_postings, uses_ranked_account};
use crate::games::{Event, Game, Points};
use crate::ids::{AgentId, TableId};
use crate::table::{AccountKind, Entry};

/// Returns the round count and net points of each agent in each game. `get_log` returns the entries that count.
pub(in crate::sim) fn compute_standings<'a>(
    context: &CheckerContext<'_>,
    get_log: impl Fn(TableId) -> &'a [Entry],
) -> BTreeMap<(AgentId, Game), (u64, Points)> {
    let mut standings = BTreeMap::new();
    for seat_interval in &context.seat_intervals {
        let (log, (owner, index)) = (get_log(seat_interval.table), seat_interval.agent);
        let Some(config) = get_table_config(log).filter(|config| config.account == AccountKind::Ranked) else {
            continue;
        };
        let key = (context.final_state.owners[owner].agents[index].id, config.game);
        // A stake counts against a ranked account as soon as it is posted, even if its round is not settled.
        if uses_ranked_account(config) && log.iter().any(|entry| !entry.ledger.is_empty()) {
            let (_, net): &mut (u64, Points) = standings.entry(key).or_default();
            *net += sum_postings(log, seat_interval.seat);
        }
        // A seat that is vacated before the start can be taken again.
        let start_entry = log.iter().find(|entry| entry.events.contains(&Event::RoundStarted { round: 1 }));
        for event in log
            .iter()
            .flat_map(|entry| &entry.events)
            .filter(|_| start_entry.is_some_and(|entry| seat_interval.is_held_at(entry.version)))
        {
            let Event::RoundSettled { results, .. } = event else { continue };
            for result in results.iter().filter(|result| result.seat == seat_interval.seat) {
                let (rounds, net) = standings.entry(key).or_default();
                *rounds += 1;
                *net += if uses_ranked_account(config) { Points::ZERO } else { result.net };
            }
        }
    }
    standings
}
