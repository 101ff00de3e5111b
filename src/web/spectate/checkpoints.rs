//! A bounded, evenly spaced sample of a replay's states, so that any version can be reached by a short replay.

use crate::table::TableState;

const MAX_CHECKPOINTS: usize = 128;

#[derive(Default)]
pub struct Checkpoints {
    /// The retained states, by ascending version.
    states: Vec<TableState>,
    offered_count: u64,
    /// One of every `2^stride_log2` offered states is retained.
    stride_log2: u32,
}

impl Checkpoints {
    /// `state` must be newer than every state offered before.
    pub fn offer_state(&mut self, state: &TableState) {
        self.offered_count += 1;
        if self.offered_count.is_multiple_of(1 << self.stride_log2) {
            self.states.push(state.clone());
        }
        if self.states.len() == MAX_CHECKPOINTS {
            self.states = self.states.drain(..).skip(1).step_by(2).collect();
            self.stride_log2 += 1;
        }
    }

    /// Returns the newest state whose version is at most `version`.
    pub fn find_state(&self, version: u64) -> Option<&TableState> {
        self.states.iter().rfind(|state| state.version() <= version)
    }
}
