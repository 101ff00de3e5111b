//! Observes what someone else's call changes in a server: in its read tools' responses, and in its state directory.

mod change;
mod effect;
mod files;
mod observer;
mod relation;
mod tokens;
mod write_times;

pub use effect::{Determinism, ObservedEffect};
pub use observer::StateObserver;
pub use relation::EffectRelation;
