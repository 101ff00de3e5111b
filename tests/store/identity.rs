//! Owners, agents and tokens.

use futures::future::join_all;
use redeal::digest::Digest;
use redeal::games::Points;
use redeal::ids::OwnerId;
use redeal::store::{Agent, Credential, Result, SnapshotQuery, Token};
use redeal::time::Timestamp;

use crate::fixture::StoreFixture;

test_on_every_store!(
    owner_names_are_stored_verbatim_and_unique,
    agents_are_listed_oldest_first_and_limited_in_number,
    agent_can_be_updated_only_by_its_owner,
    tokens_are_sorted_by_creation_time_and_revoked_only_by_their_owner,
    registration_is_atomic,
    duplicate_agent_id_is_not_added,
    suspension_disables_only_that_owners_tokens,
    one_token_is_added_per_receipt_up_to_the_limit,
    refill_applies_once_below_the_threshold,
);

fn build_credential(key: &str, owner: Option<OwnerId>) -> Credential {
    Credential {
        key: Digest::hash_bytes(key),
        kind: "test".into(),
        owner,
        expires_at: Timestamp(i64::MAX),
        body: "{}".into(),
    }
}

fn count_writes(results: Vec<Result<bool>>) -> usize {
    results.into_iter().map(Result::unwrap).filter(|&wrote| wrote).count()
}

async fn owner_names_are_stored_verbatim_and_unique(fixture: &StoreFixture) {
    let mut owners = Vec::new();
    for name in ["ann", "Ann", "ann ", "007", "7", "Zoë 🂡", "'); DROP TABLE owners; --", "%"] {
        let (owner, agent) = fixture.build_owner(name);
        assert!(fixture.database.add_owner(&owner, &agent).await.unwrap(), "{name}");
        assert_eq!(fixture.second_database.find_owner_by_name(name).await.unwrap().as_ref(), Some(&owner));
        owners.push(owner);
    }
    let (duplicate, agent) = fixture.build_owner("ann");
    assert!(!fixture.database.add_owner(&duplicate, &agent).await.unwrap());
    assert_eq!(
        fixture.load_snapshot(SnapshotQuery { agent: Some(agent.id), ..SnapshotQuery::default() }).await.agent,
        None
    );
    for unknown in ["bob", "", "ann\0"] {
        assert_eq!(fixture.database.find_owner_by_name(unknown).await.unwrap(), None);
    }
    owners.sort_by_key(|owner| owner.id);
    assert_eq!(fixture.database.list_owners().await.unwrap(), owners);
}

async fn agents_are_listed_oldest_first_and_limited_in_number(fixture: &StoreFixture) {
    let mut agents = vec![fixture.create_agent("ann").await];
    let owner = agents[0].owner;
    for _ in 1..12 {
        agents.push(fixture.build_agent(owner, "twin"));
        assert!(fixture.database.add_agent(agents.last().unwrap(), 12).await.unwrap());
    }
    assert!(!fixture.database.add_agent(&fixture.build_agent(owner, "one too many"), 12).await.unwrap());
    assert!(!fixture.database.add_agent(&fixture.build_owner("nobody").1, 12).await.unwrap());
    assert_eq!(fixture.second_database.list_agents(owner).await.unwrap(), agents);
}

async fn agent_can_be_updated_only_by_its_owner(fixture: &StoreFixture) {
    let (ann, bob) = (fixture.create_agent("ann").await, fixture.create_agent("bob").await);
    assert!(!fixture.database.set_agent_enabled(bob.owner, ann.id, false).await.unwrap());
    assert!(!fixture.database.rename_agent(bob.owner, ann.id, "mine").await.unwrap());
    assert_eq!(fixture.load_account(&ann).await.agent.as_ref(), Some(&ann));
    for _ in 0..2 {
        assert!(fixture.database.set_agent_enabled(ann.owner, ann.id, false).await.unwrap());
        assert!(fixture.database.rename_agent(ann.owner, ann.id, "anne").await.unwrap());
    }
    assert_eq!(fixture.load_account(&ann).await.agent, Some(Agent { enabled: false, name: "anne".into(), ..ann }));
}

async fn tokens_are_sorted_by_creation_time_and_revoked_only_by_their_owner(fixture: &StoreFixture) {
    let (owner, other_owner) = (fixture.create_agent("ann").await.owner, fixture.create_agent("bob").await.owner);
    let token =
        |index: u8| Token { digest: Digest::hash_bytes([index]), owner, created_at: Timestamp((index % 3).into()) };
    let mut tokens: Vec<_> = (0..9).map(token).collect();
    for token in &tokens {
        fixture.database.add_token(token).await.unwrap();
    }
    fixture.database.add_token(&Token { owner: other_owner, ..token(0) }).await.unwrap_err();
    fixture.database.add_token(&Token { owner: fixture.build_owner("nobody").0.id, ..token(9) }).await.unwrap_err();
    tokens.sort_by_key(|token| (token.created_at, token.digest));
    assert_eq!(fixture.second_database.list_tokens(owner).await.unwrap(), tokens);

    let digest = tokens[0].digest;
    assert!(!fixture.database.revoke_token(other_owner, digest).await.unwrap());
    assert_eq!(fixture.second_database.get_token(digest).await.unwrap().as_ref(), Some(&tokens[0]));
    assert!(fixture.database.revoke_token(owner, digest).await.unwrap());
    assert!(!fixture.database.revoke_token(owner, digest).await.unwrap());
    assert_eq!(fixture.second_database.get_token(digest).await.unwrap(), None);
}

