//! Formats the public log's events as text.

use super::presentation::{EventContext, EventLine, LoggedMove};
use super::text::{DisplayText, SignedDisplay};
use crate::games::{Event, Flow, Points, PublicView, Seat};

/// Formats the events in `log`, newest first, omitting the start of any round after `displayed_round`.
pub fn format_events(view: &PublicView, log: &[LoggedMove], displayed_round: u32) -> impl Iterator<Item = EventLine> {
    let (actions, events): (Vec<_>, Vec<_>) = log
        .iter()
        .flat_map(|logged_move| logged_move.events.iter().map(|event| (logged_move.action.as_ref(), event)))
        .filter(|(_, event)| !matches!(event, Event::RoundStarted { round } if *round > displayed_round))
        .unzip();
    (0..events.len()).rev().filter_map(move |index| {
        let (event, context) = (events[index], EventContext { action: actions[index], events: &events[..=index] });
        let game_line = view.as_presentation().describe_event(event, &context);
        game_line.or_else(|| describe_common_event(event, view.game().flow()))
    })
}

/// Returns `None` for an event that only its game can describe.
fn describe_common_event(event: &Event, flow: Flow) -> Option<EventLine> {
    let format_seat = |seat: &Seat| if flow == Flow::Room { format!("Seat {seat}") } else { "The agent".into() };
    let (css_class, text) = match event {
        Event::Staked { amount } => return Some(EventLine::from_stake(*amount, "")),
        Event::Seated { seat } => ("move", format!("{} sits down", format_seat(seat))),
        Event::Left { seat } => ("move", format!("{} leaves", format_seat(seat))),
        Event::TimedOut { seat } => ("move", format!("{} runs out of time", format_seat(seat))),
        Event::RoundStarted { round } => ("round", format!("Round {round}")),
        Event::RoundSettled { results, .. } if flow == Flow::Session => {
            ("result", format!("Net {}", results.iter().map(|result| result.net).sum::<Points>().to_signed_text()))
        }
        Event::RoundSettled { results, .. } => {
            let nonzero_results = results.iter().filter(|result| result.net != Points::ZERO);
            let nets: Vec<_> = nonzero_results
                .map(|result| {
                    format!("{}: {}", format_seat(&result.seat), result.net.to_signed_text()).replace(' ', "\u{a0}")
                })
                .collect();
            ("result", if nets.is_empty() { "No points change hands".into() } else { nets.join(" · ") })
        }
        Event::Closed { reason } => ("result", format!("Closed: {}", reason.to_display_text())),
        _ => return None,
    };
    Some(EventLine { css_class, ..EventLine::new(text) })
}
