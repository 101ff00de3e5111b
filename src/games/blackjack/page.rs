//! The felt of a blackjack table, and the descriptions of its events.

use askama::Template;

use super::{BlackjackView, HandResult};
use crate::games::Event;
use crate::games::display::{
    DisplayText, EventContext, EventLine, FeltContext, Presentation, ToCardFace, format_variant_name,
};

#[derive(Template)]
#[template(path = "blackjack/felt.html", whitespace = "minimize")]
struct BlackjackFelt<'a> {
    blackjack: &'a BlackjackView,
}

impl Presentation for BlackjackView {
    fn render_felt(&self, _: &FeltContext<'_>) -> askama::Result<String> {
        BlackjackFelt { blackjack: self }.render()
    }

    fn describe_event(&self, event: &Event, context: &EventContext<'_>) -> Option<EventLine> {
        let round_events = context.events.iter().rev().take_while(|event| !matches!(event, Event::RoundStarted { .. }));
        let hand_count = 1 + round_events.filter(|event| matches!(event, Event::Split { .. })).count() as u8;
        let describe_hand = |hand: u8, predicate: &str| match (hand, hand_count) {
            (0, 1) => EventLine::new(format!("The agent {predicate}")),
            _ => EventLine::new(format!("Hand {} {predicate}", hand + 1)),
        };
        Some(match *event {
            Event::PlayerCard { hand, card, total } => {
                describe_hand(hand, &format!("draws to {total}")).with_cards(&[card])
            }
            Event::DealerCard { card, total } => {
                EventLine::new(format!("The dealer draws to {total}")).with_cards(&[card])
            }
            Event::HoleCardShown { card, total } => {
                EventLine::new(format!("The dealer turns up {total}")).with_cards(&[card])
            }
            Event::Stood { hand } => describe_hand(hand, "stands"),
            Event::Doubled { hand } => describe_hand(hand, "doubles"),
            Event::Split { hand } => EventLine::new(describe_split(hand + 1, hand_count)),
            Event::HandSettled { hand, result, .. } => describe_hand(hand, describe_result(result)),
            _ => return None,
        })
    }
}

fn describe_result(result: HandResult) -> &'static str {
    match result {
        HandResult::Natural => "has blackjack",
        HandResult::Win => "wins",
        HandResult::Push => "pushes",
        HandResult::Lose => "loses",
        HandResult::Bust => "busts",
    }
}

/// `number` is the 1-based hand number, as displayed on the felt. A split renumbers the hands after it.
fn describe_split(number: u8, hand_count: u8) -> String {
    let subject = if hand_count == 2 { "The agent".into() } else { format!("Hand {number}") };
    let renumbered = (number + 1..hand_count).map(|old| format!("; hand {old} becomes hand {}", old + 1));
    format!("{subject} splits into hands {number} and {}{}", number + 1, renumbered.collect::<String>())
}
