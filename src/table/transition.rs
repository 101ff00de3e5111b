//! One state transition: applies a game's proposal, then settles the round and starts the next or closes the table.

use std::sync::Arc;

use super::state_machine::SeatState;
use super::{Actor, Entry, Holder, House, INITIAL_BALANCE, Move, Status, TableConfig, TableState};
use crate::digest::Digest;
use crate::error::{ErrorCode, ToolError};
use crate::games::{Action, ActionError, CloseReason, DealSeed, Event, Flow, Points, Proposal, Seat, Shoe, State};

impl TableState {
    /// Creates version 1, with the creator in seat 0 and any house bots in the last seats.
    pub(super) fn open(config: TableConfig, seed: DealSeed, house: &dyn House) -> (Self, Entry) {
        let seed_commitment = seed.commitment();
        let stack = (!config.uses_ranked_account()).then_some(INITIAL_BALANCE);
        let mut state = Self {
            commitment: seed_commitment.as_str().into(),
            seed,
            status: Status::Waiting,
            version: 0,
            round: 1,
            seats: vec![SeatState { holder: Holder::Free, stack, has_timed_out: false }; config.seats.into()],
            game: State::with_rules_version(config.game, &config.rules_version),
            head_hash: Digest::default(),
            config: Arc::new(config.clone()),
        };
        let bot_seats = config.seats - config.house_bots..config.seats;
        let mut transition = TransitionBuilder::new(&mut state, house, None, Actor::Agent { seat: Seat(0) });
        transition.assign_seat(Seat(0), Holder::Agent);
        bot_seats.for_each(|seat| transition.assign_seat(Seat(seat), Holder::HouseBot));
        if config.game.flow() == Flow::Session {
            transition.start_table();
        }
        let entry = transition.into_entry(Move::Open { terms: config, seed_commitment });
        (state, entry)
    }

    /// Applies `action` by `actor` and returns its log entry. On an error, the state is unchanged.
    pub(super) fn apply_move(
        &mut self,
        actor: Actor,
        action: Move,
        ranked_balance: Option<Points>,
        house: &dyn House,
    ) -> Result<Entry, ToolError> {
        if self.status == Status::Closed {
            return Err(ErrorCode::TableClosed.into());
        }
        let has_holder = |seat: Seat, holder| self.get_holder(seat) == Some(holder);
        let is_allowed = match (actor, &action) {
            (Actor::Agent { seat }, Move::Join) => Some(seat) == self.free_seat(),
            (Actor::Agent { seat }, Move::Start | Move::Action(_)) => has_holder(seat, Holder::Agent),
            (Actor::HouseBot { seat }, Move::Action(_)) => has_holder(seat, Holder::HouseBot),
            (Actor::Clock, Move::Timeout) => true,
            _ => false,
        };
        if !is_allowed {
            return Err(ErrorCode::IllegalAction.with_message("`action` is not allowed for this `actor`."));
        }
        let mut transition = TransitionBuilder::new(self, house, ranked_balance, actor);
        match (actor, &action) {
            (Actor::Agent { seat } | Actor::HouseBot { seat }, Move::Action(action)) => {
                transition.apply_action(seat, action)?
            }
            (Actor::Agent { seat }, Move::Join) => transition.assign_seat(seat, Holder::Agent),
            (Actor::Clock, _) => transition.apply_timeout(),
            _ => transition.start_room()?,
        }
        Ok(transition.into_entry(action))
    }
}

/// Applies one transition to `state`, and accumulates its log entry.
struct TransitionBuilder<'a> {
    state: &'a mut TableState,
    house: &'a dyn House,
    ranked_balance: Option<Points>,
    entry: Entry,
}

impl<'a> TransitionBuilder<'a> {
    fn new(state: &'a mut TableState, house: &'a dyn House, ranked_balance: Option<Points>, actor: Actor) -> Self {
        let (version, hash) = (state.version + 1, Digest::default());
        let entry = Entry { version, actor, action: Move::Timeout, events: Vec::new(), ledger: Vec::new(), hash };
        Self { state, house, ranked_balance, entry }
    }

    fn into_entry(mut self, action: Move) -> Entry {
        self.entry.action = action;
        self.entry.compute_hash(self.state.head_hash);
        (self.state.version, self.state.head_hash) = (self.entry.version, self.entry.hash);
        self.entry
    }

    fn assign_seat(&mut self, seat: Seat, holder: Holder) {
        self.state.seats[seat.index()].holder = holder;
        self.entry.events.push(Event::Seated { seat });
    }

    fn start_room(&mut self) -> Result<(), ToolError> {
        if self.state.status != Status::Waiting {
            return Err(ErrorCode::RoomUnavailable.with_message("The Room has already started."));
        }
        if self.state.seats.iter().filter(|seat_state| seat_state.is_in_play()).count() < 2 {
            return Err(ErrorCode::IllegalAction.with_message("A Room needs at least 2 occupied seats to start."));
        }
        self.start_table();
        Ok(())
    }

    fn start_table(&mut self) {
        self.state.status = Status::Active;
        let proposal = self.begin_round();
        self.advance_rounds(proposal);
    }

