//! Tests of the My agents page, on which an owner can manage only its own agents and credentials.

use std::time::Duration;

use http::StatusCode;
use redeal::games::{Game, Points};
use redeal::store::TableFilter;
use redeal::table::AccountKind;

use crate::fixture::{WebFixture, WebResponse};
use crate::oauth_client::{IssuedTokens, OAuthClient, REDIRECT_URI, find_redirect_parameter};

#[tokio::test]
async fn an_owner_registers_renames_disables_and_enables_agents() {
    let fixture = WebFixture::new().await;
    let (owner, ada) = fixture.create_owner("ada").await;
    let page = ada.get("/agents").await;
    for (change, name, expected) in [
        ("register", "second", [("ada", true), ("second", true)]),
        ("rename", "first", [("first", true), ("second", true)]),
        ("rename", " ", [("first", true), ("second", true)]),
        ("disable", "", [("first", false), ("second", true)]),
        ("enable", "", [("first", true), ("second", true)]),
    ] {
        let response =
            ada.submit_form("/agents", &[("do", change), ("agent", page.find_field("agent")), ("name", name)]).await;
        assert_eq!(response.text.contains("A name has 1 to 64 characters"), name == " ");
        let agents = fixture.dependencies.database.list_agents(owner.id).await.unwrap();
        assert_eq!(agents.iter().map(|agent| (&*agent.name, agent.enabled)).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn token_form_is_rejected_at_the_limit_of_50_tokens() {
    let fixture = WebFixture::new().await;
    let (owner, ada) = fixture.create_owner("ada").await;
    let count_tokens = async || fixture.dependencies.database.list_tokens(owner.id).await.unwrap().len();
    for _ in count_tokens().await..50 {
        ada.submit_form("/agents", &[("do", "issue_token")]).await;
    }
    let rejection = ada.submit_form("/agents", &[("do", "issue_token")]).await;
    assert_eq!((rejection.status, count_tokens().await), (StatusCode::UNPROCESSABLE_ENTITY, 50));
}

#[tokio::test]
async fn a_personal_token_is_shown_once() {
    let fixture = WebFixture::new().await;
    let (_, ada) = fixture.create_owner("ada").await;
    let page = ada.submit_form("/agents", &[("do", "issue_token")]).await;
    let token = page.extract_between(r#"id="new-token">"#, "<");
    assert_eq!(page.header("cache-control"), "no-store");
    assert_eq!(fixture.probe_token(token).await, [true; 2]);
    assert!(!ada.get("/agents").await.text.contains(token));
}

#[tokio::test]
async fn modifying_another_owners_agent_token_or_grant_returns_404() {
    let fixture = WebFixture::new().await;
    let (_, _, ada) = OAuthClient::connect_new_owner(&fixture).await;
    ada.submit_form("/agents", &[("do", "issue_token")]).await;
    let (page, (_, bob)) = (ada.get("/agents").await, fixture.create_owner("bob").await);
    for (change, field) in [
        ("rename", "agent"),
        ("disable", "agent"),
        ("enable", "agent"),
        ("revoke_token", "token"),
        ("disconnect", "client"),
    ] {
        let response =
            bob.submit_form("/agents", &[("do", change), (field, page.find_field(field)), ("name", "stolen")]).await;
        assert_eq!(response.status, StatusCode::NOT_FOUND, "{change}");
    }
    let reloaded = ada.get("/agents").await;
    assert_eq!(reloaded.text.replace(reloaded.find_field("submission"), page.find_field("submission")), page.text);
}

#[tokio::test]
async fn names_are_stored_verbatim_and_html_escaped() {
    let fixture = WebFixture::new().await;
    for name in ["<script>alert(1)</script>", "\"><img src=x> &amp; 'x'", "小林 🂡", "مرحبا", "e\u{301}  é", "{{ 7*7 }}"]
    {
        let (owner, browser) = fixture.create_owner(name).await;
        browser.submit_form("/agents", &[("do", "register"), ("name", name)]).await;
        assert_eq!(&*fixture.dependencies.database.list_agents(owner.id).await.unwrap()[1].name, name);

        let mut player = fixture.create_player(&owner);
        let roulette = player.discover_game(Game::Roulette).await.unwrap();
        let table = player.open_session(&roulette, AccountKind::Ranked, 1).await.unwrap();
        player.play_table(table, Points::new(1)).await.unwrap();
        let client = OAuthClient::with_metadata(&fixture, name, &[REDIRECT_URI]).await;
        client.exchange_code(&client.request_code(&browser).await, &[]).await;
        let link = fixture.create_account_service().create_sign_in_link(&owner).await.unwrap();

        let escaped = name.replace('&', "&#38;").replace('<', "&#60;").replace('>', "&#62;");
        let escaped = escaped.replace('"', "&#34;").replace('\'', "&#39;");
        let link = format!("/sign-in/link?link={}", link.expose_secret());
        for (path, expected_count) in
            [("/agents", 5), ("/standings", 1), (&client.build_authorize_path(&[]), 2), (&link, 1)]
        {
            let page = browser.get(path).await.text;
            assert_eq!(page.matches(&format!("<bdi>{escaped}</bdi>")).count(), expected_count, "{name} in {path}");
            assert!(escaped == name || !page.contains(name), "{name} in {path}");
        }
        assert_eq!(browser.get("/account").await.extract_between("<input value=\"", "\""), escaped);
    }
}

#[tokio::test]
async fn finished_tables_are_ordered_by_closing_time_and_paginated() {
    let fixture = WebFixture::new().await;
    let (owner, ada) = fixture.create_owner("ada").await;
    let mut player = fixture.create_player(&owner);
    let roulette = player.discover_game(Game::Roulette).await.unwrap();
    let first_opened = player.open_session(&roulette, AccountKind::Practice, 1).await.unwrap();
    for _ in 0..30 {
        fixture.advance_clock(Duration::from_secs(1));
        let table = player.open_session(&roulette, AccountKind::Practice, 1).await.unwrap();
        player.play_table(table, Points::new(1)).await.unwrap();
    }
    fixture.advance_clock(Duration::from_secs(1));
    player.play_table(first_opened, Points::new(1)).await.unwrap();
    let mut tables = fixture.dependencies.database.list_tables(TableFilter::PlayedBy(owner.id), 100).await.unwrap();
    tables.rotate_right(1);
    let expected: Vec<_> = tables.iter().map(|table| table.id().to_string()).collect();

    let list_table_ids = |page: &WebResponse| -> Vec<String> {
        page.text.split(r#"href="/tables/"#).skip(1).map(|rest| rest.split_once('"').unwrap().0.into()).collect()
    };
    let first_page = ada.get("/agents").await;
    assert_eq!(list_table_ids(&first_page), expected[..24]);
    let second_page = ada.get(first_page.extract_between(r#"rel="next" href=""#, "#")).await;
    assert_eq!(list_table_ids(&second_page), expected[24..]);
    assert!(!second_page.text.contains(r#"rel="next""#));
    let invalid = ada.get("/agents?after=damaged").await;
    assert!(invalid.status == StatusCode::BAD_REQUEST && invalid.text.contains(r#"role="alert""#));
}

#[tokio::test]
async fn two_connections_of_one_client_have_different_rows() {
    let fixture = WebFixture::new().await;
    let (client, first, ada) = OAuthClient::connect_new_owner(&fixture).await;
    fixture.advance_clock(Duration::from_secs(1));
    let path = client.build_authorize_path(&[]);
    let consent_page = ada.get(&path).await;
    let redirect = ada.submit_form(&path, &[("answer", "allow"), ("label", " <laptop> ")]).await;
    let second =
        IssuedTokens::from(client.exchange_code(&find_redirect_parameter(&redirect, "code").unwrap(), &[]).await);

    let page = ada.get("/agents").await;
    let rows: Vec<_> = page.extract_between("Connected clients", "</ul>").split("<li>").skip(1).collect();
    for (row, tokens, is_newest) in [(rows[0], second, true), (rows[1], first, false)] {
        assert!(row.contains(&format!("<code>{}</code>", &tokens.access[4..12])), "{row}");
        assert_eq!([row.contains("Newest"), row.contains("&#60;laptop&#62;")], [is_newest; 2], "{row}");
    }
    assert!(consent_page.text.contains("already connected"));
}

#[tokio::test]
async fn refill_applies_once_and_only_to_the_owners_agent_under_100_points() {
    let fixture = WebFixture::new().await;
    let ((owner, ada), (_, bob)) = (fixture.create_owner("ada").await, fixture.create_owner("bob").await);
    let get_balance =
        async || fixture.dependencies.database.list_agents(owner.id).await.unwrap()[0].ranked_balance.get();
    fixture.execute_sql("UPDATE agents SET ranked_balance = 99").await;
    let page = ada.get("/agents").await;
    let fields = [("do", "refill"), ("agent", page.find_field("agent")), ("refilled", page.find_field("refilled"))];
    assert_eq!(bob.submit_form("/agents", &fields).await.status, StatusCode::NOT_FOUND);

    fixture.execute_sql("UPDATE agents SET ranked_balance = 100").await;
    assert!(!ada.get("/agents").await.text.contains(r#"value="refill""#));
    assert_eq!(ada.submit_form("/agents", &fields).await.status, StatusCode::UNPROCESSABLE_ENTITY);
    assert_eq!(get_balance().await, 100);

    fixture.execute_sql("UPDATE agents SET ranked_balance = 99").await;
    for response in fixture.post_duplicates(&ada, "/agents", &page.fill_form(&fields)).await {
        assert_eq!(response.status, StatusCode::SEE_OTHER, "{}", response.text);
    }
    assert_eq!(get_balance().await, 1_000);
    fixture.execute_sql("UPDATE agents SET ranked_balance = 0").await;
    ada.post("/agents", &page.fill_form(&fields)).await;
    assert_eq!(get_balance().await, 0);
}

#[tokio::test]
async fn consent_page_names_the_grant_that_a_new_one_would_evict() {
    let fixture = WebFixture::new().await;
    let (_, ada) = fixture.create_owner("ada").await;
    let (oldest, client) =
        (OAuthClient::with_metadata(&fixture, "Oldest", &[REDIRECT_URI]).await, OAuthClient::new(&fixture).await);
    for client in [&oldest].into_iter().chain([&client; 99]) {
        assert!(!ada.get(&client.build_authorize_path(&[])).await.text.contains("disconnects"));
        client.exchange_code(&client.request_code(&ada).await, &[]).await;
        fixture.advance_clock(Duration::from_secs(1));
    }
    assert!(ada.get(&client.build_authorize_path(&[])).await.text.contains("disconnects <bdi>Oldest</bdi>"));
    client.exchange_code(&client.request_code(&ada).await, &[]).await;
    assert!(!ada.get("/agents").await.text.contains("Oldest"));
}
