//! A default strategy for every game, which uses only the seat's view.

use crate::games::{Action, Points};
use crate::table::TableView;

/// Chooses a legal action whose amount is as close to `stake` as `table` allows. It chooses `close` or
/// `leave` only if no other action is legal, and returns `None` if no action is legal.
///
/// Each game defines its own strategy. The result is deterministic in `table` and `stake`.
pub fn choose_action(table: &TableView, stake: Points) -> Option<Action> {
    let first_action = &table.legal_actions.first()?.action;
    if *first_action == table.game.flow().exit_action() {
        return Some(first_action.clone());
    }
    let stake = table.account.map_or(stake, |account| stake.min(account.balance));
    // Knuth's multiplicative hash derives a well-distributed random word from the table's version.
    let random_word = (table.version as u32).wrapping_mul(0x9e37_79b1);
    Some(table.observation.choose_action(&table.legal_actions, stake, random_word))
}
