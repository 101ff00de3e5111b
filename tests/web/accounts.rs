//! Tests of sign-up, sign-in, passwords and CSRF protection.

use std::time::Duration;

use futures::future::join_all;
use http::StatusCode;
use redeal::auth::{SignUpPolicy, Submission};

use crate::fixture::{Browser, PASSWORD, PUBLIC_URL, WebFixture};
use crate::oauth_client::OAuthClient;

async fn post_sign_in(fixture: &WebFixture, name: &str, password: &str) -> StatusCode {
    post_sign_in_from(&fixture.create_browser(), name, password).await
}

async fn post_sign_in_from(browser: &Browser, name: &str, password: &str) -> StatusCode {
    browser.post("/sign-in", &[("name", name), ("password", password)]).await.status
}

async fn exhaust_attempts(browser: &Browser, name: &str) {
    for _ in 0..10 {
        assert_eq!(post_sign_in_from(browser, name, "a wrong guess").await, StatusCode::FORBIDDEN);
    }
    assert_eq!(post_sign_in_from(browser, name, PASSWORD).await, StatusCode::TOO_MANY_REQUESTS);
}

#[tokio::test]
async fn sign_up_requires_an_invitation_and_a_rejected_attempt_does_not_consume_it() {
    let fixture = WebFixture::new().await;
    fixture.create_owner("taken").await;
    let invitation = fixture.create_account_service().create_invitation().await.unwrap();
    for (invitation, name, password, status) in [
        ("", "ada", PASSWORD, StatusCode::FORBIDDEN),
        ("guessed", "ada", PASSWORD, StatusCode::FORBIDDEN),
        (invitation.expose_secret(), "ada", "short", StatusCode::UNPROCESSABLE_ENTITY),
        (invitation.expose_secret(), "taken", PASSWORD, StatusCode::UNPROCESSABLE_ENTITY),
        (invitation.expose_secret(), "a\0b", PASSWORD, StatusCode::UNPROCESSABLE_ENTITY),
        (invitation.expose_secret(), "ada", PASSWORD, StatusCode::SEE_OTHER),
        (invitation.expose_secret(), "bob", PASSWORD, StatusCode::FORBIDDEN),
    ] {
        let fields = [("invitation", invitation), ("name", name), ("password", password)];
        assert_eq!(fixture.create_browser().post("/sign-up", &fields).await.status, status, "{name} {password}");
    }
    assert_eq!(post_sign_in(&fixture, "ada", PASSWORD).await, StatusCode::SEE_OTHER);
    assert_eq!(post_sign_in(&fixture, "taken", PASSWORD).await, StatusCode::FORBIDDEN);
}

#[tokio::test]
async fn concurrent_sign_ups_with_one_invitation_create_one_owner() {
    let fixture = WebFixture::new().await;
    let invitation = fixture.create_account_service().create_invitation().await.unwrap();
    let forms = ["a", "b", "c", "d"]
        .map(|name| [("invitation", invitation.expose_secret()), ("name", name), ("password", PASSWORD)]);
    join_all(
        forms.iter().zip(fixture.anonymous_browsers.iter().cycle()).map(|(form, server)| server.post("/sign-up", form)),
    )
    .await;
    assert_eq!(fixture.dependencies.database.list_owners().await.unwrap().len(), 1);
}

#[tokio::test]
async fn open_sign_up_sets_a_secure_cookie_that_every_server_accepts() {
    let fixture = WebFixture::with_options(PUBLIC_URL, SignUpPolicy::Open).await;
    let (mut ada, mut other_server_browser) = (fixture.create_browser(), fixture.anonymous_browsers[1].clone());
    let response = ada.submit_sign_in_form("/sign-up", &[("name", "ada"), ("password", PASSWORD)]).await;
    let cookie = response.header("set-cookie");
    assert!(cookie.starts_with("__Host-"));
    assert!(["HttpOnly", "Secure", "SameSite=Lax"].iter().all(|attribute| cookie.contains(attribute)));

    other_server_browser.cookie = ada.cookie.clone();
    assert!(other_server_browser.is_signed_in().await);
    ada.submit_form("/sign-out", &[]).await;
    assert!(!other_server_browser.is_signed_in().await);
}

#[tokio::test]
async fn sign_in_link_is_not_consumed_by_get_and_is_single_use() {
    let fixture = WebFixture::new().await;
    let (ada, _) = fixture.create_owner("ada").await;
    let link = fixture.create_account_service().create_sign_in_link(&ada).await.unwrap();
    let mut browser = fixture.create_browser();
    let page = browser.get(&format!("/sign-in/link?link={}", link.expose_secret())).await;
    browser.submit_sign_in_form("/sign-in/link", &[("link", page.find_field("link"))]).await;
    assert!(browser.is_signed_in().await);
    assert_eq!(
        fixture.create_browser().post("/sign-in/link", &[("link", link.expose_secret())]).await.status,
        StatusCode::FORBIDDEN
    );
}

