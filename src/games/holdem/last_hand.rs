//! The most recently settled hand of Hold'em.

use super::Category;
use crate::games::display::LoggedMove;
use crate::games::{Card, Event, Points, Seat};

/// The result of a hand, reconstructed from events. The move that settles a hand also deals the next, so no
/// view contains the result.
#[derive(Default)]
pub struct LastHand {
    pub round: u32,
    pub board: Vec<Card>,
    pub shown: Vec<(Seat, [Card; 2], Category)>,
    /// The winners of each pot, as (pot index, seat, amount won).
    pub pots: Vec<(u8, Seat, Points)>,
}

impl LastHand {
    pub fn from_log(log: &[LoggedMove]) -> Option<Self> {
        let (mut last, mut current) = (None, Self::default());
        for event in log.iter().flat_map(|entry| &entry.events) {
            match *event {
                Event::RoundStarted { round } => current = Self { round, ..Self::default() },
                Event::Board { ref cards, .. } => current.board.extend(cards),
                Event::Shown { seat, cards, category } => current.shown.push((seat, cards, category)),
                Event::PotWon { pot, seat, amount } => current.pots.push((pot, seat, amount)),
                // A hand that began before this part of the log may be missing cards.
                Event::RoundSettled { round, .. } => {
                    last = Some(std::mem::take(&mut current)).filter(|hand| hand.round == round)
                }
                _ => {}
            }
        }
        last.filter(|hand| !hand.pots.is_empty())
    }
}
