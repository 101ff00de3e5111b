//! The events at which an alternate deal may stop.
//!
//! An alternate deal changes only the cards that are still hidden at its stop event. So a leak of the flop needs a stop
//! before the flop, and every point of a hand must be a candidate.

use std::collections::BTreeMap;

use crate::error::ErrorCode::{InsufficientBalance, NotYourTurn};
use crate::sim::history::{History, HistoryEvent};
use crate::sim::invariants::replay::ModelTraces;
use crate::sim::reference::ModelObserver;

/// The weight of a point at which only undealt cards are hidden.
const UNDEALT_WEIGHT: u8 = 1;
const HIDDEN_CARD_WEIGHT: u8 = 6;
/// Rules errors are rare, each builds its own message, and the model does not predict that message.
const RULES_ERROR_WEIGHT: u8 = 36;

/// Lists the index and the weight of each commit that follows a response about its table's previous version. A stop
/// just before that commit compares every response about that version.
pub(super) fn list_stop_points(history: &History, model_traces: &ModelTraces<'_>) -> Vec<(usize, u8)> {
    // For each table, its current version and the highest weight of a response at that version.
    let (mut tables, mut stop_points) = (BTreeMap::new(), Vec::new());
    for (time, event) in &history.events {
        match *event {
            HistoryEvent::Committed { written: true, table: Some((table, version)), .. } => {
                if let Some((previous_version, Some(weight))) = tables.insert(table, (version, None)) {
                    let model_table = model_traces[&table].get_table(previous_version);
                    let knowledge = model_table.build_knowledge(ModelObserver::Spectator, model_table.round());
                    stop_points
                        .push((time.sequence, if knowledge.hidden.is_empty() { UNDEALT_WEIGHT } else { weight }));
                }
            }
            HistoryEvent::Responded { delivery } => {
                let delivery = &history.deliveries[delivery];
                let table = delivery.observed_version().map(|(table, _)| table).or(delivery.invocation.kind.table());
                let Some((_, max_weight)) = table.and_then(|table| tables.get_mut(&table)) else { continue };
                let error = delivery.response().parsed.error();
                let is_rules_error = error.is_some_and(|code| (NotYourTurn..=InsufficientBalance).contains(&code));
                let weight = if is_rules_error { RULES_ERROR_WEIGHT } else { HIDDEN_CARD_WEIGHT };
                *max_weight = (*max_weight).max(Some(weight));
            }
            _ => {}
        }
    }
    stop_points
}
