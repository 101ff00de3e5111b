//! Checks a table's log against the model.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ModelAction, ModelActor, ModelError, ModelTable};

/// A log's entries so far, as the model's table at each version.
#[derive(Clone, Debug)]
pub struct ModelReplay {
    seed: String,
    tables: Vec<ModelTable>,
}

/// The fields of an entry that are inputs to the model. It computes all the others.
#[derive(Deserialize)]
struct EntryInput {
    actor: ModelActor,
    action: ModelAction,
}

impl ModelReplay {
    /// Starts an empty log. `seed` is the deal seed's text.
    pub fn new(seed: &str) -> Self {
        Self { seed: seed.to_owned(), tables: Vec::new() }
    }

    /// Applies the move of the log's next entry, and checks that the JSON of `entry` equals the model's, hash included.
    /// After an error the replay is unchanged. A log has no ranked balance, so any ranked stake is affordable.
    pub fn replay_entry(&mut self, entry: &impl Serialize) -> Result<&ModelTable, ModelError> {
        let actual = serde_json::to_string(entry)?;
        let EntryInput { actor, action } = serde_json::from_str(&actual)?;
        let version = self.tables.len() as u64 + 1;
        let (table, expected_entry) = match (self.tables.last(), action) {
            (None, ModelAction::Open { terms, .. }) => ModelTable::open(terms, &self.seed)?,
            (None, _) => return Err(ModelError::MissingOpen),
            (Some(table), action) => match table.apply_move(actor, &action, None) {
                Ok(transition) => transition,
                Err(rejection) => return Err(ModelError::RejectedMove { version, rejection, actual }),
            },
        };
        let expected = serde_json::to_string(&expected_entry)?;
        // Texts that differ only in key order are equal.
        if expected != actual && expected.parse::<Value>()? != actual.parse::<Value>()? {
            return Err(ModelError::EntryMismatch { version, expected, actual });
        }
        Ok(self.tables.push_mut(table))
    }

    /// Returns the table after entry `version`, if that entry has been replayed.
    pub fn get_table(&self, version: u64) -> Option<&ModelTable> {
        self.tables.get(usize::try_from(version.checked_sub(1)?).ok()?)
    }

    pub fn latest_table(&self) -> Option<&ModelTable> {
        self.tables.last()
    }
}
