//! Expiring credentials, and the atomic writes on which codes, token rotation and throttles rely.

use futures::future::join_all;
use redeal::digest::Digest;
use redeal::ids::OwnerId;
use redeal::store::{Credential, Result};
use redeal::time::Timestamp;

use crate::fixture::StoreFixture;

test_on_every_store!(
    credential_is_added_once_and_replaced_only_if_body_matches,
    credentials_are_listed_by_owner_and_kind_until_expired_ones_are_removed,
    only_one_concurrent_writer_adds_replaces_or_removes_a_credential,
);

fn build_credential(name: &str, kind: &str, owner: Option<OwnerId>, expires_at: i64) -> Credential {
    Credential {
        key: Digest::hash_bytes(name),
        kind: kind.into(),
        owner,
        expires_at: Timestamp(expires_at),
        body: "1".into(),
    }
}

async fn credential_is_added_once_and_replaced_only_if_body_matches(fixture: &StoreFixture) {
    let first = build_credential("a", "code", None, 10);
    assert!(fixture.database.add_credential(&first).await.unwrap());
    assert!(!fixture.second_database.add_credential(&build_credential("a", "grant", None, 20)).await.unwrap());
    assert!(!fixture.second_database.replace_credential(first.key, "1.0", "2", Timestamp(20)).await.unwrap());
    assert_eq!(fixture.second_database.get_credential(first.key).await.unwrap().as_ref(), Some(&first));

    let second = Credential { body: "Zoë 🂡".into(), expires_at: Timestamp(i64::MAX), ..first };
    assert!(
        fixture.second_database.replace_credential(second.key, "1", &second.body, second.expires_at).await.unwrap()
    );
    assert_eq!(fixture.database.get_credential(second.key).await.unwrap().as_ref(), Some(&second));

    assert!(fixture.database.remove_credential(second.key).await.unwrap());
    assert!(!fixture.second_database.replace_credential(second.key, &second.body, "3", Timestamp(30)).await.unwrap());
    assert_eq!(fixture.second_database.get_credential(second.key).await.unwrap(), None);
}

async fn credentials_are_listed_by_owner_and_kind_until_expired_ones_are_removed(fixture: &StoreFixture) {
    let (ann, bob) = (fixture.create_agent("ann").await.owner, fixture.create_agent("bob").await.owner);
    let mut codes =
        [("a", 11), ("b", 10), ("c", 11), ("d", 11)].map(|(name, at)| build_credential(name, "code", Some(ann), at));
    let others = [build_credential("e", "grant", Some(ann), 11), build_credential("f", "code", Some(bob), 11)];
    for credential in codes.iter().chain(&others) {
        assert!(fixture.database.add_credential(credential).await.unwrap());
    }
    codes.sort_by_key(|code| (code.expires_at, code.key));
    assert_eq!(fixture.second_database.list_credentials(ann, "code").await.unwrap(), codes);

    fixture.database.remove_expired_credentials(Timestamp(10)).await.unwrap();
    assert_eq!(fixture.second_database.list_credentials(ann, "code").await.unwrap(), codes[1..]);
}

async fn only_one_concurrent_writer_adds_replaces_or_removes_a_credential(fixture: &StoreFixture) {
    let list_writers = || [&fixture.database, &fixture.second_database].into_iter().cycle().take(12);
    let count_writes =
        |results: Vec<Result<bool>>| results.into_iter().map(Result::unwrap).filter(|&wrote| wrote).count();
    let credential = build_credential("a", "code", None, 10);
    for _ in 0..4 {
        assert_eq!(
            count_writes(join_all(list_writers().map(|database| database.add_credential(&credential))).await),
            1
        );
        let swaps =
            list_writers().map(|database| database.replace_credential(credential.key, "1", "2", credential.expires_at));
        assert_eq!(count_writes(join_all(swaps).await), 1);
        assert_eq!(
            count_writes(join_all(list_writers().map(|database| database.remove_credential(credential.key))).await),
            1
        );
    }
}
