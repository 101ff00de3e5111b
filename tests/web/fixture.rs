//! The test fixture: two servers on one SQLite database, a manual clock, and in-process browsers.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use futures::future::{BoxFuture, join_all};
use http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST, LOCATION, ORIGIN, SET_COOKIE};
use http::{HeaderMap, Request, StatusCode, request};
use http_body_util::BodyExt;
use redeal::arena::Dependencies;
use redeal::auth::{Accounts, Provisioner, SignUpPolicy};
use redeal::client::{InProcessConnection, RetryingClient};
use redeal::server::Server;
use redeal::store::{Owner, TempDatabase};
use redeal::time::{Clock, Timestamp};
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use tower::ServiceExt;

use crate::common::TestDatabase;

pub const PUBLIC_URL: &str = "https://arena.example";
pub const PASSWORD: &str = "correct horse battery";

pub struct WebFixture {
    pub dependencies: Dependencies,
    pub servers: [Server; 2],
    /// One unauthenticated browser for each server.
    pub anonymous_browsers: [Browser; 2],
    clock: Arc<ScaledClock>,
    database: TempDatabase,
}

/// A clock that advances only through `advance_clock`. Each sleep takes 1% of its duration in real time.
struct ScaledClock(AtomicI64);

#[derive(Clone)]
pub struct Browser {
    router: Router,
    pub origin: String,
    pub cookie: String,
}

#[derive(Debug)]
pub struct WebResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub text: String,
}

impl Clock for ScaledClock {
    fn now(&self) -> Timestamp {
        Timestamp(self.0.load(Ordering::SeqCst))
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration / 100))
    }
}

impl WebFixture {
    pub async fn new() -> Self {
        Self::with_options(PUBLIC_URL, SignUpPolicy::ByInvitation).await
    }

    pub async fn with_options(url: &str, sign_up: SignUpPolicy) -> Self {
        let (database, clock) =
            (TempDatabase::create_sqlite().await.unwrap(), Arc::new(ScaledClock(AtomicI64::new(1_800_000_000_000))));
        let dependencies = Dependencies { clock: clock.clone(), ..Dependencies::new(database.store.clone()) };
        let servers = [(); 2].map(|()| Server { sign_up, ..Server::new(dependencies.clone(), url.parse().unwrap()) });
        Self { anonymous_browsers: servers.each_ref().map(Browser::new), dependencies, servers, clock, database }
    }

    pub fn advance_clock(&self, duration: Duration) {
        self.clock.0.store((self.clock.now() + duration).0, Ordering::SeqCst);
    }

    pub fn create_browser(&self) -> Browser {
        self.anonymous_browsers[0].clone()
    }

    /// Runs a `redeal` command on the servers' database, and returns its JSON output.
    pub fn run_command(&self, arguments: &[&str]) -> Value {
        TestDatabase::from_address(&self.database.address).run_json_command(arguments)
    }

    /// Executes SQL on the servers' database, to set up a state or inject a fault.
    pub async fn execute_sql(&self, script: &'static str) {
        let mut connection = SqliteConnection::connect(&self.database.address).await.unwrap();
        sqlx::raw_sql(script).execute(&mut connection).await.unwrap();
    }

    /// Returns the `kind` and `body` of every row in the `credentials` table.
    pub async fn query_credentials(&self) -> Vec<(String, String)> {
        let mut connection = SqliteConnection::connect(&self.database.address).await.unwrap();
        sqlx::query_as("SELECT kind, body FROM credentials").fetch_all(&mut connection).await.unwrap()
    }

    /// Posts one form of `browser` six times concurrently, to both servers, and then once more.
    pub async fn post_duplicates(&self, browser: &Browser, path: &str, fields: &[(&str, &str)]) -> Vec<WebResponse> {
        let browsers = self
            .anonymous_browsers
            .clone()
            .map(|anonymous_browser| Browser { cookie: browser.cookie.clone(), ..anonymous_browser });
        let mut responses = join_all(browsers.iter().cycle().take(6).map(|browser| browser.post(path, fields))).await;
        responses.push(browser.post(path, fields).await);
        responses
    }

    pub fn create_account_service(&self) -> Accounts {
        Accounts::new(&self.dependencies)
    }

    /// Creates an owner without a password, and a browser that is signed in as that owner.
    pub async fn create_owner(&self, name: &str) -> (Owner, Browser) {
        let (owner, _) = Provisioner(&self.dependencies).add_owner(name).await.unwrap();
        let (link, mut browser) =
            (self.create_account_service().create_sign_in_link(&owner).await.unwrap(), self.create_browser());
        browser.submit_sign_in_form("/sign-in/link", &[("link", link.expose_secret())]).await;
        (owner, browser)
    }

