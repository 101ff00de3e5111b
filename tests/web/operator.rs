//! The effect of the operator's commands on running servers.

use std::time::Duration;

use http::StatusCode;
use redeal::auth::Provisioner;
use serde_json::json;

use crate::fixture::{PASSWORD, WebFixture};
use crate::oauth_client::{IssuedTokens, OAuthClient, assert_oauth_error};

const REVOCATION_DELAY: Duration = Duration::from_secs(2);

async fn issue_token(fixture: &WebFixture, name: &str) -> String {
    let owner = fixture.dependencies.database.find_owner_by_name(name).await.unwrap().unwrap();
    Provisioner(&fixture.dependencies).issue_token(owner.id).await.unwrap().expose_secret().into()
}

#[tokio::test]
async fn suspension_rejects_every_credential_until_the_owner_is_resumed() {
    let fixture = WebFixture::new().await;
    let (client, tokens, mut ada) = OAuthClient::connect_new_owner(&fixture).await;
    ada.set_password("", PASSWORD).await;
    let (_, bob) = fixture.create_owner("bob").await;
    let (personal_token, other_owners_token) = (issue_token(&fixture, "ada").await, issue_token(&fixture, "bob").await);
    let owner = fixture.dependencies.database.find_owner_by_name("ada").await.unwrap().unwrap();
    let (link, code) =
        (fixture.create_account_service().create_sign_in_link(&owner).await.unwrap(), client.request_code(&ada).await);
    let (page, consent_path) = (ada.get("/agents").await, client.build_authorize_path(&[]));
    assert_eq!([fixture.probe_token(&personal_token).await, fixture.probe_token(&tokens.access).await], [[true; 2]; 2]);

    fixture.run_command(&["owner", "suspend", "ada"]);
    fixture.advance_clock(REVOCATION_DELAY);
    assert_eq!(
        [fixture.probe_token(&personal_token).await, fixture.probe_token(&tokens.access).await],
        [[false; 2]; 2]
    );
    assert_oauth_error(client.refresh_tokens(&tokens.refresh, &[]).await, "invalid_grant");
    assert_oauth_error(client.exchange_code(&code, &[]).await, "invalid_grant");
    let credentials = [("name", "ada"), ("password", PASSWORD), ("link", link.expose_secret())];
    for response in [
        ada.get("/agents").await,
        ada.get("/account").await,
        ada.get(&consent_path).await,
        ada.post(&consent_path, &page.fill_form(&[("answer", "allow")])).await,
        ada.post("/agents", &page.fill_form(&[("do", "enable"), ("agent", page.find_field("agent"))])).await,
        ada.post("/account", &page.fill_form(&[("current", PASSWORD), ("new", "a new password")])).await,
        fixture.create_browser().post("/sign-in", &credentials).await,
        fixture.create_browser().post("/sign-in/link", &credentials).await,
        fixture.create_browser().post("/sign-up", &credentials).await,
    ] {
        assert!(response.status == StatusCode::FORBIDDEN && response.text.contains("suspended"), "{response:?}");
    }
    let wrong_password_response =
        fixture.create_browser().post("/sign-in", &[("name", "ada"), ("password", "a wrong guess")]).await;
    assert!(!wrong_password_response.text.contains("suspended"));
    assert_eq!(ada.get("/sign-in").await.status, StatusCode::OK);
    assert!(bob.is_signed_in().await);
    assert_eq!(fixture.probe_token(&other_owners_token).await, [true; 2]);

    fixture.run_command(&["owner", "resume", "ada"]);
    assert!(ada.is_signed_in().await);
    fixture.create_browser().submit_sign_in_form("/sign-in/link", &credentials).await;
    let refreshed = IssuedTokens::from(client.refresh_tokens(&tokens.refresh, &[]).await);
    assert_eq!(
        [fixture.probe_token(&personal_token).await, fixture.probe_token(&refreshed.access).await],
        [[true; 2]; 2]
    );
}

#[tokio::test]
async fn operator_lists_and_revokes_tokens_and_grants() {
    let fixture = WebFixture::new().await;
    let (client, tokens, ada) = OAuthClient::connect_new_owner(&fixture).await;
    let personal_token = issue_token(&fixture, "ada").await;
    let listed = fixture.run_command(&["owner", "credentials", "ada"]);
    assert_eq!([&listed[0]["kind"], &listed[1]["kind"], &listed[1]["client_name"]], ["token", "grant", "A client"]);
    for (index, expected) in [(0, [[false; 2], [true; 2]]), (1, [[false; 2]; 2])] {
        let revoked = fixture.run_command(&["owner", "revoke", "ada", listed[index]["id"].as_str().unwrap()]);
        assert_eq!(revoked, json!([listed[index]]));
        fixture.advance_clock(REVOCATION_DELAY);
        assert_eq!([fixture.probe_token(&personal_token).await, fixture.probe_token(&tokens.access).await], expected);
    }

    let (personal_token, pending_code) = (issue_token(&fixture, "ada").await, client.request_code(&ada).await);
    let tokens = IssuedTokens::from(client.exchange_code(&client.request_code(&ada).await, &[]).await);
    fixture.run_command(&["owner", "revoke", "ada", "--all"]);
    assert_eq!(
        [fixture.probe_token(&personal_token).await, fixture.probe_token(&tokens.access).await],
        [[false; 2]; 2]
    );
    assert_oauth_error(client.exchange_code(&pending_code, &[]).await, "invalid_grant");
}

#[tokio::test]
async fn password_reset_revokes_tokens_and_grants_by_default() {
    for (options, is_accepted) in [(&[][..], false), (&["--keep-tokens"], true)] {
        let fixture = WebFixture::new().await;
        let (_, tokens, _) = OAuthClient::connect_new_owner(&fixture).await;
        let personal_token = issue_token(&fixture, "ada").await;
        fixture.run_command(&[&["owner", "reset-password", "ada"], options].concat());
        assert_eq!(
            [fixture.probe_token(&personal_token).await, fixture.probe_token(&tokens.access).await],
            [[is_accepted; 2]; 2]
        );
    }
}
