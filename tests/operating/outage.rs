//! A database outage and the recovery from it.

use redeal::error::ErrorCode;
use serde_json::json;
use url::Url;

use crate::common::tcp_proxy::TcpProxy;
use crate::common::{ServerProcess, TestDatabase, create_postgres_database};
use crate::fixture::{connect_player, send_get, wait_until};
use crate::player::{build_spin, build_submit_arguments, get_error_code};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run it under .ci/postgres"]
async fn database_outage_fails_health_check_and_calls_until_recovery() {
    let temp_database = create_postgres_database().await;
    let (proxy, address) = TcpProxy::spawn(&temp_database.address).await;
    let server = ServerProcess::spawn(&TestDatabase::from_address(&address));
    let ann = connect_player(&server, &server.database.add_owner("ann"));
    let request = build_submit_arguments(&ann.open_session("roulette", json!({})).await, build_spin(10));

    proxy.start_partition();
    // The first call's token is still cached, and the second call's token lookup fails.
    for _ in 0..2 {
        assert_eq!(get_error_code(&ann.send_call_once("submit_action", &request).await), Some(ErrorCode::Unavailable));
    }
    assert_eq!(send_get(server.address, "/healthz").await.0, 503);

    proxy.heal_partition();
    wait_until(async || send_get(server.address, "/healthz").await.0 == 200).await;
    assert_eq!(ann.expect_success("submit_action", request).await["version"], 2);
    assert!(!server.read_log().contains(Url::parse(&address).unwrap().password().unwrap()));
    drop(server);
    temp_database.drop_database().await.unwrap();
}
