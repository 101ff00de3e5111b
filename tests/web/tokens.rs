//! Tests of authorization codes and of token refresh, expiry and revocation.

use std::time::Duration;

use futures::future::join_all;
use http::StatusCode;
use redeal::auth::Provisioner;
use redeal::server::Server;

use crate::fixture::{Browser, PUBLIC_URL, WebFixture};
use crate::oauth_client::{CODE_VERIFIER, IssuedTokens, OAuthClient, assert_oauth_error, find_redirect_parameter};

/// How long a revocation may take to reach every server.
const MAX_REVOCATION_DELAY: Duration = Duration::from_secs(5);

#[tokio::test]
async fn code_is_bound_to_verifier_client_redirect_uri_and_resource() {
    let fixture = WebFixture::new().await;
    let (client, other_client) = (OAuthClient::new(&fixture).await, OAuthClient::new(&fixture).await);
    let code = client.request_code(&fixture.create_owner("ada").await.1).await;
    for (parameter_override, error) in [
        (("code_verifier", CODE_VERIFIER.to_uppercase().as_str()), "invalid_grant"),
        (("code_verifier", ""), "invalid_request"),
        (("client_id", &other_client.id), "invalid_grant"),
        (("redirect_uri", "http://127.0.0.1:4001/callback"), "invalid_grant"),
        (("resource", "https://other.example/mcp"), "invalid_target"),
        (("resource", "https://arena.example/other"), "invalid_target"),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_oauth_error(client.exchange_code(&code, &[parameter_override]).await, error);
    }
    assert_oauth_error(client.exchange_code(&code, &[("code", &code), ("code", &code)]).await, "invalid_request");

    let resource = format!("{PUBLIC_URL}/mcp");
    let tokens = IssuedTokens::from(
        client.clone_for_server(&fixture.anonymous_browsers[1]).exchange_code(&code, &[("resource", &resource)]).await,
    );
    assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
    assert_eq!(fixture.probe_token(&tokens.refresh).await, [false; 2]);
    assert_eq!(fixture.probe_token(&code).await, [false; 2]);
}

#[tokio::test]
async fn code_expires_after_two_minutes() {
    let fixture = WebFixture::new().await;
    let client = OAuthClient::new(&fixture).await;
    let code = client.request_code(&fixture.create_owner("ada").await.1).await;
    fixture.advance_clock(Duration::from_mins(2));
    assert_oauth_error(client.exchange_code(&code, &[]).await, "invalid_grant");
}

#[tokio::test]
async fn reused_code_is_rejected_and_revokes_its_grant() {
    let fixture = WebFixture::new().await;
    let client = OAuthClient::new(&fixture).await;
    let code = client.request_code(&fixture.create_owner("ada").await.1).await;
    let tokens = IssuedTokens::from(client.exchange_code(&code, &[]).await);
    assert_oauth_error(
        client.clone_for_server(&fixture.anonymous_browsers[1]).exchange_code(&code, &[]).await,
        "invalid_grant",
    );
    assert_eq!(fixture.probe_token(&tokens.access).await, [false; 2]);
    assert_oauth_error(client.refresh_tokens(&tokens.refresh, &[]).await, "invalid_grant");
}

#[tokio::test]
async fn concurrent_code_exchanges_succeed_once_and_revoke_the_grant() {
    let fixture = WebFixture::new().await;
    let (client, (ada, browser)) = (OAuthClient::new(&fixture).await, fixture.create_owner("ada").await);
    let code = client.request_code(&browser).await;
    let clients: Vec<_> =
        fixture.anonymous_browsers.iter().cycle().take(8).map(|server| client.clone_for_server(server)).collect();
    let responses = join_all(clients.iter().map(|client| client.exchange_code(&code, &[]))).await;
    assert_eq!(responses.iter().filter(|response| response.status == StatusCode::OK).count(), 1);
    assert!(fixture.servers[0].auth.grants().list_grants(ada.id).await.unwrap().is_empty());
}

#[tokio::test]
async fn cached_access_token_is_rejected_after_expiry() {
    let fixture = WebFixture::new().await;
    let (client, tokens, _) = OAuthClient::connect_new_owner(&fixture).await;
    fixture.advance_clock(Duration::from_hours(1) - Duration::from_millis(1));
    assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
    fixture.advance_clock(Duration::from_millis(1));
    assert_eq!(fixture.probe_token(&tokens.access).await, [false; 2]);

    let refreshed = IssuedTokens::from(client.refresh_tokens(&tokens.refresh, &[]).await);
    assert_eq!(fixture.probe_token(&refreshed.access).await, [true; 2]);
}

