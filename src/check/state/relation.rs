//! Decides whether a later call's effect adds to an earlier one's, or overwrites it.

use super::change::StateChange;
use super::effect::{Determinism, ObservedEffect};
use super::tokens::{parse_number, resembles_time};
use crate::check::words::{WordList, count_shared_words, split_name};

/// A read or a file with such a name lists effects or requests, and the name does not say which.
const HISTORY_WORDS: WordList =
    WordList("history event events activity activities journal changes changelog timeline requests calls operations");
/// A number with such a name counts calls, whether or not they had an effect.
const CALL_COUNTER_WORDS: WordList = WordList(
    "edit edits updates write writes save saves change changes modifications requests calls generation rev seq",
);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EffectRelation {
    /// The later call overwrote what the earlier one wrote, or changed nothing.
    Replacement,
    Unknown,
    /// Both effects remain.
    Additional,
}

/// Two calls of one tool on one object, and the part of each one's effect that is compared.
#[derive(Clone, Copy)]
struct CallPair<'a> {
    earlier: &'a ObservedEffect,
    later: &'a ObservedEffect,
    first: &'a StateChange,
    second: &'a StateChange,
    is_deterministic: bool,
}

impl ObservedEffect {
    /// `earlier` is a call of the same tool on the same object, which changed the state.
    pub fn compare_with(&self, earlier: &Self, determinism: Determinism) -> EffectRelation {
        // A file can be a log of requests, so reads take precedence if they show what was written.
        let are_reads_detailed =
            !earlier.reads.quantities.is_empty() || !earlier.list_stored_words(&earlier.reads).is_empty();
        let (first, second, is_deterministic) = if are_reads_detailed || self.reads.is_changed || !self.files.is_changed
        {
            (&earlier.reads, &self.reads, determinism.in_reads)
        } else {
            (&earlier.files, &self.files, determinism.in_files)
        };
        let pair = CallPair { earlier, later: self, first, second, is_deterministic };
        match pair.compare_changes() {
            EffectRelation::Additional if pair.may_only_record_call() => EffectRelation::Unknown,
            relation => relation,
        }
    }

    /// Lists the words of this call's arguments that `change` adds.
    fn list_stored_words(&self, change: &StateChange) -> Vec<&String> {
        self.argument_words.iter().filter(|word| change.words.get(*word).is_some_and(|&count| count > 0)).collect()
    }

    fn has_changed_source(&self, name: &str) -> bool {
        self.reads.sources.contains(name) || self.files.sources.contains(name)
    }
}

