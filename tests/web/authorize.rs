//! Tests of OAuth discovery, client registration and consent.

use http::StatusCode;
use redeal::auth::SignUpPolicy;
use serde_json::json;

use crate::fixture::{PUBLIC_URL, WebFixture};
use crate::oauth_client::{
    IssuedTokens, OAuthClient, REDIRECT_URI, assert_oauth_error, find_redirect_parameter, register_client,
};

#[tokio::test]
async fn bearer_challenge_links_to_resource_and_authorization_server_metadata() {
    let fixture = WebFixture::new().await;
    let browser = fixture.create_browser();
    let challenge = browser.send_request(browser.build_request("POST", "/mcp"), String::new()).await;
    let path = "/.well-known/oauth-protected-resource/mcp";
    assert_eq!(challenge.header("www-authenticate"), format!(r#"Bearer resource_metadata="{PUBLIC_URL}{path}""#));

    let resource = browser.get(path).await.json();
    assert_eq!(resource, browser.get("/.well-known/oauth-protected-resource").await.json());
    assert_eq!(resource["resource"], format!("{PUBLIC_URL}/mcp"));
    assert_eq!(resource["authorization_servers"], json!([PUBLIC_URL]));

    let server = browser.get("/.well-known/oauth-authorization-server").await.json();
    assert_eq!(server["issuer"], PUBLIC_URL);
    assert_eq!(server["code_challenge_methods_supported"], json!(["S256"]));
    assert_eq!(server["token_endpoint_auth_methods_supported"], json!(["none"]));
    assert_eq!(server["authorization_response_iss_parameter_supported"], true);
}

#[tokio::test]
async fn resource_metadata_uses_host_header_only_for_loopback_aliases() {
    let fixture = WebFixture::with_options("http://127.0.0.1:7878", SignUpPolicy::ByInvitation).await;
    for (request_host, expected_host) in [("localhost:7878", "localhost:7878"), ("other.example", "127.0.0.1:7878")] {
        let mut browser = fixture.create_browser();
        browser.origin = format!("http://{request_host}");
        let metadata = browser.get("/.well-known/oauth-protected-resource/mcp").await.json();
        assert_eq!(metadata["resource"], format!("http://{expected_host}/mcp"));
    }
}

#[tokio::test]
async fn cors_allows_oauth_endpoints_but_not_pages() {
    let fixture = WebFixture::new().await;
    let browser = fixture.create_browser();
    let send_preflight = async |path| {
        let request = browser.build_request("OPTIONS", path).header("origin", "https://client.example");
        browser.send_request(request.header("access-control-request-method", "POST"), String::new()).await.headers
    };
    for path in ["/.well-known/oauth-authorization-server", "/oauth/register", "/oauth/token", "/oauth/revoke"] {
        assert_eq!(send_preflight(path).await["access-control-allow-origin"], "*");
    }
    for path in ["/oauth/authorize", "/agents"] {
        assert!(!send_preflight(path).await.contains_key("access-control-allow-origin"));
    }
}

#[tokio::test]
async fn registration_ignores_unsupported_metadata() {
    let fixture = WebFixture::new().await;
    let metadata = json!({
        "redirect_uris": ["cursor://anysphere.cursor-mcp/oauth/callback", "https://client.example/back", REDIRECT_URI],
        "grant_types": ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"],
        "token_endpoint_auth_method": "client_secret_post",
        "client_name": null,
        "unheard_of": {},
    });
    let registered = register_client(&fixture, metadata.clone()).await.json();
    assert_eq!(registered["redirect_uris"], metadata["redirect_uris"]);
    assert_eq!(registered["token_endpoint_auth_method"], "none");
    assert_eq!(registered["grant_types"], json!(["authorization_code", "refresh_token"]));
}

#[tokio::test]
async fn registration_rejects_unsafe_redirect_uris_and_oversized_metadata() {
    let fixture = WebFixture::new().await;
    let long_uri = format!("https://client.example/{}", "a".repeat(1_024));
    for uris in [
        json!([]),
        json!(["http://client.example/back"]),
        json!(["http://localhost.client.example/back"]),
        json!([REDIRECT_URI, "JavaScript:alert(1)"]),
        json!(["data:text/html,hello"]),
        json!(["https://client.example/back#fragment"]),
        json!(["https://trusted.example@client.example/"]),
        json!(["/relative"]),
        json!([long_uri]),
        json!(vec![REDIRECT_URI; 11]),
    ] {
        assert_oauth_error(register_client(&fixture, json!({"redirect_uris": uris})).await, "invalid_redirect_uri");
    }
    let build_metadata = |length| json!({"redirect_uris": [REDIRECT_URI], "client_name": "n".repeat(length)});
    assert_oauth_error(register_client(&fixture, build_metadata(101)).await, "invalid_client_metadata");
    assert_eq!(register_client(&fixture, build_metadata(20_000)).await.status, StatusCode::PAYLOAD_TOO_LARGE);
}

#[tokio::test]
async fn forged_client_id_is_validated_like_a_registration() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

    let fixture = WebFixture::new().await;
    let (_, ada) = fixture.create_owner("ada").await;
    for (uri, status) in [(REDIRECT_URI, StatusCode::OK), ("javascript:alert(1)", StatusCode::BAD_REQUEST)] {
        let id = format!("rdc_{}", BASE64_URL_SAFE_NO_PAD.encode(json!(["", "Made up", [uri]]).to_string()));
        let client = OAuthClient { id, browser: fixture.create_browser() };
        assert_eq!(ada.get(&client.build_authorize_path(&[("redirect_uri", uri)])).await.status, status);
    }
}

#[tokio::test]
async fn consent_page_requires_sign_in_and_displays_client_name_and_host() {
    let fixture = WebFixture::new().await;
    let client = OAuthClient::with_metadata(&fixture, "Editor", &["https://client.example/back?kept=1"]).await;
    let path = client.build_authorize_path(&[("redirect_uri", "")]);
    let sign_in = fixture.create_browser().get(&path).await;
    let (_, ada) = fixture.create_owner("ada").await;
    assert_eq!(ada.get(sign_in.location()).await.location(), path);

    let page = ada.get(&path).await;
    assert!(page.text.contains("Editor") && page.text.contains("client.example"));
    assert!(page.header("content-security-policy").contains("frame-ancestors 'none'"));

    let redirect = ada.submit_form(&path, &[("answer", "allow")]).await;
    assert!(redirect.location().starts_with("https://client.example/back?kept=1&code="));
    assert_eq!(
        [find_redirect_parameter(&redirect, "state").unwrap(), find_redirect_parameter(&redirect, "iss").unwrap()],
        ["a&b=c", PUBLIC_URL]
    );
}

#[tokio::test]
async fn error_redirects_include_state_and_issuer() {
    let fixture = WebFixture::new().await;
    let (client, (_, ada)) = (OAuthClient::new(&fixture).await, fixture.create_owner("ada").await);
    for (parameter_override, decision, error) in [
        (("scope", "anything"), "deny", "access_denied"),
        (("code_challenge", ""), "allow", "invalid_request"),
        (("code_challenge_method", "plain"), "allow", "invalid_request"),
        (("code_challenge_method", ""), "allow", "invalid_request"),
        (("response_type", "token"), "allow", "unsupported_response_type"),
        (("resource", "https://other.example/mcp"), "allow", "invalid_target"),
    ] {
        let redirect =
            ada.submit_form(&client.build_authorize_path(&[parameter_override]), &[("answer", decision)]).await;
        let parameters = ["error", "state", "iss", "code"].map(|name| find_redirect_parameter(&redirect, name));
        assert_eq!(parameters.each_ref().map(Option::as_deref), [Some(error), Some("a&b=c"), Some(PUBLIC_URL), None]);
    }
}

#[tokio::test]
async fn error_for_non_loopback_client_renders_a_link_instead_of_redirecting() {
    let fixture = WebFixture::new().await;
    let client = OAuthClient::with_metadata(&fixture, "A client", &["https://client.example/back"]).await;
    let page = fixture
        .create_browser()
        .get(&client.build_authorize_path(&[("redirect_uri", ""), ("response_type", "token")]))
        .await;
    assert_eq!(page.status, StatusCode::BAD_REQUEST);
    assert!(page.text.contains(r#"href="https://client.example/back?error=unsupported_response_type"#));
}

#[tokio::test]
async fn unregistered_redirect_uri_is_rejected_without_redirecting() {
    let fixture = WebFixture::new().await;
    let client = OAuthClient::with_metadata(&fixture, "A client", &[REDIRECT_URI, "https://client.example/back"]).await;
    let (_, ada) = fixture.create_owner("ada").await;
    for parameter_override in [
        ("redirect_uri", "https://other.example/back"),
        ("redirect_uri", "https://client.example:8443/back"),
        ("redirect_uri", "https://client.example/back/more"),
        ("redirect_uri", "https://client.example/back?more"),
        ("redirect_uri", "http://127.0.0.1:4000/other"),
        ("redirect_uri", "http://127.0.0.1:4000@other.example/callback"),
        ("redirect_uri", ""),
        ("client_id", "unregistered"),
    ] {
        let path = client.build_authorize_path(&[parameter_override]);
        for response in [ada.get(&path).await, ada.submit_form(&path, &[("answer", "allow")]).await] {
            assert_eq!(response.status, StatusCode::BAD_REQUEST, "{parameter_override:?}");
            assert!(!response.text.contains("href=\"http"), "{parameter_override:?}");
        }
    }
}

#[tokio::test]
async fn loopback_redirect_uri_matches_any_port() {
    let fixture = WebFixture::new().await;
    let client = OAuthClient::with_metadata(&fixture, "A client", &["http://localhost/callback"]).await;
    let (_, ada) = fixture.create_owner("ada").await;
    let parameter_override = [("redirect_uri", "http://localhost:51234/callback")];
    let redirect = ada.submit_form(&client.build_authorize_path(&parameter_override), &[("answer", "allow")]).await;
    assert!(redirect.location().starts_with("http://localhost:51234/callback?"));
    let tokens = IssuedTokens::from(
        client.exchange_code(&find_redirect_parameter(&redirect, "code").unwrap(), &parameter_override).await,
    );
    assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
}
