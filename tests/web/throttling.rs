//! Sign-in attempts by other clients are throttled, and do not lock the owner out.

use std::time::Duration;

use futures::future::join_all;
use http::StatusCode;
use redeal::auth::Provisioner;
use redeal::digest::Digest;

use crate::fixture::{PASSWORD, WebFixture, WebResponse};

async fn post_sign_in(fixture: &WebFixture, name: &str, password: &str, extra_field: (&str, &str)) -> WebResponse {
    fixture.create_browser().post("/sign-in", &[("name", name), ("password", password), extra_field]).await
}

/// Returns the 429 response that follows ten attempts with an incorrect password.
pub async fn exhaust_attempts(fixture: &WebFixture, name: &str) -> WebResponse {
    for _ in 0..10 {
        assert_eq!(post_sign_in(fixture, name, "a wrong guess", ("proof", "")).await.status, StatusCode::FORBIDDEN);
    }
    let response = post_sign_in(fixture, name, PASSWORD, ("proof", "")).await;
    assert_eq!(response.status, StatusCode::TOO_MANY_REQUESTS);
    response
}

/// Returns proofs whose hashes have exactly as many leading zero bits as the challenge in `response` requires.
pub fn solve_challenge(response: &WebResponse) -> impl Iterator<Item = String> {
    let prefix = response.extract_between(r#"data-challenge=""#, "\"");
    let bit_count: u32 = response.extract_between(r#"data-difficulty=""#, "\"").parse().unwrap();
    (0_u64..).map(move |counter| format!("{prefix}{counter}")).filter(move |proof| {
        u32::from_be_bytes(*Digest::hash_bytes(proof).0.first_chunk().unwrap()).leading_zeros() == bit_count
    })
}

#[tokio::test]
async fn new_browser_signs_in_with_proof_of_work_after_attempt_limit_is_reached() {
    let fixture = WebFixture::new().await;
    fixture.create_owner("ada").await.1.set_password("", PASSWORD).await;
    let challenge = exhaust_attempts(&fixture, "ada").await;
    for name in ["ada", "ada ", " ada"].into_iter().cycle().take(50) {
        assert_eq!(post_sign_in(&fixture, name, PASSWORD, ("proof", "x")).await.status, StatusCode::TOO_MANY_REQUESTS);
    }
    let proof = solve_challenge(&challenge).next().unwrap();
    assert_eq!(post_sign_in(&fixture, "ada", PASSWORD, ("proof", &proof)).await.status, StatusCode::SEE_OTHER);
}

#[tokio::test]
async fn proof_admits_one_attempt_for_one_name_and_difficulty_increases() {
    let fixture = WebFixture::new().await;
    let challenge = exhaust_attempts(&fixture, "ada").await;
    exhaust_attempts(&fixture, "bob").await;
    let proofs: Vec<_> = solve_challenge(&challenge).take(11).collect();
    let attempt_sign_in =
        async |name, proof: &str| post_sign_in(&fixture, name, "a wrong guess", ("proof", proof)).await;
    for proof in &proofs[..10] {
        assert_eq!(attempt_sign_in("bob", proof).await.status, StatusCode::TOO_MANY_REQUESTS);
        assert_eq!(attempt_sign_in("ada", proof).await.status, StatusCode::FORBIDDEN);
        assert_eq!(attempt_sign_in("ada", proof).await.status, StatusCode::TOO_MANY_REQUESTS);
    }
    let next_challenge = attempt_sign_in("ada", &proofs[10]).await;
    assert_eq!(
        [&challenge, &next_challenge].map(|response| response.extract_between(r#"data-difficulty=""#, "\"")),
        ["16", "17"]
    );

    fixture.advance_clock(Duration::from_mins(15));
    exhaust_attempts(&fixture, "ada").await;
    assert_eq!(attempt_sign_in("ada", &proofs[0]).await.status, StatusCode::TOO_MANY_REQUESTS);
}

#[tokio::test]
async fn personal_token_exempts_its_owner_from_the_shared_limit() {
    let fixture = WebFixture::new().await;
    let ((ada, mut browser), (bob, _)) = (fixture.create_owner("ada").await, fixture.create_owner("bob").await);
    browser.set_password("", PASSWORD).await;
    exhaust_attempts(&fixture, "ada").await;
    for (owner, password, expected) in [
        (bob.id, PASSWORD, StatusCode::TOO_MANY_REQUESTS),
        (ada.id, "a wrong guess", StatusCode::FORBIDDEN),
        (ada.id, PASSWORD, StatusCode::SEE_OTHER),
    ] {
        let token = Provisioner(&fixture.dependencies).issue_token(owner).await.unwrap();
        assert_eq!(post_sign_in(&fixture, "ada", password, ("token", token.expose_secret())).await.status, expected);
    }
}

#[tokio::test]
async fn full_sign_in_queue_does_not_block_proofs_or_signed_in_owners() {
    let fixture = WebFixture::new().await;
    let (_, mut ada) = fixture.create_owner("ada").await;
    ada.set_password("", PASSWORD).await;
    fixture.create_owner("bob").await.1.set_password("", PASSWORD).await;
    let proof = solve_challenge(&exhaust_attempts(&fixture, "bob").await).next().unwrap();
    let names: Vec<_> = (0..100).map(|index| format!("stranger {index}")).collect();
    let anonymous_requests = join_all(names.iter().map(|name| post_sign_in(&fixture, name, PASSWORD, ("proof", ""))));
    let sign_in = post_sign_in(&fixture, "bob", PASSWORD, ("proof", &proof));
    let (anonymous_requests, sign_in, ()) =
        tokio::join!(biased; anonymous_requests, sign_in, ada.set_password(PASSWORD, "a new password"));
    assert_eq!(sign_in.status, StatusCode::SEE_OTHER);
    let rejected: Vec<_> =
        anonymous_requests.iter().filter(|response| response.status == StatusCode::TOO_MANY_REQUESTS).collect();
    assert!(!rejected.is_empty() && rejected.iter().all(|response| response.text.contains("data-challenge")));
}

#[tokio::test]
async fn sign_in_page_explains_how_to_recover_a_forgotten_password() {
    let page = WebFixture::new().await.create_browser().get("/sign-in").await;
    assert!(page.text.contains("Forgot your password?") && page.text.contains("redeal owner reset-password"));
}
