//! The `tools/list` definitions of the 13 tools, derived from the request and result types.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use rmcp::model::ToolAnnotations;
use schemars::generate::Contract;
use strum::VariantArray;

use super::narrow::{narrow_output_schema, narrow_to_flow};
use super::schema::{ObjectSchema, SchemaDirection, SchemaNode};
use crate::arena::{AgentListing, ArenaDescription, AuditPage, Request, Tool};
use crate::games::Guide;
use crate::table::TableView;

/// Each tool's input schema, with the tool's description as its `description`.
static INPUT_SCHEMAS: LazyLock<BTreeMap<Tool, ObjectSchema>> = LazyLock::new(|| {
    let SchemaNode::Union(variants) = SchemaNode::from_type::<Request>(Contract::Deserialize) else {
        panic!("the schema of Request is not a union")
    };
    let build_entry = |variant: ObjectSchema| {
        let tool: Tool = variant.find_tag().1.parse().expect("each variant is a tool");
        let arguments =
            expect_object(variant.find_field("arguments").expect("each variant has arguments").schema.clone());
        let mut arguments = ObjectSchema { description: variant.description, ..arguments };
        if let Some(flow) = tool.flow() {
            narrow_to_flow(&mut arguments, flow);
        }
        (tool, arguments)
    };
    variants.into_iter().map(build_entry).collect()
});

static TOOLS: LazyLock<Vec<rmcp::model::Tool>> =
    LazyLock::new(|| Tool::VARIANTS.iter().copied().map(describe_tool).collect());

/// Returns the tool definitions, in the order of [`Tool`].
pub fn list_tools() -> &'static [rmcp::model::Tool] {
    &TOOLS
}

pub(super) fn get_input_schema(tool: Tool) -> &'static ObjectSchema {
    &INPUT_SCHEMAS[&tool]
}

fn describe_tool(tool: Tool) -> rmcp::model::Tool {
    let arguments = get_input_schema(tool);
    let annotations = ToolAnnotations::new().open_world(false).read_only(!tool.is_mutation());
    // An action can lose points irreversibly. The other mutations only add a table or a seat, or start play.
    let is_destructive = matches!(tool, Tool::SubmitAction | Tool::SubmitRoomAction);
    let annotations =
        if tool.is_mutation() { annotations.idempotent(true).destructive(is_destructive) } else { annotations };
    let description = arguments.description.clone().expect("each request has a doc comment");
    rmcp::model::Tool::new(<&str>::from(tool), description, arguments.to_json_schema(SchemaDirection::Input))
        .with_raw_output_schema(Arc::new(build_output_schema(tool).to_json_schema(SchemaDirection::Output)))
        .with_annotations(annotations)
}

fn build_output_schema(tool: Tool) -> ObjectSchema {
    let build_schema = match tool {
        Tool::DescribeArena => SchemaNode::from_type::<ArenaDescription>,
        Tool::GetGame => SchemaNode::from_type::<Guide>,
        Tool::GetAgent => SchemaNode::from_type::<AgentListing>,
        Tool::AuditSession | Tool::AuditRoom => SchemaNode::from_type::<AuditPage>,
        _ => SchemaNode::from_type::<TableView>,
    };
    let mut result = expect_object(build_schema(Contract::Serialize));
    narrow_output_schema(&mut result, tool);
    result
}

fn expect_object(schema: SchemaNode) -> ObjectSchema {
    let SchemaNode::Object(object) = schema else { panic!("the root of a tool schema is not an object") };
    object
}
