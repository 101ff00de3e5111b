//! Plays rounds with random legal actions.
//!
//! A round does the same work as a table: it creates a new shoe for every action, lists the legal actions and
//! builds complete proposals. Hold'em has six seats, whose stacks are reset in each round.

use std::hint::black_box;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use redeal::games::{DealSeed, Game, LegalAction, Points, State};

const MAX_SEATS: usize = 6;

/// Returns a closure that plays the next round of `game` on each call.
pub fn create_round_runner(game: Game) -> impl FnMut() {
    let (seed, mut prng) = (DealSeed::from_entropy([7; 32]), ChaCha8Rng::seed_from_u64(7));
    let (mut state, mut round) = (State::new(game), 0u32);
    move || {
        round = round.wrapping_add(1);
        state = play_round(&state, &seed, round, &mut prng);
    }
}

fn play_round(state: &State, seed: &DealSeed, round: u32, prng: &mut ChaCha8Rng) -> State {
    let seats = MAX_SEATS.min((*state.game().seats().end()).into());
    let balances = &mut [Points::new(1000); MAX_SEATS][..seats];
    let mut proposal = state.begin_round(balances, &mut seed.create_shoe(round));
    while let Some(seat) = proposal.state.turn() {
        for posting in &proposal.ledger {
            balances[posting.seat.index()] += posting.amount;
        }
        let balance = balances[seat.index()];
        let legal = proposal.state.list_legal_actions(seat, balance);
        let LegalAction { action, range } = &legal[prng.next_u32() as usize % legal.len()];
        let action_with_amount = range.map(|range| action.with_points(range.get_wrapping_value(prng.next_u32())));
        let next = proposal.state.apply_action(
            seat,
            action_with_amount.as_ref().unwrap_or(action),
            balance,
            &mut seed.create_shoe(round),
        );
        proposal = black_box(next.expect("a listed action is accepted"));
    }
    proposal.state
}
