//! Which items of a round's deck each observer may know.

use super::ModelCard;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModelObserver {
    Seat(usize),
    Spectator,
}

/// An item that has been dealt: a card ([`ModelCard::from_item`]), or in roulette a pocket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DealtItem {
    /// The index into the shuffled deck.
    pub position: usize,
    /// The index into the unshuffled deck.
    pub item: u16,
}

/// What one observer may know of one round's deck, without the deal seed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelKnowledge {
    pub deck_size: u16,
    /// The items that the observer may see, in order of position.
    pub known: Vec<DealtItem>,
    /// The items that were dealt and that it may not see, in order of position. Every position in neither list is
    /// undealt, and hidden too.
    pub hidden: Vec<DealtItem>,
    exclusion: Option<RankExclusion>,
}

impl ModelKnowledge {
    /// Whether `item` at `position` is consistent with what the observer may know. A redrawn deck is indistinguishable
    /// from the real one if this holds at every position.
    pub fn allows_item(&self, position: usize, item: u16) -> bool {
        let is_excluded = self.exclusion.is_some_and(|exclusion| {
            exclusion.position == position && exclusion.ranks.contains(&ModelCard::from_item(item).rank)
        });
        !is_excluded && self.known.iter().all(|known| (known.position == position) == (known.item == item))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Public,
    OnlySeat(usize),
    Hidden,
}

/// The public fact that the card at `position` has none of `ranks`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct RankExclusion {
    position: usize,
    ranks: &'static [u8],
}

/// The items dealt so far in one round, in order of position.
#[derive(Clone, Debug)]
pub struct RoundDeal {
    deck_size: u16,
    items: Vec<(DealtItem, Visibility)>,
    exclusion: Option<RankExclusion>,
}

impl RoundDeal {
    pub fn new(deck_size: u16) -> Self {
        Self { deck_size, items: Vec::new(), exclusion: None }
    }

    pub fn add_item(&mut self, position: usize, item: u16, visibility: Visibility) {
        assert!(self.items.iter().all(|(dealt, _)| dealt.position < position), "position {position} is out of order");
        self.items.push((DealtItem { position, item }, visibility));
    }

    pub fn reveal_item(&mut self, position: usize) {
        let entry = self.items.iter_mut().find(|(dealt, _)| dealt.position == position);
        entry.expect("only a dealt position is revealed").1 = Visibility::Public;
    }

    pub fn exclude_ranks(&mut self, position: usize, ranks: &'static [u8]) {
        self.exclusion = Some(RankExclusion { position, ranks });
    }

    pub fn build_knowledge(&self, observer: ModelObserver) -> ModelKnowledge {
        let (mut known, mut hidden) = (Vec::new(), Vec::new());
        for &(item, visibility) in &self.items {
            match visibility {
                Visibility::Public => known.push(item),
                Visibility::OnlySeat(seat) if observer == ModelObserver::Seat(seat) => known.push(item),
                Visibility::OnlySeat(_) | Visibility::Hidden => hidden.push(item),
            }
        }
        ModelKnowledge { deck_size: self.deck_size, known, hidden, exclusion: self.exclusion }
    }
}
