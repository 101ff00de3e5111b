//! The trait that each game implements.
//!
//! [`State`](super::State) checks the turn and calls these methods on a clone, so a game mutates itself in
//! place, and an error requires no rollback.

use super::proposal::ProposalBuilder;
use super::{Action, ActionError, LegalAction, Points, PrivateView, PublicView, Seat, Shoe};

pub(super) trait Rules {
    /// Starts the next round. `stacks` has each seat's points.
    fn begin_round(&mut self, stacks: &[Points], shoe: &mut dyn Shoe, builder: &mut ProposalBuilder);

    /// The seat to act, or `None` before the first round and once a round is settled.
    fn turn(&self) -> Option<Seat>;

    /// Returns the legal actions of the seat to act whose stakes `balance` covers.
    fn list_legal_actions(&self, balance: Points) -> Vec<LegalAction>;

    /// Applies `action` for the seat to act, whose balance is `balance`.
    fn apply_action(
        &mut self,
        action: &Action,
        balance: Points,
        shoe: &mut dyn Shoe,
        builder: &mut ProposalBuilder,
    ) -> Result<(), ActionError>;

    fn public_view(&self) -> PublicView;

    /// Selects the rules version. It is called once before the first round, with a name from `GameSpec::versions`.
    fn select_version(&mut self, _rules_version: &str) {}

    // The default implementations below are correct for a Session game with one action per round.

    /// Whether the current round has unsettled stakes.
    fn has_open_stake(&self) -> bool {
        false
    }

    /// The stake of a Session's only seat in the current round.
    fn open_stake(&self) -> Points {
        Points::ZERO
    }

    /// Removes the seat to act from the round. Returns `None` if the round cannot continue without it.
    fn forfeit_round(&mut self, _shoe: &mut dyn Shoe, _builder: &mut ProposalBuilder) -> Option<()> {
        None
    }

    /// Returns the information that is visible only to `viewer`.
    fn get_private_view(&self, _viewer: Seat) -> Option<PrivateView> {
        None
    }
}
