//! The part of a game's state that one viewer receives.

use arrayvec::ArrayVec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Card, PublicView};

/// The part of a state that is visible to one viewer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub public: PublicView,
    /// Present only if the viewer holds hidden cards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private: Option<PrivateView>,
}

/// The information that is visible only to the viewer's seat in a Room.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PrivateView {
    #[schemars(with = "Vec<Card>")]
    pub hole_cards: ArrayVec<Card, 26>,
}
