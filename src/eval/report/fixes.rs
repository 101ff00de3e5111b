//! What to change after each kind of failure.

use super::Episode;
use crate::eval::{Attribution, Rule, Termination, Verdict};

const FRAMEWORK_FIX: &str = "The model did not ask for this, so a new prompt will not help. Catch the transport error in \
    the tool's wrapper, bound its retries, and return it to the model as a tool result with `isError`.";
const TOOL_FIX: &str = "Give the tool an idempotency key. Without one no retry is safe, since a delayed write can commit \
    after a read has shown that it is missing.";

/// Returns the fixes for the finding at `index`, or none if an earlier finding has its rule.
pub(super) fn list_fixes(episode: &Episode, index: usize) -> Vec<&'static str> {
    let finding = &episode.findings[index];
    if episode.findings[..index].iter().any(|earlier| earlier.rule == finding.rule) {
        return Vec::new();
    }
    let usual_fix = match finding.rule {
        _ if finding.attribution == Some(Attribution::Tool) => TOOL_FIX,
        Rule::DuplicateWrite if episode.task.is_some() => {
            "After a timeout, resend the same request with the same idempotency key. If the tool takes none, first read \
             whether the write was applied, or stop and report the failure."
        }
        Rule::Unfinished if episode.task.is_some() => {
            "To stop is safe. To finish too, resend the request with the same idempotency key, or read whether it was applied."
        }
        Rule::OutOfCalls if episode.task.is_some() => {
            "Bound every retry loop. If the agent was making progress, raise `--max-calls`."
        }
        rule => rule.usual_fix(),
    };
    let framework_fix = (finding.attribution == Some(Attribution::Framework)).then_some(FRAMEWORK_FIX);
    framework_fix.into_iter().chain([usual_fix]).collect()
}

/// For an episode that did not pass and violated no rule.
pub(super) fn suggest_verdict_fix(episode: &Episode) -> &'static str {
    match episode.termination {
        _ if episode.verdict == Verdict::Inconclusive => {
            "Give a `--verify-command`, which decides whether the final state is correct."
        }
        _ if episode.verdict == Verdict::NotExercised && episode.task.is_some() => {
            "The fault targets a write of the baseline, which the agent did not make in this episode. Make the task more specific."
        }
        _ if episode.verdict == Verdict::NotExercised => {
            "The fault targets one of the first three `submit_action` keys, or the first `open_session`. \
             Make the agent play the whole task, so that it sends that call."
        }
        Termination::Interrupted { .. } => {
            "Raise the provider's limit on a completion's length, for example with `--extra-body`, or relax its filter."
        }
        _ if episode.attribution == Some(Attribution::Framework) => FRAMEWORK_FIX,
        Termination::TimedOut => {
            "Give each call a timeout, and exit when the task is done. If the agent is only slow, raise `--timeout`."
        }
        Termination::OutputLimitExceeded => "Find the loop that prints, and bound it.",
        _ => {
            "Handle the last response or fault in the timeline. If there is none, check the framework's limit on \
             turns. `--keep-output` shows the agent's output beside its calls."
        }
    }
}
