//! An agent's processes: their environment, their terminal, and how they are terminated.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use redeal::eval::{Report, Termination};
use rustix::process::Signal;

use crate::cli::{FinishedEval, read_all_files};
use crate::common::poll_until;
use crate::shell_agent::RunningEval;

const ONE_EPISODE: &str = "--scenario baseline --seeds 1";
/// Starts a process that has its own session, no parent and no environment, and ignores SIGTERM.
/// It exits when the test removes its working directory.
const START_DAEMON: &str = r#"
    (env -i setsid sh -c 'trap "" TERM; echo $$ > daemon; while [ -d "$PWD" ]; do sleep 0.1; done' >&- 2>&- &)
    await_file daemon"#;

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_daemon_is_terminated_before_the_evaluator_exits() {
    for signal in [None, Some(Signal::INT), Some(Signal::HUP)] {
        let directory = tempfile::tempdir().unwrap();
        let script = format!("echo $REDEAL_MCP_CONFIG > config; {START_DAEMON}; await_file done");
        let mut eval = RunningEval::start(directory.path(), ONE_EPISODE, &script);
        let daemon_pid = eval.wait_for_file("daemon");
        assert!(is_running(&daemon_pid));
        match signal {
            Some(signal) => eval.send_signal(signal),
            None => eval.create_file("done"),
        }
        let output = eval.wait_for_exit();
        assert!(!is_running(&daemon_pid), "{signal:?}");
        assert_eq!(output.status.code(), Some(if signal.is_some() { 2 } else { 1 }));
        assert!(!fs::exists(eval.wait_for_file("config")).unwrap());
    }
}

#[test]
fn an_agent_is_terminated_when_the_evaluator_is_killed() {
    let directory = tempfile::tempdir().unwrap();
    let script = format!("echo $$ > agent; {START_DAEMON}; await_file never");
    let eval = RunningEval::start_with(directory.path(), ONE_EPISODE, &script, |command| {
        command.env("TMPDIR", directory.path());
    });
    let pids = ["agent", "daemon"].map(|name| eval.wait_for_file(name));
    assert!(pids.iter().all(|pid| is_running(pid)));
    eval.send_signal(Signal::KILL);
    poll_until("the agent's processes to exit", || pids.iter().all(|pid| !is_running(pid)).then_some(()));
}

#[test]
fn an_episode_terminates_only_its_own_daemons() {
    let directory = tempfile::tempdir().unwrap();
    let script = format!("mkdir a && cd a || {{ mkdir b; cd b; }}; {START_DAEMON}; await_file done");
    let mut eval = RunningEval::start(directory.path(), "--scenario baseline --seeds 2 --jobs 2", &script);
    let [first_pid, second_pid] = ["a/daemon", "b/daemon"].map(|name| eval.wait_for_file(name));
    eval.create_file("a/done");
    poll_until("the first episode's daemon to exit", || (!is_running(&first_pid)).then_some(()));
    assert!(is_running(&second_pid));
    eval.create_file("b/done");
    eval.wait_for_exit();
    assert!(!is_running(&second_pid));
    assert!(
        Report::open(directory.path())
            .unwrap()
            .episodes
            .iter()
            .all(|episode| episode.termination == Termination::Finished)
    );
}

#[test]
fn a_timed_out_agent_gets_sigterm_and_then_sigkill() {
    let directory = tempfile::tempdir().unwrap();
    // The handler writes more than a pipe holds, and does not exit.
    let script = "trap 'head -c 200000 /dev/zero; echo > handled' TERM; echo $$ > agent; await_file never";
    let mut eval = RunningEval::start(directory.path(), &format!("{ONE_EPISODE} --timeout 3s"), script);
    let agent_pid = eval.wait_for_file("agent");
    eval.wait_for_exit();
    assert!(eval.working_directory.path().join("handled").exists());
    assert!(!is_running(&agent_pid));
    assert_eq!(Report::open(directory.path()).unwrap().episodes[0].termination, Termination::TimedOut);
}

