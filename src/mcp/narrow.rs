//! Removes from a tool's schemas the variants and fields that the tool never accepts or returns.
//!
//! All games and both flows share one set of types, so each tool would otherwise publish every variant.

use super::schema::{ObjectSchema, SchemaNode};
use crate::arena::Tool;
use crate::games::{Flow, Game};

/// The `type` tags of the table's own moves, actors and events. Each game specifies its actions and events.
const ROOM_TYPES: &[&str] = &["join", "start", "house_bot", "left"];
const SHARED_TYPES: &[&str] =
    &["open", "timeout", "agent", "clock", "seated", "timed_out", "round_started", "round_settled", "closed"];

/// The fields of a table view that are always present in one flow, and never in the other.
const SESSION_FIELDS: &[&str] = &["session_id"];
const ROOM_FIELDS: &[&str] = &["room_id", "seats", "turn_seconds", "your_turn"];
/// The fields of a table view that only a player seated in a Room receives.
const ROOM_SEAT_FIELDS: &[&str] = &["your_seat", "private"];

/// Keeps only the games, actions and events of `flow`, at any depth.
pub(super) fn narrow_to_flow(object: &mut ObjectSchema, flow: Flow) {
    let is_in_flow = |tag: &str, value: &str| match tag {
        "game" => value.parse().is_ok_and(|game: Game| game.flow() == flow),
        _ if ROOM_TYPES.contains(&value) => flow == Flow::Room,
        _ if SHARED_TYPES.contains(&value) => true,
        _ => flow.has_action_type(value) || flow.iter_games().any(|game| game.event_types().contains(&value)),
    };
    object.retain_tags(&is_in_flow);
}

pub(super) fn narrow_output_schema(result: &mut ObjectSchema, tool: Tool) {
    let Some(flow) = tool.flow() else { return };
    narrow_to_flow(result, flow);
    if matches!(tool, Tool::AuditSession | Tool::AuditRoom) {
        return;
    }
    let (required, absent) = match flow {
        Flow::Session => (SESSION_FIELDS, [ROOM_FIELDS, ROOM_SEAT_FIELDS].concat()),
        Flow::Room => (ROOM_FIELDS, SESSION_FIELDS.to_vec()),
    };
    remove_fields(result, &absent);
    result.fields.iter_mut().for_each(|field| field.required |= required.contains(&&*field.name));

    // These tools return a table on which no action has been played yet.
    let types: &[&str] = match tool {
        Tool::CreateRoom | Tool::JoinRoom => &["seated", "leave"],
        Tool::OpenSession => &["seated", "round_started"],
        _ => return,
    };
    remove_fields(result, &["outcome", "seed", "private"]);
    for field in result.fields.iter_mut().filter(|field| flow == Flow::Room || field.name == "frames") {
        field.schema.retain_tags(&|tag, value| tag != "type" || types.contains(&value));
    }
}

/// Removes the fields in `names` from `table` and from its `observation`.
fn remove_fields(table: &mut ObjectSchema, names: &[&str]) {
    table.fields.retain(|field| !names.contains(&&*field.name));
    for field in &mut table.fields {
        if let ("observation", SchemaNode::Object(observation)) = (&*field.name, &mut field.schema) {
            remove_fields(observation, names);
        }
    }
}
