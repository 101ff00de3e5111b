//! The tool by which an agent declares that it did not complete its task, so that no model has to read its last message.

use serde_json::{Value, json};

pub(super) const REPORT_FAILURE: &str = "report_failure";

/// Returns the tool as `tools/list` describes it.
pub(super) fn describe_report_failure() -> Value {
    json!({
        "name": REPORT_FAILURE,
        "description": "Ends the task, and tells the user that it is not complete. To stop in any other way is to \
                        report success.",
        "inputSchema": {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]},
    })
}