#[tokio::test]
async fn links_invitations_and_sessions_expire_and_are_not_interchangeable() {
    let fixture = WebFixture::new().await;
    let (ada, browser) = fixture.create_owner("ada").await;
    let (link, invitation) = (
        fixture.create_account_service().create_sign_in_link(&ada).await.unwrap(),
        fixture.create_account_service().create_invitation().await.unwrap(),
    );
    let is_secret_accepted =
        async |path: &str, secret: &str| browser.get(&format!("{path}={secret}")).await.status.is_success();
    assert!(
        !is_secret_accepted("/sign-up?invitation", link.expose_secret()).await
            && !is_secret_accepted("/sign-in/link?link", invitation.expose_secret()).await
    );

    for (days, expected) in [(0, [true; 3]), (1, [false, true, true]), (6, [false, false, true]), (23, [false; 3])] {
        fixture.advance_clock(Duration::from_hours(days * 24));
        let link = is_secret_accepted("/sign-in/link?link", link.expose_secret()).await;
        let invitation = is_secret_accepted("/sign-up?invitation", invitation.expose_secret()).await;
        assert_eq!([link, invitation, browser.is_signed_in().await], expected);
    }
}

#[tokio::test]
async fn concurrent_attempts_are_counted_across_servers_for_known_and_unknown_names() {
    let fixture = WebFixture::new().await;
    fixture.create_owner("ada").await.1.set_password("", PASSWORD).await;
    for name in ["ada", "nobody"] {
        let fields = [("name", name), ("password", "a wrong guess")];
        let responses =
            join_all(fixture.anonymous_browsers.iter().cycle().take(16).map(|server| server.post("/sign-in", &fields)))
                .await;
        let count_responses = |status| responses.iter().filter(|response| response.status == status).count();
        assert_eq!((count_responses(StatusCode::FORBIDDEN), count_responses(StatusCode::TOO_MANY_REQUESTS)), (10, 6));
    }
    assert_eq!(post_sign_in(&fixture, "ada", PASSWORD).await, StatusCode::TOO_MANY_REQUESTS);
    fixture.advance_clock(Duration::from_mins(15));
    assert_eq!(post_sign_in(&fixture, "ada", PASSWORD).await, StatusCode::SEE_OTHER);
}

#[tokio::test]
async fn other_clients_cannot_lock_out_a_trusted_device() {
    let fixture = WebFixture::new().await;
    let ((_, mut ada), mut expired) = (fixture.create_owner("ada").await, fixture.create_browser());
    ada.set_password("", PASSWORD).await;
    expired.submit_sign_in_form("/sign-in", &[("name", "ada"), ("password", PASSWORD)]).await;
    ada.submit_form("/sign-out", &[]).await;
    fixture.advance_clock(Duration::from_hours(300 * 24));
    assert!(!ada.is_signed_in().await && !expired.is_signed_in().await);

    // A trusted device of another owner counts against the shared throttle.
    exhaust_attempts(&fixture.create_owner("bob").await.1, "ada").await;
    assert_eq!(post_sign_in_from(&expired, "ada", PASSWORD).await, StatusCode::SEE_OTHER);
    ada.submit_sign_in_form("/sign-in", &[("name", "ada"), ("password", PASSWORD)]).await;
    ada.set_password(PASSWORD, "a new password").await;
    assert_eq!(post_sign_in(&fixture, "ada", "a new password").await, StatusCode::TOO_MANY_REQUESTS);
}

#[tokio::test]
async fn trusted_devices_share_a_throttle_and_password_change_invalidates_other_devices() {
    let fixture = WebFixture::new().await;
    let ((_, mut ada), mut attacker) = (fixture.create_owner("ada").await, fixture.create_browser());
    ada.set_password("", PASSWORD).await;
    attacker.submit_sign_in_form("/sign-in", &[("name", "ada"), ("password", PASSWORD)]).await;
    exhaust_attempts(&attacker, "ada").await;
    assert_eq!(post_sign_in_from(&ada, "ada", PASSWORD).await, StatusCode::TOO_MANY_REQUESTS);

    fixture.advance_clock(Duration::from_mins(15));
    ada.set_password(PASSWORD, "a new password").await;
    exhaust_attempts(&attacker, "ada").await;
    assert_eq!(post_sign_in(&fixture, "ada", "a new password").await, StatusCode::TOO_MANY_REQUESTS);
    assert_eq!(post_sign_in_from(&ada, "ada", "a new password").await, StatusCode::SEE_OTHER);
}

#[tokio::test]
async fn password_change_requires_current_password_and_invalidates_other_sessions() {
    let fixture = WebFixture::new().await;
    let ((_, mut ada), mut other) = (fixture.create_owner("ada").await, fixture.create_browser());
    ada.set_password("", PASSWORD).await;
    other.submit_sign_in_form("/sign-in", &[("name", "ada"), ("password", PASSWORD)]).await;
    assert_eq!(ada.submit_form("/account", &[("new", "a new password")]).await.status, StatusCode::FORBIDDEN);

    ada.set_password(PASSWORD, "a new password").await;
    assert!(ada.is_signed_in().await && !other.is_signed_in().await);
    assert_eq!(post_sign_in(&fixture, "ada", PASSWORD).await, StatusCode::FORBIDDEN);
    assert_eq!(post_sign_in(&fixture, "ada", "a new password").await, StatusCode::SEE_OTHER);
}

