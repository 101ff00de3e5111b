//! Each form is idempotent, across repeated submissions and across servers.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use http::StatusCode;
use redeal::auth::{Provisioner, SignUpPolicy};
use redeal::digest::Digest;

use crate::fixture::{PASSWORD, PUBLIC_URL, WebFixture, WebResponse};
use crate::oauth_client::{IssuedTokens, OAuthClient, find_redirect_parameter};

#[track_caller]
fn assert_all_redirect_to(responses: &[WebResponse], location: &str) {
    for response in responses {
        assert_eq!(response.status, StatusCode::SEE_OTHER, "{}", response.text);
        assert_eq!(response.location(), location);
    }
}

/// Asserts that all `responses` redirect to `location` and set the same valid session cookie.
async fn assert_single_session(fixture: &WebFixture, responses: &[WebResponse], location: &str) {
    assert_all_redirect_to(responses, location);
    assert_eq!(responses.iter().map(|response| response.header("set-cookie")).collect::<BTreeSet<_>>().len(), 1);
    let mut browser = fixture.create_browser();
    browser.store_cookie(&responses[0]);
    assert!(browser.is_signed_in().await);
}

#[tokio::test]
async fn duplicate_sign_up_creates_one_owner_and_signs_in() {
    for policy in [SignUpPolicy::ByInvitation, SignUpPolicy::Open] {
        let fixture = WebFixture::with_options(PUBLIC_URL, policy).await;
        let invitation = fixture.create_account_service().create_invitation().await.unwrap();
        let invitation = if policy == SignUpPolicy::Open { "" } else { invitation.expose_secret() };
        let page = fixture.create_browser().get(&format!("/sign-up?invitation={invitation}")).await;
        let form = page.fill_form(&[("invitation", invitation), ("name", "ada"), ("password", PASSWORD)]);
        assert_single_session(
            &fixture,
            &fixture.post_duplicates(&fixture.create_browser(), "/sign-up", &form).await,
            "/agents",
        )
        .await;
        assert_eq!(fixture.dependencies.database.list_owners().await.unwrap().len(), 1);

        let form = page.fill_form(&[("invitation", invitation), ("name", "ada"), ("password", "another password")]);
        assert!(fixture.create_browser().post("/sign-up", &form).await.status.is_client_error());
    }
}

#[tokio::test]
async fn duplicate_sign_in_sets_one_cookie() {
    let fixture = WebFixture::new().await;
    fixture.create_owner("ada").await.1.set_password("", PASSWORD).await;
    let mut browser = fixture.create_browser();
    let page = browser.get("/sign-in").await;
    let form = page.fill_form(&[("name", "ada"), ("password", PASSWORD)]);
    let responses = fixture.post_duplicates(&browser, "/sign-in", &form).await;
    assert_single_session(&fixture, &responses, "/agents").await;

    browser.store_cookie(&responses[0]);
    browser.submit_form("/sign-out", &[]).await;
    assert_single_session(&fixture, &[fixture.create_browser().post("/sign-in", &form).await], "/agents").await;
    assert!(!browser.is_signed_in().await, "a signed-out cookie must stay invalid");
}

