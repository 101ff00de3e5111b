//! The macro that generates the three enums with a variant for each game, and their dispatch to the game's module.

/// Takes one `Game => module::View` entry per game. The module must define:
///
/// - `SPEC`, a `GameSpec`;
/// - the state type, which is named like the game and implements `Rules` and `Default`;
/// - the view type, which implements `Strategy` and `Presentation`.
macro_rules! register_games {
    ($($game:ident => $module:ident::$view:ident,)*) => {
        /// A game that the arena offers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, arbitrary::Arbitrary)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Game {
            $($game,)*
        }

        /// The complete state of a game, including hidden cards. It is serialized for storage only: it does
        /// not implement `JsonSchema`, so it cannot be part of a tool's result.
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[allow(clippy::large_enum_variant, reason = "a box would allocate on every action")]
        pub enum State {
            $($game($module::$game),)*
        }

        /// The part of the state that is visible to every viewer.
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(tag = "game", rename_all = "snake_case")]
        pub enum PublicView {
            $($game($module::$view),)*
        }

        impl Game {
            /// Every game, in the order in which they are listed to clients.
            pub const ALL: &[Game] = &[$(Self::$game,)*];

            const fn spec(self) -> &'static spec::GameSpec {
                match self {
                    $(Self::$game => &$module::SPEC,)*
                }
            }
        }

        impl State {
            /// Returns the state before the first round, under the latest rules version.
            pub fn new(game: Game) -> Self {
                Self::with_rules_version(game, game.rules_version())
            }

            /// Returns the state before the first round. `rules_version` is one of [`Game::rules_versions`].
            pub fn with_rules_version(game: Game, rules_version: &str) -> Self {
                let mut state = match game {
                    $(Game::$game => Self::$game(Default::default()),)*
                };
                state.rules_mut().select_version(rules_version);
                state
            }

            /// The game to which this state belongs.
            pub fn game(&self) -> Game {
                match self {
                    $(Self::$game(_) => Game::$game,)*
                }
            }

            fn rules(&self) -> &dyn rules::Rules {
                match self {
                    $(Self::$game(rules) => rules,)*
                }
            }

            fn rules_mut(&mut self) -> &mut dyn rules::Rules {
                match self {
                    $(Self::$game(rules) => rules,)*
                }
            }
        }

        impl PublicView {
            /// The game to which this view belongs.
            pub fn game(&self) -> Game {
                match self {
                    $(Self::$game(_) => Game::$game,)*
                }
            }

            fn as_strategy(&self) -> &dyn strategy::Strategy {
                match self {
                    $(Self::$game(view) => view,)*
                }
            }

            fn as_presentation(&self) -> &dyn display::Presentation {
                match self {
                    $(Self::$game(view) => view,)*
                }
            }
        }
    };
}

pub(super) use register_games;
