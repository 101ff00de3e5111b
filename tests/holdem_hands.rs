//! Replays recorded Hold'em hands through the engine, comparing every turn, legal list and stack.
//!
//! `HOLDEM_HANDS=DIRECTORY cargo test --test holdem_hands -- --ignored` reads each `*.jsonl` file in
//! the directory; docs/games.md gives the format.

use std::io::{Write, stdout};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use redeal::games::{Action, Blinds, Card, LegalAction, Points, Proposal, PublicView, ScriptedShoe, Seat, deal_holdem};
use serde::Deserialize;

#[derive(Deserialize)]
struct RecordedHand {
    id: String,
    blinds: [Points; 2],
    stacks: Vec<Points>,
    button: Seat,
    hole: Vec<[Card; 2]>,
    board: Vec<Card>,
    actions: Vec<RecordedAction>,
    #[serde(rename = "final")]
    final_stacks: Vec<Points>,
}

#[derive(Deserialize)]
struct RecordedAction {
    seat: Seat,
    #[serde(flatten)]
    action: Action,
    legal: Option<LegalActionSummary>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct LegalActionSummary {
    fold: bool,
    check: bool,
    call: Option<Points>,
    raise: Option<[Points; 2]>,
}

impl LegalActionSummary {
    fn new(legal: &[LegalAction], to_call: Option<Points>) -> Self {
        let is_listed = |action| legal.iter().any(|legal_action| legal_action.covers_action(&action));
        Self {
            fold: is_listed(Action::Fold),
            check: is_listed(Action::Check),
            call: to_call.filter(|_| is_listed(Action::Call)),
            raise: legal.iter().find_map(|legal_action| legal_action.range).map(|range| [range.min, range.max]),
        }
    }
}

fn replay_hand(hand: &RecordedHand) -> Result<()> {
    // A recorded hand has only the board cards that were dealt, so pad the shoe: an extra street is then
    // reported as a board mismatch with the hand's id, and not as a panic in the shoe.
    let cards = hand.hole.iter().flatten().chain(&hand.board);
    let mut shoe = ScriptedShoe::new(cards.map(|card| card.index()).chain(0..5));
    let [small, big] = hand.blinds;
    let mut stacks = hand.stacks.clone();
    let mut proposal = deal_holdem(Blinds { small, big }, hand.button, &stacks, &mut shoe);
    let mut decisions = hand.actions.iter().enumerate();
    loop {
        let Proposal { state, ledger, .. } = proposal;
        for posting in ledger {
            stacks[posting.seat.index()] += posting.amount;
        }
        let PublicView::Holdem(view) = state.build_observation(None).public else {
            unreachable!("the game is Hold'em");
        };
        let turn = state.turn();
        let Some((index, RecordedAction { seat, action, legal })) = decisions.next() else {
            ensure!(turn.is_none(), "the record ends, but {turn:?} is to act");
            ensure!(view.board == hand.board, "the board is {:?}", view.board);
            ensure!(stacks == hand.final_stacks, "the final stacks are {stacks:?}");
            return Ok(());
        };
        ensure!(turn == Some(*seat), "action {index}: {turn:?} is to act");
        let stack = stacks[seat.index()];
        let actual = LegalActionSummary::new(&state.list_legal_actions(*seat, stack), view.to_call);
        ensure!(
            legal.as_ref().is_none_or(|legal| *legal == actual),
            "action {index}: the engine's legal actions are {actual:?}"
        );
        proposal = state.apply_action(*seat, action, stack, &mut shoe).with_context(|| format!("action {index}"))?;
    }
}

#[test]
#[ignore = "needs HOLDEM_HANDS, a directory of recorded hands"]
fn recorded_hands_replay_without_differences() -> Result<()> {
    let directory = env::var_os("HOLDEM_HANDS").context("set HOLDEM_HANDS to a directory of *.jsonl hands")?;
    let (mut hand_count, mut differences) = (0, Vec::new());
    for entry in fs::read_dir(&directory).with_context(|| format!("reading {}", directory.display()))? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            continue;
        }
        for hand in serde_json::Deserializer::from_str(&fs::read_to_string(&path)?).into_iter() {
            let hand: RecordedHand = hand.with_context(|| format!("reading {}", path.display()))?;
            hand_count += 1;
            if let Err(difference) = replay_hand(&hand) {
                differences.push(format!("{}: {difference:#}", hand.id));
            }
        }
    }
    // Unlike `println!`, a write to `stdout()` is not captured when the test passes.
    writeln!(stdout(), "{hand_count} hands replayed, {} differ", differences.len())?;
    ensure!(hand_count > 0, "no hands in {}", directory.display());
    differences.truncate(20);
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}
