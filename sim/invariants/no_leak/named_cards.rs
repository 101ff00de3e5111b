//! A response about a table names only cards that its recipient may know in some round of that table.

use std::collections::BTreeSet;
use std::iter;

use super::{INVARIANT, get_max_version, mark_secret};
use crate::games::Card;
use crate::sim::analysis::CheckerContext;
use crate::sim::history::Delivery;
use crate::sim::invariants::replay::ModelTraces;
use crate::sim::invariants::{CheckResult, ensure};
use crate::sim::invocation::InvocationKind;
use crate::sim::page::find_displayed_version;
use crate::sim::parsed_response::ParsedResponse;
use crate::sim::reference::ModelObserver;

const RANK_LABELS: [&str; 13] = ["2", "3", "4", "5", "6", "7", "8", "9", "10", "Jack", "Queen", "King", "Ace"];
const SUIT_LABELS: [&str; 4] = ["clubs", "diamonds", "hearts", "spades"];

/// Checks the errors, pages and records. Every other response about a table must equal the model's byte for byte, so
/// it needs searching only if it does not.
pub(in crate::sim::invariants) fn check_unmodelled_responses(
    context: &CheckerContext<'_>,
    model_traces: &ModelTraces<'_>,
) -> CheckResult {
    let responses = context.history.iter_responses();
    responses
        .filter(|(_, response)| matches!(response.parsed, ParsedResponse::Error(_) | ParsedResponse::Spectated(None)))
        .try_for_each(|(delivery, _)| check_named_cards(context, model_traces, delivery))
}

pub(in crate::sim::invariants) fn check_named_cards(
    context: &CheckerContext<'_>,
    model_traces: &ModelTraces<'_>,
    delivery: &Delivery,
) -> CheckResult {
    let (invocation, response) = (&delivery.invocation, &delivery.response().tool_response);
    let named_cards = find_named_cards(&response.text, response.is_error);
    if named_cards.is_empty() {
        return Ok(());
    }
    let table = delivery.observed_version().map(|(table, _)| table).or(invocation.kind.table());
    let Some((&table, model_trace)) = table.and_then(|table| model_traces.get_key_value(&table)) else { return Ok(()) };
    // A replay must not show a card before the version at which it was revealed.
    let version = find_displayed_version(&response.text).unwrap_or_else(|| get_max_version(context, delivery, table));
    let version = version.clamp(1, context.get_log(table).len() as u64);
    let model_table = model_trace.get_table(version);

    let is_anonymous = matches!(invocation.kind, InvocationKind::Spectate(_));
    let own_seats = context
        .seat_intervals
        .iter()
        .filter(|interval| !is_anonymous && (interval.table, interval.owner) == (table, invocation.owner()));
    let observers = own_seats.map(|interval| ModelObserver::Seat(interval.seat.index()));
    let known_cards: BTreeSet<_> = iter::once(ModelObserver::Spectator)
        .chain(observers)
        .flat_map(|observer| (1..=model_table.round()).map(move |round| model_table.build_knowledge(observer, round)))
        .flat_map(|knowledge| knowledge.known)
        .map(|dealt| Card::from_index(dealt.item).index())
        .collect();
    for (card, name) in named_cards {
        ensure!(
            known_cards.contains(&card.index()),
            [delivery.id, mark_secret(delivery, name)],
            "{invocation} returned the card {card}, which its client may not know at version {version} of {table}"
        );
    }
    Ok(())
}

/// Finds each card that `text` names as a quoted string, such as `"7h"`, or by a page's label, such as `"7 of hearts"`.
/// In an error a word such as `Kh` counts too, but only from the ten to the king: `As` is English, and `5s` a duration.
fn find_named_cards(text: &str, is_error: bool) -> Vec<(Card, &str)> {
    let quoted_names =
        text.split('"').filter_map(|name| Some((name.parse().ok().or_else(|| parse_label(name))?, name)));
    let mut named_cards = Vec::from_iter(quoted_names);
    if is_error {
        let words = text.split(|character: char| !character.is_ascii_alphanumeric());
        let cards = words.filter_map(|word| Some((word.parse::<Card>().ok()?, word)));
        named_cards.extend(cards.filter(|(card, _)| (10..Card::ACE).contains(&card.rank())));
    }
    named_cards
}

fn parse_label(label: &str) -> Option<Card> {
    let suit = SUIT_LABELS.iter().position(|suit| label.ends_with(suit))?;
    let rank_label = label.strip_suffix(SUIT_LABELS[suit])?.strip_suffix(" of ")?;
    let rank = RANK_LABELS.iter().position(|&rank| rank == rank_label)?;
    Some(Card::from_index((4 * rank + suit) as u16))
}

#[cfg(test)]
mod tests {
    use super::find_named_cards;

    #[test]
    fn card_names_are_distinguished_from_english_and_durations() {
        let format_cards = |text, is_error| {
            Vec::from_iter(find_named_cards(text, is_error).iter().map(|(card, _)| card.to_string())).join(" ")
        };
        assert_eq!(format_cards(r#"{"cards":["As","5s"],"id":"ses_2c"}"#, false), "As 5s");
        assert_eq!(format_cards(r#"<i aria-label="10 of hearts" title="Ace of clubs">Kd</i>"#, false), "Th Ac");
        assert_eq!(format_cards(r#"{"message":"As the dealer has Kd, retry in 5s."}"#, true), "Kd");
    }
}
