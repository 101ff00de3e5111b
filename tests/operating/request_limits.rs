//! Requests that are oversized, too deeply nested, too slow or from a foreign origin, singly and in large numbers.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::common::{ServerProcess, TestDatabase};
use crate::fixture::{
    connect_and_write, connect_player, encode_call, format_post, format_post_headers, read_response, send_request,
};

#[tokio::test]
async fn body_limit_is_64_kib_with_content_length_or_chunked_encoding() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let token = server.database.add_owner("ann").token;
    let build_padded_body = |length: usize| {
        let call = encode_call("get_agent", &json!({}));
        " ".repeat(length - call.len()) + &call
    };
    let build_chunked_request = |body: String| {
        format!(
            "{}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
            format_post_headers(&token),
            body.len()
        )
    };
    for (request, expected) in [
        (format_post(&token, &build_padded_body(65_536)), 200),
        (format_post(&token, &build_padded_body(65_537)), 413),
        (build_chunked_request(build_padded_body(65_536)), 200),
        (build_chunked_request(build_padded_body(65_537)), 413),
        // This client writes the entire body before it reads, and must still receive the error response.
        (format_post(&token, &build_padded_body(8 << 20)), 413),
        (format!("{}Content-Length: 1000000000000\r\n\r\n", format_post_headers(&token)), 413),
    ] {
        assert_eq!(send_request(server.address, &request).await.0, expected, "{request:.300}");
    }
}

#[tokio::test]
async fn malformed_and_cross_origin_requests_get_the_expected_status() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let token = server.database.add_owner("ann").token;
    let valid_request = format_post(&token, &encode_call("get_agent", &json!({})));
    let build_nested_call = |depth| {
        encode_call("get_agent", &json!({"agent_id": 0}))
            .replace(":0", &format!(":{}{}", "[".repeat(depth), "]".repeat(depth)))
    };
    let add_header = |header: &str| valid_request.replacen("\r\n", &format!("\r\n{header}\r\n"), 1);
    for (request, status, expected_text) in [
        (format_post(&token, &build_nested_call(30_000)), 400, "recursion limit"),
        (format_post(&token, &build_nested_call(100)), 200, "INVALID_INPUT"),
        (format_post(&token, "{"), 400, "-32700"),
        (format_post(&token, &encode_call("cash_out", &json!({}))), 200, "Unknown tool"),
        (format_post(&token, &encode_call("get_agent", &json!("{}"))), 200, "-32602"),
        (valid_request.replace(&token, "rdl_guess"), 401, "UNAUTHENTICATED"),
        (valid_request.replace("Authorization", "X-Nothing"), 401, "UNAUTHENTICATED"),
        (valid_request.replace("Host: localhost", "Host: rebound.example"), 403, ""),
        (add_header(&format!("X-Large: {}", "x".repeat(40_000))), 431, ""),
        (add_header("Origin: https://elsewhere.example"), 403, ""),
        (add_header(&format!("Origin: {}", server.build_url(""))), 200, "ranked_balance"),
    ] {
        let actual = send_request(server.address, &request).await;
        assert!(actual.0 == status && actual.1.contains(expected_text), "{request:.500}\n{actual:?}");
    }
}

#[tokio::test]
async fn slow_clients_time_out_while_other_clients_are_served() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let owner = server.database.add_owner("ann");
    let send_slowly = async |prefix: String| {
        let (reader, mut writer) = connect_and_write(server.address, &prefix).await.into_split();
        tokio::spawn(async move {
            while writer.write_all(b"x").await.is_ok() {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        });
        read_response(reader).await.0
    };
    let slow_headers = join_all((0..50).map(|_| send_slowly(format_post_headers(&owner.token) + "X-Slow: ")));
    let slow_bodies =
        join_all((0..50).map(|_| send_slowly(format_post_headers(&owner.token) + "Content-Length: 60000\r\n\r\n")));
    // Both connections send one complete request, and stay open.
    let request = format_post(&owner.token, &encode_call("get_agent", &json!({})));
    let keep_alive_request = request.replace("Connection: close\r\n", "");
    let (mut idle_client, mut stalled_client) = (
        connect_and_write(server.address, &keep_alive_request).await,
        connect_and_write(server.address, &keep_alive_request).await,
    );
    stalled_client.readable().await.unwrap();
    stalled_client.write_all(b"POST /mcp HT").await.unwrap();

    let ann = connect_player(&server, &owner);
    let play_future = ann.play_seeded_table("blackjack", "unhurried", 10);
    let (slow_headers, slow_bodies, _, table) =
        tokio::join!(slow_headers, slow_bodies, read_response(stalled_client), play_future);
    assert_eq!((slow_headers, slow_bodies, &table["status"]), (vec![0; 50], vec![408; 50], &json!("closed")));

    idle_client.write_all(request.as_bytes()).await.unwrap();
    assert!(
        read_response(idle_client).await.1.contains("HTTP/1.1 200"),
        "idle time between requests must not count toward the header timeout"
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn oversized_requests_raise_peak_memory_by_under_50_mb() {
    let server = ServerProcess::spawn(&TestDatabase::new_temporary());
    let owner = server.database.add_owner("ann");
    let read_peak_kib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    let ann = connect_player(&server, &owner);
    ann.play_seeded_table("blackjack", "before", 3).await;
    let initial_peak_kib = read_peak_kib();

    // Sends 256 MiB in chunked bodies, without `Content-Length`, and another 256 MiB in headers.
    let megabyte = vec![b' '; 1 << 20];
    let send_oversized_request = async |prefix: String| {
        let mut stream = connect_and_write(server.address, &prefix).await;
        for _ in 0..8 {
            _ = stream.write_all(&megabyte).await;
        }
        assert_ne!(read_response(stream).await.0, 200);
    };
    let prefixes = ["Transfer-Encoding: chunked\r\n\r\nffffffff\r\n", "X-Large: "].into_iter().cycle().take(64);
    tokio::join!(
        join_all(prefixes.map(|prefix| send_oversized_request(format_post_headers(&owner.token) + prefix))),
        ann.play_seeded_table("blackjack", "during", 10)
    );
    assert!(read_peak_kib() < initial_peak_kib + 50_000, "from {initial_peak_kib} to {} KiB", read_peak_kib());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn longest_idle_connection_is_evicted_at_the_connection_limit() {
    // A limit of 256 file descriptors allows 128 connections.
    let server = ServerProcess::spawn_with_config(&TestDatabase::new_temporary(), |command| {
        crate::common::wrap_in_shell("ulimit -n 256", command.args(["--metrics-listen", "127.0.0.1:0"]));
    });
    let ann = crate::fixture::add_player(&server, "ann");
    let mut idle_connections = Vec::new();
    for _ in 0..400 {
        idle_connections.push(connect_and_write(server.address, "").await);
    }
    assert_eq!(ann.play_seeded_table("blackjack", "crowded", 3).await["status"], "closed");
    let (_, metrics) = crate::fixture::send_get(server.find_logged_address("metrics").unwrap(), "/metrics").await;
    assert!(metrics.contains("redeal_connections_shed_total") && !metrics.contains("shed_total 0"), "{metrics}");
}
