//! The parts of the model's interface that have no counterpart in the engine: versions, positions and hidden cards.

use crate::differential::model::ModelObserver::{Seat, Spectator};
use crate::differential::model::{DealtItem, ModelCard, ModelTable, list_roulette_bets};
use crate::records::replay_golden_record;

#[test]
fn replay_keeps_the_table_at_each_version() {
    let replay = replay_golden_record("blackjack-1-idle.json");
    let versions = [0, 1, 2, 3, 4].map(|version| replay.get_table(version).map(ModelTable::version));
    assert_eq!(versions, [None, Some(1), Some(2), Some(3), None]);
}

#[test]
fn blackjack_hole_card_is_hidden_until_the_round_is_settled() {
    let replay = replay_golden_record("blackjack-1-idle.json");
    let knowledge = replay.get_table(2).unwrap().build_knowledge(Seat(0), 1);
    assert_eq!(knowledge.deck_size, 312);
    assert_eq!([format_items(&knowledge.known), format_items(&knowledge.hidden)], ["0:3d 1:8h 2:Ad", "3:Ah"]);
    let knowledge = replay.get_table(3).unwrap().build_knowledge(Spectator, 1);
    assert_eq!([format_items(&knowledge.known), format_items(&knowledge.hidden)], ["0:3d 1:8h 2:Ad 3:Ah", ""]);
}

#[test]
fn hidden_hole_card_may_be_any_unseen_item_that_makes_no_natural() {
    let replay = replay_golden_record("blackjack-1.json");
    let mut peek_count = 0;
    for table in (1..).map_while(|version| replay.get_table(version)) {
        let knowledge = table.build_knowledge(Seat(0), table.round());
        if knowledge.hidden.is_empty() {
            continue;
        }
        let up_card = knowledge.known[1];
        for item in 0..312 {
            let mut ranks = [up_card.item, item].map(|item| ModelCard::from_item(item).rank);
            ranks.sort_unstable();
            let is_natural = matches!(ranks, [10..=13, 14]);
            let is_seen = knowledge.known.iter().any(|known| known.item == item);
            assert_eq!(knowledge.allows_item(3, item), !is_seen && !is_natural);
            assert_eq!(knowledge.allows_item(100, item), !is_seen);
            assert_eq!(knowledge.allows_item(1, item), item == up_card.item);
            peek_count += usize::from(is_natural);
        }
    }
    assert!(peek_count > 0, "the record has no round with a ten or an ace as the up card");
}

#[test]
fn folded_hole_cards_stay_hidden_from_other_observers() {
    // Seats 0 and 2 of five reach the showdown of round 3.
    let replay = replay_golden_record("holdem-2.json");
    let table = replay.latest_table().unwrap();
    assert_eq!(list_positions(&table.build_knowledge(Spectator, 3).known), [0, 1, 4, 5, 10, 11, 12, 13, 14]);
    assert_eq!(list_positions(&table.build_knowledge(Spectator, 3).hidden), [2, 3, 6, 7, 8, 9]);
    assert_eq!(list_positions(&table.build_knowledge(Seat(3), 3).hidden), [2, 3, 8, 9]);
}

#[test]
fn agent_that_has_left_knows_its_cards_but_is_not_shown_them() {
    // Seat 0 is unseated in round 3, and seat 2 is free.
    let replay = replay_golden_record("holdem-1-one-seat-left.json");
    let table = replay.latest_table().unwrap();
    for round in 1..=3 {
        let knowledge = table.build_knowledge(Seat(0), round);
        assert_eq!([list_positions(&knowledge.known), list_positions(&knowledge.hidden)], [[0, 1], [2, 3]]);
    }
    assert_eq!(table.build_observation(Seat(0)).private, None);
}

#[test]
fn roulette_layout_has_the_documented_number_of_bets() {
    assert_eq!(list_roulette_bets().len(), 157);
}

fn list_positions(items: &[DealtItem]) -> Vec<usize> {
    items.iter().map(|dealt| dealt.position).collect()
}

fn format_items(items: &[DealtItem]) -> String {
    let format_item = |dealt: &DealtItem| format!("{}:{}", dealt.position, ModelCard::from_item(dealt.item));
    Vec::from_iter(items.iter().map(format_item)).join(" ")
}
