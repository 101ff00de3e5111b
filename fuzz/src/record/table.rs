//! Generates valid records, by playing tables through the same interface as a server.

use arbitrary::{Arbitrary, Result, Unstructured};
use redeal::entropy::SeededEntropy;
use redeal::error::ToolError;
use redeal::games::{Action, DealSeed, Flow, Game, LegalAction, Observation, Points, Seat, Shoe};
use redeal::ids::{AccountId, AgentId, OwnerId, TableId};
use redeal::table::{
    Actor, Entry, FairHouse, House, Move, Player, Record, Replay, Status, TURN_SECONDS, Table, TableConfig,
    TransitionContext, TransitionResult,
};
use redeal::time::Timestamp;

/// More rounds add no coverage, and reduce throughput.
const MAX_ROUNDS: u32 = 6;
/// Two timeouts remove an agent from its seat, and a table has at most nine seats.
const MAX_TIMEOUTS: usize = 18;

#[derive(Arbitrary)]
enum TableStep {
    /// One of the legal actions of the seat to act.
    LegalAction {
        action_index: u8,
        value: u16,
    },
    ArbitraryAction {
        seat: u8,
        action: Action,
    },
    Join,
    Start,
    Timeout,
}

/// Opens a table, applies moves until `unstructured` is exhausted, then applies timeouts until the table closes.
pub fn generate_record(unstructured: &mut Unstructured<'_>) -> Result<Record> {
    let (config, seed) =
        (generate_config(unstructured)?, DealSeed::from_text(&unstructured.arbitrary::<u16>()?.to_string()));
    let mut logged_table = TableWithLog::open(config, seed.clone(), &FairHouse);
    while !unstructured.is_empty() {
        let state = logged_table.table.state();
        let (turn, seats) = (state.turn().unwrap_or(Seat(0)), state.config().seats);
        let (actor, action) = match unstructured.arbitrary()? {
            TableStep::LegalAction { action_index, value } => {
                let owner = logged_table.table.get_player(turn).map(|player| player.owner);
                let legal = owner
                    .map_or_default(|owner| logged_table.table.build_view(owner, TableWithLog::BALANCE).legal_actions);
                if let Some(LegalAction { action, range }) = legal.iter().cycle().nth(action_index.into()) {
                    let action = range
                        .map_or(action.clone(), |range| action.with_points(range.get_wrapping_value(value.into())));
                    logged_table
                        .apply_move(Actor::Agent { seat: turn }, Move::Action(action))
                        .expect("a listed action is legal");
                }
                continue;
            }
            TableStep::ArbitraryAction { seat, action } => {
                (Actor::Agent { seat: Seat(seat % seats) }, Move::Action(action))
            }
            TableStep::Join => (Actor::Agent { seat: state.free_seat().unwrap_or(turn) }, Move::Join),
            TableStep::Start => (Actor::Agent { seat: Seat(0) }, Move::Start),
            TableStep::Timeout => (Actor::Clock, Move::Timeout),
        };
        _ = logged_table.apply_move(actor, action);
    }
    for _ in 0..MAX_TIMEOUTS {
        if logged_table.table.status() != Status::Closed {
            logged_table.apply_move(Actor::Clock, Move::Timeout).expect("a timeout is legal at any open table");
        }
    }

    let replayed = Replay::new(seed, &logged_table.log)
        .and_then(Replay::replay_remaining_entries)
        .expect("a generated log replays");
    assert_eq!(
        replayed.build_spectator_view(logged_table.table.build_spectator_view().frames),
        logged_table.table.build_spectator_view()
    );
    assert_eq!(replayed, *logged_table.table.state());
    Ok(Record::new(&logged_table.table, logged_table.log).expect("`MAX_TIMEOUTS` timeouts close a table"))
}

/// Applies the moves of `record` to a new table, and returns that table's record.
pub fn rebuild_record(record: &Record) -> Record {
    let Move::Open { terms: config, .. } = &record.entries[0].action else { panic!("the first entry must be `open`") };
    config.validate_fields().expect("a verified record has a valid configuration");
    let house = LoggedBotHouse(&record.entries);
    let mut logged_table = TableWithLog::open(config.clone(), DealSeed::from_text(&record.seed), &house);
    while let Some(entry) = record.entries.get(logged_table.log.len()) {
        logged_table.apply_move(entry.actor, entry.action.clone()).expect("each verified move is legal");
    }
    Record::new(&logged_table.table, logged_table.log).expect("the table has closed")
}

fn generate_config(unstructured: &mut Unstructured<'_>) -> Result<TableConfig> {
    let game: Game = unstructured.arbitrary()?;
    let seats = unstructured.int_in_range(game.seats())?;
    let config = TableConfig {
        game,
        rules_version: game.rules_version().into(),
        account: unstructured.arbitrary()?,
        rounds: unstructured.int_in_range(1..=MAX_ROUNDS)?,
        seats,
        house_bots: unstructured.int_in_range(0..=seats - 1)?,
        turn_seconds: (game.flow() == Flow::Room).then_some(TURN_SECONDS),
    };
    config.validate_fields().map(|()| config).map_err(|_| arbitrary::Error::IncorrectFormat)
}

/// A table and its log.
struct TableWithLog<'a> {
    table: Table,
    log: Vec<Entry>,
    context: TransitionContext<'a>,
    entropy: SeededEntropy,
}

impl<'a> TableWithLog<'a> {
    /// A record contains no ranked balance, so this value covers every stake.
    const BALANCE: Option<Points> = Some(Points::new(1 << 30));

    fn open(config: TableConfig, seed: DealSeed, house: &'a dyn House) -> Self {
        let (entropy, context) = (
            SeededEntropy::new("record"),
            TransitionContext { house, now: Timestamp(0), ranked_balance: Self::BALANCE },
        );
        let id = TableId::random(config.game.flow(), &entropy);
        let TransitionResult { table, entries } = Table::open(id, config, seed, generate_player(&entropy), context);
        Self { table, log: entries, context, entropy }
    }

    fn apply_move(&mut self, actor: Actor, action: Move) -> std::result::Result<(), ToolError> {
        let change = match (actor, action) {
            (Actor::Agent { seat }, Move::Join) => {
                self.table.seat_player(seat, generate_player(&self.entropy), self.context)?
            }
            (actor, action) => self.table.apply_move(actor, action, self.context)?,
        };
        self.table = change.table;
        self.log.extend(change.entries);
        Ok(())
    }
}

fn generate_player(entropy: &SeededEntropy) -> Player {
    Player { owner: OwnerId::random(entropy), agent: AgentId::random(entropy), account: AccountId::random(entropy) }
}

/// A `House` with the seed's shuffle, whose bots repeat the logged actions. A record proves that their
/// actions were legal, not that they followed the bots' strategy.
struct LoggedBotHouse<'a>(&'a [Entry]);

impl House for LoggedBotHouse<'_> {
    fn create_shoe(&self, seed: &DealSeed, round: u32) -> Box<dyn Shoe> {
        FairHouse.create_shoe(seed, round)
    }

    fn choose_bot_action(&self, _: &DealSeed, _: u32, version: u64, _: &Observation, _: &[LegalAction]) -> Action {
        let Move::Action(action) = &self.0[version as usize].action else { panic!("a house bot is to act") };
        action.clone()
    }
}
