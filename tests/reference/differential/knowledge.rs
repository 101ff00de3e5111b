//! Compares the cards that the model says an observer may know with those that the engine has shown it.

use serde_json::Value;

use super::model::{ModelCard, ModelObserver, ModelTable};

/// For each round, the cards or the pocket in the engine's public events.
#[derive(Default)]
pub struct PublishedItems(Vec<Vec<String>>);

impl PublishedItems {
    pub fn add_entry(&mut self, entry: &Value) {
        for event in entry["events"].as_array().expect("an entry has `events`") {
            if event["type"] == "round_started" {
                self.0.push(Vec::new());
            } else if let Some(items) = self.0.last_mut() {
                for pointer in ["/card", "/cards", "/player/cards", "/banker/cards", "/pocket"] {
                    items.extend(event.pointer(pointer).map_or_default(list_items));
                }
            }
        }
    }

    /// Asserts that the known items of `round` are exactly the published ones and the observer's `hole_cards`.
    pub fn compare_knowledge(&self, table: &ModelTable, observer: ModelObserver, round: u32, hole_cards: &Value) {
        let mut shown_items = self.0.get(round as usize - 1).cloned().unwrap_or_default();
        for card in list_items(hole_cards) {
            if !shown_items.contains(&card) {
                shown_items.push(card);
            }
        }
        let format_item = |item: u16| match table.terms().game.as_str() {
            "roulette" => item.to_string(),
            _ => ModelCard::from_item(item).to_string(),
        };
        let knowledge = table.build_knowledge(observer, round);
        let mut known_items = Vec::from_iter(knowledge.known.iter().map(|dealt| format_item(dealt.item)));
        known_items.sort();
        shown_items.sort();
        assert_eq!(known_items, shown_items, "{observer:?}, round {round}, version {}", table.version());
        for dealt in knowledge.known.iter().chain(&knowledge.hidden) {
            assert!(knowledge.allows_item(dealt.position, dealt.item), "{knowledge:?} excludes the real {dealt:?}");
        }
    }
}

fn list_items(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(values) => values.iter().flat_map(list_items).collect(),
        Value::String(card) => vec![card.clone()],
        pocket => vec![pocket.to_string()],
    }
}
