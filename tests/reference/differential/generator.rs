//! Decodes a table's terms and moves from bytes, with a bias toward limits and rare states.

use arbitrary::{Result, Unstructured};
use redeal::games::{Flow, Game};

use super::model::{
    ModelAccountKind, ModelAction, ModelActor, ModelBet, ModelHolder, ModelLegalAction, ModelSide, ModelStatus,
    ModelTable, ModelTerms, list_roulette_bets,
};

pub fn generate_terms(game: Game, input: &mut Unstructured<'_>) -> Result<ModelTerms> {
    let is_ranked = input.ratio(1, 3)?;
    let seats = usize::from(input.int_in_range(game.seats())?);
    let latest_version: u8 = game.rules_version().parse().expect("rules versions are consecutive integers");
    Ok(ModelTerms {
        game: game.to_string(),
        rules_version: input.int_in_range(1..=latest_version)?.to_string(),
        account: if is_ranked { ModelAccountKind::Ranked } else { ModelAccountKind::Practice },
        rounds: input.int_in_range(1..=16)?,
        seats,
        house_bots: if is_ranked || input.arbitrary()? { 0 } else { input.int_in_range(0..=seats - 1)? },
        turn_seconds: (game.flow() == Flow::Room).then_some(120),
    })
}

/// Other tables change a ranked balance, so each step has a new one.
pub fn generate_ranked_balance(input: &mut Unstructured<'_>) -> Result<i64> {
    let max = *input.choose(&[10_000, 10_000, 600, 24])?;
    input.int_in_range(0..=max)
}

/// The probabilities, in 64ths, that are fixed for one playout.
pub struct MoveGenerator {
    timeout_rate: u8,
    exit_rate: u8,
    raise_rate: u8,
}

impl MoveGenerator {
    pub fn new(input: &mut Unstructured<'_>) -> Result<Self> {
        Ok(Self {
            timeout_rate: *input.choose(&[0, 0, 2, 16])?,
            exit_rate: *input.choose(&[0, 0, 1, 6])?,
            raise_rate: *input.choose(&[4, 16, 32])?,
        })
    }

    /// Generates a move that is usually legal.
    pub fn generate_move(
        &self,
        table: &ModelTable,
        ranked_balance: i64,
        input: &mut Unstructured<'_>,
    ) -> Result<(ModelActor, ModelAction)> {
        let mut sample_rate = |rate| input.int_in_range(0..=63).map(|value: u8| value < rate);
        let (times_out, exits, raises) =
            (sample_rate(self.timeout_rate)?, sample_rate(self.exit_rate)?, sample_rate(self.raise_rate)?);
        if times_out {
            return Ok((ModelActor::Clock, ModelAction::Timeout));
        }
        let seat = table.turn().map_or_else(|| choose_agent_seat(table, input), Ok)?;
        let mut legal_actions = table.list_legal_actions(seat, Some(ranked_balance));
        let exit = legal_actions.pop_if(|legal| matches!(legal.action, ModelAction::Close | ModelAction::Leave));
        let action = match (exit, legal_actions.last()) {
            (Some(exit), _) if exits => exit.action,
            _ if table.status() == ModelStatus::Waiting => match table.find_free_seat() {
                Some(seat) if input.ratio(7, 8)? => return Ok((ModelActor::Agent { seat }, ModelAction::Join)),
                _ => ModelAction::Start,
            },
            (exit, None) => exit.map_or(ModelAction::Start, |exit| exit.action),
            (_, Some(last)) => match last.action {
                ModelAction::Split if input.ratio(7, 8)? => ModelAction::Split,
                ModelAction::Spin { .. } => generate_spin(input)?,
                ModelAction::Raise { .. } if raises => generate_legal_action(last, input)?,
                _ => {
                    legal_actions.retain(|legal| !matches!(legal.action, ModelAction::Raise { .. }));
                    generate_legal_action(input.choose(&legal_actions)?, input)?
                }
            },
        };
        Ok((ModelActor::Agent { seat }, action))
    }
}

