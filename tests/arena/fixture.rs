//! An in-memory arena, with seeded ids and a manually advanced clock.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use redeal::arena::{Arena, Dependencies, Limits};
use redeal::auth::Provisioner;
use redeal::entropy::SeededEntropy;
use redeal::games::Game;
use redeal::store::MemoryStore;
use redeal::time::{Clock, Timestamp};
use serde_json::Value;
use tokio::sync::watch;

use crate::player::{PlayerTransport, TestPlayer};

pub fn list_game_names() -> Vec<&'static str> {
    Game::ALL.iter().map(<&str>::from).collect()
}

struct ManualClock(watch::Sender<Timestamp>);

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.borrow()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let (deadline, mut receiver) = (self.now() + duration, self.0.subscribe());
        Box::pin(async move { _ = receiver.wait_for(|&now| now >= deadline).await })
    }
}

pub struct InMemoryFixture {
    pub dependencies: Dependencies,
    pub arena: Arc<Arena>,
    clock: Arc<ManualClock>,
}

impl InMemoryFixture {
    /// Disables the rate limit, since the clock does not advance by itself.
    pub fn new() -> Self {
        Self::with_limits(|_| {})
    }

    pub fn with_limits(configure: impl FnOnce(&mut Limits)) -> Self {
        let clock = Arc::new(ManualClock(watch::Sender::new(Timestamp(0))));
        let mut dependencies = Dependencies::new(Arc::new(MemoryStore::default()));
        dependencies.clock = clock.clone();
        dependencies.entropy = Arc::new(SeededEntropy::new("tests"));
        dependencies.limits = dependencies.limits.with_rate_limit(0);
        configure(&mut dependencies.limits);
        Self { arena: Arc::new(Arena::new(&dependencies)), dependencies, clock }
    }

    pub async fn add_player(&self, name: &str) -> TestPlayer {
        let (owner, agent) = Provisioner(&self.dependencies).add_owner(name).await.unwrap();
        TestPlayer::new(PlayerTransport::InProcess(self.arena.clone(), owner.id), agent.id)
    }

    pub async fn set_agent_enabled(&self, name: &str, player: &TestPlayer, enabled: bool) {
        let owner = self.dependencies.database.find_owner_by_name(name).await.unwrap().unwrap();
        let agent = player.agent_id.parse().unwrap();
        assert!(self.dependencies.database.set_agent_enabled(owner.id, agent, enabled).await.unwrap());
    }

    /// Advances the clock by `seconds`, and runs one timer tick.
    pub async fn advance_clock(&self, seconds: u64) {
        self.clock.0.send_modify(|now| *now = *now + Duration::from_secs(seconds));
        self.arena.run_tick().await;
    }

    /// Returns two players and their started Room, in which the first player is to act.
    pub async fn start_heads_up_room(&self, overrides: Value) -> (TestPlayer, TestPlayer, Value) {
        let (ann, bob) = (self.add_player("ann").await, self.add_player("bob").await);
        let joined = bob.join_room(&ann.create_room(overrides).await).await.unwrap();
        let room = ann.start_room(&joined).await.unwrap();
        assert_eq!(room["your_turn"], true);
        (ann, bob, room)
    }
}
