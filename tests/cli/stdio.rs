//! `redeal stdio`, tested with raw JSON-RPC lines

use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use redeal::harness::process::{ChildStreams, ProcessTree};
use serde_json::{Value, json};

use crate::common::{TestDatabase, get_redeal_path, poll_until};
use crate::expect_stdout;

struct StdioProcess {
    tree: ProcessTree,
    input: Option<PipeWriter>,
    output: BufReader<PipeReader>,
}

impl StdioProcess {
    fn spawn_initialized(database: &TestDatabase) -> Self {
        let ((stdin, input), (output, stdout)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let streams = ChildStreams { stdin: Some(stdin), stdout: stdout.into(), stderr: Stdio::inherit() };
        let tree = ProcessTree::spawn(get_redeal_path(), &database.build_command(&["stdio"]), streams).unwrap();
        let mut server = Self { tree, input: Some(input), output: BufReader::new(output) };
        let client = json!({"name": "test", "version": "0"});
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        // Includes the byte order mark and the CRLF line ending that a Windows shell adds.
        server.send_line(format_args!(
            "\u{feff}{}\r",
            json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
        ));
        assert_eq!(server.receive_message()["result"]["serverInfo"]["name"], "redeal");
        server.send_line(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    fn wait_for_exit(&self) -> ExitStatus {
        poll_until("the process to exit", || self.tree.exit_status())
    }

    fn send_line(&mut self, line: impl std::fmt::Display) {
        self.input.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Writes `id` as the last field, as the TypeScript SDK does.
    fn send_tool_call(&mut self, id: u32, tool: &str, arguments: impl std::fmt::Display) {
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        self.send_line(format_args!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":{id}}}"#));
    }

    fn receive_message(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn receive_result(&mut self) -> Value {
        self.receive_message()["result"]["structuredContent"].take()
    }

    fn get_agent_id(&mut self) -> Value {
        self.send_tool_call(1, "get_agent", "{}");
        self.receive_result()["agents"][0]["agent_id"].take()
    }

    fn create_room(&mut self) -> Value {
        let agent = self.get_agent_id();
        let arguments = json!({
            "agent_id": agent, "game": "holdem", "rules_version": "1", "account": "practice",
            "seats": 2, "rounds": 1, "idempotency_key": "room",
        });
        self.send_tool_call(1, "create_room", arguments);
        self.receive_result()["room_id"].take()
    }
}

#[test]
fn oversized_nested_and_malformed_lines_are_rejected_and_the_next_line_is_served() {
    let database = TestDatabase::new_temporary();
    let mut server = StdioProcess::spawn_initialized(&database);
    let get_id_and_code = |response: Value| (response["id"].as_u64(), response["error"]["code"].as_i64().unwrap());

    server.send_tool_call(1, "get_agent", json!({"agent_id": "x".repeat(70_000)}));
    assert_eq!(get_id_and_code(server.receive_message()), (Some(1), -32600));
    server.send_tool_call(2, "get_agent", format!(r#"{{"agent_id":{}{}}}"#, "[".repeat(20_000), "]".repeat(20_000)));
    assert_eq!(get_id_and_code(server.receive_message()), (Some(2), -32700));
    server.send_line("x".repeat(8 << 20));
    assert_eq!(get_id_and_code(server.receive_message()), (None, -32600));
    server.send_line("\nhello");
    assert_eq!(get_id_and_code(server.receive_message()), (None, -32700));

    server.send_tool_call(3, "get_agent", "{}");
    assert_eq!(server.receive_result()["agents"][0]["name"], "local");
}

#[test]
fn concurrent_calls_with_the_same_id_each_get_a_response() {
    let database = TestDatabase::new_temporary();
    let mut server = StdioProcess::spawn_initialized(&database);
    let room = server.create_room();
    server.send_tool_call(1, "get_room", json!({"room_id": room, "wait_seconds": 1}));
    server.send_tool_call(1, "get_room", json!({"room_id": room}));
    drop(server.input.take());
    for _ in 0..2 {
        let response = server.receive_message();
        assert_eq!((&response["id"], &response["result"]["structuredContent"]["room_id"]), (&json!(1), &room));
    }
}

#[test]
fn end_of_input_completes_a_long_poll_and_exits_successfully() {
    let database = TestDatabase::new_temporary();
    let mut server = StdioProcess::spawn_initialized(&database);
    let room = server.create_room();
    server.send_tool_call(2, "get_room", json!({"room_id": room, "wait_seconds": 30}));
    drop(server.input.take());
    assert_eq!(server.receive_result()["status"], "waiting");
    assert!(server.wait_for_exit().success());

    assert_eq!(expect_stdout(database.run_command(&["stdio"])), "");
}

#[test]
fn slow_reader_gets_every_response_after_input_has_ended() {
    let database = TestDatabase::new_temporary();
    let mut server = StdioProcess::spawn_initialized(&database);
    let agent = server.get_agent_id();
    for id in 0..100 {
        let arguments = json!({
            "agent_id": agent, "game": "blackjack", "rules_version": "1", "account": "practice",
            "rounds": 1, "idempotency_key": id.to_string(),
        });
        server.send_tool_call(id, "open_session", arguments);
    }
    drop(server.input.take());
    // Exceeds the time that rmcp waits for responses after the end of input.
    std::thread::sleep(Duration::from_secs(7));
    assert_eq!((0..100).filter(|_| server.receive_result()["version"] == 1).count(), 100);
    assert!(server.wait_for_exit().success());
}

#[test]
fn closed_output_is_an_error() {
    let database = TestDatabase::new_temporary();
    let (reader, writer) = std::io::pipe().unwrap();
    let mut child =
        database.build_command(&["stdio"]).stdin(Stdio::piped()).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    drop(reader);
    writeln!(child.stdin.take().unwrap(), "not JSON").unwrap();
    crate::assert_usage_error(child.wait_with_output().unwrap(), "not delivered");
}

#[cfg(unix)]
#[test]
fn unread_output_blocks_the_input_and_sigterm_still_ends_the_process() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    let database = TestDatabase::new_temporary();
    let mut server = StdioProcess::spawn_initialized(&database);
    let (mut input, sent_count) = (server.input.take().unwrap(), Arc::new(AtomicU32::new(0)));
    let writer_count = sent_count.clone();
    std::thread::spawn(move || {
        let request = b"{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"tools/call\", \"params\": {\"name\": \"describe_arena\"}}\n";
        while writer_count.fetch_add(1, Relaxed) < 20_000 && input.write_all(request).is_ok() {}
    });
    let blocked_at = poll_until("the writer to block", || {
        let before = sent_count.load(Relaxed);
        std::thread::sleep(Duration::from_secs(1));
        (before > 0 && sent_count.load(Relaxed) == before).then_some(before)
    });
    assert!(blocked_at < 5_000, "{blocked_at} requests were accepted");

    rustix::process::kill_process(
        rustix::process::Pid::from_raw(server.tree.pid() as i32).unwrap(),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert_eq!(server.wait_for_exit().code(), Some(2));
}

#[test]
fn batch_gets_one_line_without_its_notifications_and_cancelled_requests() {
    let database = TestDatabase::new_temporary();
    let mut server = StdioProcess::spawn_initialized(&database);
    let room = server.create_room();
    let build_call =
        |id: u32, params: Value| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}});
    server.send_line(json!([
        build_call(1, json!({"name": "get_agent", "arguments": null})),
        build_call(2, json!({"name": "get_room", "arguments": {"room_id": room, "wait_seconds": 30}})),
        cancel,
    ]));
    let responses = server.receive_message();
    assert_eq!((responses.as_array().map(Vec::len), &responses[0]["id"]), (Some(1), &json!(1)), "{responses}");
    assert_eq!(responses[0]["result"]["structuredContent"]["agents"][0]["name"], "local");
    drop(server.input.take());
    assert!(server.wait_for_exit().success());
}