    pub fn create_player(&self, owner: &Owner) -> RetryingClient<InProcessConnection> {
        RetryingClient::new(
            InProcessConnection { arena: self.servers[0].arena.clone(), owner: owner.id },
            self.clock.clone(),
            "key",
        )
    }

    /// Returns whether each server accepts the bearer token `token`.
    pub async fn probe_token(&self, token: &str) -> [bool; 2] {
        let mut accepted = [false; 2];
        for (anonymous_browser, accepted) in self.anonymous_browsers.iter().zip(&mut accepted) {
            let status = anonymous_browser.call_tool(token).await.status;
            assert!([StatusCode::OK, StatusCode::UNAUTHORIZED].contains(&status), "{status}");
            *accepted = status == StatusCode::OK;
        }
        accepted
    }
}

impl Browser {
    pub fn new(server: &Server) -> Self {
        Self {
            router: server.build_router(),
            origin: server.public_url.origin().ascii_serialization(),
            cookie: String::new(),
        }
    }

    pub fn build_request(&self, method: &str, path: &str) -> request::Builder {
        let host = self.origin.split_once("://").unwrap().1;
        Request::builder().method(method).uri(path).header(HOST, host).header(COOKIE, &self.cookie)
    }

    pub async fn send_streaming_request(&self, request: request::Builder, body: String) -> http::Response<Body> {
        self.router.clone().oneshot(request.body(Body::from(body)).unwrap()).await.unwrap()
    }

    pub async fn send_request(&self, request: request::Builder, body: String) -> WebResponse {
        let (parts, body) = self.send_streaming_request(request, body).await.into_parts();
        let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        WebResponse { status: parts.status, headers: parts.headers, text }
    }

    pub async fn get(&self, path: &str) -> WebResponse {
        self.send_request(self.build_request("GET", path), String::new()).await
    }

    pub async fn post_with_header(&self, header: (&str, &str), path: &str, fields: &[(&str, &str)]) -> WebResponse {
        let request = self.build_request("POST", path).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        self.send_request(request.header(header.0, header.1), serde_urlencoded::to_string(fields).unwrap()).await
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> WebResponse {
        self.post_with_header((ORIGIN.as_str(), &self.origin), path, fields).await
    }

    /// Posts `fields` with the CSRF token of the browser's session.
    pub async fn submit_form(&self, path: &str, fields: &[(&str, &str)]) -> WebResponse {
        let token = self.fetch_csrf_token().await;
        self.post(path, &[fields, &[("form_token", &token)]].concat()).await
    }

    /// Posts `fields`, asserts that the response is a redirect, and stores its session cookie.
    pub async fn submit_sign_in_form(&mut self, path: &str, fields: &[(&str, &str)]) -> WebResponse {
        let response = self.post(path, fields).await;
        self.store_cookie(&response);
        response
    }

    pub async fn set_password(&mut self, current: &str, new: &str) {
        let response = self.submit_form("/account", &[("current", current), ("new", new)]).await;
        self.store_cookie(&response);
    }

    pub async fn fetch_csrf_token(&self) -> String {
        self.get("/account").await.find_field("form_token").into()
    }

    pub async fn is_signed_in(&self) -> bool {
        self.get("/agents").await.status == StatusCode::OK
    }

    pub async fn call_tool(&self, token: &str) -> WebResponse {
        let params = json!({"name": "get_agent", "arguments": {}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = self
            .build_request("POST", "/mcp")
            .header(AUTHORIZATION, format!("Bearer {token}"))
            .header(CONTENT_TYPE, "application/json")
            .header("accept", "application/json, text/event-stream");
        self.send_request(request, call.to_string()).await
    }

    pub fn store_cookie(&mut self, response: &WebResponse) {
        assert_eq!(response.status, StatusCode::SEE_OTHER, "{}", response.text);
        self.cookie = response.header(SET_COOKIE.as_str()).split(';').next().unwrap().into();
    }
}

impl WebResponse {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("missing header {name} in {self:?}")).to_str().unwrap()
    }

    pub fn location(&self) -> &str {
        self.header(LOCATION.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn extract_between(&self, start: &str, end: &str) -> &str {
        let rest = self.text.split_once(start).unwrap_or_else(|| panic!("missing substring {start} in {self:?}")).1;
        rest.split_once(end).unwrap().0
    }

    /// Returns `fields`, followed by the hidden fields that a browser adds to every form of this page.
    pub fn fill_form<'a>(&'a self, fields: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let names = ["form_token", "submission"].into_iter();
        let hidden_names = names.filter(|name| self.text.contains(&format!(r#"name="{name}""#)));
        fields.iter().copied().chain(hidden_names.map(|name| (name, self.find_field(name)))).collect()
    }

    /// Returns the value of the first input named `name`.
    pub fn find_field(&self, name: &str) -> &str {
        self.extract_between(&format!(r#"name="{name}" value=""#), "\"")
    }
}
