//! The invariants, with one module for each.

mod authorization;
mod conservation;
mod deadline_backoff;
mod legality;
mod liveness;
mod no_leak;
mod no_stale_overwrite;
mod replay;
mod single_effect;
mod violation;

pub(super) use authorization::get_timeout_seconds;
pub use violation::Violation;

use self::no_leak::AlternateDeal;
use self::replay::ModelTraces;
use super::analysis::CheckerContext;
use super::final_state::FinalState;
use super::history::History;
use super::invariant_kind::Invariant;
use super::schedule::ScheduleSettings;

type CheckResult<T = ()> = Result<T, Violation>;

/// Unless the condition holds, returns a violation of the `INVARIANT` in scope, with the listed
/// [evidence](violation::Evidence), which is evaluated only then.
macro_rules! ensure {
    ($condition:expr, [$($evidence:expr),*], $($message:tt)+) => {
        if !$condition {
            $crate::sim::invariants::return_violation!([$($evidence),*], $($message)+);
        }
    };
}

macro_rules! return_violation {
    ([$($evidence:expr),*], $($message:tt)+) => {{
        let violation = $crate::sim::invariants::Violation::new(INVARIANT, format!($($message)+));
        return Err(violation$(.with_evidence($evidence))*);
    }};
}

use {ensure, return_violation};

/// Checks every invariant that a single run can violate. Alternate deals and the check of the seeds'
/// independence need a simulator.
///
/// Each check may rely on the earlier ones. They are ordered so that a bug is reported by its most direct symptom.
pub fn check_invariants(
    settings: &ScheduleSettings,
    history: &History,
    final_state: &FinalState,
) -> Result<(), Violation> {
    ReplayedRun::check_stored_state(settings, history, final_state)?.check_responses()
}

/// A run whose every table the reference model has reproduced.
pub(super) struct ReplayedRun<'a> {
    context: CheckerContext<'a>,
    model_traces: ModelTraces<'a>,
}

impl<'a> ReplayedRun<'a> {
    /// Runs the checks that need no model, and then replays each table's log in the model.
    pub fn check_stored_state(
        settings: &'a ScheduleSettings,
        history: &'a History,
        final_state: &'a FinalState,
    ) -> CheckResult<Self> {
        liveness::check_no_fatal_error(history)?;
        let context = CheckerContext::new(settings, history, final_state);
        no_stale_overwrite::check_no_stale_overwrite(&context)?;
        single_effect::check_single_effect(&context)?;
        conservation::check_conservation(&context)?;
        authorization::check_authorization(&context)?;
        no_leak::check_no_leak(&context)?;
        let model_traces = replay::replay_tables(&context)?;
        Ok(Self { context, model_traces })
    }

    /// Runs the checks that compare the responses with the model.
    pub fn check_responses(&self) -> CheckResult {
        let Self { context, model_traces } = self;
        no_leak::check_unmodelled_responses(context, model_traces)?;
        legality::check_legality(context, model_traces)?;
        if let Err(violation) = replay::check_responses(context, model_traces) {
            for &delivery in &violation.deliveries {
                no_leak::check_named_cards(context, model_traces, &context.history.deliveries[delivery])?;
            }
            return Err(violation);
        }
        liveness::check_no_server_violation(context.history)?;
        deadline_backoff::check_deadline_backoff(context.history)?;
        liveness::check_liveness(context, model_traces)
    }

    /// `entropy_draws` has each output of the run's entropy source.
    pub fn check_seeds_independent(&self, entropy_draws: &[Vec<u8>]) -> CheckResult {
        no_leak::check_seeds_independent(&self.context, entropy_draws)
    }

    /// If `suspect_delivery` is set, each deal stops just after that delivery's response.
    pub fn generate_alternate_deals(&self, suspect_delivery: Option<usize>) -> impl Iterator<Item = AlternateDeal<'_>> {
        no_leak::generate_alternate_deals(&self.context, &self.model_traces, suspect_delivery)
    }
}

/// Formats an excerpt of each text around their first difference.
fn format_difference(left: &str, right: &str) -> String {
    let common_length = left.bytes().zip(right.bytes()).take_while(|(a, b)| a == b).count();
    let get_excerpt = |text: &str| {
        text[text.floor_char_boundary(common_length.saturating_sub(40))..text.floor_char_boundary(common_length + 60)]
            .replace('\n', " ")
    };
    format!("`{}` versus `{}`", get_excerpt(left), get_excerpt(right))
}
