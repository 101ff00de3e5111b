//! The interface through which a table uses any game. No method mutates the state: a change is returned as a
//! [`Proposal`].

use super::proposal::ProposalBuilder;
use super::{Action, ActionError, LegalAction, Observation, Points, Proposal, Seat, Shoe, State};

impl State {
    /// Starts the next round. `stacks` has each seat's points. The proposal settles the round immediately if
    /// no seat can act after the forced stakes.
    ///
    /// # Panics
    ///
    /// If the previous round has an open stake, or if a Room has fewer than two seats with points.
    pub fn begin_round(&self, stacks: &[Points], shoe: &mut dyn Shoe) -> Proposal {
        assert!(!self.has_open_stake(), "`begin_round` requires the previous round to be settled");
        let (mut next, mut builder) = (self.clone(), ProposalBuilder::default());
        next.rules_mut().begin_round(stacks, shoe, &mut builder);
        builder.into_proposal(next)
    }

    /// The seat to act, or `None` before the first round and once a round is settled.
    pub fn turn(&self) -> Option<Seat> {
        self.rules().turn()
    }

    /// Whether the current round has unsettled stakes. A table may close only while this is false.
    pub fn has_open_stake(&self) -> bool {
        self.rules().has_open_stake()
    }

    /// The stake of a Session's seat in the current round. It is zero in a Room.
    pub fn open_stake(&self) -> Points {
        self.rules().open_stake()
    }

    /// Returns the legal actions of `seat` whose stakes `balance` covers. The list is empty out of turn.
    pub fn list_legal_actions(&self, seat: Seat, balance: Points) -> Vec<LegalAction> {
        if self.turn() != Some(seat) {
            return Vec::new();
        }
        self.rules().list_legal_actions(balance)
    }

    /// Validates `action` for `seat` and returns the resulting proposal. `action` is untrusted and may hold
    /// any values.
    pub fn apply_action(
        &self,
        seat: Seat,
        action: &Action,
        balance: Points,
        shoe: &mut dyn Shoe,
    ) -> Result<Proposal, ActionError> {
        if self.turn() != Some(seat) {
            return Err(ActionError::NotYourTurn);
        }
        let (mut next, mut builder) = (self.clone(), ProposalBuilder::default());
        let rules = next.rules_mut();
        rules.apply_action(action, balance, shoe, &mut builder)?;
        Ok(builder.into_proposal(next))
    }

    /// The action that is applied when a seat times out. It never costs points, and is `None` between rounds.
    pub fn passive_action(&self) -> Option<Action> {
        if !self.has_open_stake() {
            return None;
        }
        let free_actions = self.rules().list_legal_actions(Points::ZERO);
        let is_legal = |action: &&Action| free_actions.iter().any(|legal_action| legal_action.covers_action(action));
        self.game().timeout_actions().iter().find(is_legal).cloned()
    }

    /// Folds the seat to act when it leaves, even if it could check. Returns `None` in Session games.
    pub fn forfeit_round(&self, shoe: &mut dyn Shoe) -> Option<Proposal> {
        let (mut next, mut builder) = (self.clone(), ProposalBuilder::default());
        next.rules_mut().forfeit_round(shoe, &mut builder)?;
        Some(builder.into_proposal(next))
    }

    /// Returns the observation of the `viewer` seat, or of a spectator if `viewer` is `None`.
    pub fn build_observation(&self, viewer: Option<Seat>) -> Observation {
        Observation {
            public: self.rules().public_view(),
            private: viewer.and_then(|seat| self.rules().get_private_view(seat)),
        }
    }
}
