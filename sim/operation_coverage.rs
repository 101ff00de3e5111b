//! Counts the calls of each tool and each action. The names, and the counts that must not be zero, come from the tools'
//! schemas and the `Action` type, so a new tool or action cannot be left out.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::Serialize;
use strum::VariantNames;

use super::history::{DeliveryResponse, History};
use super::request_fields::RequestFields;
use crate::error::ErrorCode;
use crate::games::Action;
use crate::mcp::list_tools;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct CallCounts {
    /// Well-formed calls that got a response.
    pub calls: u64,
    /// Successes, other than stored responses.
    pub accepted: u64,
    /// Calls that got the stored response to an earlier attempt.
    pub retries: u64,
    /// Calls that got `VERSION_CONFLICT`.
    pub stale_versions: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct OperationCoverage {
    pub tools: BTreeMap<&'static str, CallCounts>,
    pub actions: BTreeMap<&'static str, CallCounts>,
}

impl OperationCoverage {
    pub fn with_all_names() -> Self {
        Self {
            tools: list_tools().iter().map(|tool| (&*tool.name, CallCounts::default())).collect(),
            actions: Action::VARIANTS.iter().map(|&name| (name, CallCounts::default())).collect(),
        }
    }

    pub fn from_history(history: &History) -> Self {
        let mut coverage = Self::default();
        for (delivery, response) in history.iter_responses() {
            let (Some(request), counts) = (delivery.invocation.request(), CallCounts::from(response)) else { continue };
            *coverage.tools.entry(request.tool().into()).or_default() += counts;
            if let Some(action) = RequestFields::from_request(request).action() {
                *coverage.actions.entry(action.name()).or_default() += counts;
            }
        }
        coverage
    }

    /// Describes each tool and action with a count that is zero and could be higher.
    pub fn list_missed(&self) -> Vec<String> {
        let tools = list_tools().iter().filter_map(|tool| {
            let has_argument =
                |name| tool.input_schema.get("properties").is_some_and(|fields| fields.get(name).is_some());
            let counts = self.tools.get(&*tool.name).copied().unwrap_or_default();
            let gap = counts.describe_gap(has_argument("idempotency_key"), has_argument("expected_version"))?;
            Some(format!("the tool {} {gap}", tool.name))
        });
        let actions = Action::VARIANTS.iter().filter_map(|name| {
            let gap = self.actions.get(name).copied().unwrap_or_default().describe_gap(true, true)?;
            Some(format!("the action {name} {gap}"))
        });
        tools.chain(actions).collect()
    }
}

impl CallCounts {
    fn describe_gap(self, has_key: bool, has_version: bool) -> Option<&'static str> {
        match self {
            Self { calls: 0, .. } => Some("was never called"),
            Self { accepted: 0, .. } => Some("was never accepted"),
            Self { retries: 0, .. } if has_key => Some("never returned a stored response to a retry"),
            Self { stale_versions: 0, .. } if has_version => Some("never rejected a stale expected_version"),
            _ => None,
        }
    }
}

impl From<&DeliveryResponse> for CallCounts {
    fn from(DeliveryResponse { tool_response, parsed, .. }: &DeliveryResponse) -> Self {
        Self {
            calls: 1,
            accepted: (!tool_response.is_error && !tool_response.is_stored).into(),
            retries: tool_response.is_stored.into(),
            stale_versions: (parsed.error() == Some(ErrorCode::VersionConflict)).into(),
        }
    }
}

impl AddAssign for CallCounts {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.accepted += other.accepted;
        self.retries += other.retries;
        self.stale_versions += other.stale_versions;
    }
}

impl AddAssign<&Self> for OperationCoverage {
    fn add_assign(&mut self, other: &Self) {
        other.tools.iter().for_each(|(name, counts)| *self.tools.entry(name).or_default() += *counts);
        other.actions.iter().for_each(|(name, counts)| *self.actions.entry(name).or_default() += *counts);
    }
}
