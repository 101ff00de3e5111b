//! The audit log: pagination, the hash chain, rejected attempts and the seed commitment.

use redeal::digest::Digest;
use redeal::table::Entry;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::fixture::InMemoryFixture;
use crate::player::{build_spin, get_items, merge_fields};

#[tokio::test]
async fn audit_pages_contain_one_entry_per_version_and_any_owner_can_read_them() {
    let fixture = InMemoryFixture::new();
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    let closed = ann.play_seeded_table("roulette", "pages", 120).await;
    let full_log = bob.read_whole_log(&closed).await;
    let versions = get_items(&full_log["entries"]).iter().map(|entry| entry["version"].as_u64().unwrap());
    assert!(versions.eq(1..=121));
    let first_page = bob.read_audit_page(&closed, json!({})).await;
    assert_eq!(first_page["next_after_version"], get_items(&first_page["entries"]).len());
    assert_eq!(bob.read_audit_page(&closed, json!({"after_version": 1_u64 << 52})).await["entries"], json!([]));

    let (mut entries, mut cursor) = (Vec::new(), Some(Value::Null));
    while let Some(after_version) = cursor {
        let page = bob.read_audit_page(&closed, json!({"after_version": after_version, "limit": 11})).await;
        assert_eq!(get_items(&page["entries"]).len(), 11);
        entries.extend_from_slice(get_items(&page["entries"]));
        cursor = page.get("next_after_version").cloned();
    }
    assert_eq!(entries, get_items(&full_log["entries"]));
}

/// Follows the verification procedure in docs/records.md.
#[tokio::test]
async fn entry_hash_covers_the_previous_hash_and_the_serialized_entry() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    let page = ann.read_audit_page(&ann.play_seeded_table("holdem", "chain", 2).await, json!({})).await;
    let mut previous_hash = [0; 32];
    for entry in serde_json::from_value::<Vec<Entry>>(page["entries"].clone()).unwrap() {
        let body = serde_json::to_string(&entry).unwrap().replace(&format!(r#","hash":"{}""#, entry.hash), "");
        previous_hash = Sha256::new().chain_update(previous_hash).chain_update(body).finalize().into();
        assert_eq!(entry.hash, Digest(previous_hash));
    }
}

#[tokio::test]
async fn attempts_are_paginated_and_visible_only_to_their_sender() {
    let fixture = InMemoryFixture::new();
    let (ann, bob) = (fixture.add_player("ann").await, fixture.add_player("bob").await);
    let table = ann.open_session("roulette", json!({})).await;
    for amount in 501..=503 {
        ann.submit_action(&table, build_spin(amount)).await.unwrap_err();
    }
    bob.submit_action(&table, build_spin(1)).await.unwrap_err();

    let build_attempt = |amount, extra_fields| {
        merge_fields(
            json!({"version": 1, "tool": "submit_action", "expected_version": 1, "action": build_spin(amount)}),
            extra_fields,
        )
    };
    let build_illegal_attempt = |amount| build_attempt(amount, json!({"code": "ILLEGAL_ACTION", "balance": 1_000}));
    assert_eq!(
        bob.read_audit_page(&table, json!({})).await["attempts"],
        json!([build_attempt(1, json!({"code": "NOT_OWNER"}))])
    );
    let first_page = ann.read_audit_page(&table, json!({"limit": 2})).await;
    let second_page =
        ann.read_audit_page(&table, json!({"limit": 2, "after_attempt": first_page["next_after_attempt"]})).await;
    assert_eq!(first_page["attempts"], json!([build_illegal_attempt(501), build_illegal_attempt(502)]));
    assert_eq!(
        (&second_page["attempts"], second_page.get("next_after_attempt")),
        (&json!([build_illegal_attempt(503)]), None)
    );
}

#[tokio::test]
async fn seed_is_revealed_only_at_close_and_matches_its_commitment() {
    let ann = InMemoryFixture::new().add_player("ann").await;
    for config in [json!({"account": "ranked"}), json!({"seed": "a seed of one's own ♠"})] {
        let table = ann.open_session("baccarat", config).await;
        ann.read_audit_page(&table, json!({})).await;
        let closed = ann.play_until_closed(table.clone()).await;
        let seed = closed["seed"].as_str().unwrap();
        assert_eq!(table["seed_commitment"], format!("sha256:{}", const_hex::encode(Sha256::digest(seed))));
        assert_eq!(ann.responses.lock().iter().filter(|response| response.contains(seed)).count(), 1);
    }
}
