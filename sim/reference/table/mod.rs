//! A table at one version, and the log entry that each move produces.

mod moves;
mod rounds;
mod view;

use std::sync::Arc;

use super::deck::{ModelDeck, ModelSeed};
use super::effects::ModelEffects;
use super::game::ModelGame;
use super::knowledge::RoundDeal;
use super::{
    ModelAccountKind, ModelAction, ModelActor, ModelEntry, ModelEntryContent, ModelError, ModelEvent, ModelHolder,
    ModelRejection, ModelStatus, ModelTerms,
};

const INITIAL_BALANCE: i64 = 1000;

/// A table at one version.
///
/// A ranked Session plays with an account that other tables change too, so methods take its current balance as
/// `ranked_balance`. `None` covers every stake. All other tables ignore the parameter.
#[derive(Clone, Debug)]
pub struct ModelTable {
    terms: Arc<ModelTerms>,
    seed: Arc<ModelSeed>,
    status: ModelStatus,
    version: u64,
    hash: [u8; 32],
    seats: Vec<ModelSeatState>,
    game: ModelGame,
    /// The deals of the rounds before the current one.
    past_deals: Vec<Arc<RoundDeal>>,
    /// The current round's deck.
    deck: ModelDeck,
    /// The events of the last move by an agent or the clock, and of the house bots' moves since.
    frames: Vec<ModelEvent>,
}

#[derive(Clone, Copy, Debug)]
struct ModelSeatState {
    holder: ModelHolder,
    /// The sum of the seat's postings.
    net: i64,
    /// Whether the seat's last turn ended in a timeout.
    has_timed_out: bool,
}

impl ModelTable {
    /// Returns the table at version 1, and its first entry. `seed` is the deal seed's text.
    pub fn open(terms: ModelTerms, seed: &str) -> Result<(Self, ModelEntry), ModelError> {
        let game = ModelGame::new(&terms.game, &terms.rules_version)?;
        validate_terms(&terms, game.is_room())?;
        let seed = Arc::new(ModelSeed::new(seed));
        let mut table = Self {
            status: ModelStatus::Waiting,
            version: 0,
            hash: [0; 32],
            seats: vec![ModelSeatState { holder: ModelHolder::Free, net: 0, has_timed_out: false }; terms.seats],
            past_deals: Vec::new(),
            deck: ModelDeck::new(&seed, 1, game.deck_size()),
            frames: Vec::new(),
            terms: Arc::new(terms.clone()),
            seed,
            game,
        };
        let mut effects = ModelEffects::default();
        table.occupy_seat(0, ModelHolder::Agent, &mut effects);
        for seat in terms.seats - terms.house_bots..terms.seats {
            table.occupy_seat(seat, ModelHolder::HouseBot, &mut effects);
        }
        if !table.game.is_room() {
            table.begin_round(&mut effects);
        }
        let action = ModelAction::Open { terms, seed_commitment: table.seed.commitment.clone() };
        let entry = table.append_entry(ModelActor::Agent { seat: 0 }, action, effects);
        Ok((table, entry))
    }

    /// Returns the table at the next version, and its entry. A house bot's move is a separate call.
    pub fn apply_move(
        &self,
        actor: ModelActor,
        action: &ModelAction,
        ranked_balance: Option<i64>,
    ) -> Result<(Self, ModelEntry), ModelRejection> {
        let (mut table, mut effects) = (self.clone(), ModelEffects::default());
        table.execute_move(actor, action, ranked_balance, &mut effects)?;
        let entry = table.append_entry(actor, action.clone(), effects);
        Ok((table, entry))
    }

    /// Returns the rejection that [`apply_move`](Self::apply_move) would, without building an entry.
    pub fn check_move(
        &self,
        actor: ModelActor,
        action: &ModelAction,
        ranked_balance: Option<i64>,
    ) -> Result<(), ModelRejection> {
        self.clone().execute_move(actor, action, ranked_balance, &mut ModelEffects::default())
    }

    /// Returns the random word of a house bot that acts at this version.
    pub fn draw_bot_word(&self) -> u32 {
        self.seed.draw_bot_word(self.round(), self.version)
    }

    pub fn terms(&self) -> &ModelTerms {
        &self.terms
    }

    pub fn status(&self) -> ModelStatus {
        self.status
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// The current round, from 1, or the last round of a closed table.
    pub fn round(&self) -> u32 {
        self.past_deals.len() as u32 + 1
    }

    /// The seat to act.
    pub fn turn(&self) -> Option<usize> {
        self.game.turn().filter(|_| self.status == ModelStatus::Active)
    }

    pub fn get_holder(&self, seat: usize) -> Option<ModelHolder> {
        self.seats.get(seat).map(|seat| seat.holder)
    }

    /// Returns the seat that the next agent to join takes.
    pub fn find_free_seat(&self) -> Option<usize> {
        self.seats.iter().position(|seat| seat.holder == ModelHolder::Free)
    }

    /// Returns the balance that `seat` plays with, or `None` if it is free or `ranked_balance` is needed and absent.
    pub fn get_balance(&self, seat: usize, ranked_balance: Option<i64>) -> Option<i64> {
        let seat = self.seats.get(seat).filter(|seat| seat.holder != ModelHolder::Free)?;
        let is_ranked_session = self.terms.account == ModelAccountKind::Ranked && !self.game.is_room();
        if is_ranked_session { ranked_balance } else { Some(INITIAL_BALANCE + seat.net) }
    }

    fn append_entry(&mut self, actor: ModelActor, action: ModelAction, effects: ModelEffects) -> ModelEntry {
        let ModelEffects { events, ledger, .. } = effects;
        for posting in &ledger {
            self.seats[posting.seat].net += posting.amount;
        }
        if !matches!(actor, ModelActor::HouseBot { .. }) {
            self.frames.clear();
        }
        self.frames.extend_from_slice(&events);
        self.version += 1;
        let content = ModelEntryContent { version: self.version, actor, action, events, ledger };
        let entry = ModelEntry::new(content, self.hash);
        self.hash = entry.hash;
        entry
    }
}

fn validate_terms(terms: &ModelTerms, is_room: bool) -> Result<(), ModelError> {
    let is_ranked = terms.account == ModelAccountKind::Ranked;
    let is_turn_seconds_valid = match terms.turn_seconds {
        None => !is_room,
        Some(seconds) => is_room && if is_ranked { seconds == 120 } else { (5..=600).contains(&seconds) },
    };
    let checks = [
        ("rounds", (1..=1000).contains(&terms.rounds)),
        ("seats", if is_room { (2..=9).contains(&terms.seats) } else { terms.seats == 1 }),
        ("house_bots", terms.house_bots < if is_ranked { 1 } else { terms.seats }),
        ("turn_seconds", is_turn_seconds_valid),
    ];
    checks.into_iter().try_for_each(|(field, is_valid)| is_valid.ok_or(ModelError::InvalidTerms { field }))
}
