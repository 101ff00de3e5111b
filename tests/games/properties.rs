//! The properties that every game must satisfy, checked on an arbitrary playthrough.
//!
//! Listed actions are accepted and others rejected; points are conserved; rounds terminate; the state
//! round-trips through JSON; redrawing hidden cards changes no output to a viewer; and the game's specification
//! covers the actions, events and cards that it uses.
//!
//! A fuzz target includes this file too, so it uses only `redeal`, `arbitrary` and `serde_json`.

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use redeal::games::display::{LoggedMove, format_events};
use redeal::games::{
    Action, ActionError, DealSeed, Event, Flow, Game, LegalAction, Points, PositionSet, Proposal, PublicView, Range,
    RedrawnShoe, RoundKnowledge, RoundLog, Seat, SeatResult, SeededShoe, Shoe, State,
};

/// The bound on passive actions in a round: at most 8 folds to a bet, then 36 checks by nine seats over four
/// streets.
const MAX_PASSIVE_TURNS: usize = 44;

#[derive(Clone, Debug, Arbitrary)]
pub struct Playthrough {
    pub game: Game,
    /// The index into the game's range of seat counts, modulo its length.
    pub seats: u8,
    pub seed: u32,
    pub stacks: [InitialStack; 9],
    pub steps: Vec<PlaythroughStep>,
}

/// An initial balance. `right_shift` biases it toward small values, which produce the edge cases.
#[derive(Clone, Copy, Debug, Arbitrary)]
pub struct InitialStack {
    points: u16,
    right_shift: u8,
}

#[derive(Clone, Debug, Arbitrary)]
pub struct PlaythroughStep {
    selector: ActionSelector,
    /// The seat for which hidden cards are redrawn after this step. An index past the last seat selects a
    /// spectator.
    viewer: u8,
    redraw_shift: u8,
    /// An action that is validated but not committed.
    probe: Action,
}

#[derive(Clone, Copy, Debug, Arbitrary)]
enum ActionSelector {
    MinAmount { action_index: u8 },
    MaxAmount { action_index: u8 },
    AmountInRange { action_index: u8, value: u32 },
    Strategy { random_word: u32 },
    Passive,
    Forfeit,
}

/// Plays `input`, and panics if a property is violated.
pub fn check_playthrough(input: &Playthrough) {
    let seat_counts = input.game.seats();
    let seats = seat_counts.clone().cycle().nth(usize::from(input.seats) % seat_counts.len()).unwrap();
    let stacks = input.stacks.iter().take(seats.into());
    let mut balances: Vec<_> =
        stacks.map(|stack| Points::new(i64::from(stack.points % 2048) >> (stack.right_shift % 9))).collect();

    let seed = DealSeed::from_text(&input.seed.to_string());
    let mut state = State::new(input.game);
    let mut steps = input.steps.iter();
    check_state(&state, &balances, None);
    // A round may consume no step, so the number of rounds needs its own bound.
    for round_number in 0..=input.steps.len() as u32 {
        let funded_balances = balances.iter().filter(|&&points| points > Points::ZERO);
        if funded_balances.count() < usize::from(*seat_counts.start()) {
            return;
        }
        let mut round = RoundChecker::new(state, balances, seed.create_shoe(round_number));
        while round.state.turn().is_some() {
            match steps.next() {
                Some(step) => round.run_step(step),
                None => return round.check_passive_actions_end_round(),
            }
        }
        (state, balances) = (round.state, round.balances);
    }
}

/// Checks the properties during one round, and records its moves so that they can be replayed with another shoe.
struct RoundChecker {
    initial_state: State,
    stacks: Vec<Points>,
    shoe: SeededShoe,
    /// The actions applied so far; `None` is a forfeit.
    moves: Vec<Option<Action>>,
    events: Vec<Event>,
    results: Option<Vec<SeatResult>>,
    /// The positions that the committed moves drew.
    drawn: PositionSet,
    state: State,
    balances: Vec<Points>,
}

