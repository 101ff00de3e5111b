//! The outcome of each idempotency key, as its owner observed it.

use std::collections::BTreeMap;

use super::find_commit_ending_at;
use crate::arena::Request;
use crate::error::ErrorCode;
use crate::ids::TableId;
use crate::sim::final_state::FinalState;
use crate::sim::history::{Delivery, EventTime, History};
use crate::sim::request_fields::{MutationKind, RequestFields};
use crate::table::Entry;

#[derive(Clone, Copy)]
pub(in crate::sim) struct KeyOutcome<'a> {
    /// The delivery with the first definite response for the key.
    pub first_delivery: &'a Delivery,
    pub request: &'a Request,
    /// When the request's first delivery arrived. The request was decided between this time and `responded_at`.
    pub first_arrived_at: EventTime,
    pub responded_at: EventTime,
    /// For a success, the table and the log entries of the commit.
    pub effect: Option<(TableId, &'a [Entry])>,
}

pub(super) fn collect_key_outcomes<'a>(
    history: &'a History,
    final_state: &'a FinalState,
) -> BTreeMap<(usize, &'a str), KeyOutcome<'a>> {
    let mut by_key: BTreeMap<_, Vec<&Delivery>> = BTreeMap::new();
    for delivery in &history.deliveries {
        if let Some(key) = delivery.invocation.key() {
            by_key.entry((delivery.invocation.owner(), key)).or_default().push(delivery);
        }
    }
    let build_outcome = |key_deliveries: &[&'a Delivery]| {
        let first_delivery = *key_deliveries
            .iter()
            .filter(|delivery| delivery.is_definite())
            .min_by_key(|delivery| delivery.response().time)?;
        let first_arrived_at = key_deliveries
            .iter()
            .find(|delivery| delivery.invocation.kind == first_delivery.invocation.kind)?
            .arrived_at;
        let effect = first_delivery
            .observed_version()
            .and_then(|(table, version)| Some((table, find_commit_ending_at(final_state.get_log(table), version)?)));
        Some(KeyOutcome {
            first_delivery,
            request: first_delivery.invocation.request()?,
            first_arrived_at,
            responded_at: first_delivery.response().time,
            effect,
        })
    };
    by_key.into_iter().filter_map(|(key, key_deliveries)| Some((key, build_outcome(&key_deliveries)?))).collect()
}

impl<'a> KeyOutcome<'a> {
    pub fn owner(&self) -> usize {
        self.first_delivery.invocation.owner()
    }

    pub fn fields(&self) -> RequestFields<'a> {
        RequestFields::from_request(self.request)
    }

    pub fn mutation(&self) -> MutationKind<'a> {
        self.fields().mutation().expect("a request with an idempotency key is a mutation in `RequestFields`")
    }

    pub fn error(&self) -> Option<ErrorCode> {
        self.first_delivery.response().parsed.error()
    }
}
