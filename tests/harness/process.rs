//! Process trees and process faults. `tests/eval/processes.rs` covers signals, terminals and a killed owner.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use redeal::harness::fault::ProcessFault;
use redeal::harness::process::{ChildServer, ChildStreams, OutputTail, ProcessTree};
use rustix::process::{Pid, test_kill_process};

const REDEAL_EXECUTABLE: &str = env!("CARGO_BIN_EXE_redeal");

fn build_shell_command(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

fn is_running(pid: i32) -> bool {
    test_kill_process(Pid::from_raw(pid).unwrap()).is_ok()
}

#[tokio::test]
async fn child_gets_its_input_variables_and_working_directory() {
    let (output, (stdin, mut input)) = (OutputTail::default(), std::io::pipe().unwrap());
    let (stdout, output_closed) = output.create_pipe().unwrap();
    let mut command = build_shell_command(r#"echo "$(cat) $GREETING $PWD"; exit 3"#);
    command.env("GREETING", "world").current_dir("/");
    let streams = ChildStreams { stdin: Some(stdin), stdout: stdout.into(), stderr: Stdio::null() };
    let tree = ProcessTree::spawn(Path::new(REDEAL_EXECUTABLE), &command, streams).unwrap();
    input.write_all(b"hello").unwrap();
    drop(input);
    assert_eq!(tree.wait_for_exit().await.unwrap().code(), Some(3));
    output_closed.await;
    assert_eq!(output.get_last_lines(5), ["hello world /"]);
}

#[test]
fn kill_ends_every_descendant_without_sigterm() {
    let script = "trap 'echo handled >&2' TERM; (sleep 600 & echo $! >&2); sleep 600 & wait";
    let mut server = ChildServer::spawn(Path::new(REDEAL_EXECUTABLE), build_shell_command(script)).unwrap();
    let orphan_pid = server.wait_for_log_line(|line| line.parse().ok()).unwrap();
    assert!(is_running(orphan_pid));
    server.inject_fault(ProcessFault::Kill).unwrap();
    assert!(!is_running(orphan_pid));
    assert_eq!(server.tree().exit_status().unwrap().signal(), Some(9));
    assert_eq!(server.read_log().unwrap(), format!("{orphan_pid}\n"));
    assert_eq!(server.injected_faults(), [ProcessFault::Kill]);
}

#[test]
fn restart_replaces_the_process() {
    let command = build_shell_command("echo $$ >&2; exec sleep 600");
    let mut server = ChildServer::spawn(Path::new(REDEAL_EXECUTABLE), command).unwrap();
    let first_pid = server.wait_for_log_line(|line| line.parse().ok()).unwrap();
    server.inject_fault(ProcessFault::Restart).unwrap();
    let second_pid: i32 = server.wait_for_log_line(|line| line.parse().ok()).unwrap();
    assert_eq!(second_pid as u32, server.tree().pid());
    assert!(!is_running(first_pid) && is_running(second_pid));
    drop(server);
    assert!(!is_running(second_pid));
}

#[test]
fn startup_errors_name_their_cause() {
    let missing = ChildServer::spawn(Path::new(REDEAL_EXECUTABLE), Command::new("no-such-program")).err().unwrap();
    assert!(missing.to_string().contains("No such file"), "{missing}");
    let server =
        ChildServer::spawn(Path::new(REDEAL_EXECUTABLE), build_shell_command("echo no port >&2; exit 4")).unwrap();
    let error = server.wait_for_log_line(|line| line.parse::<u16>().ok()).unwrap_err().to_string();
    assert!(error.contains("exit status: 4") && error.contains("no port"), "{error}");
}
