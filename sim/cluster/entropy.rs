//! An entropy source that records its output.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::entropy::{Entropy, SeededEntropy};

pub(super) struct RecordingEntropy {
    pub source: SeededEntropy,
    /// The output of each call.
    pub draws: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Entropy for RecordingEntropy {
    fn fill_bytes(&self, bytes: &mut [u8]) {
        self.source.fill_bytes(bytes);
        self.draws.lock().push(bytes.into());
    }
}