impl CallPair<'_> {
    fn compare_changes(self) -> EffectRelation {
        let Self { earlier, later, first, second, .. } = self;
        let stored_words = earlier.list_stored_words(first);
        let (kept_words, omitted_words): (Vec<&String>, Vec<_>) =
            stored_words.iter().partition(|word| later.argument_words.contains(**word));
        let get_change = |word: &String| second.words.get(word).copied().unwrap_or(0);
        let repeated_count = kept_words.iter().filter(|word| get_change(word) > 0).count();
        let is_same_wording = later.argument_words == earlier.argument_words;
        let may_be_overwrite = !stored_words.is_empty() && !is_same_wording;
        let has_same_growth = first.count_added_words().signum() * second.count_added_words().signum() > 0;
        match () {
            () if !second.is_changed => EffectRelation::Replacement,
            () if self.repeats_step() => EffectRelation::Additional,
            () if omitted_words.iter().any(|word| get_change(word) >= 0) => EffectRelation::Additional,
            () if !omitted_words.is_empty() => self.classify_overwrite(),
            () if repeated_count > 0 && (is_same_wording || 2 * repeated_count >= kept_words.len()) => {
                EffectRelation::Additional
            }
            () if second.has_opaque_part && !may_be_overwrite => EffectRelation::Unknown,
            () if stored_words.is_empty() && has_same_growth => EffectRelation::Additional,
            () if is_same_wording && self.is_deterministic && self.changes_result() => EffectRelation::Additional,
            () if may_be_overwrite => self.classify_overwrite(),
            () => EffectRelation::Unknown,
        }
    }

    /// Whether both calls move a number by the same step. An overwrite can too, but to a value that the call names.
    fn repeats_step(self) -> bool {
        let Self { later, first, second, .. } = self;
        let has_same_step = |(label, step): (&String, &f64)| {
            second.quantities.get(label).is_some_and(|later_step| (later_step.abs() - step.abs()).abs() < 1e-6)
        };
        let mut added_numbers =
            second.words.iter().filter(|&(word, &count)| count > 0 && word.parse::<f64>().is_ok()).peekable();
        let replaces_number = second.count_added_words() == 0
            && added_numbers.peek().is_some()
            && added_numbers.all(|(word, _)| later.argument_words.contains(word));
        first.quantities.iter().any(has_same_step) && !replaces_number
    }

    /// Whether the second change removes a word that the first added, and that does not depend on the time.
    fn changes_result(self) -> bool {
        let is_removed = |word: &String| self.second.words.get(word).is_some_and(|&count| count < 0);
        !self.first.words.keys().any(|word| resembles_time(word))
            && self.first.words.iter().any(|(word, &count)| count > 0 && is_removed(word))
    }

    /// A reworded call can overwrite its text and still repeat another effect, such as a discount. So each word of the
    /// second change must be an argument of either call, or a size that differs as they do.
    fn classify_overwrite(self) -> EffectRelation {
        let Self { earlier, later, second, .. } = self;
        let added_bytes = later.argument_bytes as f64 - earlier.argument_bytes as f64;
        let is_size = |word: &str, count: i64| {
            let other_size = parse_number(word).map(|size| size - added_bytes * count.signum() as f64);
            other_size.and_then(|size| second.words.get(&size.to_string())).is_some_and(|other| other * count < 0)
        };
        let is_argument = |word: &str| later.argument_words.contains(word) || earlier.argument_words.contains(word);
        let is_explained = second.words.iter().all(|(word, &count)| is_argument(word) || is_size(word, count));
        if is_explained { EffectRelation::Replacement } else { EffectRelation::Unknown }
    }

    /// Whether the second change may only record that a call was made, in a log or in a counter.
    fn may_only_record_call(self) -> bool {
        let labels = self.second.list_incremented_labels();
        if labels.is_empty() {
            return self.may_be_request_log();
        }
        let [first, second] = [self.first, self.second].map(|change| change.remove_quantities(&labels));
        let remainder = CallPair { first: &first, second: &second, ..self };
        let is_step_named =
            self.later.identifiers.iter().any(|(_, value)| value == "1") && !first.words.contains_key("1");
        let is_increment_data = (is_step_named || !first.is_changed)
            && labels.iter().any(|label| !self.has_foreign_word(label, CALL_COUNTER_WORDS));
        let has_other_effect =
            remainder.compare_changes() == EffectRelation::Additional && !remainder.may_be_request_log();
        !is_increment_data && !has_other_effect
    }

    /// Whether the second change repeats only a part of the first, in what may be a list of every request: its name
    /// suggests that, or it only grew after a retry that the server could deduplicate by its key.
    fn may_be_request_log(self) -> bool {
        let Self { earlier, later, first, second, .. } = self;
        let mut first_sources = earlier.reads.sources.iter().chain(&earlier.files.sources);
        let omits_source = first_sources.any(|source| !later.has_changed_source(source));
        let is_history =
            |source: &String| self.has_foreign_word(source.split(' ').next().unwrap_or_default(), HISTORY_WORDS);
        let only_grows = |change: &StateChange| change.words.values().all(|&count| count > 0);
        let omits_words = !only_grows(first) || first.count_added_words() != second.count_added_words();
        let has_same_key = later.idempotency_key.is_some() && later.idempotency_key == earlier.idempotency_key;
        omits_source && second.sources.iter().all(is_history)
            || has_same_key && only_grows(second) && (omits_source || omits_words)
    }

    /// Whether `name` has one of `words` that the tool's name lacks. The events are the data of `add_event`.
    fn has_foreign_word(self, name: &str, words: WordList) -> bool {
        let mut name_words = split_name(name);
        name_words.retain(|word| words.contains(word));
        count_shared_words(&name_words, &self.later.tool_words) < name_words.len()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    use serde_json::{Value, json};

    use super::EffectRelation::{Additional, Replacement, Unknown};
    use super::*;
    use crate::check::state::change::{SourceContent, StateSnapshot};
    use crate::check::state::tokens::Tokenizer;
    use crate::check::state::write_times::WritePeriod;

    /// Each source is a read's name, and what it returns before the two calls, between them and after them.
    fn compare_calls(tool: &str, arguments: [Value; 2], sources: &[(&str, [&str; 3])]) -> EffectRelation {
        let snapshots = [0, 1, 2].map(|index| {
            StateSnapshot::from_iter(
                sources.iter().map(|&(name, states)| (name.into(), SourceContent::Text(states[index].into()))),
            )
        });
        let [first, second] = [0, 1].map(|index| {
            let write_period = WritePeriod::new(SystemTime::now(), SystemTime::now());
            let tokenizer = Tokenizer { tool_words: split_name(tool), write_period };
            let reads = StateChange::from_snapshots(&snapshots[index], &snapshots[index + 1], &tokenizer, |_| true);
            ObservedEffect::new(tokenizer, &arguments[index], "/state", reads, StateChange::default())
        });
        second.compare_with(&first, Determinism { in_reads: true, in_files: true })
    }

    #[test]
    fn appends_and_counters_add_up_and_overwrites_do_not() {
        let [earlier, later] =
            [2, 1].map(|seconds| humantime::format_rfc3339(SystemTime::now() - Duration::from_secs(seconds)));
        let cases = [
            (["likes tea", "likes tea"], ["", "likes tea", "likes tea\nlikes tea"], Additional),
            (["likes tea", "enjoys coffee"], ["", "likes tea", "likes tea\nenjoys coffee"], Additional),
            (["likes tea", "likes tea a lot"], ["", "likes tea", "likes tea\nlikes tea a lot"], Additional),
            (["12.5", "12.5"], ["balance: 100", "balance: 87.5", "balance: 75"], Additional),
            (["5", "5"], ["total: 0", "total: 5", "total: 10"], Additional),
            (["", ""], ["[a, b, c]", "[b, c]", "[c]"], Additional),
            (["likes tea", "enjoys the tea"], ["", "likes tea", "enjoys the tea"], Replacement),
            (["likes tea", "likes tea a lot"], ["", "likes tea", "likes tea a lot"], Replacement),
            (["20", "30"], ["price: 10", "price: 20", "price: 30"], Replacement),
            (
                ["on", "on"],
                ["off updated_at: 1 version: 1", "on updated_at: 2 version: 2", "on updated_at: 3 version: 3"],
                Replacement,
            ),
            (["lamp", "lamp"], ["lamp off", "lamp on", "lamp off"], Additional),
            (["p1", "p1"], ["size: 3", "size: 5", "size: 7"], Additional),
            (["p1", "p1"], ["price: 200", "price: 180", "price: 162"], Additional),
            (
                ["p1", "p1"],
                ["off expires_at: 2040-02-01", "on expires_at: 2040-03-03", "on expires_at: 2040-04-02"],
                Additional,
            ),
            (["p1", "p1"], ["", "expires_at: 2040-02-01T10:00:01", "expires_at: 2040-02-01T10:00:02"], Unknown),
            (["p1", "p1"], ["open", &format!("closed_at: {earlier}"), &format!("closed_at: {later}")], Replacement),
        ];
        assert_relations("write", &cases);
    }

    #[test]
    fn reworded_call_is_an_overwrite_only_if_its_arguments_explain_the_whole_change() {
        let values = ["torn cover", "damaged jacket"];
        let cases = [
            (values, ["price: 1000", "price: 900 torn cover", "price: 810 damaged jacket"], Unknown),
            (values, ["draft", "review: torn cover", "approved: damaged jacket"], Unknown),
            (values, ["size: 20", "size: 30 torn cover", "size: 34 damaged jacket"], Replacement),
        ];
        assert_relations("write", &cases);
    }

    #[test]
    fn versions_and_times_are_ignored_only_if_they_describe_the_write() {
        let expiries = [30, 60].map(|minutes| SystemTime::now() + Duration::from_mins(minutes));
        let dates = expiries.map(|time| format!("expires_at: {}", humantime::format_rfc3339(time)));
        let epochs = expiries.map(|time| format!("until: {}", time.duration_since(UNIX_EPOCH).unwrap().as_secs()));
        let (ids, versions) = (["p1", "p1"], ["version: 7", "version: 8", "version: 9"]);
        let cases = [
            (ids, ["", &dates[0], &dates[1]], Unknown),
            (ids, ["", dates[0].trim_suffix('Z'), dates[1].trim_suffix('Z')], Unknown),
            (ids, ["", &epochs[0], &epochs[1]], Unknown),
            (ids, ["version: 1.4.0", "version: 1.5.0", "version: 1.6.0"], Additional),
            (ids, ["", "p1 etag: 1f3c-abcd-4001-beef", "p1 etag: fade-77a1-dada-9002"], Replacement),
            (ids, versions, Replacement),
            (ids, ["off updatedAtMs: 1", "on updatedAtMs: 2", "on updatedAtMs: 3"], Replacement),
            (ids, ["off updated_quantity: 0", "on updated_quantity: 5", "on updated_quantity: 10"], Additional),
        ];
        assert_relations("write", &cases);
        assert_relations("bump_version", &[(ids, versions, Additional)]);
    }

    #[test]
    fn increment_is_a_second_effect_unless_it_may_count_overwrites() {
        let (texts, ids) = (["torn cover", "torn cover"], ["p1", "p1"]);
        let cases = [
            (texts, ["edits: 0", "torn cover edits: 1", "torn cover edits: 2"], Unknown),
            (texts, ["", "torn cover edits: 1", "torn cover edits: 2"], Unknown),
            (["torn cover", "old"], ["saves: 4", "torn cover saves: 5", "old saves: 6"], Unknown),
            (ids, ["open changes: 0", "closed changes: 1", "closed changes: 2"], Unknown),
            (texts, ["count: 0", "torn cover count: 1", "torn cover, torn cover count: 2"], Additional),
            (ids, ["likes: 0", "likes: 1", "likes: 2"], Additional),
            (ids, ["", "likes: 1", "likes: 2"], Additional),
            (ids, ["total: 0 edits: 0", "total: 5 edits: 1", "total: 10 edits: 2"], Additional),
            (["1", "1"], ["empty copies: 0", "stocked copies: 1", "stocked copies: 2"], Additional),
            (["1", "1"], ["price: 5 count: 7", "price: 1 count: 8", "price: 1 count: 9"], Unknown),
            (["1", "1"], ["price: 5 edits: 0", "price: 1 edits: 1", "price: 1 edits: 2"], Unknown),
            (ids, ["edit_count: 0", "edit_count: 1", "edit_count: 2"], Unknown),
        ];
        assert_relations("write", &cases);
    }

    #[test]
    fn list_that_may_log_requests_does_not_show_a_second_effect_alone() {
        let (entries, changed_once) = (["", "count: 2", "count: 2, count: 2"], ["copies: 3", "copies: 5", "copies: 5"]);
        let changed_twice = ["copies: 3", "copies: 5", "copies: 7"];
        for (tool, list, keys, book, expected) in [
            ("add_copies", "get_history", ["a", "b"], changed_once, Unknown),
            ("add_copies", "list_inbox", ["a", "a"], changed_once, Unknown),
            ("add_copies", "list_deliveries", ["a", "b"], changed_once, Additional),
            ("add_event", "list_events", ["a", "b"], changed_once, Additional),
            ("add_copies", "get_history", ["a", "a"], changed_twice, Additional),
            ("add_copies", "get_history", ["a", "a"], [""; 3], Additional),
        ] {
            let arguments = keys.map(|key| json!({"count": 2, "idempotency_key": key}));
            assert_eq!(
                compare_calls(tool, arguments, &[(list, entries), ("get_book", book)]),
                expected,
                "{tool} {list} {book:?}"
            );
        }
    }

    #[test]
    fn entry_that_a_deduplicated_retry_adds_to_its_record_is_inconclusive() {
        let states = ["balance: 1000", "balance: 750, applied: 250", "balance: 750, applied: 250, replayed: 250"];
        for (keys, expected) in [(["a", "a"], Unknown), (["a", "b"], Additional)] {
            let arguments = keys.map(|key| json!({"amount": 250, "idempotency_key": key}));
            assert_eq!(compare_calls("charge", arguments, &[("get_wallet", states)]), expected);
        }
    }

    #[test]
    fn random_value_that_only_a_file_shows_is_inconclusive() {
        let [first, repetition, second] = [["none", "4f1c"], ["none", "77b2"], ["4f1c", "9a0e"]].map(|[old, new]| {
            let mut files = StateChange::default();
            (files.is_changed, files.words) = (true, [(old.into(), -1), (new.into(), 1)].into());
            let write_period = WritePeriod::new(SystemTime::now(), SystemTime::now());
            let tokenizer = Tokenizer { tool_words: Vec::new(), write_period };
            ObservedEffect::new(tokenizer, &json!({}), "/state", StateChange::default(), files)
        });
        assert_eq!(second.compare_with(&first, first.compare_repetition(&repetition)), Unknown);
        assert_eq!(second.compare_with(&first, first.compare_repetition(&first)), Additional);
    }

    fn assert_relations(tool: &str, cases: &[([&str; 2], [&str; 3], EffectRelation)]) {
        for &(values, states, expected) in cases {
            let relation = compare_calls(tool, values.map(|value| json!({"value": value})), &[("read", states)]);
            assert_eq!(relation, expected, "{states:?}");
        }
    }
}