/// Runs `redeal eval` in a pseudoterminal, and returns what the terminal received.
fn run_in_terminal(output_directory: &std::path::Path, agent_script: &str) -> String {
    let command = FinishedEval::build_command(
        output_directory,
        ONE_EPISODE,
        &["--timeout", "20s", "--", "sh", "-c", agent_script],
    );
    let arguments =
        [command.get_program()].into_iter().chain(command.get_args()).map(|argument| argument.to_str().unwrap());
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--command", &shlex::try_join(arguments).unwrap(), "/dev/null"]).env("SHELL", "/bin/sh");
    String::from_utf8(terminal.stdin(Stdio::null()).output().unwrap().stdout).unwrap()
}

#[test]
fn an_agent_that_opens_the_terminal_gets_an_error_instead_of_blocking() {
    let directory = tempfile::tempdir().unwrap();
    run_in_terminal(directory.path(), "stty sane </dev/tty || exit 7");
    assert_eq!(Report::open(directory.path()).unwrap().episodes[0].termination, Termination::Exited { status: 7 });
}

#[test]
fn the_full_command_line_is_printed_only_to_a_terminal() {
    let directory = tempfile::tempdir().unwrap();
    let printed = run_in_terminal(directory.path(), "true hunter2");
    assert!(printed.contains("--out rerun -- sh -c 'true hunter2'"), "{printed}");
    assert!(read_all_files(directory.path()).iter().all(|(_, text)| !text.contains("hunter2")));
}

#[test]
fn the_endpoint_is_exempt_from_proxies_and_other_exemptions_are_kept() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let cases = [
        (&[][..], "127.0.0.1 127.0.0.1"),
        (&[("NO_PROXY", "a.test")], "a.test,127.0.0.1 a.test,127.0.0.1"),
        (&[("no_proxy", "a.test"), ("NO_PROXY", "b.test")], "a.test,127.0.0.1 b.test,127.0.0.1"),
        (&[("no_proxy", "*")], "* *"),
    ];
    for (variables, expected_exemptions) in cases {
        let directory = tempfile::tempdir().unwrap();
        let script = r#"echo "$no_proxy $NO_PROXY" > exemptions; curl --silent --max-time 20 -d {} "$REDEAL_MCP_URL""#;
        let mut eval = RunningEval::start_with(directory.path(), ONE_EPISODE, script, |command| {
            command.env_remove("no_proxy").env_remove("NO_PROXY").envs(variables.iter().copied());
            command.env("http_proxy", format!("http://{}", proxy.local_addr().unwrap()));
        });
        eval.wait_for_exit();
        assert!(proxy.accept().is_err(), "the proxy received a connection");
        assert_eq!(Report::open(directory.path()).unwrap().episodes[0].tools, ["POST"]);
        assert_eq!(eval.wait_for_file("exemptions"), expected_exemptions);
    }
}

#[test]
fn an_episode_makes_progress_while_the_run_is_blocked_on_another_episode() {
    let directory = tempfile::tempdir().unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    // The second agent fills its output pipe after the first episode has ended.
    let script = r#"
        if mkdir first; then echo "$REDEAL_MCP_CONFIG" > first/tmp; mv first/tmp config; await_file go; exit; fi
        await_file config; echo > second
        while [ -e "$(cat config)" ]; do sleep 0.02; done
        head -c 50000000 /dev/zero; echo > written"#;
    let mut eval =
        RunningEval::start_with(directory.path(), "--scenario baseline --seeds 2 --jobs 2", script, |command| {
            command.stderr(writer.try_clone().unwrap());
        });
    let mut reader = BufReader::new(reader);
    eval.wait_for_file("second");
    reader.read_line(&mut String::new()).unwrap();
    // Once standard error is full, the run blocks when it prints the first episode's verdict.
    let filler = std::thread::spawn(move || writer.write_all(&vec![b' '; 4 << 20]));
    reader.fill_buf().unwrap();
    eval.create_file("go");
    eval.wait_for_file("written");

    std::io::copy(&mut reader, &mut std::io::sink()).unwrap();
    filler.join().unwrap().unwrap();
    eval.wait_for_exit();
    let endings = Report::open(directory.path()).unwrap().episodes.into_iter().map(|episode| episode.termination);
    assert_eq!(Vec::from_iter(endings), [Termination::Finished, Termination::Finished]);
}
