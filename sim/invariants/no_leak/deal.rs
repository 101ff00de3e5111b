//! What the observers know about a table, and a house that deals all other cards differently.
//!
//! The knowledge comes from the reference model, and never from what the arena showed.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::games::{
    Action, Card, DealSeed, LegalAction, Observation, PositionSet, RedrawnShoe, RoundKnowledge, SeededShoe, Shoe,
};
use crate::sim::reference::{DealtItem, ModelKnowledge, ModelObserver, ModelTable};
use crate::table::{Entry, FairHouse, House, Move};

/// How one table is dealt in the second run.
pub(super) struct TableRedraw {
    /// The log at the stop event.
    log: Vec<Entry>,
    /// One for each round that has started. No position of a later round is visible.
    rounds: Vec<RoundRedraw>,
}

#[derive(Clone, Copy)]
struct RoundRedraw {
    knowledge: RoundKnowledge,
    shift: usize,
}

impl TableRedraw {
    /// Keeps every card that the public or one of `observer_seats` may know at `table`, which is the last version of
    /// `log`.
    pub fn new(table: &ModelTable, log: &[Entry], seed: &DealSeed, observer_seats: &[usize], min_shift: usize) -> Self {
        let observers =
            iter::once(ModelObserver::Spectator).chain(observer_seats.iter().copied().map(ModelObserver::Seat));
        let build_round = |round| {
            let knowledge = Vec::from_iter(observers.clone().map(|observer| table.build_knowledge(observer, round)));
            RoundRedraw::new(&knowledge, &seed.create_shoe(round), min_shift)
        };
        Self { log: log.to_vec(), rounds: (1..=table.round()).map(build_round).collect() }
    }

    /// Whether any dealt card is redrawn.
    pub fn has_hidden_cards(&self) -> bool {
        self.rounds.iter().any(|round| round.knowledge.has_hidden_cards())
    }
}

impl RoundRedraw {
    /// Uses the lowest shift from `min_shift` whose deal is consistent with what each observer knows, such as the result
    /// of the dealer's peek. The first hidden card also changes its rank, so that a leak of only its value is detected.
    fn new(observers: &[ModelKnowledge], original: &SeededShoe, min_shift: usize) -> Self {
        let ModelKnowledge { deck_size, hidden, .. } = &observers[0];
        let visible = collect_positions(observers.iter().flat_map(|observer| &observer.known));
        let knowledge = RoundKnowledge { dealt: visible | collect_positions(hidden), visible, redraw_constraint: None };
        let is_valid = |&shift: &usize| {
            let mut shoe = RedrawnShoe::new(original.clone(), &knowledge, shift);
            let redrawn = hidden.iter().filter(|dealt| visible >> dealt.position & 1 == 0);
            redrawn.enumerate().all(|(index, dealt)| {
                let item = shoe.draw_item(*deck_size, dealt.position as u16);
                (index > 0 || Card::from_index(item).rank() != Card::from_index(dealt.item).rank())
                    && observers.iter().all(|observer| observer.allows_item(dealt.position, item))
            })
        };
        let shift = (min_shift..min_shift + usize::from(*deck_size)).find(is_valid);
        Self { knowledge, shift: shift.expect("a hidden card can have another rank") }
    }
}

fn collect_positions<'a>(items: impl IntoIterator<Item = &'a DealtItem>) -> PositionSet {
    items.into_iter().fold(0, |positions, dealt| positions | 1 << dealt.position)
}

/// Replaces each unknown card with one at a later unknown position of its shoe, and repeats the house bots'
/// logged moves.
pub(super) struct AlternateHouse {
    /// Keyed by deal seed.
    pub tables: BTreeMap<String, TableRedraw>,
    /// The shift of each round that has not started.
    pub shift: usize,
    /// The number of draws that returned a different card from the original deal's.
    pub changed_count: Arc<AtomicUsize>,
}

impl House for AlternateHouse {
    fn create_shoe(&self, seed: &DealSeed, round: u32) -> Box<dyn Shoe> {
        let Some(table) = self.tables.get(seed.expose_secret()) else { return Box::new(seed.create_shoe(round)) };
        let later_round = RoundRedraw { knowledge: RoundKnowledge::default(), shift: self.shift };
        let RoundRedraw { knowledge, shift } = table.rounds.get(round as usize - 1).unwrap_or(&later_round);
        let shoe = RedrawnShoe::new(seed.create_shoe(round), knowledge, *shift);
        Box::new(CountingShoe { shoe, changed_count: self.changed_count.clone() })
    }

    fn choose_bot_action(
        &self,
        seed: &DealSeed,
        round: u32,
        version: u64,
        observation: &Observation,
        legal: &[LegalAction],
    ) -> Action {
        // A request that later loses a race is also executed, and the logged move may be illegal in that execution.
        match self.tables.get(seed.expose_secret()).and_then(|table| table.log.get(version as usize)) {
            Some(Entry { action: Move::Action(logged_action), .. })
                if legal.iter().any(|offer| offer.covers_action(logged_action)) =>
            {
                logged_action.clone()
            }
            _ => FairHouse.choose_bot_action(seed, round, version, observation, legal),
        }
    }
}

/// Counts the draws from `shoe` that differ from the original deal's.
struct CountingShoe {
    shoe: RedrawnShoe,
    changed_count: Arc<AtomicUsize>,
}

impl Shoe for CountingShoe {
    fn draw_item(&mut self, size: u16, position: u16) -> u16 {
        self.changed_count.fetch_add(usize::from(self.shoe.map_position(size, position) != position), Relaxed);
        self.shoe.draw_item(size, position)
    }

    fn draw_index(&mut self, count: u16) -> u16 {
        self.shoe.draw_index(count)
    }
}
