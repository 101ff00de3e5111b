//! The options and files that describe a server.

use crate::fixture::{CheckDirectory, get_server_script};

#[test]
fn invalid_options_and_files_name_their_cause() {
    let directory = CheckDirectory::new();
    directory.write_file("two.json", r#"{"servers": {"local": {"command": "true"}, "remote": {"url": "x"}}}"#);
    directory.write_file("input.json", r#"{"servers": {"a": {"command": "true", "args": ["${input:token}"]}}}"#);
    directory.write_file("future.json", r#"{"format": 2, "trial": {}}"#);
    let cases = [
        ("--config two.json", "--server must be one of: local, remote"),
        ("--config two.json --server remote", "remote has no `command`"),
        ("--config input.json", "only an editor can ask for ${input:token}"),
        ("--config missing.json", "cannot use the configuration"),
        ("two.json", "an mcp.json goes after --config"),
        ("future.json", "its format is 2"),
        ("--example-calls two.json -- true", "it must be a JSON list"),
        ("--url https://localhost:{port} -- true", "--url must be http:// on a loopback address"),
        ("--client-header a:b -- true", "--client-header needs --url"),
        ("--property no_leak -- true", "needs two --client-header options"),
        ("--env REDEAL_UNSET_VARIABLE -- true", "has no value"),
        ("--fixture missing -- true", "is not a directory"),
        ("--reset-command false -- true", "--reset-command ended with exit status: 1"),
        ("--out . -- true", "the directory is not empty"),
        ("-- redeal-missing-program", "cannot run redeal-missing-program"),
    ];
    for (arguments, expected_text) in cases {
        directory.run_check(&Vec::from_iter(arguments.split(' '))).assert_setup_error(expected_text);
    }
}

/// The server prints its argument and exits, so the error shows what was read.
#[test]
fn config_loads_as_each_client_saves_it() {
    let directory = CheckDirectory::new();
    let script = directory.write_file("server.sh", "echo \"got $1\" >&2");
    let entry = |path: &str| format!(r#"{{"notes": {{"type": "stdio", "command": "sh", "args": ["{path}", "é"],}}}}"#);
    let utf16_text = format!("\u{feff}{{\"mcpServers\": {}}}", entry(&script));
    let files = [
        ("claude_desktop_config.json", format!("\u{feff}{{\r\n\"mcpServers\": {}\r\n}}", entry(&script)).into_bytes()),
        (".cursor/mcp.json", format!("{{\"mcpServers\": {}}}", entry("server.sh")).into_bytes()),
        (".vscode/mcp.json", format!("// Servers\n{{\"servers\": {},}}", entry("${workspaceFolder}/server.sh")).into()),
        (".vscode/settings.json", format!("{{\"mcp\": {{\"servers\": {}}}}}", entry("./server.sh")).into_bytes()),
        ("utf16.json", utf16_text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (name, content) in files {
        directory.run_check(&["--config", &directory.write_file(name, content)]).assert_setup_error("got é");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn failing_example_call_is_a_setup_error() {
    let directory = CheckDirectory::new();
    directory
        .write_file("calls.json", r#"[{"tool": "append_line", "arguments": {"line": "a", "expected_version": 7}}]"#);
    let output = directory.check_variant(&["--example-calls", "calls.json"], &["optimistic-versions"]);
    output.assert_setup_error("example call 1, of append_line, failed");
}

#[test]
#[ignore = "needs Node.js"]
fn state_outside_the_state_directory_needs_a_reset_command() {
    let directory = CheckDirectory::new();
    directory.write_file("shared/file", "");
    let shared = directory.get_path("shared").into_string().unwrap();
    let script = format!("cd '{shared}' && exec node '{}' false-idempotent-hint", get_server_script());
    let options = ["--allow-write", "shared", "--property", "no_lost_write"];
    let command = ["--", "sh", "-c", &script];
    directory.run_check(&[&options[..], &command].concat()).assert_setup_error("give a --reset-command");
    directory.run_check(&[&options[..], &["--reset-command", "rm -rf shared/*"], &command].concat()).assert_status(0);
}