impl RoundChecker {
    fn new(initial_state: State, stacks: Vec<Points>, mut shoe: SeededShoe) -> Self {
        let mut drawn = 0;
        let proposal = initial_state.begin_round(&stacks, &mut RecordingShoe { shoe: &mut shoe, drawn: &mut drawn });
        // The schema of `open_session` has no game events, and a ranked Session has no stack to stake from.
        let is_inert = proposal.events.is_empty() && proposal.ledger.is_empty() && proposal.outcome.is_none();
        assert!(is_inert || initial_state.game().flow() == Flow::Room, "a Session's round must begin with an action");
        let mut round = Self {
            state: initial_state.clone(),
            balances: stacks.clone(),
            initial_state,
            stacks,
            shoe,
            moves: Vec::new(),
            events: Vec::new(),
            results: None,
            drawn,
        };
        round.commit_proposal(proposal);
        round
    }

    fn run_step(&mut self, step: &PlaythroughStep) {
        let seat = self.state.turn().unwrap();
        let legal_actions = self.state.list_legal_actions(seat, self.balances[seat.index()]);
        for action in generate_probe_actions(&legal_actions).chain([step.probe.clone()]) {
            self.check_action_validation(seat, &legal_actions, &action);
        }
        check_actions_are_specified(self.state.game(), &legal_actions);
        if legal_actions.is_empty() {
            return assert!(!self.state.has_open_stake(), "no legal action, but the round has an open stake");
        }
        let select_action = |action_index: u8, value: &dyn Fn(Range) -> Points| {
            let LegalAction { action, range } = &legal_actions[usize::from(action_index) % legal_actions.len()];
            range.map_or(action.clone(), |range| action.with_points(value(range)))
        };
        let (flow, observation) = (self.state.game().flow(), self.state.build_observation(Some(seat)));
        let action = match step.selector {
            ActionSelector::Forfeit if flow == Flow::Room => return self.apply_move(None),
            ActionSelector::MinAmount { action_index } => Some(select_action(action_index, &|range| range.min)),
            ActionSelector::MaxAmount { action_index } => Some(select_action(action_index, &|range| range.max)),
            ActionSelector::AmountInRange { action_index, value } => {
                Some(select_action(action_index, &|range| range.get_wrapping_value(value)))
            }
            ActionSelector::Strategy { random_word } => {
                let stake = Points::new((random_word % 600).into()).min(self.balances[seat.index()]);
                Some(observation.choose_action(&legal_actions, stake, random_word))
            }
            ActionSelector::Passive | ActionSelector::Forfeit => self.state.passive_action(),
        };
        self.apply_move(Some(action.unwrap_or_else(|| legal_actions[0].action.clone())));

        let viewer = usize::from(step.viewer) % (self.stacks.len() + 1);
        let viewer = (viewer < self.stacks.len()).then_some(Seat(viewer as u8));
        self.check_no_leak(viewer, usize::from(step.redraw_shift % 16) + 1);
    }

    fn apply_move(&mut self, action: Option<Action>) {
        let mut shoe = RecordingShoe { shoe: &mut self.shoe, drawn: &mut self.drawn };
        let proposal = propose_move(&self.state, action.as_ref(), &self.balances, &mut shoe);
        self.moves.push(action);
        self.commit_proposal(proposal);
    }

    fn commit_proposal(&mut self, proposal: Proposal) {
        apply_postings(&proposal, &mut self.balances);
        check_state(&proposal.state, &self.balances, Some(&proposal));
        if let Some(results) = &proposal.outcome {
            self.check_results(results);
        }
        check_events_are_specified(&proposal, self.moves.last().cloned().flatten());
        self.events.extend(proposal.events);
        (self.state, self.results) = (proposal.state, proposal.outcome);
        self.check_secrecy_matches_draws();
    }

    fn check_results(&self, results: &[SeatResult]) {
        let dealt_in = (0..self.stacks.len()).filter(|&seat| self.stacks[seat] > Points::ZERO);
        assert!(results.iter().map(|result| result.seat.index()).eq(dealt_in));
        for result in results {
            let seat = result.seat.index();
            assert_eq!(result.net, self.balances[seat] - self.stacks[seat]);
            assert_eq!(result.net, result.paid - result.staked);
        }
        if self.state.game().flow() == Flow::Room {
            let total = |points: &[Points]| points.iter().sum::<Points>();
            assert_eq!(total(&self.balances), total(&self.stacks), "the total of all balances is not conserved");
        }
    }