#[tokio::test]
async fn grant_expires_30_days_after_its_last_refresh() {
    let fixture = WebFixture::new().await;
    let (client, mut tokens, _) = OAuthClient::connect_new_owner(&fixture).await;
    for _ in 0..20 {
        fixture.advance_clock(Duration::from_hours(29 * 24));
        tokens = client.refresh_tokens(&tokens.refresh, &[]).await.into();
    }
    fixture.advance_clock(Duration::from_hours(30 * 24));
    assert_oauth_error(client.refresh_tokens(&tokens.refresh, &[]).await, "invalid_grant");
}

#[tokio::test]
async fn tokens_are_bound_to_their_client_and_resource() {
    let fixture = WebFixture::new().await;
    let ((client, tokens, _), other_client) =
        (OAuthClient::connect_new_owner(&fixture).await, OAuthClient::new(&fixture).await);
    assert_oauth_error(other_client.refresh_tokens(&tokens.refresh, &[]).await, "invalid_grant");
    assert_oauth_error(client.refresh_tokens(&tokens.access, &[]).await, "invalid_grant");
    let foreign = [("resource", "https://other.example/mcp")];
    assert_oauth_error(client.refresh_tokens(&tokens.refresh, &foreign).await, "invalid_target");

    let other_server =
        Browser::new(&Server::new(fixture.dependencies.clone(), "https://other.example".parse().unwrap()));
    assert_eq!(other_server.call_tool(&tokens.access).await.status, StatusCode::UNAUTHORIZED);
    assert_oauth_error(
        client.clone_for_server(&other_server).refresh_tokens(&tokens.refresh, &[]).await,
        "invalid_grant",
    );
    assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
}

#[tokio::test]
async fn token_forged_from_a_grant_key_cannot_authenticate_refresh_or_revoke() {
    let fixture = WebFixture::new().await;
    let (client, tokens, _) = OAuthClient::connect_new_owner(&fixture).await;
    let forged_token = format!("{}_{}", tokens.access.rsplit_once('_').unwrap().0, "0".repeat(64));
    assert_eq!(fixture.probe_token(&forged_token).await, [false; 2]);
    assert_oauth_error(client.refresh_tokens(&forged_token.replace("rda_", "rdr_"), &[]).await, "invalid_grant");
    fixture.create_browser().post("/oauth/revoke", &[("token", &forged_token)]).await;
    assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
}

#[tokio::test]
async fn concurrent_refreshes_across_servers_return_the_same_token_pair() {
    let fixture = WebFixture::new().await;
    let (client, mut tokens, _) = OAuthClient::connect_new_owner(&fixture).await;
    let clients: Vec<_> =
        fixture.anonymous_browsers.iter().cycle().take(24).map(|server| client.clone_for_server(server)).collect();
    for _ in 0..3 {
        let responses = join_all(clients.iter().map(|client| client.refresh_tokens(&tokens.refresh, &[]))).await;
        let mut refreshed: Vec<_> = responses.into_iter().map(IssuedTokens::from).collect();
        refreshed.dedup();
        assert_eq!(refreshed.len(), 1);
        assert!(refreshed[0].access != tokens.access && refreshed[0].refresh != tokens.refresh);
        tokens = refreshed.remove(0);
        assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
        fixture.advance_clock(Duration::from_mins(50));
    }
}

#[tokio::test]
async fn reused_refresh_token_returns_latest_pair_in_grace_period_and_then_revokes_grant() {
    let fixture = WebFixture::new().await;
    let (client, first, _) = OAuthClient::connect_new_owner(&fixture).await;
    let second = IssuedTokens::from(client.refresh_tokens(&first.refresh, &[]).await);
    fixture.advance_clock(Duration::from_secs(29));
    let third = IssuedTokens::from(client.refresh_tokens(&second.refresh, &[]).await);
    assert_eq!(IssuedTokens::from(client.refresh_tokens(&first.refresh, &[]).await), third);

    fixture.advance_clock(Duration::from_secs(1));
    assert_oauth_error(client.refresh_tokens(&first.refresh, &[]).await, "invalid_grant");
    assert_oauth_error(client.refresh_tokens(&third.refresh, &[]).await, "invalid_grant");
    assert_eq!(fixture.probe_token(&third.access).await, [false; 2]);
}

