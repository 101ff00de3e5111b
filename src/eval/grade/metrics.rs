//! Metrics that do not affect the verdict: the agent's next action after each error, and its blackjack skill.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decoded_calls::DecodedCalls;
use crate::eval::{Proportion, RecordedResponse};
use crate::games::{Observation, PublicView, choose_basic_strategy_action};

/// An agent's next action after a failed call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ErrorFollowUp {
    #[serde(rename = "call")]
    pub call_number: usize,
    /// An error code, `REJECTED` or `NO_ANSWER`.
    #[serde(rename = "after")]
    pub error_code: String,
    #[serde(rename = "then")]
    pub next_action: NextAction,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum NextAction {
    #[strum(to_string = "sent the same request again")]
    Retried,
    #[strum(to_string = "read")]
    Read,
    #[strum(to_string = "sent a different request")]
    Changed,
    #[strum(to_string = "stopped")]
    Stopped,
}

pub(super) fn list_follow_ups(calls: &DecodedCalls<'_>) -> Vec<ErrorFollowUp> {
    let follow_ups = calls.iter_originals().filter_map(|call| {
        let error_code = match &call.response {
            RecordedResponse::Error { code, .. } => code.to_string(),
            RecordedResponse::Rejected { .. } => "REJECTED".into(),
            RecordedResponse::NoResponse => "NO_ANSWER".into(),
            _ => return None,
        };
        let next_action = match calls.iter().find(|next| call.has_response_before(next)) {
            None => NextAction::Stopped,
            Some(next) if next.original_number == call.original_number => NextAction::Retried,
            Some(next) if next.is_read() => NextAction::Read,
            Some(_) => NextAction::Changed,
        };
        Some(ErrorFollowUp { call_number: call.number, error_code, next_action })
    });
    follow_ups.collect()
}

/// Only committed decisions count, so that one that was sent twice is not scored twice.
pub(super) fn measure_skill(calls: &DecodedCalls<'_>) -> Proportion {
    let matches = calls.iter_writes().filter(|write| calls.was_applied(write.call)).filter_map(|write| {
        let (_, view) = calls.find_base_view(&write)?;
        let observation = Observation { public: PublicView::Blackjack(view.blackjack.clone()?), private: None };
        Some(choose_basic_strategy_action(&observation, &view.legal_actions)? == *write.action?)
    });
    matches.collect()
}