    fn check_action_validation(&mut self, seat: Seat, legal_actions: &[LegalAction], action: &Action) {
        let balance = self.balances[seat.index()];
        let result = self.state.apply_action(seat, action, balance, &mut self.shoe);
        // A listed spin is only an example, so the list does not specify whether another spin is legal.
        let is_spin = |action: &Action| matches!(action, Action::Spin { .. });
        let is_listed = legal_actions.iter().any(|legal_action| legal_action.covers_action(action));
        let is_unspecified = is_spin(action) && legal_actions.iter().any(|legal_action| is_spin(&legal_action.action));
        match result {
            Ok(proposal) => {
                assert!(is_listed || is_unspecified, "{action:?} is accepted, but not in {legal_actions:?}");
                apply_postings(&proposal, &mut self.balances.clone());
            }
            Err(error) => {
                assert!(!is_listed, "{action:?} is listed, but rejected: {error}");
                assert_ne!(error, ActionError::NotYourTurn);
            }
        }
    }

    fn check_passive_actions_end_round(mut self) {
        for _ in 0..MAX_PASSIVE_TURNS {
            if let Some(action) = self.state.passive_action() {
                self.apply_move(Some(action));
            }
        }
        assert!(!self.state.has_open_stake(), "{MAX_PASSIVE_TURNS} passive actions did not settle the round");
    }

    fn check_no_leak(&self, viewer: Option<Seat>, shift: usize) {
        let mut redrawn_shoe = RedrawnShoe::new(self.shoe.clone(), &self.compute_knowledge(viewer), shift);
        let original_transcript = self.build_transcript(viewer, &mut self.shoe.clone());
        assert_eq!(
            original_transcript,
            self.build_transcript(viewer, &mut redrawn_shoe),
            "output for {viewer:?} depends on hidden cards"
        );
    }

    /// Returns all output to `viewer` when the round's moves are replayed with `shoe`. It includes the
    /// state's `Debug` text, which may be logged.
    fn build_transcript(&self, viewer: Option<Seat>, shoe: &mut dyn Shoe) -> Vec<String> {
        let mut balances = self.stacks.clone();
        let mut proposal = self.initial_state.begin_round(&balances, shoe);
        let (mut moves, mut lines) = (self.moves.iter(), Vec::new());
        loop {
            apply_postings(&proposal, &mut balances);
            let state = &proposal.state;
            lines.push(format!("{proposal:?} {:?}", state.build_observation(viewer)));
            if let Some(seat) = viewer {
                let balance = balances[seat.index()];
                let legal_actions = state.list_legal_actions(seat, balance);
                let errors = generate_probe_actions(&legal_actions)
                    .map(|probe| state.apply_action(seat, &probe, balance, shoe).err());
                lines.push(format!("{legal_actions:?} {:?}", errors.collect::<Vec<_>>()));
            }
            let Some(action) = moves.next() else {
                return lines;
            };
            proposal = propose_move(state, action.as_ref(), &balances, shoe);
        }
    }

    fn compute_knowledge(&self, viewer: Option<Seat>) -> RoundKnowledge {
        let round = RoundLog {
            seat_count: self.stacks.len(),
            actions: self.moves.iter().flatten().collect(),
            events: self.events.iter().collect(),
            results: self.results.as_deref(),
        };
        self.state.game().compute_knowledge(&round, viewer.as_slice())
    }

    /// Compares the game's `secrecy` with its actual draws, since a wrong specification would disable leak checks.
    fn check_secrecy_matches_draws(&self) {
        let (RoundKnowledge { dealt, visible, .. }, drawn) = (self.compute_knowledge(None), self.drawn);
        assert_eq!(dealt & !drawn, 0, "`secrecy` has a dealt position that was not drawn");
        assert!(self.results.is_some() || visible & !drawn == 0, "`secrecy` has a visible position that was not drawn");
        assert!(
            drawn & !visible == 0 || self.state.game().has_hidden_cards(),
            "a card is hidden, but `secrecy` is `None`"
        );
    }
}

/// Adds each position that is drawn from `shoe` to `drawn`.
struct RecordingShoe<'a> {
    shoe: &'a mut SeededShoe,
    drawn: &'a mut PositionSet,
}

impl Shoe for RecordingShoe<'_> {
    fn draw_item(&mut self, size: u16, position: u16) -> u16 {
        *self.drawn |= 1 << position;
        self.shoe.draw_item(size, position)
    }

    fn draw_index(&mut self, count: u16) -> u16 {
        self.shoe.draw_index(count)
    }
}

