//! The health check, metrics, logs and graceful shutdown.

use serde_json::json;

use crate::common::{ServerProcess, TestDatabase};
use crate::fixture::{add_player, connect_and_write, connect_player, encode_call, format_post, send_get, wait_until};
use crate::player::{add_idempotency_key, build_id_argument, build_spin, merge_fields};

#[tokio::test]
async fn metrics_count_calls_and_are_served_only_on_their_own_address() {
    let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        _ = command.args(["--metrics-listen", "127.0.0.1:0"])
    });
    let ann = add_player(&server, "ann");
    let open_request = add_idempotency_key(ann.build_session_arguments("roulette", json!({})));
    ann.expect_success("open_session", open_request.clone()).await;
    ann.submit_action(&ann.expect_success("open_session", open_request).await, build_spin(501)).await.unwrap_err();

    assert_eq!(send_get(server.address, "/healthz").await, (200, "ok\n".into()));
    assert_eq!(send_get(server.address, "/metrics").await.0, 404);
    let (_, metrics) = send_get(server.find_logged_address("metrics").unwrap(), "/metrics").await;
    for line in [
        r#"redeal_calls_total{tool="open_session",outcome="ok"} 2"#,
        r#"redeal_calls_total{tool="submit_action",outcome="ILLEGAL_ACTION"} 1"#,
        r#"redeal_call_duration_seconds_count{tool="open_session"} 2"#,
        r#"redeal_http_responses_total{status="404"} 1"#,
        "redeal_stored_answers_total 1",
    ] {
        assert!(metrics.lines().any(|actual_line| actual_line == line), "{line} is not in\n{metrics}");
    }
}

#[tokio::test]
async fn series_start_at_zero_and_a_cancelled_long_poll_is_not_counted_as_unavailable() {
    let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        _ = command.args(["--metrics-listen", "127.0.0.1:0"])
    });
    let read_count = async |outcome: &str| {
        let (_, metrics) = send_get(server.find_logged_address("metrics").unwrap(), "/metrics").await;
        let series = format!(r#"redeal_calls_total{{tool="get_room",outcome="{outcome}"}} "#);
        metrics.lines().find_map(|line| line.strip_prefix(&series)?.parse::<u32>().ok()).expect("the series exists")
    };
    assert_eq!(read_count("UNAVAILABLE").await, 0);

    let owner = server.database.add_owner("ann");
    let room = connect_player(&server, &owner).create_room(json!({})).await;
    let request = format_post(
        &owner.token,
        &encode_call("get_room", &merge_fields(build_id_argument(&room), json!({"wait_seconds": 30}))),
    );
    wait_until(async || {
        let connection = connect_and_write(server.address, &request).await;
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        drop(connection);
        read_count("cancelled").await > 0
    })
    .await;
    assert_eq!(read_count("UNAVAILABLE").await, 0);
}

#[tokio::test]
async fn trace_log_contains_no_token_key_seed_card_or_table_id() {
    let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        _ = command.env("REDEAL_LOG", "trace")
    });
    let owner = server.database.add_owner("ann");
    let ann = connect_player(&server, &owner);
    ann.play_seeded_table("holdem", "a secret seed", 2).await;
    ann.expect_error("open_session", ann.build_session_arguments("roulette", json!({"seed": ["a secret seed"]}))).await;

    let log = server.read_log();
    assert!(log.contains("submit_room_action") && log.contains("INVALID_INPUT"), "{log}");
    for secret in ["rdl_", "key-", "a secret seed", "hole_cards", "room_id", "own_"] {
        assert!(!log.contains(secret), "{secret} is in the log");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn server_started_under_nohup_ignores_sighup() {
    let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        crate::common::wrap_in_shell("trap '' HUP", command)
    });
    server.send_signal(rustix::process::Signal::HUP);
    assert_eq!(
        add_player(&server, "ann").play_seeded_table("blackjack", "after the signal", 3).await["status"],
        "closed"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_sighup_and_sigint_stop_the_server_gracefully_and_leave_one_database_file() {
    use rustix::process::Signal;

    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let mut server = ServerProcess::spawn(&TestDatabase::new_temporary());
        let ann = add_player(&server, "ann");
        ann.open_session("roulette", json!({})).await;
        server.send_signal(signal);
        assert_eq!(server.wait_for_exit().code(), Some(0));
        assert!(
            server.read_log().ends_with("stopped\n") && !server.read_log().contains("WARN"),
            "{}",
            server.read_log()
        );
        assert_eq!(std::fs::read_dir(&*server.database.directory).unwrap().count(), 1);
        assert_eq!(server.database.run_json_command(&["verify"])["tables"], 1);
    }
}
