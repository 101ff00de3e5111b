//! Names are trimmed and visible.

use http::StatusCode;
use redeal::auth::SignUpPolicy;

use crate::fixture::{PASSWORD, PUBLIC_URL, WebFixture};
use crate::oauth_client::{OAuthClient, REDIRECT_URI};

const INVISIBLE_NAMES: [&str; 7] =
    ["\u{200b}", "\u{3164}", "\u{2800}", "\u{200d}\u{fe0f}", " \u{202e} ", "\u{301}", "\u{e0041}\u{ad}"];

#[tokio::test]
async fn names_are_trimmed_at_sign_up_and_sign_in() {
    let fixture = WebFixture::with_options(PUBLIC_URL, SignUpPolicy::Open).await;
    fixture
        .create_browser()
        .submit_sign_in_form("/sign-up", &[("name", "\u{feff}ada \u{a0}"), ("password", PASSWORD)])
        .await;
    for name in ["ada", " ada", "ada\u{200b}"] {
        fixture.create_browser().submit_sign_in_form("/sign-in", &[("name", name), ("password", PASSWORD)]).await;
        let response =
            fixture.create_browser().post("/sign-up", &[("name", name), ("password", "another password")]).await;
        assert!(response.text.contains("already exists"), "{name:?}");
    }
}

#[tokio::test]
async fn invisible_names_are_rejected_and_joiners_are_preserved() {
    let fixture = WebFixture::with_options(PUBLIC_URL, SignUpPolicy::Open).await;
    let (owner, ada) = fixture.create_owner("ada").await;
    let page = ada.get("/agents").await;
    let agent = ("agent", page.find_field("agent"));
    for name in INVISIBLE_NAMES {
        for response in [
            fixture.create_browser().post("/sign-up", &[("name", name), ("password", PASSWORD)]).await,
            ada.submit_form("/agents", &[("do", "register"), ("name", name)]).await,
            ada.submit_form("/agents", &[("do", "rename"), agent, ("name", name)]).await,
        ] {
            assert_eq!(response.status, StatusCode::UNPROCESSABLE_ENTITY, "{name:?}");
        }
        let client = OAuthClient::with_metadata(&fixture, name, &[REDIRECT_URI]).await;
        assert!(ada.get(&client.build_authorize_path(&[])).await.text.contains("An unnamed client"), "{name:?}");
    }
    for name in ["👩\u{200d}💻", "♠\u{fe0f}", "می\u{200c}خواهم", "ന്\u{200d}", "e\u{301}"] {
        ada.submit_form("/agents", &[("do", "rename"), agent, ("name", &format!(" {name} "))]).await;
        assert_eq!(&*fixture.dependencies.database.list_agents(owner.id).await.unwrap()[0].name, name);
    }
}

#[tokio::test]
async fn owners_with_untrimmed_or_invisible_stored_names_can_sign_in() {
    let fixture = WebFixture::new().await;
    for name in ["padded", "invisible"] {
        fixture.create_owner(name).await.1.set_password("", PASSWORD).await;
    }
    fixture.create_owner("ada").await;
    fixture.execute_sql("UPDATE owners SET name = 'ada ' WHERE name = 'padded'").await;
    fixture.execute_sql("UPDATE owners SET name = char(8203) WHERE name = 'invisible'").await;
    for (name, expected) in [("ada ", "ada "), ("\u{200b}", "(invisible name)")] {
        let mut browser = fixture.create_browser();
        browser.submit_sign_in_form("/sign-in", &[("name", name), ("password", PASSWORD)]).await;
        assert_eq!(browser.get("/agents").await.extract_between("Signed in as <bdi>", "<"), expected);
    }
}