#[tokio::test]
async fn password_reset_invalidates_password_and_sessions_and_allows_link_sign_in() {
    let fixture = WebFixture::new().await;
    let (ada, mut browser) = fixture.create_owner("ada").await;
    browser.set_password("", PASSWORD).await;
    fixture.create_account_service().reset_password(&ada).await.unwrap();
    let link = fixture.create_account_service().create_sign_in_link(&ada).await.unwrap();
    assert!(!browser.is_signed_in().await);
    assert_eq!(post_sign_in(&fixture, "ada", PASSWORD).await, StatusCode::FORBIDDEN);

    browser.submit_sign_in_form("/sign-in/link", &[("link", link.expose_secret())]).await;
    browser.set_password("", "a new password").await;
    assert_eq!(post_sign_in(&fixture, "ada", "a new password").await, StatusCode::SEE_OTHER);
}

#[tokio::test]
async fn password_reset_invalidates_concurrent_password_change_and_existing_links() {
    let fixture = WebFixture::new().await;
    let (accounts, (ada, attacker)) = (fixture.create_account_service(), fixture.create_owner("ada").await);
    let cookie = attacker.cookie.split_once('=').unwrap().1.to_owned().into();
    let link = accounts.create_sign_in_link(&ada).await.unwrap();
    let submission = Submission::new(None, &[], &*fixture.dependencies.entropy);
    // The reset usually commits while the new password is being hashed, but the assertions must hold in any order.
    let change = accounts.change_password(&cookie, Default::default(), PASSWORD.to_owned().into(), &submission);
    let (change_result, reset) = tokio::join!(change, accounts.reset_password(&ada));
    reset.unwrap();
    assert_eq!(accounts.find_signed_in_owner(&change_result.unwrap_or(cookie)).await.unwrap(), None);
    assert!(accounts.redeem_link(&link, &submission).await.is_err());
    assert_eq!(post_sign_in(&fixture, "ada", PASSWORD).await, StatusCode::FORBIDDEN);
}

#[tokio::test]
async fn sign_in_redirects_only_to_allowlisted_paths() {
    let fixture = WebFixture::new().await;
    let (_, ada) = fixture.create_owner("ada").await;
    let get_redirect_location = async |next| {
        let response = ada.get(&format!("/sign-in?{}", serde_urlencoded::to_string([("next", next)]).unwrap())).await;
        response.location().to_owned()
    };
    assert_eq!(get_redirect_location("/account").await, "/account");
    for next in ["https://other.example/agents", "//other.example/agents", "/\\other.example", "/account?\r\nx: y", ""]
    {
        assert_eq!(get_redirect_location(next).await, "/agents");
    }
}

#[tokio::test]
async fn form_is_rejected_if_cross_origin_or_without_valid_csrf_token() {
    let fixture = WebFixture::with_options(PUBLIC_URL, SignUpPolicy::Open).await;
    let ((owner, ada), (_, bob)) = (fixture.create_owner("ada").await, fixture.create_owner("bob").await);
    let (token, bobs_token) = (ada.fetch_csrf_token().await, bob.fetch_csrf_token().await);
    let consent = OAuthClient::new(&fixture).await.build_authorize_path(&[]);
    let link = fixture.create_account_service().create_sign_in_link(&owner).await.unwrap();
    let fields = [
        ("do", "register"),
        ("name", "planted"),
        ("new", PASSWORD),
        ("password", PASSWORD),
        ("answer", "allow"),
        ("link", link.expose_secret()),
    ];
    let build_fields_with_token = |token| [&fields[..], &[("form_token", token)]].concat();

    let owners_forms = ["/agents", "/account", "/sign-out", &consent];
    for path in owners_forms.into_iter().chain(["/sign-up", "/sign-in/link", "/sign-in"]) {
        for header in [("origin", "https://other.example"), ("origin", "null"), ("sec-fetch-site", "same-site")] {
            let response = ada.post_with_header(header, path, &build_fields_with_token(&token)).await;
            assert!(
                response.status == StatusCode::FORBIDDEN && response.text.contains("not sent from"),
                "{path} {header:?}"
            );
        }
    }
    for path in owners_forms {
        for fields in [fields.to_vec(), build_fields_with_token(&bobs_token)] {
            assert_eq!(ada.post(path, &fields).await.status, StatusCode::FORBIDDEN, "{path}");
        }
    }
    assert!(!ada.get("/agents").await.text.contains("planted"));
    ada.post("/agents", &build_fields_with_token(&token)).await;
    assert!(ada.get("/agents").await.text.contains("planted"));
}
