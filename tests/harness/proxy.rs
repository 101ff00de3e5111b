//! The proxy, between each transport of a client and each transport of a server.

use futures::{SinkExt, StreamExt};
use redeal::harness::fault::NetworkFault::*;
use redeal::harness::proxy::TransportFailure::{Disconnection, GatewayTimeout, NoResponse};
use redeal::harness::proxy::{StdioUpstream, Upstream, buffer_response, read_frames};
use tokio_util::codec::{Framed, LinesCodec};

use crate::proxy_fixture::{SERVER_KINDS, ScriptedInterceptor, ServerKind};

fn format_request(id: u32, method: &str) -> String {
    format!(r#"{{"id":{id},"method":"{method}"}}"#)
}

fn format_response(id: u32, count: usize) -> String {
    format!(r#"{{"id":{id},"result":{count}}}"#)
}

#[tokio::test]
async fn each_fault_has_its_effect_on_the_server_and_the_client() {
    // The fault, the method, the copies that the server receives, and whether the client receives a response.
    let cases = [
        (RequestLost, "fast", 0, false),
        (ResponseLost, "fast", 1, false),
        (Duplicated { after_ms: 5 }, "fast", 2, true),
        (RequestDelayed { ms: 5 }, "fast", 1, true),
        (ResponseDelayed { ms: 5 }, "fast", 1, true),
        (ClientTimeout { ms: 1 }, "slow", 1, false),
    ];
    for kind in SERVER_KINDS {
        for (fault, method, copy_count, has_response) in cases {
            let proxy = ScriptedInterceptor::new(kind, &[fault], Disconnection).await;
            let post_payload = proxy.connect_http().await;
            assert_eq!(post_payload(format_request(1, method)).await.is_some(), has_response, "{kind:?} {fault:?}");
            proxy.wait_for_frame_count(copy_count).await;
            let next_exchange = post_payload(format_request(2, "fast")).await;
            assert_eq!(next_exchange, Some((200, vec![format_response(2, copy_count + 1)])), "{kind:?} {fault:?}");
            assert_eq!(proxy.injector.list_injected_faults(), [fault]);
        }
    }
}

#[tokio::test]
async fn delayed_request_is_overtaken_by_a_later_one() {
    for kind in SERVER_KINDS {
        let proxy = ScriptedInterceptor::new(kind, &[RequestDelayed { ms: u16::MAX }], NoResponse).await;
        let (mut client, _) = proxy.connect_stdio();
        client.send(format_request(1, "fast")).await.unwrap();
        client.send(format_request(2, "fast")).await.unwrap();
        assert_eq!(client.next().await.unwrap().unwrap(), format_response(2, 1), "{kind:?}");
    }
}

#[tokio::test]
async fn frames_and_progress_pass_through_unchanged() {
    let request = r#"{ "method": "fast", "id": 1.0, "params": {"_meta": {"progressToken": "p"}, "n": 1e2} }"#;
    let expected =
        [r#"{"method":"notifications/progress","params":{"progressToken":"p"}}"#, r#"{"id":1.0,"result":1}"#];
    for kind in [ServerKind::HttpEvents, ServerKind::Stdio] {
        let proxy = ScriptedInterceptor::new(kind, &[], Disconnection).await;
        let (mut client, _) = proxy.connect_stdio();
        client.send(request).await.unwrap();
        assert_eq!(client.take(2).map(Result::unwrap).collect::<Vec<_>>().await, expected, "{kind:?}");
        assert_eq!(proxy.wait_for_frame_count(1).await, [request]);
    }
}

#[tokio::test]
async fn each_of_two_requests_with_one_id_gets_a_response() {
    let proxy = ScriptedInterceptor::new(ServerKind::Stdio, &[], Disconnection).await;
    let post_payload = proxy.connect_http().await;
    let (first, second) =
        tokio::join!(post_payload(format_request(7, "slow")), post_payload(format_request(7, "slow")));
    let mut responses = [first.unwrap().1, second.unwrap().1].concat();
    responses.sort();
    assert_eq!(responses, [format_response(7, 1), format_response(7, 2)]);
}

#[tokio::test]
async fn batch_is_split_and_its_responses_are_joined() {
    let batch = format!(r#"[{}, {{"method":"note"}}, {}]"#, format_request(1, "fast"), format_request(2, "fast"));
    for kind in [ServerKind::HttpJson, ServerKind::HttpEvents] {
        let proxy = ScriptedInterceptor::new(kind, &[], Disconnection).await;
        let expected = format!("[{},{}]", format_response(1, 1), format_response(2, 3));
        assert_eq!(proxy.connect_http().await(batch.clone()).await, Some((200, vec![expected])));
    }
    let proxy = ScriptedInterceptor::new(ServerKind::Stdio, &[ResponseLost], GatewayTimeout).await;
    assert_eq!(proxy.connect_http().await(batch).await, Some((504, vec![])));
    assert_eq!(proxy.wait_for_frame_count(3).await.len(), 3);
}

#[tokio::test]
async fn nested_batch_and_oversized_body_do_not_reach_the_server() {
    let proxy = ScriptedInterceptor::new(ServerKind::HttpJson, &[], Disconnection).await;
    let post_payload = proxy.connect_http().await;
    assert_eq!(post_payload(format!("[[{}]]", format_request(1, "fast"))).await.unwrap().0, 400);
    assert_eq!(post_payload(format_request(1, &"x".repeat(1_000))).await.unwrap().0, 413);
    assert!(proxy.server.frames.borrow().is_empty());
}

#[tokio::test]
async fn stdio_client_sees_each_supported_failure() {
    for kind in SERVER_KINDS {
        let proxy = ScriptedInterceptor::new(kind, &[ResponseLost], NoResponse).await;
        let (mut client, _) = proxy.connect_stdio();
        client.send(format_request(1, "fast")).await.unwrap();
        proxy.wait_for_frame_count(1).await;
        client.send(format_request(2, "fast")).await.unwrap();
        assert_eq!(client.next().await.unwrap().unwrap(), format_response(2, 2));

        let (mut client, _) = ScriptedInterceptor::new(kind, &[ResponseLost], Disconnection).await.connect_stdio();
        client.send(format_request(1, "fast")).await.unwrap();
        assert!(client.next().await.is_none());
    }
}

#[tokio::test]
async fn stdio_listener_rejects_a_gateway_timeout() {
    let (mut client, task) =
        ScriptedInterceptor::new(ServerKind::Stdio, &[RequestLost], GatewayTimeout).await.connect_stdio();
    client.send(format_request(1, "fast")).await.unwrap();
    assert_eq!(task.await.unwrap().unwrap_err().to_string(), "stdio cannot inject GatewayTimeout");
}

#[tokio::test]
async fn stdio_server_requests_reach_the_subscriber_and_its_exit_fails_pending_requests() {
    let (client_end, server_end) = tokio::io::duplex(1 << 10);
    let ((output, input), mut server) = (tokio::io::split(client_end), Framed::new(server_end, LinesCodec::new()));
    let upstream = StdioUpstream::new(input, output);
    let send_message = |method, body: String| {
        upstream.send_message(http::Request::builder().method(method).body(body.into()).unwrap())
    };
    let mut subscription = read_frames(send_message("GET", String::new()).await.unwrap());
    let pending_response = send_message("POST", format_request(1, "fast")).await.unwrap();
    // The server's own request has the id of the client's.
    server.send(format_request(1, "roots/list")).await.unwrap();
    assert_eq!(subscription.next().await.unwrap().unwrap(), format_request(1, "roots/list"));
    drop(server);
    assert!(buffer_response(pending_response).await.is_err());
}
