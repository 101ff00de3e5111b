//! A table fixture that commits proposals and tracks balances and events.

use redeal::games::{
    Action, ActionError, Blinds, Card, Event, Game, LegalAction, Points, Proposal, PublicView, ScriptedShoe, Seat,
    SeatResult, Shoe, State, deal_holdem,
};

pub struct TableFixture<S = ScriptedShoe> {
    pub state: State,
    pub shoe: S,
    pub balances: Vec<Points>,
    pub events: Vec<Event>,
    pub outcome: Option<Vec<SeatResult>>,
}

impl TableFixture {
    /// Deals a round of Hold'em with the default blinds. `cards` lists each seat's hole cards, then the board.
    pub fn open_holdem(button: u8, stacks: &[i64], cards: &str) -> Self {
        let mut table = Self::new(Game::Holdem, stacks, ScriptedShoe::from_cards(cards));
        let proposal = deal_holdem(Blinds::default(), Seat(button), &table.balances, &mut table.shoe);
        table.commit_proposal(proposal);
        table
    }
}

impl<S: Shoe> TableFixture<S> {
    fn new(game: Game, balances: &[i64], shoe: S) -> Self {
        Self {
            state: State::with_rules_version(game, "1"),
            shoe,
            balances: balances.iter().copied().map(Points::new).collect(),
            events: Vec::new(),
            outcome: None,
        }
    }

    /// Opens a table of `game` under rules version 1, and begins its first round.
    pub fn open(game: Game, balances: &[i64], shoe: S) -> Self {
        let mut table = Self::new(game, balances, shoe);
        table.begin_round();
        table
    }

    pub fn begin_round(&mut self) {
        let proposal = self.state.begin_round(&self.balances, &mut self.shoe);
        self.events.clear();
        self.commit_proposal(proposal);
    }

    pub fn commit_proposal(&mut self, proposal: Proposal) {
        for posting in proposal.ledger {
            self.balances[posting.seat.index()] += posting.amount;
        }
        self.events.extend(proposal.events);
        self.outcome = proposal.outcome;
        self.state = proposal.state;
    }

    /// Applies `action` for the seat to act, and commits it if it is legal.
    pub fn try_action(&mut self, action: &Action) -> Result<(), ActionError> {
        let seat = self.turn();
        let balance = self.balances[seat.index()];
        let proposal = self.state.apply_action(seat, action, balance, &mut self.shoe)?;
        self.commit_proposal(proposal);
        Ok(())
    }

    #[track_caller]
    pub fn apply_actions(&mut self, actions: impl IntoIterator<Item = Action>) {
        for action in actions {
            assert_eq!(self.try_action(&action), Ok(()), "{action:?}");
        }
    }

    /// Asserts that `action` is illegal, and returns the error message.
    #[track_caller]
    pub fn expect_illegal_action(&mut self, action: &Action) -> String {
        match self.try_action(action) {
            Err(ActionError::Illegal(message)) => message.into_owned(),
            other => panic!("expected {action:?} to be illegal, got {other:?}"),
        }
    }

    #[track_caller]
    pub fn turn(&self) -> Seat {
        self.state.turn().expect("a seat is to act")
    }

    pub fn legal_actions(&self) -> Vec<LegalAction> {
        self.state.list_legal_actions(self.turn(), self.balances[self.turn().index()])
    }

    /// Formats the legal actions as a string such as `"fold call raise:20-1000"`.
    pub fn format_legal_actions(&self) -> String {
        let format_action = |legal_action: &LegalAction| match legal_action.range {
            Some(range) => format!("{}:{}-{}", legal_action.action.name(), range.min, range.max),
            None => legal_action.action.name().to_owned(),
        };
        self.legal_actions().iter().map(format_action).collect::<Vec<_>>().join(" ")
    }

    pub fn view(&self) -> PublicView {
        self.state.build_observation(None).public
    }

    /// Each seat's net result.
    #[track_caller]
    pub fn net_results(&self) -> Vec<i64> {
        let results = self.outcome.as_ref().expect("the round is settled");
        results.iter().map(|result| result.net.get()).collect()
    }
}

pub fn parse_cards(text: &str) -> Vec<Card> {
    text.split_whitespace().map(|token| token.parse().unwrap()).collect()
}

pub fn build_bet(amount: i64) -> Action {
    Action::Bet { amount: Points::new(amount) }
}

pub fn build_raise(to: i64) -> Action {
    Action::Raise { to: Points::new(to) }
}

pub fn build_balance_error(needed: i64, balance: i64) -> Result<(), ActionError> {
    Err(ActionError::InsufficientBalance { needed: Points::new(needed), balance: Points::new(balance) })
}
