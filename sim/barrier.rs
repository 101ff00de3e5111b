//! The barrier that forces the interleaving of a [race](super::StepKind::Race).

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::store_interceptor::StoreInterceptor;
use crate::ids::OwnerId;
use crate::store::{Commit, CommitOutcome, Result, Store};
use crate::time::Clock;

/// A commit waits at most this many milliseconds, which is less than a client's timeout. A call may never reach the
/// barrier, for example because its request is lost.
const MAX_WAIT_MS: usize = 40;

/// The mutations of the current race, in their commit order. It is empty between races.
#[derive(Default)]
pub struct CommitBarrier(Mutex<Vec<Racer>>);

struct Racer {
    owner: OwnerId,
    key: String,
    state: RacerState,
    /// Whether it arrived while another racer was waiting.
    has_overlapped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RacerState {
    Sent,
    AtBarrier,
    Finished,
}

impl CommitBarrier {
    /// Starts a race between the mutations with these owners and idempotency keys.
    pub(super) fn start_race(&self, keys: impl Iterator<Item = (OwnerId, String)>) {
        *self.0.lock() =
            keys.map(|(owner, key)| Racer { owner, key, state: RacerState::Sent, has_overlapped: false }).collect();
    }

    /// Returns whether two of the race's mutations were between their load and their commit at the same time.
    pub(super) fn end_race(&self) -> bool {
        self.0.lock().drain(..).any(|racer| racer.has_overlapped)
    }

    /// Returns the index of the racer that `commit` is the first commit of.
    fn record_arrival(&self, commit: &Commit) -> Option<usize> {
        let (receipt_insert, mut racers) = (commit.receipt_insert.as_ref()?, self.0.lock());
        let index = racers.iter().position(|racer| {
            racer.state == RacerState::Sent && racer.owner == receipt_insert.owner && racer.key == receipt_insert.key
        })?;
        racers[index].has_overlapped = racers.iter().any(|racer| racer.state == RacerState::AtBarrier);
        racers[index].state = RacerState::AtBarrier;
        Some(index)
    }

    fn is_turn_of(&self, index: usize) -> bool {
        self.0.lock().iter().enumerate().all(|(other_index, racer)| match racer.state {
            RacerState::Sent => false,
            RacerState::AtBarrier => other_index >= index,
            RacerState::Finished => true,
        })
    }
}

/// One server's side of the barrier.
pub(super) struct BarrierGate<C>(pub Arc<CommitBarrier>, pub C);

impl<C: Clock + 'static> StoreInterceptor for BarrierGate<C> {
    async fn apply_commit(&self, store: &Arc<dyn Store>, commit: Commit) -> Result<CommitOutcome> {
        let Self(barrier, clock) = self;
        let Some(index) = barrier.record_arrival(&commit) else { return store.apply_commit(commit).await };
        for _ in (0..MAX_WAIT_MS).take_while(|_| !barrier.is_turn_of(index)) {
            clock.sleep(Duration::from_millis(1)).await;
        }
        let outcome = store.apply_commit(commit).await;
        barrier.0.lock().get_mut(index).into_iter().for_each(|racer| racer.state = RacerState::Finished);
        outcome
    }
}