#[tokio::test]
async fn duplicate_link_submission_signs_in_one_browser() {
    let fixture = WebFixture::new().await;
    let link =
        fixture.create_account_service().create_sign_in_link(&fixture.create_owner("ada").await.0).await.unwrap();
    let (mut browser, path) = (fixture.create_browser(), format!("/sign-in/link?link={}", link.expose_secret()));
    let (page, other_page) = (browser.get(&path).await, browser.get(&path).await);
    let fields = [("link", link.expose_secret())];
    let responses = fixture.post_duplicates(&browser, "/sign-in/link", &page.fill_form(&fields)).await;
    assert_single_session(&fixture, &responses, "/agents").await;
    assert_eq!(browser.post("/sign-in/link", &other_page.fill_form(&fields)).await.status, StatusCode::FORBIDDEN);
    assert_eq!(browser.get(&path).await.status, StatusCode::FORBIDDEN);

    browser.store_cookie(&responses[0]);
    browser.submit_form("/sign-out", &[]).await;
    assert_eq!(browser.post("/sign-in/link", &page.fill_form(&fields)).await.status, StatusCode::FORBIDDEN);
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn duplicate_password_change_reports_success_and_stays_signed_in() {
    let fixture = WebFixture::new().await;
    let (_, mut ada) = fixture.create_owner("ada").await;
    ada.set_password("", PASSWORD).await;
    let page = ada.get("/account").await;
    let form = page.fill_form(&[("current", PASSWORD), ("new", "a new password")]);
    let mut responses = fixture.post_duplicates(&ada, "/account", &form).await;
    let different_form = page.fill_form(&[("current", "a new password"), ("new", "a third password")]);
    assert!(!ada.post("/account", &different_form).await.headers.contains_key("set-cookie"));
    assert_all_redirect_to(&responses, "/account?saved");
    ada.store_cookie(&responses[0]);
    responses.push(ada.post("/account", &form).await);
    assert_single_session(&fixture, &responses, "/account?saved").await;
}

#[tokio::test]
async fn duplicate_sign_out_redirects_to_the_lobby() {
    let fixture = WebFixture::new().await;
    let (_, ada) = fixture.create_owner("ada").await;
    let page = ada.get("/agents").await;
    assert_all_redirect_to(&fixture.post_duplicates(&ada, "/sign-out", &page.fill_form(&[])).await, "/");
    let response = ada.post("/agents", &page.fill_form(&[("do", "issue_token")])).await;
    assert!(response.status == StatusCode::FORBIDDEN && response.text.contains("nothing was done"), "{response:?}");
}

#[tokio::test]
async fn duplicate_registration_adds_one_agent_even_at_the_limit() {
    let fixture = WebFixture::new().await;
    let (owner, ada) = fixture.create_owner("ada").await;
    for expected_count in 2..=20 {
        let page = ada.get("/agents").await;
        let form = page.fill_form(&[("do", "register"), ("name", "same name")]);
        assert_all_redirect_to(&fixture.post_duplicates(&ada, "/agents", &form).await, "/agents");
        assert_eq!(fixture.dependencies.database.list_agents(owner.id).await.unwrap().len(), expected_count);
    }
}

#[tokio::test]
async fn delayed_duplicate_does_not_overwrite_a_later_change() {
    let fixture = WebFixture::new().await;
    let (owner, ada) = fixture.create_owner("ada").await;
    let page = ada.get("/agents").await;
    let agent = ("agent", page.find_field("agent"));
    for (change, later_change) in [("rename", "rename"), ("enable", "disable")] {
        let form = page.fill_form(&[("do", change), agent, ("name", "earlier")]);
        assert_all_redirect_to(&fixture.post_duplicates(&ada, "/agents", &form).await, "/agents");
        ada.submit_form("/agents", &[("do", later_change), agent, ("name", "later")]).await;
        let expected = fixture.dependencies.database.list_agents(owner.id).await.unwrap();
        ada.post("/agents", &form).await;
        assert_eq!(fixture.dependencies.database.list_agents(owner.id).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn duplicate_new_token_shows_one_token_and_never_restores_it() {
    let fixture = WebFixture::new().await;
    let (owner, ada) = fixture.create_owner("ada").await;
    let page = ada.get("/agents").await;
    let form = page.fill_form(&[("do", "issue_token")]);
    let responses = fixture.post_duplicates(&ada, "/agents", &form).await;
    let tokens: BTreeSet<_> =
        responses.iter().map(|response| response.extract_between(r#"id="new-token">"#, "<")).collect();
    let count_tokens = async || fixture.dependencies.database.list_tokens(owner.id).await.unwrap().len();
    assert_eq!((tokens.len(), count_tokens().await), (1, 1));
    let token = *tokens.first().unwrap();
    assert_eq!(fixture.probe_token(token).await, [true; 2]);
    let receipts =
        format!("{:?}", fixture.dependencies.database.list_credentials(owner.id, "submission").await.unwrap());
    assert!(receipts.contains("salt") && !receipts.contains(&token[4..]));

    fixture.advance_clock(Duration::from_mins(10));
    let delayed_response = ada.post("/agents", &form).await;
    assert!(
        !delayed_response.text.contains(token) && delayed_response.text.contains("already made"),
        "{}",
        delayed_response.text
    );
    ada.submit_form("/agents", &[("do", "revoke_token"), ("token", &Digest::hash_bytes(token).to_string())]).await;
    assert!(ada.post("/agents", &form).await.text.contains("has been revoked"));
    assert_eq!(count_tokens().await, 0);
}

#[tokio::test]
async fn concurrent_new_token_forms_stop_at_the_limit() {
    let fixture = WebFixture::new().await;
    let (owner, ada) = fixture.create_owner("ada").await;
    for _ in 0..49 {
        Provisioner(&fixture.dependencies).issue_token(owner.id).await.unwrap();
    }
    join_all((0..8).map(|_| ada.submit_form("/agents", &[("do", "issue_token")]))).await;
    assert_eq!(fixture.dependencies.database.list_tokens(owner.id).await.unwrap().len(), 50);
}

#[tokio::test]
async fn duplicate_revocation_reports_no_error() {
    let fixture = WebFixture::new().await;
    let (_, _, ada) = OAuthClient::connect_new_owner(&fixture).await;
    let page = ada.submit_form("/agents", &[("do", "issue_token")]).await;
    for (change, field) in [("revoke_token", "token"), ("disconnect", "client")] {
        let form = page.fill_form(&[("do", change), (field, page.find_field(field))]);
        assert_all_redirect_to(&fixture.post_duplicates(&ada, "/agents", &form).await, "/agents");
        assert!(!ada.get("/agents").await.text.contains(page.find_field(field)));
    }
}

#[tokio::test]
async fn duplicate_consent_issues_one_code() {
    let fixture = WebFixture::new().await;
    let (client, (_, ada)) = (OAuthClient::new(&fixture).await, fixture.create_owner("ada").await);
    let path = client.build_authorize_path(&[]);
    let page = ada.get(&path).await;
    let form = page.fill_form(&[("answer", "allow")]);
    let responses = fixture.post_duplicates(&ada, &path, &form).await;
    assert_all_redirect_to(&responses, responses[0].location());

    let tokens =
        IssuedTokens::from(client.exchange_code(&find_redirect_parameter(&responses[0], "code").unwrap(), &[]).await);
    for delay in [Duration::ZERO, Duration::from_mins(2)] {
        fixture.advance_clock(delay);
        assert!(ada.post(&path, &form).await.text.contains("already allowed"));
    }
    assert_eq!(fixture.probe_token(&tokens.access).await, [true; 2]);
}
