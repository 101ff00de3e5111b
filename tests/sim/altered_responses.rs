//! Each check of a response's content fails if that response is altered.

use std::sync::Arc;

use redeal::arena::ToolResponse;
use redeal::sim::{DeliveryResponse, ParsedResponse, Schedule, check_invariants, run_schedule};

const SCHEDULE: &str = include_str!("../../corpus/schedules/format-2-pages.json");

/// Part of a request's description, text of its response, the replacement, and part of the violation's message.
const ALTERATIONS: [[&str; 4]; 17] = [
    ["spin", r#""id":"acc_"#, r#""name":"A's agent 1","id":"acc_"#, "an agent's name"],
    ["close", "repair_input", "stop", "a recovery other than repair_input"],
    ["malformed", r#""path":"unknown""#, r#""path":"action""#, "not its invalid argument"],
    ["malformed", r#"\"idempotency_key\""#, "", "allowed fields that omits"],
    ["/record", "<!", "{", "is not the record"],
    ["/record", r#""format":1"#, r#""format":2"#, "is not the record"],
    ["GET /", "badge closed", "badge active", "the newest open ranked tables"],
    ["GET /", r#"class="tile""#, "", "the ranked tables that closed last"],
    ["/standings", "<td>1</td>\n          <td class", "<td>2</td><td class", "incorrect standings for roulette"],
    ["?at=2", r#"data-version="2""#, r#"data-version="3""#, "the wrong version or status"],
    ["?at=2", "sha256:", "", "seed and log verify"],
    ["/scene", r#"data-status="closed""#, r#"data-status="active""#, "the wrong version or status"],
    ["get_agent", "agent 1", "agent 3", "the requested agents"],
    ["get_agent", r#""open_rooms""#, r#""version":3,"open_rooms""#, "a table's version"],
    ["get_agent", r#""ranked_balance":10000"#, r#""ranked_balance":9"#, "did not have at that time"],
    ["describe_arena", r#""waiting_reads":100"#, r#""waiting_reads":99"#, "incorrect `limits`"],
    ["describe_arena", r#""stored_under_key":true"#, r#""stored_under_key":false"#, "incorrect `errors`"],
];

#[test]
fn each_altered_response_is_a_violation() {
    let schedule = Schedule::from_text(SCHEDULE).unwrap();
    for [request, original, replacement, expected] in ALTERATIONS {
        let mut run = run_schedule(&schedule);
        assert_eq!(run.violation, None);
        let mut deliveries = run.history.deliveries.iter_mut();
        let delivery = deliveries.find(|delivery| {
            delivery.invocation.to_string().contains(request)
                && delivery.response().tool_response.text.contains(original)
        });
        let delivery = delivery.unwrap_or_else(|| panic!("no response to {request} contains {original}"));
        let DeliveryResponse { time, tool_response, .. } = delivery.response();
        let text: Arc<str> = tool_response.text.replace(original, replacement).into();
        let receipts = &mut run.final_state.owners[0].receipts;
        let receipt = receipts.values_mut().find(|receipt| receipt.response == tool_response.text);
        receipt.into_iter().for_each(|receipt| receipt.response = text.clone());
        let tool_response = ToolResponse { text, ..*tool_response };
        let parsed = ParsedResponse::parse(&delivery.invocation.kind, &tool_response);
        delivery.response = Some(Arc::new(DeliveryResponse { time: *time, tool_response, parsed }));

        let violation = check_invariants(&schedule.settings, &run.history, &run.final_state).err();
        assert!(
            violation.as_ref().is_some_and(|violation| violation.message.contains(expected)),
            "{request}, {original}: {violation:?}"
        );
    }
}
