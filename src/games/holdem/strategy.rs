//! The default strategy. It grades its hand, compares the call amount with the pot, and bluffs at random.

use arrayvec::ArrayVec;

use super::strength::build_suit_masks;
use super::{Category, HoldemView, Strength};
use crate::games::strategy::{Strategy, StrategyInput};
use crate::games::{Action, Card, Points};

#[derive(Clone, Copy, PartialEq, Eq)]
enum HandGrade {
    Weak,
    /// Calls small bets: a draw, a low pair or two medium cards.
    Playable,
    /// Bets, and calls most bets.
    Good,
    /// Calls any bet, including an all-in.
    Strong,
}

impl Strategy for HoldemView {
    /// Returns `Fold` if no action is legal, as is the case out of turn.
    fn choose_action(&self, &StrategyInput { private, legal_actions, random_word, .. }: &StrategyInput<'_>) -> Action {
        let passive_action = match legal_actions.iter().any(|legal_action| legal_action.action == Action::Check) {
            true => Action::Check,
            false => Action::Fold,
        };
        let Some(&[first, second]) = private.map(|private| &private.hole_cards[..]) else {
            return passive_action;
        };
        let grade = match self.board[..] {
            [] => grade_before_flop([first, second]),
            _ => grade_on_board([first, second], &self.board),
        };
        let call_amount = self.to_call.unwrap_or_default();

        if random_word % 100 < get_raise_percentage(grade, self, call_amount)
            && let Some(range) = legal_actions.iter().find_map(|legal_action| legal_action.range)
        {
            // Raise by two thirds of the pot, counting this seat's call as part of the pot.
            let to = self.price + (self.pot + call_amount) * 2 / 3;
            return Action::Raise { to: to.clamp(range.min, range.max) };
        }
        if call_amount > Points::ZERO && call_amount <= get_max_call_amount(grade, self) {
            return Action::Call;
        }
        passive_action
    }
}

fn get_raise_percentage(grade: HandGrade, view: &HoldemView, call_amount: Points) -> u32 {
    let is_unopened = call_amount == Points::ZERO || (view.board.is_empty() && view.price <= view.blinds.big);
    match (grade, is_unopened) {
        (HandGrade::Strong, _) => 80,
        (HandGrade::Good, true) => 70,
        (HandGrade::Playable, true) => 20,
        (HandGrade::Weak, true) => 6,
        (_, false) => 0,
    }
}

/// Returns the largest amount that `grade` calls. `view.pot` includes the bet to be called, so a pot-sized
/// bet is half of it.
fn get_max_call_amount(grade: HandGrade, view: &HoldemView) -> Points {
    let (pot, big_blind) = (view.pot, view.blinds.big);
    match grade {
        HandGrade::Strong => pot + big_blind,
        HandGrade::Good => (pot * 3 / 5).max(big_blind * 6),
        HandGrade::Playable => (pot / 3).max(big_blind * 2),
        HandGrade::Weak => pot / 10,
    }
}

fn grade_before_flop([first, second]: [Card; 2]) -> HandGrade {
    let (high, low) = (first.rank().max(second.rank()), first.rank().min(second.rank()));
    let (is_pair, is_suited) = (high == low, first.suit() == second.suit());
    match (high, low) {
        (10.., _) if is_pair => HandGrade::Strong,
        (Card::ACE, 12..) => HandGrade::Strong,
        (7.., _) if is_pair => HandGrade::Good,
        (Card::ACE, 10..) | (13, 11..) => HandGrade::Good,
        (Card::ACE, _) | (_, 9..) => HandGrade::Playable,
        _ if is_pair || (is_suited && high - low <= 2) => HandGrade::Playable,
        _ => HandGrade::Weak,
    }
}

fn grade_on_board(hole: [Card; 2], board: &[Card]) -> HandGrade {
    let cards: ArrayVec<_, 7> = board.iter().copied().take(5).chain(hole).collect();
    let (own_strength, board_strength) = (Strength::from_cards(&cards), Strength::from_cards(board));
    // Every seat has the board's category, so equalling it is no advantage.
    if own_strength.category() == board_strength.category() {
        return match own_strength.category() >= Category::Straight || is_draw(&cards) {
            true => HandGrade::Playable,
            false => HandGrade::Weak,
        };
    }
    match (own_strength.category(), board_strength.category()) {
        (Category::Pair, _) | (Category::TwoPair, Category::Pair) => {
            let is_top_pair = board.iter().all(|card| card.rank() <= own_strength.top_rank());
            let has_top_rank = hole.iter().any(|card| card.rank() == own_strength.top_rank());
            if is_top_pair && has_top_rank { HandGrade::Good } else { HandGrade::Playable }
        }
        _ => HandGrade::Strong,
    }
}

/// Whether `cards` has four of one suit or four consecutive ranks, before the river is dealt.
fn is_draw(cards: &[Card]) -> bool {
    let suits = build_suit_masks(cards);
    let ranks = suits.iter().fold(0, |all, suit| all | suit);
    let has_four_consecutive = ranks & ranks >> 1 & ranks >> 2 & ranks >> 3 != 0;
    cards.len() < 7 && (has_four_consecutive || suits.iter().any(|suit| suit.count_ones() == 4))
}