/// Checks that the tool schemas accept each of `legal_actions`, and that a client can set its amount.
fn check_actions_are_specified(game: Game, legal_actions: &[LegalAction]) {
    let samples = game.list_sample_actions(Points::ZERO);
    for LegalAction { action, range } in legal_actions {
        assert!(samples.iter().any(|sample| sample.name() == action.name()), "`sample_actions` lacks {action:?}");
        if let Some(range) = range {
            let amount = action.with_points(range.max).points();
            assert_eq!(amount, Some(range.max), "`Action::with_points` or `Action::points` lacks {action:?}");
        }
    }
}

/// Checks that the tool schemas and the pages cover each event of `proposal`, which `action` caused.
fn check_events_are_specified(proposal: &Proposal, action: Option<Action>) {
    let view = proposal.state.build_observation(None).public;
    for event in &proposal.events {
        let tag = serde_json::to_value(event).unwrap()["type"].take();
        assert!(view.game().event_types().iter().any(|event_type| tag == *event_type), "`event_types` lacks {tag}");
        let log = [LoggedMove { action: action.clone(), events: vec![event.clone()] }];
        assert_eq!(format_events(&view, &log, 1).count(), 1, "`describe_event` lacks {tag}");
    }
}

fn propose_move(state: &State, action: Option<&Action>, balances: &[Points], shoe: &mut dyn Shoe) -> Proposal {
    let seat = state.turn().expect("a seat is to act");
    match action {
        Some(action) => state.apply_action(seat, action, balances[seat.index()], shoe).expect("the move is legal"),
        None => state.forfeit_round(shoe).expect("a seat in a Room can forfeit"),
    }
}

fn apply_postings(proposal: &Proposal, balances: &mut [Points]) {
    for posting in &proposal.ledger {
        assert_ne!(posting.amount, Points::ZERO);
        balances[posting.seat.index()] += posting.amount;
        assert!(balances[posting.seat.index()] >= Points::ZERO, "{posting:?} makes a balance negative");
    }
}

fn check_state(state: &State, balances: &[Points], last_proposal: Option<&Proposal>) {
    let stored = serde_json::to_string(state).unwrap();
    assert_eq!(*state, serde_json::from_str(&stored).unwrap());

    let in_play = last_proposal.is_some_and(|proposal| proposal.outcome.is_none());
    assert_eq!(state.turn().is_some(), in_play);
    assert!(in_play || !state.has_open_stake());
    assert_eq!(state.passive_action().is_some(), state.has_open_stake(), "`timeout_actions` has no legal action");

    let spectator = state.build_observation(None);
    assert_eq!(spectator.private, None);
    if let PublicView::Holdem(view) = &spectator.public {
        assert!(view.seats.iter().all(|seat| seat.stack == balances[seat.seat.index()]));
    }
    // Also check the seat number after the last, which does not exist.
    for (&balance, seat) in balances.iter().chain([&Points::ZERO]).zip((0..).map(Seat)) {
        let observation = state.build_observation(Some(seat));
        assert_eq!(observation.public, spectator.public);
        assert!(observation.private.is_none() || state.game().flow() == Flow::Room, "a Session has no private view");
        if state.turn() != Some(seat) {
            assert_eq!(state.list_legal_actions(seat, balance), []);
            let result = state.apply_action(seat, &Action::Fold, balance, &mut DealSeed::from_text("").create_shoe(0));
            assert_eq!(result, Err(ActionError::NotYourTurn));
        }
    }
}

/// Generates every type of action, and amounts on both sides of each bound in `legal_actions`.
fn generate_probe_actions(legal_actions: &[LegalAction]) -> impl Iterator<Item = Action> {
    static SAMPLE_ACTIONS: LazyLock<Vec<Action>> = LazyLock::new(|| {
        let mut actions = vec![Action::Close, Action::Leave];
        for amount in [i64::MIN, 0, 20, i64::MAX].map(Points::new) {
            for action in Game::ALL.iter().flat_map(|game| game.list_sample_actions(amount)) {
                if !actions.contains(&action) {
                    actions.push(action);
                }
            }
        }
        actions
    });
    let boundary_amounts = legal_actions.iter().flat_map(|legal_action| {
        let get_adjacent =
            |bound: Points| [-1, 0, 1].map(|offset| legal_action.action.with_points(bound + Points::new(offset)));
        let bounds = legal_action.range.into_iter().flat_map(|range| [range.min, range.max, range.max + range.step]);
        bounds.flat_map(get_adjacent).chain([legal_action.action.clone()])
    });
    SAMPLE_ACTIONS.iter().cloned().chain(boundary_amounts)
}
