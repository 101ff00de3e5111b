//! An OAuth test client, in which a test can override every request parameter.

use http::StatusCode;
use serde_json::{Value, json};
use url::Url;

use crate::fixture::{Browser, WebFixture, WebResponse};

pub const REDIRECT_URI: &str = "http://127.0.0.1:4000/callback";
/// The example of RFC 7636, appendix B.
pub const CODE_VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CODE_CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

type FormFields<'a> = [(&'a str, &'a str)];

#[derive(Clone)]
pub struct OAuthClient {
    pub id: String,
    /// Sends this client's requests to one server.
    pub browser: Browser,
}

#[derive(Debug, Clone, PartialEq)]
pub struct IssuedTokens {
    pub access: String,
    pub refresh: String,
}

pub async fn register_client(fixture: &WebFixture, metadata: Value) -> WebResponse {
    let browser = fixture.create_browser();
    browser.send_request(browser.build_request("POST", "/oauth/register"), metadata.to_string()).await
}

impl OAuthClient {
    pub async fn new(fixture: &WebFixture) -> Self {
        Self::with_metadata(fixture, "A client", &[REDIRECT_URI]).await
    }

    pub async fn with_metadata(fixture: &WebFixture, name: &str, redirect_uris: &[&str]) -> Self {
        let response = register_client(fixture, json!({"client_name": name, "redirect_uris": redirect_uris})).await;
        assert_eq!(response.status, StatusCode::CREATED, "{}", response.text);
        Self { id: response.json()["client_id"].as_str().unwrap().into(), browser: fixture.create_browser() }
    }

    /// Registers a client and authorizes it as a new owner. Returns the client, its tokens and the owner's browser.
    pub async fn connect_new_owner(fixture: &WebFixture) -> (Self, IssuedTokens, Browser) {
        let (client, (_, browser)) = (Self::new(fixture).await, fixture.create_owner("ada").await);
        let tokens = client.exchange_code(&client.request_code(&browser).await, &[]).await.into();
        (client, tokens, browser)
    }

    pub fn clone_for_server(&self, server: &Browser) -> Self {
        Self { id: self.id.clone(), browser: server.clone() }
    }

    pub fn build_authorize_path(&self, overrides: &FormFields) -> String {
        let defaults = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", REDIRECT_URI),
            ("state", "a&b=c"),
            ("code_challenge", CODE_CHALLENGE),
            ("code_challenge_method", "S256"),
        ];
        format!("/oauth/authorize?{}", serde_urlencoded::to_string(apply_overrides(&defaults, overrides)).unwrap())
    }

    pub async fn request_code(&self, owner: &Browser) -> String {
        find_redirect_parameter(
            &owner.submit_form(&self.build_authorize_path(&[]), &[("answer", "allow")]).await,
            "code",
        )
        .unwrap()
    }

    pub async fn exchange_code(&self, code: &str, overrides: &FormFields<'_>) -> WebResponse {
        let defaults = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.id),
            ("code", code),
            ("code_verifier", CODE_VERIFIER),
            ("redirect_uri", REDIRECT_URI),
        ];
        self.browser.post("/oauth/token", &apply_overrides(&defaults, overrides)).await
    }

    pub async fn refresh_tokens(&self, token: &str, overrides: &FormFields<'_>) -> WebResponse {
        let defaults = [("grant_type", "refresh_token"), ("client_id", &self.id), ("refresh_token", token)];
        self.browser.post("/oauth/token", &apply_overrides(&defaults, overrides)).await
    }
}

impl From<WebResponse> for IssuedTokens {
    fn from(response: WebResponse) -> Self {
        assert_eq!(response.status, StatusCode::OK, "{}", response.text);
        assert_eq!(response.header("cache-control"), "no-store");
        let get_token = |name| response.json()[name].as_str().unwrap().into();
        Self { access: get_token("access_token"), refresh: get_token("refresh_token") }
    }
}

/// Returns the query parameter `name` of the `Location` header in `response`.
pub fn find_redirect_parameter(response: &WebResponse, name: &str) -> Option<String> {
    let url = Url::parse(response.location()).unwrap();
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

#[track_caller]
pub fn assert_oauth_error(response: WebResponse, error: &str) {
    assert_eq!(
        (response.status, &response.json()["error"]),
        (StatusCode::BAD_REQUEST, &json!(error)),
        "{}",
        response.text
    );
}

fn apply_overrides<'a>(defaults: &FormFields<'a>, overrides: &FormFields<'a>) -> Vec<(&'a str, &'a str)> {
    let retained =
        defaults.iter().filter(|(name, _)| overrides.iter().all(|(overridden_name, _)| overridden_name != name));
    retained.chain(overrides).copied().collect()
}
