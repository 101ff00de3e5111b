//! Computes an effect or a rejection from an intent and a snapshot. This module does no I/O.
//!
//! The checks run in the declaration order of [`ErrorCode`], which clients may rely on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Limits;
use super::intent::Intent;
use crate::entropy::Entropy;
use crate::error::{ErrorCode, ToolError};
use crate::games::{DealSeed, Event, Points, Seat};
use crate::ids::{AccountId, OwnerId, TableId};
use crate::store::{Agent, BalanceChange, Effect, Score, SeatAssignment, Snapshot};
use crate::table::{
    AccountKind, Actor, House, Move, Player, Status, Table, TableConfig, TransitionContext, TransitionResult,
};
use crate::time::Timestamp;

pub(super) struct Decider<'a> {
    pub snapshot: &'a Snapshot,
    pub limits: &'a Limits,
    pub house: &'a dyn House,
    pub entropy: &'a dyn Entropy,
    pub now: Timestamp,
}

impl Decider<'_> {
    pub fn decide_intent(&self, owner: OwnerId, intent: &Intent<'_>) -> Result<Effect, ToolError> {
        match *intent {
            Intent::Open { ref config, ref seed, .. } => self.decide_open(owner, config, seed.as_ref()),
            Intent::Join { agent_id: None, .. } => {
                Err(self.require_table().err().unwrap_or_else(build_agent_not_found_error))
            }
            Intent::Join { .. } => self.decide_join(owner),
            Intent::Start { expected_version, .. } => {
                if self.require_table()?.creator() != owner {
                    return Err(ErrorCode::NotOwner.with_message("Only the Room's creator can call start_room."));
                }
                self.decide_move(owner, expected_version, Move::Start)
            }
            Intent::Act { expected_version, action, .. } => {
                self.decide_move(owner, expected_version, Move::Action(action.clone()))
            }
        }
    }

    /// Returns the effect of the timeout move, or `None` if the table's deadline has not passed.
    pub fn decide_timeout(&self) -> Option<Effect> {
        let table =
            self.require_table().ok().filter(|table| table.deadline().is_some_and(|deadline| deadline <= self.now))?;
        let change = table.apply_move(Actor::Clock, Move::Timeout, self.build_context()).ok()?;
        Some(self.build_effect(change))
    }

    fn decide_open(&self, owner: OwnerId, config: &TableConfig, seed: Option<&DealSeed>) -> Result<Effect, ToolError> {
        let agent = self.require_enabled_agent(owner)?;
        let seating = self.build_seating(agent)?;
        let id = TableId::random(config.game.flow(), self.entropy);
        let seed = seed.cloned().unwrap_or_else(|| self.entropy.generate_deal_seed());
        let change = Table::open(id, config.clone(), seed, self.build_player(agent, config), self.build_context());
        Ok(Effect { agent: Some(agent.id), seat_assignment: Some(seating), ..self.build_effect(change) })
    }

    fn decide_join(&self, owner: OwnerId) -> Result<Effect, ToolError> {
        let table = self.require_table()?;
        let agent = self.require_enabled_agent(owner)?;
        if table.status() == Status::Closed {
            return Err(ErrorCode::TableClosed.into());
        }
        let seat = table.state().free_seat().ok_or(ErrorCode::RoomUnavailable)?;
        let seating = self.build_seating(agent)?;
        if table.find_seat(owner).is_some() {
            return Err(ErrorCode::AlreadySeated.into());
        }
        let change = table.seat_player(seat, self.build_player(agent, table.config()), self.build_context())?;
        Ok(Effect { agent: Some(agent.id), seat_assignment: Some(seating), ..self.build_effect(change) })
    }

    fn decide_move(&self, owner: OwnerId, expected_version: u64, action: Move) -> Result<Effect, ToolError> {
        let table = self.require_table()?;
        let (seat, _) = table.find_seat(owner).ok_or_else(build_not_seated_error)?;
        let agent = self.require_enabled_agent(owner)?;
        if expected_version != table.version() {
            // The error omits the current version, so that a client must read the table before it decides again.
            return Err(ErrorCode::VersionConflict
                .with_message("expected_version is not the table's version. Read the table, decide again, and use a new idempotency_key."));
        }
        let change = table.apply_move(Actor::Agent { seat }, action, self.build_context())?;
        Ok(Effect { agent: Some(agent.id), ..self.build_effect(change) })
    }

    fn require_table(&self) -> Result<&Table, ToolError> {
        self.snapshot.table.as_deref().ok_or_else(build_table_not_found_error)
    }

    fn require_enabled_agent(&self, owner: OwnerId) -> Result<&Agent, ToolError> {
        let agent = require_owned_agent(self.snapshot, owner)?;
        if agent.enabled { Ok(agent) } else { Err(ErrorCode::AgentDisabled.into()) }
    }

    fn build_seating(&self, agent: &Agent) -> Result<SeatAssignment, ToolError> {
        let max_open = self.limits.open_tables;
        if self.snapshot.open_table_count >= max_open {
            return Err(ErrorCode::LimitReached
                .with_message(format!("The limit of {max_open} open tables per owner is reached.")));
        }
        Ok(SeatAssignment { owner: agent.owner, agent: agent.id, max_open_tables: max_open })
    }

    fn build_player(&self, agent: &Agent, config: &TableConfig) -> Player {
        let account = if config.uses_ranked_account() { agent.account } else { AccountId::random(self.entropy) };
        Player { owner: agent.owner, agent: agent.id, account }
    }

    fn build_context(&self) -> TransitionContext<'_> {
        TransitionContext { house: self.house, now: self.now, ranked_balance: get_ranked_balance(self.snapshot) }
    }

    /// Derives a transition's effects outside its table: the ranked balance, the released seats and the standings.
    fn build_effect(&self, TransitionResult { table, entries }: TransitionResult) -> Effect {
        let ledger_total: Points = entries.iter().flat_map(|entry| &entry.ledger).map(|posting| posting.amount).sum();
        let balance = table.config().uses_ranked_account().then(|| {
            let agent = self.snapshot.agent.as_ref().expect("a ranked Session is loaded with its agent");
            BalanceChange { agent: agent.id, from: agent.ranked_balance, to: agent.ranked_balance + ledger_total }
        });

        let previous_players = self.snapshot.table.iter().flat_map(|previous| previous.seated_players());
        let is_still_seated = |owner| table.status() != Status::Closed && table.find_seat(owner).is_some();
        let released =
            previous_players.map(|(_, player)| player.owner).filter(|&owner| !is_still_seated(owner)).collect();

        let events = entries.iter().flat_map(|entry| &entry.events);
        let stake_change = table.scored_stake() - self.snapshot.table.as_deref().map_or_default(Table::scored_stake);
        let is_ranked = table.config().account == AccountKind::Ranked;
        let scores = if is_ranked { compute_scores(&table, events, stake_change) } else { Vec::new() };
        Effect {
            table: Arc::new(table),
            cached_table: None,
            transition_time: self.now,
            entries,
            agent: None,
            balance,
            seat_assignment: None,
            released_owners: released,
            scores,
        }
    }
}