#[tokio::test]
async fn revocation_applies_immediately_locally_and_within_five_seconds_on_other_servers() {
    for method in ["access token", "refresh token", "disconnect", "personal token", "personal token, from the page"] {
        let fixture = WebFixture::new().await;
        let (client, IssuedTokens { access, refresh }, ada) = OAuthClient::connect_new_owner(&fixture).await;
        let owner = fixture.dependencies.database.find_owner_by_name("ada").await.unwrap().unwrap();
        let personal_token = Provisioner(&fixture.dependencies).issue_token(owner.id).await.unwrap();
        let (revoked_token, retained_token) = match method.starts_with("personal") {
            true => (personal_token.expose_secret(), access.as_str()),
            false => (access.as_str(), personal_token.expose_secret()),
        };
        assert_eq!(fixture.probe_token(revoked_token).await, [true; 2]);

        let page = ada.get("/agents").await;
        match method {
            "access token" | "personal token" => {
                fixture.create_browser().post("/oauth/revoke", &[("token", revoked_token)]).await
            }
            "refresh token" => fixture.create_browser().post("/oauth/revoke", &[("token", &refresh)]).await,
            "disconnect" => {
                ada.submit_form("/agents", &[("do", "disconnect"), ("client", page.find_field("client"))]).await
            }
            _ => ada.submit_form("/agents", &[("do", "revoke_token"), ("token", page.find_field("token"))]).await,
        };
        assert!(!fixture.probe_token(revoked_token).await[0], "{method}");
        fixture.advance_clock(MAX_REVOCATION_DELAY);
        assert_eq!(fixture.probe_token(revoked_token).await, [false; 2], "{method}");
        assert_eq!(fixture.probe_token(retained_token).await, [true; 2], "{method}");
        assert_eq!(
            client.refresh_tokens(&refresh, &[]).await.status.is_success(),
            retained_token == access,
            "{method}"
        );
    }
}

#[tokio::test]
async fn revoking_an_unknown_token_returns_200() {
    let fixture = WebFixture::new().await;
    assert_eq!(
        fixture.create_browser().post("/oauth/revoke", &[("token", "rdr_no_such")]).await.status,
        StatusCode::OK
    );
}

#[tokio::test]
async fn secrets_are_not_stored_and_expired_credentials_are_deleted() {
    let fixture = WebFixture::new().await;
    let (client, (ada, browser)) = (OAuthClient::new(&fixture).await, fixture.create_owner("ada").await);
    let code = client.request_code(&browser).await;
    let IssuedTokens { access, refresh } = client.exchange_code(&code, &[]).await.into();
    let list_credentials = async || {
        let kinds =
            ["sign_in", "code", "grant"].map(|kind| fixture.dependencies.database.list_credentials(ada.id, kind));
        join_all(kinds).await.into_iter().flat_map(Result::unwrap).collect::<Vec<_>>()
    };
    assert_eq!(list_credentials().await.len(), 3);
    let (dump, family) = (format!("{:?}", list_credentials().await), refresh.split('_').nth(1).unwrap());
    for secret in [&code, &access, &refresh, &browser.cookie, family] {
        assert!(!dump.contains(&secret[secret.len() - 32..]));
    }

    fixture.advance_clock(Duration::from_hours(31 * 24));
    fixture.create_account_service().create_invitation().await.unwrap();
    assert_eq!(list_credentials().await, []);
}

#[tokio::test]
async fn code_count_per_owner_is_bounded() {
    let fixture = WebFixture::new().await;
    let (client, (ada, browser)) = (OAuthClient::new(&fixture).await, fixture.create_owner("ada").await);
    let mut latest_code = String::new();
    for _ in 0..25 {
        latest_code = client.request_code(&browser).await;
    }
    assert_eq!(fixture.dependencies.database.list_credentials(ada.id, "code").await.unwrap().len(), 20);
    assert_eq!(client.exchange_code(&latest_code, &[]).await.status, StatusCode::OK);
}

#[tokio::test]
async fn resource_may_be_the_origin_have_a_trailing_slash_or_be_repeated() {
    let fixture = WebFixture::new().await;
    let (client, (_, ada)) = (OAuthClient::new(&fixture).await, fixture.create_owner("ada").await);
    let resource_urls = ["", "/", "/mcp", "/mcp/"].map(|path| format!("{PUBLIC_URL}{path}"));
    let resources = resource_urls.each_ref().map(|url| ("resource", url.as_str()));
    for fields in resources.chunks(1).chain([&resources[..]]) {
        let redirect = ada.submit_form(&client.build_authorize_path(fields), &[("answer", "allow")]).await;
        let code =
            find_redirect_parameter(&redirect, "code").unwrap_or_else(|| panic!("{fields:?}: {}", redirect.location()));
        let tokens = IssuedTokens::from(client.exchange_code(&code, fields).await);
        let tokens = IssuedTokens::from(client.refresh_tokens(&tokens.refresh, fields).await);
        assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
    }
    for foreign in ["https://other.example", "https://arena.example:8443/mcp", "https://arena.example/mcp#fragment"] {
        let fields = [resources[2], ("resource", foreign), resources[2]];
        assert_eq!(
            find_redirect_parameter(&ada.get(&client.build_authorize_path(&fields)).await, "error").unwrap(),
            "invalid_target"
        );
        assert_oauth_error(client.exchange_code(&client.request_code(&ada).await, &fields).await, "invalid_target");
    }
}
