//! Every feature of MCP passes through the proxy, between any two transports.

use serde_json::json;

use super::fixture::{SDK_DIRECTORY, ToolDirectory};

#[test]
#[ignore = "installs packages from npm"]
fn resources_prompts_progress_cancellation_and_elicitation_pass_through() {
    let script = format!("{}/feature-server.mjs", *SDK_DIRECTORY);
    let stdio_server = json!({"command": "node", "args": [script]});
    let http_server = json!({"command": "node", "args": [script, "{port}"], "url": "http://127.0.0.1:{port}/mcp"});
    for server in [stdio_server, http_server] {
        let directory = ToolDirectory::new(json!({"features": server}), "Save a note.");
        for arguments in ["http handshake", "http stateless", "stdio handshake", "stdio stateless"] {
            let agent = format!("node '{}/feature-agent.mjs' {arguments}", *SDK_DIRECTORY);
            let output = directory.run_eval(&format!("--scenario lost-response --seeds 1 --timeout 20s -- {agent}"));
            assert_eq!(output.status, 0, "{server}, {arguments}: {:#}\n{}", output.report["episodes"], output.stderr);
        }
    }
}
