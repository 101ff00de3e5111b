//! Every guard under concurrent writes from two servers. In each test, the writers conflict on only one guard.

use std::sync::Arc;

use futures::future::{BoxFuture, join_all};
use redeal::games::{Game, Points};
use redeal::store::{Agent, Commit, CommitOutcome, Database, Effect, ReceiptInsert, Result, Score};
use redeal::table::AccountKind;

use crate::fixture::{
    NOW, StoreFixture, build_action_effect, build_balance_change, build_config, build_seat_assignment,
};

const CONCURRENT_WRITER_COUNT: usize = 12;
/// The first trial also opens the connections.
const TRIAL_COUNT: u32 = 12;

test_on_every_store!(
    only_one_writer_inserts_an_idempotency_key,
    only_one_writer_commits_a_version,
    only_one_writer_opens_a_table,
    only_one_writer_updates_a_balance,
    concurrent_writers_do_not_exceed_the_key_quota,
    concurrent_writers_do_not_exceed_the_open_table_limit,
    concurrent_writers_do_not_exceed_the_agent_limit,
    only_one_writer_inserts_an_owner_name,
    concurrent_rejections_are_all_stored,
    no_commit_is_applied_after_an_agent_is_disabled,
    commits_with_overlapping_locks_neither_deadlock_nor_lose_a_score,
);

/// Runs `write` concurrently for each of `inputs`, and returns the number that wrote. It panics on any error.
async fn race_writes<T: Send + 'static>(
    fixture: &StoreFixture,
    inputs: impl Iterator<Item = T>,
    write: for<'a> fn(&'a dyn Database, T) -> BoxFuture<'a, Result<bool>>,
) -> usize {
    let servers = [&fixture.database, &fixture.second_database].into_iter().cycle().map(Arc::clone);
    let inputs: Vec<_> = inputs.zip(servers).collect();
    let tasks = inputs.into_iter().map(|(input, database)| tokio::spawn(async move { write(&*database, input).await }));
    join_all(tasks).await.into_iter().map(|task| task.unwrap().unwrap()).filter(|&wrote| wrote).count()
}

async fn race_commits(fixture: &StoreFixture, input: impl FnMut(usize) -> Commit) -> usize {
    race_writes(fixture, (0..CONCURRENT_WRITER_COUNT).map(input), |database, commit| {
        Box::pin(async { Ok(database.apply_commit(commit).await? == CommitOutcome::Written) })
    })
    .await
}

fn build_receipt_commit(insert: ReceiptInsert) -> Commit {
    Commit { receipt_insert: Some(insert), effect: None }
}

fn build_effect_commit(effect: Effect) -> Commit {
    Commit { receipt_insert: None, effect: Some(effect) }
}

/// Builds the effect of opening a table without a seat assignment, which conflicts with no other effect.
fn build_independent_effect(fixture: &StoreFixture, agent: &Agent) -> Effect {
    Effect {
        seat_assignment: None,
        ..fixture.build_open_effect(agent, build_config(Game::Baccarat, AccountKind::Ranked), NOW)
    }
}

async fn only_one_writer_inserts_an_idempotency_key(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    for _ in 0..TRIAL_COUNT {
        let insert = fixture.build_receipt_insert(agent.owner);
        assert_eq!(
            race_commits(fixture, |_| Commit {
                receipt_insert: Some(insert.clone()),
                ..build_effect_commit(build_independent_effect(fixture, &agent))
            })
            .await,
            1
        );
    }
}

async fn only_one_writer_commits_a_version(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let mut table = fixture.create_session(&agent).await;
    for _ in 0..TRIAL_COUNT {
        let effect = build_action_effect(&agent, &table);
        assert_eq!(
            race_commits(fixture, |_| Commit {
                receipt_insert: Some(fixture.build_receipt_insert(agent.owner)),
                ..build_effect_commit(effect.clone())
            })
            .await,
            1
        );
        table = effect.table;
    }
    assert_eq!(fixture.load_table(table.id()).await, Some(table));
}

async fn only_one_writer_opens_a_table(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    for _ in 0..TRIAL_COUNT {
        let effect = build_independent_effect(fixture, &agent);
        assert_eq!(race_commits(fixture, |_| build_effect_commit(effect.clone())).await, 1);
    }
}

async fn only_one_writer_updates_a_balance(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    for from in (0..TRIAL_COUNT).map(|spent| 10_000 - i64::from(spent)) {
        let spend = |_| {
            build_effect_commit(Effect {
                balance: build_balance_change(&agent, from, from - 1),
                ..build_independent_effect(fixture, &agent)
            })
        };
        assert_eq!(race_commits(fixture, spend).await, 1);
    }
}

async fn concurrent_writers_do_not_exceed_the_key_quota(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    for trial in 1..=TRIAL_COUNT {
        assert_eq!(
            race_commits(fixture, |_| build_receipt_commit(ReceiptInsert {
                quota: Some(trial),
                ..fixture.build_receipt_insert(agent.owner)
            }))
            .await,
            1
        );
    }
    assert_eq!(fixture.load_account(&agent).await.used_key_count, TRIAL_COUNT);
}