    fn apply_action(&mut self, seat: Seat, action: &Action) -> Result<(), ToolError> {
        if self.state.get_exit_action(seat).as_ref() == Some(action) {
            match action {
                Action::Close => self.close_table(CloseReason::Requested),
                _ => self.vacate_seat(seat),
            }
            return Ok(());
        }
        if self.state.turn() != Some(seat) {
            return Err(ErrorCode::NotYourTurn.into());
        }
        if *action == Action::Close {
            return Err(ErrorCode::IllegalAction.with_message("A Session closes only between rounds."));
        }
        let proposal = self.propose_action(seat, action)?;
        self.state.seats[seat.index()].has_timed_out = false;
        self.advance_rounds(proposal);
        Ok(())
    }

    fn apply_timeout(&mut self) {
        let Some(seat) = self.state.turn() else {
            return self.close_table(CloseReason::NeverStarted);
        };
        self.entry.events.push(Event::TimedOut { seat });
        if self.state.config.game.flow() == Flow::Session {
            // After a split, each remaining hand needs its own `Stand`.
            while let Some(proposal) = self.propose_passive_action(seat) {
                if self.apply_proposal(proposal) {
                    break;
                }
            }
            self.close_table(CloseReason::Idle);
        } else if std::mem::replace(&mut self.state.seats[seat.index()].has_timed_out, true) {
            self.vacate_seat(seat);
        } else {
            let proposal = self.propose_passive_action(seat).expect("a seat with an open stake has a passive action");
            self.advance_rounds(proposal);
        }
    }

    fn vacate_seat(&mut self, seat: Seat) {
        self.entry.events.push(Event::Left { seat });
        if self.state.status == Status::Waiting {
            self.state.seats[seat.index()].holder = Holder::Free;
            if self.state.seats.iter().all(|seat_state| seat_state.holder != Holder::Agent) {
                self.close_table(CloseReason::NoAgentLeft);
            }
        } else {
            self.state.seats[seat.index()].holder = Holder::Left;
            let proposal = self.state.game.forfeit_round(&mut *self.create_shoe()).expect("a seat leaves on its turn");
            self.advance_rounds(proposal);
        }
    }

    fn create_shoe(&self) -> Box<dyn Shoe> {
        self.house.create_shoe(&self.state.seed, self.state.round)
    }

    fn propose_action(&self, seat: Seat, action: &Action) -> Result<Proposal, ActionError> {
        let balance = self.state.get_balance(seat, self.ranked_balance);
        self.state.game.apply_action(seat, action, balance, &mut *self.create_shoe())
    }

    fn propose_passive_action(&self, seat: Seat) -> Option<Proposal> {
        let action = self.state.game.passive_action()?;
        Some(self.propose_action(seat, &action).expect("the passive action is always legal"))
    }

    fn begin_round(&mut self) -> Proposal {
        self.entry.events.push(Event::RoundStarted { round: self.state.round });
        let stack = |seat_state: &SeatState| seat_state.stack.filter(|_| seat_state.is_in_play()).unwrap_or_default();
        let stacks: Vec<Points> = self.state.seats.iter().map(stack).collect();
        self.state.game.begin_round(&stacks, &mut *self.create_shoe())
    }

    /// Applies `proposal`, then starts rounds until a seat must act or the table closes. One transition can
    /// settle several rounds, since the blinds alone can put every seat all-in.
    fn advance_rounds(&mut self, mut proposal: Proposal) {
        while self.apply_proposal(proposal) {
            if let Some(reason) = self.get_close_reason() {
                return self.close_table(reason);
            }
            self.state.round += 1;
            proposal = self.begin_round();
        }
    }

    /// Applies `proposal` to the state and the entry. Returns whether it settled the round.
    fn apply_proposal(&mut self, proposal: Proposal) -> bool {
        for posting in &proposal.ledger {
            if let Some(stack) = &mut self.state.seats[posting.seat.index()].stack {
                *stack += posting.amount;
            }
        }
        self.state.game = proposal.state;
        self.entry.ledger.extend(proposal.ledger);
        self.entry.events.extend(proposal.events);
        let Some(results) = proposal.outcome else { return false };
        self.entry.events.push(Event::RoundSettled { round: self.state.round, results });
        true
    }

    fn get_close_reason(&self) -> Option<CloseReason> {
        let seats_in_play = || self.state.seats.iter().filter(|seat_state| seat_state.is_in_play());
        if self.state.round == self.state.config.rounds {
            Some(CloseReason::RoundsPlayed)
        } else if self.state.config.game.flow() == Flow::Session {
            None
        } else if seats_in_play().all(|seat_state| seat_state.holder != Holder::Agent) {
            Some(CloseReason::NoAgentLeft)
        } else {
            (seats_in_play().count() < 2).then_some(CloseReason::OneSeatLeft)
        }
    }

    fn close_table(&mut self, reason: CloseReason) {
        self.state.status = Status::Closed;
        self.entry.events.push(Event::Closed { reason });
    }
}

impl From<ActionError> for ToolError {
    fn from(error: ActionError) -> Self {
        let code = match error {
            ActionError::NotYourTurn => ErrorCode::NotYourTurn,
            ActionError::Illegal(_) => ErrorCode::IllegalAction,
            ActionError::InsufficientBalance { .. } => ErrorCode::InsufficientBalance,
        };
        code.with_message(error.to_string())
    }
}