/// Generates a move of any type by any agent, with an amount next to a limit.
pub fn generate_probe(
    table: &ModelTable,
    ranked_balance: i64,
    input: &mut Unstructured<'_>,
) -> Result<(ModelActor, ModelAction)> {
    use ModelAction::{Call, Check, Close, Double, Fold, Hit, Join, Leave, Split, Stand, Start};
    let seat = match table.turn() {
        Some(seat) if input.ratio(7, 8)? => seat,
        _ => choose_agent_seat(table, input)?,
    };
    let mut limits = vec![0, 20, 500, i64::MIN, i64::MAX];
    limits.extend(table.get_balance(seat, Some(ranked_balance)));
    for range in table.list_legal_actions(seat, Some(ranked_balance)).iter().filter_map(|legal| legal.range) {
        limits.extend([range.min, range.max, range.max + range.step]);
    }
    let amount = input.choose(&limits)?.saturating_add(input.int_in_range(-1..=1)?);
    let is_room = table.terms().turn_seconds.is_some();
    let action = match (is_room, input.int_in_range(0..=3)?) {
        (true, 0 | 1) => ModelAction::Raise { to: amount },
        (true, _) => input.choose(&[Fold, Check, Call, Leave, Start, Join])?.clone(),
        (false, 0) => ModelAction::Bet { amount },
        (false, 1) => {
            let side = *input.choose(&[ModelSide::Player, ModelSide::Banker, ModelSide::Tie])?;
            ModelAction::Deal { side, amount }
        }
        (false, 2) if table.terms().game == "roulette" => generate_invalid_spin(amount, input)?,
        (false, _) => input.choose(&[Hit, Stand, Double, Split, Close])?.clone(),
    };
    match table.find_free_seat() {
        Some(seat) if action == Join => Ok((ModelActor::Agent { seat }, action)),
        _ => Ok((ModelActor::Agent { seat }, action)),
    }
}

/// Returns seat 0 if no agent is seated.
fn choose_agent_seat(table: &ModelTable, input: &mut Unstructured<'_>) -> Result<usize> {
    let seats = (0..table.terms().seats).filter(|&seat| table.get_holder(seat) == Some(ModelHolder::Agent));
    Ok(input.choose(&Vec::from_iter(seats)).copied().unwrap_or(0))
}

/// A stake just below the maximum leaves a short stack, which later posts a short blind or a short all-in.
fn generate_legal_action(legal: &ModelLegalAction, input: &mut Unstructured<'_>) -> Result<ModelAction> {
    let mut action = legal.action.clone();
    if let Some(range) = legal.range
        && let ModelAction::Bet { amount } | ModelAction::Deal { amount, .. } | ModelAction::Raise { to: amount } =
            &mut action
    {
        let step_count = (range.max - range.min) / range.step;
        *amount = match input.int_in_range(0..=4)? {
            0 => range.min,
            1 => range.max,
            2 => range.min + range.step * input.int_in_range(0..=step_count.min(24))?,
            3 => range.max - range.step * input.int_in_range(0..=step_count.min(24))?,
            _ => range.min + range.step * input.int_in_range(0..=step_count)?,
        };
    }
    Ok(action)
}

fn generate_bet(input: &mut Unstructured<'_>) -> Result<ModelBet> {
    let mut numbers = input.choose_iter(list_roulette_bets())?.to_vec();
    let rotation = input.choose_index(numbers.len())?;
    numbers.rotate_left(rotation);
    Ok(ModelBet { numbers, amount: input.int_in_range(1..=100)? })
}

fn generate_spin(input: &mut Unstructured<'_>) -> Result<ModelAction> {
    let bets = if input.ratio(1, 32)? {
        // The whole layout, and at least one bet twice, up to one more than the limit of 200 bets.
        let bet_count = input.int_in_range(199..=201)?;
        let layout = list_roulette_bets().chain(list_roulette_bets()).take(bet_count);
        layout.map(|numbers| ModelBet { numbers: numbers.to_vec(), amount: 1 }).collect()
    } else {
        (0..input.int_in_range(1..=6)?).map(|_| generate_bet(input)).collect::<Result<_>>()?
    };
    Ok(ModelAction::Spin { bets })
}

/// Mutates a valid spin. The result can still be valid.
fn generate_invalid_spin(amount: i64, input: &mut Unstructured<'_>) -> Result<ModelAction> {
    let (mut bet, other_bet) = (generate_bet(input)?, generate_bet(input)?);
    match input.int_in_range(0..=6)? {
        0 => return Ok(ModelAction::Spin { bets: Vec::new() }),
        1 => bet.amount = amount,
        2 => bet.amount = amount.saturating_sub(other_bet.amount),
        3 => _ = bet.numbers.pop(),
        4 => bet.numbers.push(bet.numbers[0] + input.int_in_range(0..=4)?),
        _ => {
            let offset = input.int_in_range(-3..=3)?;
            bet.numbers.iter_mut().for_each(|number| *number += offset);
        }
    }
    Ok(ModelAction::Spin { bets: vec![other_bet, bet] })
}