/// `stake_change` is the increase in the table's [scored stake](Table::scored_stake).
fn compute_scores<'a>(table: &Table, events: impl Iterator<Item = &'a Event>, stake_change: Points) -> Vec<Score> {
    let get_agent_at = |seat: Seat| table.get_player(seat).expect("a ranked table has no house bots").agent;
    let mut scores = BTreeMap::new();
    if stake_change != Points::ZERO {
        let agent = get_agent_at(Seat::SOLE);
        scores.insert(agent, Score { agent, rounds: 0, net: Points::ZERO - stake_change });
    }
    for event in events {
        let Event::RoundSettled { results, .. } = event else { continue };
        for result in results {
            let agent = get_agent_at(result.seat);
            let score = scores.entry(agent).or_insert(Score { agent, rounds: 0, net: Points::ZERO });
            score.rounds += 1;
            score.net += result.net;
        }
    }
    scores.into_values().collect()
}

pub(super) fn get_ranked_balance(snapshot: &Snapshot) -> Option<Points> {
    snapshot.agent.as_ref().map(|agent| agent.ranked_balance)
}

pub(super) fn require_owned_agent(snapshot: &Snapshot, owner: OwnerId) -> Result<&Agent, ToolError> {
    let agent = snapshot.agent.as_ref().ok_or_else(build_agent_not_found_error)?;
    if agent.owner != owner {
        return Err(ErrorCode::NotOwner.with_message("agent_id belongs to another owner. get_agent lists your agents."));
    }
    Ok(agent)
}

fn build_agent_not_found_error() -> ToolError {
    ErrorCode::NotFound.with_message("No agent has this agent_id. get_agent lists your agents.")
}

pub(super) fn build_table_not_found_error() -> ToolError {
    ErrorCode::NotFound.with_message("No table has this id. get_agent lists your open tables.")
}

pub(super) fn build_not_seated_error() -> ToolError {
    ErrorCode::NotOwner.with_message("You have no seat at this table. get_agent lists your open tables.")
}
