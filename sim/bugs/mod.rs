//! Deliberately planted bugs, which measure whether and how often the invariants detect a bug.
//!
//! Each is an interceptor around one server's store. The production code has no flag for any of them.

mod guards;
mod receipts;
mod responses;

use std::sync::Arc;

use self::guards::GuardBugs;
use self::receipts::ReceiptBugs;
use self::responses::ResponseBugs;
use super::bug_kind::Bug;
use super::store_interceptor::StoreInterceptor;
use crate::ids::OwnerId;
use crate::store::Store;

impl Bug {
    /// Wraps `store` in all three interceptors. Each one acts only on the bugs that it implements.
    pub(super) fn wrap_store(self, store: Arc<dyn Store>, first_owner: OwnerId) -> Arc<dyn Store> {
        let store = ReceiptBugs::new(self, first_owner).wrap_store(GuardBugs(self).wrap_store(store));
        ResponseBugs::new(self, first_owner).wrap_store(store)
    }
}