async fn registration_is_atomic(fixture: &StoreFixture) {
    fixture.create_agent("taken").await;
    let invitation = build_credential("invitation", None);
    fixture.database.add_credential(&invitation).await.unwrap();
    let register = async |index: usize, name: &str, invitation_key| {
        let ((owner, agent), database) =
            (fixture.build_owner(name), [&fixture.database, &fixture.second_database][index % 2]);
        let password = build_credential(&owner.id.to_string(), Some(owner.id));
        let wrote = database.register_owner(&owner, &agent, &password, invitation_key).await?;
        assert_eq!(fixture.database.get_credential(password.key).await?, wrote.then_some(password));
        assert_eq!(fixture.database.list_agents(owner.id).await?, Vec::from_iter(wrote.then_some(agent)));
        Ok(wrote)
    };
    assert!(!register(0, "taken", Some(invitation.key)).await.unwrap());
    assert!(!register(0, "uninvited", Some(Digest::hash_bytes("unknown"))).await.unwrap());
    let names = ["a", "b", "c", "d", "e", "f"].into_iter().enumerate();
    assert_eq!(count_writes(join_all(names.map(|(index, name)| register(index, name, Some(invitation.key)))).await), 1);
    assert_eq!(fixture.second_database.get_credential(invitation.key).await.unwrap(), None);
    assert_eq!(count_writes(join_all((0..6).map(|index| register(index, "open", None))).await), 1);
    assert_eq!(fixture.second_database.list_owners().await.unwrap().len(), 3);
}

async fn duplicate_agent_id_is_not_added(fixture: &StoreFixture) {
    let agent = fixture.build_agent(fixture.create_agent("ann").await.owner, "second");
    let databases = [&fixture.database, &fixture.second_database].into_iter().cycle().take(6);
    assert_eq!(count_writes(join_all(databases.map(|database| database.add_agent(&agent, 20))).await), 1);
    assert_eq!(fixture.second_database.list_agents(agent.owner).await.unwrap()[1..], [agent]);
}

async fn suspension_disables_only_that_owners_tokens(fixture: &StoreFixture) {
    let (ann, bob) = (fixture.create_agent("ann").await.owner, fixture.create_agent("bob").await.owner);
    let tokens = [ann, bob].map(|owner| Token {
        digest: Digest::hash_bytes(owner.to_string()),
        owner,
        created_at: Timestamp(0),
    });
    for token in &tokens {
        fixture.database.add_token(token).await.unwrap();
    }
    for suspended in [true, true, false] {
        assert!(fixture.database.set_owner_suspended(ann, suspended).await.unwrap());
        assert_eq!(fixture.second_database.is_owner_suspended(ann).await.unwrap(), suspended);
        let listed: Vec<_> =
            fixture.second_database.list_suspended_owners().await.unwrap().iter().map(|owner| owner.id).collect();
        assert_eq!(listed, Vec::from_iter(suspended.then_some(ann)));
        assert_eq!(
            fixture.second_database.authenticate_token(tokens[0].digest).await.unwrap(),
            (!suspended).then_some(ann)
        );
        assert_eq!(fixture.second_database.authenticate_token(tokens[1].digest).await.unwrap(), Some(bob));
    }
    assert!(!fixture.database.set_owner_suspended(fixture.build_owner("nobody").0.id, true).await.unwrap());
}

async fn one_token_is_added_per_receipt_up_to_the_limit(fixture: &StoreFixture) {
    let owner = fixture.create_agent("ann").await.owner;
    let add_token = async |index: u8, receipt_key: String| {
        let token = Token { digest: Digest::hash_bytes([index]), owner, created_at: Timestamp(0) };
        let receipt = build_credential(&receipt_key, Some(owner));
        [&fixture.database, &fixture.second_database][usize::from(index % 2)]
            .add_token_with_receipt(&token, &receipt, 3)
            .await
    };
    assert_eq!(count_writes(join_all((0..6).map(|index| add_token(index, "same".into()))).await), 1);
    assert_eq!(count_writes(join_all((6..12).map(|index| add_token(index, index.to_string()))).await), 2);
    assert_eq!(fixture.second_database.list_tokens(owner).await.unwrap().len(), 3);
    assert_eq!(fixture.second_database.list_credentials(owner, "test").await.unwrap().len(), 3);
}

async fn refill_applies_once_below_the_threshold(fixture: &StoreFixture) {
    let (owner, other_owner) = (fixture.create_agent("ann").await.owner, fixture.create_agent("bob").await.owner);
    for (balance, expected_balance) in [(0, 1_000), (99, 1_000), (100, 100)] {
        let agent = Agent { ranked_balance: Points::new(balance), ..fixture.build_agent(owner, "agent") };
        fixture.database.add_agent(&agent, 20).await.unwrap();
        assert!(!fixture.database.refill_agent(other_owner, agent.id, Points::new(0)).await.unwrap());
        assert!(!fixture.database.refill_agent(owner, agent.id, Points::new(1)).await.unwrap());
        let databases = [&fixture.database, &fixture.second_database].into_iter().cycle().take(6);
        let results = join_all(databases.map(|database| database.refill_agent(owner, agent.id, Points::new(0)))).await;
        assert_eq!(count_writes(results), usize::from(balance < 100));
        assert_eq!(fixture.load_account(&agent).await.agent.unwrap().ranked_balance.get(), expected_balance);
        assert_eq!(
            fixture.second_database.get_refilled_points(agent.id).await.unwrap().get(),
            expected_balance - balance
        );
    }
}
