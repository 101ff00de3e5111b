//! Admission control: limits the CPU time and memory that one owner's concurrent requests use.
//!
//! The rate limit does not bound these. It counts calls regardless of their size, applies only after a
//! message has been parsed, and admits a burst of one second's calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::arena::Tool;
use crate::error::{ErrorCode, ToolError};
use crate::ids::OwnerId;
use crate::mcp::envelope::{Envelope, Method};
use crate::runtime::Runtime;

/// The limit on one owner's messages that are queued, running, or have an unsent response. The default
/// limits allow an owner a burst of 200 calls in addition to 100 long polls.
const MAX_PENDING_MESSAGES: usize = 320;
/// A small call takes one permit. An owner can run this many concurrently, or one large call and a few small ones.
const PERMITS_PER_OWNER: u32 = 32;
const LARGE_CALL_PERMITS: u32 = 24;
const MAX_SMALL_MESSAGE_BYTES: usize = 2_048;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct AdmissionController {
    runtime: Arc<dyn Runtime>,
    owners: Mutex<BTreeMap<OwnerId, Arc<OwnerLimits>>>,
}

struct OwnerLimits {
    runtime: Arc<dyn Runtime>,
    pending: Arc<Semaphore>,
    running: Semaphore,
}

/// One request's entry in its owner's queue.
pub(super) struct OwnerQueueEntry {
    limits: Arc<OwnerLimits>,
    pending: OwnedSemaphorePermit,
}

impl AdmissionController {
    pub fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, owners: Mutex::default() }
    }

    pub(super) fn enter_queue(&self, owner: OwnerId, message_count: usize) -> Result<OwnerQueueEntry, ToolError> {
        let create_limits = || {
            let pending = Arc::new(Semaphore::new(MAX_PENDING_MESSAGES));
            Arc::new(OwnerLimits {
                runtime: self.runtime.clone(),
                pending,
                running: Semaphore::new(PERMITS_PER_OWNER as usize),
            })
        };
        let limits = self.owners.lock().entry(owner).or_insert_with(create_limits).clone();
        let pending = limits.pending.clone().try_acquire_many_owned(message_count as u32).map_err(|_| {
            ErrorCode::RateLimited
                .with_message(format!("An owner may have {MAX_PENDING_MESSAGES} pending requests at most."))
        })?;
        Ok(OwnerQueueEntry { limits, pending })
    }
}

impl OwnerQueueEntry {
    /// Waits up to `QUEUE_TIMEOUT` for the permits of `message`, which may run while they are held.
    pub async fn wait_for_permit(&self, message: &Envelope) -> Result<SemaphorePermit<'_>, ToolError> {
        let permits = self.limits.running.acquire_many(count_permits(message));
        match self.limits.runtime.run_with_timeout(QUEUE_TIMEOUT, permits).await {
            Ok(permit) => Ok(permit.expect("the semaphore is never closed")),
            Err(_) => Err(ErrorCode::RateLimited
                .with_message("Too many of your calls are in progress. Retry after a short delay.")),
        }
    }

    /// Keeps the request pending until `body`, its response, has been written, so that an owner who does not
    /// read cannot make the server hold more responses.
    pub fn hold_until_sent(self, body: Bytes) -> Bytes {
        struct PendingBody {
            bytes: Bytes,
            _pending: OwnedSemaphorePermit,
        }
        impl AsRef<[u8]> for PendingBody {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        Bytes::from_owner(PendingBody { bytes: body, _pending: self.pending })
    }
}

fn count_permits(message: &Envelope) -> u32 {
    match message.method {
        _ if message.text.len() > MAX_SMALL_MESSAGE_BYTES => LARGE_CALL_PERMITS,
        // These tools have large responses, as `tools/list` does.
        Method::CallTool(Some(Tool::AuditSession | Tool::AuditRoom | Tool::GetAgent)) | Method::Other => {
            LARGE_CALL_PERMITS
        }
        // A long poll may wait for 30 seconds, and uses no CPU time meanwhile.
        Method::CallTool(Some(Tool::GetRoom)) => 0,
        Method::CallTool(_) => 1,
    }
}
