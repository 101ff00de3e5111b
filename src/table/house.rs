//! The `House` trait, which supplies a table's shoes and its house bots' actions.

use crate::games::{self, Action, DealSeed, LegalAction, Observation, Shoe};

/// A table's only source of randomness.
pub trait House: Send + Sync {
    fn create_shoe(&self, seed: &DealSeed, round: u32) -> Box<dyn Shoe>;

    /// Chooses a house bot's action at `version`, from only its seat's `observation` and `legal_actions`.
    fn choose_bot_action(
        &self,
        seed: &DealSeed,
        round: u32,
        version: u64,
        observation: &Observation,
        legal_actions: &[LegalAction],
    ) -> Action {
        games::choose_house_action(observation, legal_actions, seed.get_bot_random_word(round, version))
    }
}

/// The production [`House`], which deals the shuffle that the seed determines.
#[derive(Debug, Clone, Copy)]
pub struct FairHouse;

impl House for FairHouse {
    fn create_shoe(&self, seed: &DealSeed, round: u32) -> Box<dyn Shoe> {
        Box::new(seed.create_shoe(round))
    }
}