async fn concurrent_writers_do_not_exceed_the_open_table_limit(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    for trial in 1..=TRIAL_COUNT {
        let open = |_| {
            build_effect_commit(Effect {
                seat_assignment: Some(build_seat_assignment(&agent, trial)),
                ..build_independent_effect(fixture, &agent)
            })
        };
        assert_eq!(race_commits(fixture, open).await, 1);
    }
    assert_eq!(fixture.load_account(&agent).await.open_table_count, TRIAL_COUNT);
}

async fn concurrent_writers_do_not_exceed_the_agent_limit(fixture: &StoreFixture) {
    let owner = fixture.create_agent("ann").await.owner;
    for trial in 1..=TRIAL_COUNT {
        let inputs = (0..CONCURRENT_WRITER_COUNT).map(|_| (fixture.build_agent(owner, "twin"), 1 + trial));
        assert_eq!(
            race_writes(fixture, inputs, |database, (agent, max)| Box::pin(async move {
                database.add_agent(&agent, max).await
            }))
            .await,
            1
        );
    }
}

async fn only_one_writer_inserts_an_owner_name(fixture: &StoreFixture) {
    for trial in 0..TRIAL_COUNT {
        let inputs = (0..CONCURRENT_WRITER_COUNT).map(|_| fixture.build_owner(&trial.to_string()));
        let added = race_writes(fixture, inputs, |database, (owner, agent)| {
            Box::pin(async move { database.add_owner(&owner, &agent).await })
        });
        assert_eq!(added.await, 1);
    }
}

async fn concurrent_rejections_are_all_stored(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    let table = fixture.create_session(&agent).await.id();
    for _ in 0..TRIAL_COUNT {
        assert_eq!(
            race_commits(fixture, |index| build_receipt_commit(fixture.build_rejection(
                agent.owner,
                table,
                1,
                index as u64
            )))
            .await,
            CONCURRENT_WRITER_COUNT
        );
    }
    assert_eq!(
        fixture.database.read_rejected_requests(table, agent.owner, 1..=1, 0, 999).await.unwrap().len(),
        CONCURRENT_WRITER_COUNT * TRIAL_COUNT as usize
    );
}

async fn no_commit_is_applied_after_an_agent_is_disabled(fixture: &StoreFixture) {
    let agent = fixture.create_agent("ann").await;
    // One row of the standings counts the applied commits.
    let score = Score { agent: agent.id, rounds: 1, net: Points::ZERO };
    let count_applied = async || {
        fixture.second_database.list_standings(Game::Baccarat, 1).await.unwrap().first().map_or(0, |row| row.rounds)
    };
    for _ in 0..TRIAL_COUNT {
        let before = count_applied().await;
        let commit_until_conflict = async || {
            let build_scoring_effect = || Effect { scores: vec![score], ..build_independent_effect(fixture, &agent) };
            while fixture.apply_commit(None, Some(build_scoring_effect())).await == CommitOutcome::Written {
                tokio::task::yield_now().await;
            }
        };
        let disable = async {
            while count_applied().await == before {
                tokio::task::yield_now().await;
            }
            assert!(fixture.second_database.set_agent_enabled(agent.owner, agent.id, false).await.unwrap());
            count_applied().await
        };
        let writers = (0..CONCURRENT_WRITER_COUNT).map(|_| commit_until_conflict());
        let (count_when_disabled, _) = tokio::join!(disable, join_all(writers));
        assert_eq!(count_applied().await, count_when_disabled);
        fixture.database.set_agent_enabled(agent.owner, agent.id, true).await.unwrap();
    }
}

async fn commits_with_overlapping_locks_neither_deadlock_nor_lose_a_score(fixture: &StoreFixture) {
    let mut agents = Vec::new();
    for name in ["ann", "bob", "cy", "dee", "eve"] {
        agents.push(fixture.create_agent(name).await);
    }
    agents.sort_by_key(|agent| agent.id);
    let scores: Vec<_> = agents.iter().map(|agent| Score { agent: agent.id, rounds: 1, net: Points::new(3) }).collect();
    for _ in 0..TRIAL_COUNT {
        let commit = |index: usize| {
            let (agent, payer) = (&agents[index % 5], &agents[index % 3]);
            let effect = Effect {
                balance: build_balance_change(payer, 10_000, 10_000),
                seat_assignment: Some(build_seat_assignment(agent, 100)),
                scores: scores.clone(),
                ..build_independent_effect(fixture, agent)
            };
            Commit {
                receipt_insert: Some(ReceiptInsert { quota: Some(999), ..fixture.build_receipt_insert(agent.owner) }),
                effect: Some(effect),
            }
        };
        let edits = race_writes(fixture, agents.iter().cloned(), |database, agent| {
            Box::pin(async move { database.set_agent_enabled(agent.owner, agent.id, true).await })
        });
        assert_eq!(tokio::join!(race_commits(fixture, commit), edits), (CONCURRENT_WRITER_COUNT, agents.len()));
    }
    let rounds: Vec<_> =
        fixture.database.list_standings(Game::Baccarat, 9).await.unwrap().iter().map(|row| row.rounds).collect();
    assert_eq!(rounds, [CONCURRENT_WRITER_COUNT as u64 * u64::from(TRIAL_COUNT); 5]);
}
