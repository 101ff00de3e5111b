//! Sign-up and bearer tokens while database calls fail.

use std::time::Duration;

use http::StatusCode;
use redeal::auth::Provisioner;

use crate::fixture::{PASSWORD, WebFixture};
use crate::oauth_client::OAuthClient;

#[tokio::test]
async fn interrupted_sign_up_succeeds_when_retried() {
    for trigger in [
        "CREATE TRIGGER fault BEFORE INSERT ON agents BEGIN SELECT RAISE(ABORT, ''); END",
        "CREATE TRIGGER fault BEFORE INSERT ON credentials WHEN NEW.kind = 'lock' BEGIN SELECT RAISE(ABORT, ''); END",
        "CREATE TRIGGER fault BEFORE INSERT ON credentials WHEN NEW.kind = 'known' BEGIN SELECT RAISE(ABORT, ''); END",
    ] {
        let fixture = WebFixture::new().await;
        let invitation = fixture.create_account_service().create_invitation().await.unwrap();
        let fields = [("invitation", invitation.expose_secret()), ("name", "ada"), ("password", PASSWORD)];
        fixture.execute_sql(trigger).await;
        assert_eq!(fixture.create_browser().post("/sign-up", &fields).await.status, StatusCode::SERVICE_UNAVAILABLE);
        fixture.execute_sql("DROP TRIGGER fault").await;
        fixture.create_browser().submit_sign_in_form("/sign-up", &fields).await;
        fixture.create_browser().submit_sign_in_form("/sign-in", &fields).await;
    }
}

#[tokio::test]
async fn only_cached_tokens_are_accepted_during_a_database_outage() {
    let fixture = WebFixture::new().await;
    let (_, tokens, _) = OAuthClient::connect_new_owner(&fixture).await;
    let (owner, [server, other_server]) = (fixture.create_owner("bob").await.0, &fixture.anonymous_browsers);
    let issue_token =
        async || Provisioner(&fixture.dependencies).issue_token(owner.id).await.unwrap().expose_secret().to_owned();
    let [valid, unused, revoked_locally, revoked_remotely] =
        [issue_token().await, issue_token().await, issue_token().await, issue_token().await];
    for token in [&tokens.access, &valid, &revoked_locally, &revoked_remotely] {
        assert_eq!(server.call_tool(token).await.status, StatusCode::OK);
    }
    server.post("/oauth/revoke", &[("token", &revoked_locally)]).await;
    other_server.post("/oauth/revoke", &[("token", &revoked_remotely)]).await;
    fixture.advance_clock(Duration::from_secs(2));
    assert_eq!(server.call_tool(&revoked_remotely).await.status, StatusCode::UNAUTHORIZED);
    fixture.execute_sql("ALTER TABLE tokens RENAME TO offline_1; ALTER TABLE credentials RENAME TO offline_2").await;

    for token in [&tokens.access, &valid] {
        let response = server.call_tool(token).await;
        assert!(response.status == StatusCode::OK && response.text.contains("UNAVAILABLE"), "{response:?}");
    }
    fixture.advance_clock(Duration::from_hours(1));
    for token in ["rdl_invalid", &unused, &revoked_locally, &revoked_remotely, &tokens.access] {
        let response = server.call_tool(token).await;
        assert_eq!(response.status, StatusCode::SERVICE_UNAVAILABLE, "{token}");
        assert!(response.header("retry-after") == "1" && response.text.contains("UNAVAILABLE"), "{response:?}");
    }
}
