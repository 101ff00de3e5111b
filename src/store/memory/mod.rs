//! An in-memory database guarded by one mutex, for simulations, evaluations and tests.

mod credentials;
mod identity;
mod queries;
mod state;
mod store;

pub use state::MemoryStore;
