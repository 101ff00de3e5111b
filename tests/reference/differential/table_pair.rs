//! One table in the engine and in the model. Values cross between the two only as JSON.

use redeal::entropy::SeededEntropy;
use redeal::games::{DealSeed, Points};
use redeal::ids::{AccountId, AgentId, OwnerId, TableId};
use redeal::table::{FairHouse, Player, Table, TableConfig, TransitionContext, TransitionResult};
use redeal::time::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::knowledge::PublishedItems;
use super::model::{
    ModelAction, ModelActor, ModelHolder, ModelObserver, ModelRejection, ModelReplay, ModelStatus, ModelTable,
    ModelTerms,
};

pub struct TablePair {
    engine: Table,
    replay: ModelReplay,
    entropy: SeededEntropy,
    /// Each player that has ever been seated, and a spectator of a Room.
    observers: Vec<(Player, ModelObserver)>,
    published_items: PublishedItems,
    trace: Vec<String>,
}

impl TablePair {
    pub fn open(terms: ModelTerms, seed: &str) -> Self {
        let entropy = SeededEntropy::new("reference");
        let config: TableConfig = convert_value(&terms).expect("the terms have the engine's format");
        let (id, creator) = (TableId::random(config.game.flow(), &entropy), generate_player(&entropy));
        let result = Table::open(id, config, DealSeed::from_text(seed), creator, build_context(0));
        let mut observers = vec![(creator, ModelObserver::Seat(0))];
        if terms.seats > 1 {
            observers.push((generate_player(&entropy), ModelObserver::Spectator));
        }
        let mut pair = Self {
            engine: result.table.clone(),
            replay: ModelReplay::new(seed),
            entropy,
            observers,
            published_items: PublishedItems::default(),
            trace: Vec::new(),
        };
        pair.commit_result(result);
        assert_eq!(*pair.model().terms(), terms);
        pair
    }

    pub fn model(&self) -> &ModelTable {
        self.replay.latest_table().expect("the table has been opened")
    }

    pub fn into_trace(self) -> Vec<String> {
        for round in 1..=self.model().round() + 1 {
            self.published_items.compare_knowledge(self.model(), ModelObserver::Spectator, round, &Value::Null);
        }
        self.trace
    }

    /// Asserts that both give the move the same entry or the same error code, and returns the engine's result.
    pub fn probe_move(
        &mut self,
        actor: ModelActor,
        action: &ModelAction,
        ranked_balance: i64,
    ) -> Option<TransitionResult> {
        let expected = self.model().apply_move(actor, action, Some(ranked_balance));
        // The arena checks ownership, and decodes the action, before the engine gets a move.
        if matches!(expected, Err(ModelRejection::NotOwner)) {
            return None;
        }
        let Ok(engine_move) = convert_value(action) else {
            assert!(expected.is_err(), "the model accepts {action:?}, which the engine cannot decode");
            return None;
        };
        let context = build_context(ranked_balance);
        let actual = match (actor, action) {
            (ModelActor::Agent { seat }, ModelAction::Join) => {
                self.engine.seat_player(convert_value(&seat).unwrap(), generate_player(&self.entropy), context)
            }
            _ => self.engine.apply_move(convert_value(&actor).unwrap(), engine_move, context),
        };
        // The arena chooses the code for a Room that cannot be joined, so only the rejection is compared.
        if *action == ModelAction::Join && expected.is_err() && actual.is_err() {
            return None;
        }
        let expected_json = expected.map_or_else(|code| format_json(&code), |(_, entry)| format_json(&entry));
        let actual_json =
            actual.as_ref().map_or_else(|error| format_json(&error.code), |result| format_json(&result.entries[0]));
        assert!(
            expected_json == actual_json,
            "results differ for {action:?} by {actor:?}\n model: {expected_json}\nengine: {actual_json}\n table: {}",
            format_json(&self.model().build_view(ModelObserver::Spectator, Some(ranked_balance))),
        );
        actual.inspect_err(|_| self.trace.push(actual_json)).ok()
    }

    pub fn commit_move(&mut self, actor: ModelActor, action: &ModelAction, ranked_balance: i64) {
        let Some(result) = self.probe_move(actor, action, ranked_balance) else { return };
        if let (ModelActor::Agent { seat }, ModelAction::Join) = (actor, action) {
            // A previous holder of the seat left before the start, and is now a spectator.
            for (_, observer) in
                self.observers.iter_mut().filter(|(_, observer)| *observer == ModelObserver::Seat(seat))
            {
                *observer = ModelObserver::Spectator;
            }
            let player = result.table.get_player(convert_value(&seat).unwrap()).expect("the player has joined");
            self.observers.push((player, ModelObserver::Seat(seat)));
        }
        self.commit_result(result);
    }

    /// Compares each observer's whole view, legal actions included, and the cards that it knows.
    pub fn compare_views(&self, ranked_balance: i64) {
        let model = self.model();
        for &(player, observer) in &self.observers {
            let view = self.engine.build_view(player.owner, Some(Points::new(ranked_balance)));
            let table_id = format_json(&self.engine.id());
            let actual = format_json(&view)
                .replacen(&format!(r#""room_id":{table_id},"#), "", 1)
                .replacen(&format!(r#""session_id":{table_id},"#), "", 1)
                .replacen(&format!(r#""id":{},"#, format_json(&player.account)), "", 1);
            let expected = format_json(&model.build_view(observer, Some(ranked_balance)));
            assert!(expected == actual, "views differ for {observer:?}\n model: {expected}\nengine: {actual}");

            if !matches!(observer, ModelObserver::Seat(seat) if model.get_holder(seat) == Some(ModelHolder::Left)) {
                let hole_cards = &json!(view.observation.private)["hole_cards"];
                self.published_items.compare_knowledge(model, observer, model.round(), hole_cards);
            }
        }

        assert_eq!(
            format_json(&model.build_spectator_view()),
            format_json(&self.engine.build_spectator_view()),
            "the web pages' views differ"
        );
        if model.status() == ModelStatus::Waiting {
            assert_eq!(json!(model.find_free_seat()), json!(self.engine.state().free_seat()), "the free seats differ");
        }
    }

    fn commit_result(&mut self, result: TransitionResult) {
        for (index, entry) in result.entries.iter().enumerate() {
            self.replay.replay_entry(entry).unwrap_or_else(|error| panic!("{error}"));
            let json = json!(entry);
            assert_eq!(json["actor"]["type"] == "house_bot", index > 0, "only house bots' entries follow a move's");
            self.published_items.add_entry(&json);
            self.trace.push(format_json(entry));
        }
        self.engine = result.table;
        let next_holder = self.model().turn().and_then(|seat| self.model().get_holder(seat));
        assert_ne!(next_holder, Some(ModelHolder::HouseBot), "the engine stopped at a house bot's turn");
    }
}

fn build_context(ranked_balance: i64) -> TransitionContext<'static> {
    TransitionContext { house: &FairHouse, now: Timestamp(0), ranked_balance: Some(Points::new(ranked_balance)) }
}

fn generate_player(entropy: &SeededEntropy) -> Player {
    Player { owner: OwnerId::random(entropy), agent: AgentId::random(entropy), account: AccountId::random(entropy) }
}

fn format_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap()
}

fn convert_value<T: DeserializeOwned>(value: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_str(&format_json(value))
}
