//! Tests of the account-related behaviour of `redeal serve`.

use redeal::client::build_http_client;

use crate::common::{ServerProcess, TestDatabase};

#[test]
fn non_loopback_listen_address_requires_https_public_url() {
    // A directory is not a valid database, so the process would exit without serving even if the check were missing.
    let database = TestDatabase::from_address(env!("CARGO_TARGET_TMPDIR"));
    for options in [&[][..], &["--public-url", "http://arena.example"]] {
        let output = database.build_command(&["serve", "--listen", "0.0.0.0:0"]).args(options).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("https address as --public-url"));
    }
}

#[tokio::test]
async fn secrets_are_printed_only_on_first_start_even_after_revocation() {
    let mut server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        _ = command.arg("--print-credentials")
    });
    let settings: serde_json::Value = serde_json::from_str(&server.read_stdout()).unwrap();
    let bearer = settings["mcpServers"]["redeal"]["headers"]["Authorization"].as_str().unwrap();
    let revoke_url = server.build_url("/oauth/revoke").parse().unwrap();
    let revocation = build_http_client(&revoke_url).unwrap().post(revoke_url).body(bearer.replace("Bearer ", "token="));
    revocation.send().await.unwrap().error_for_status().unwrap();

    server.restart_process();
    assert_eq!(server.read_stdout(), "");
    assert!(settings["signInLink"].as_str().unwrap().starts_with(&server.build_url("/sign-in/link?link=")));
    assert!(!server.read_log().contains("link="));
}

#[cfg(unix)]
#[test]
fn server_exits_with_status_0_after_its_stderr_pipe_is_closed() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};

    let database = TestDatabase::new_temporary();
    let mut command = database.build_command(&["serve", "--listen", "127.0.0.1:0"]);
    let mut server = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(server.stderr.take().unwrap()).lines().any(|line| line.unwrap().contains("listening")));
    kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
    assert_eq!(server.wait().unwrap().code(), Some(0));
}

#[tokio::test]
async fn sign_up_without_invitation_requires_open_sign_up_option() {
    for (options, status) in [(&[][..], 403), (&["--open-sign-up"], 200)] {
        let server =
            ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), move |command| _ = command.args(options));
        let sign_up_url = server.build_url("/sign-up").parse().unwrap();
        assert_eq!(build_http_client(&sign_up_url).unwrap().get(sign_up_url).send().await.unwrap().status(), status);
    }
}
