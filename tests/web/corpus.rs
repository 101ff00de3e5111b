//! Credentials in the format of the first release, which every later release must accept.

use redeal::auth::Provisioner;
use redeal::ids::{AccountId, AgentId};
use redeal::store::{Agent, Credential, Owner};
use serde_json::{Value, from_value};

use crate::fixture::{PASSWORD, WebFixture};
use crate::oauth_client::{IssuedTokens, OAuthClient};

#[tokio::test]
async fn credentials_stored_by_the_first_release_remain_valid() {
    let corpus: Value = serde_json::from_str(include_str!("../../corpus/credentials/1.json")).unwrap();
    let (fixture, get_string) = (WebFixture::new().await, |name: &str| corpus[name].as_str().unwrap());
    let (database, owner) =
        (&fixture.dependencies.database, Owner { id: get_string("owner").parse().unwrap(), name: "ada".into() });
    let (_, other) = Provisioner(&fixture.dependencies).add_owner("other").await.unwrap();
    let (id, account) =
        (AgentId::random(&*fixture.dependencies.entropy), AccountId::random(&*fixture.dependencies.entropy));
    database.add_owner(&owner, &Agent { id, account, owner: owner.id, ..other }).await.unwrap();
    for row in corpus["rows"].as_array().unwrap() {
        let (key, kind, owner, expires_at, body) = from_value(row.clone()).unwrap();
        database.add_credential(&Credential { key, kind, owner, expires_at, body }).await.unwrap();
    }

    let mut browser = fixture.create_browser();
    browser.cookie = get_string("cookie").into();
    assert!(browser.is_signed_in().await);
    browser.submit_sign_in_form("/sign-in", &[("name", "ada"), ("password", PASSWORD)]).await;
    browser.submit_sign_in_form("/sign-in/link", &[("link", get_string("link"))]).await;
    browser
        .submit_sign_in_form(
            "/sign-up",
            &[("invitation", get_string("invitation")), ("name", "bob"), ("password", PASSWORD)],
        )
        .await;
    assert!(!fixture.create_account_service().claim_first_start().await.unwrap());

    let client = OAuthClient { id: get_string("client_id").into(), browser: fixture.create_browser() };
    let exchanged = IssuedTokens::from(client.exchange_code(get_string("code"), &[]).await);
    let refreshed = IssuedTokens::from(client.refresh_tokens(get_string("refresh_token"), &[]).await);
    for token in [get_string("access_token"), &exchanged.access, &refreshed.access] {
        assert_eq!(fixture.probe_token(token).await, [true; 2]);
    }
}
