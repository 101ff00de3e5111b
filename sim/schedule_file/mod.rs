//! Schedule files: versioned JSON, with one step per line so that they are easy to edit.

mod format_1;

use serde::Deserialize;

use super::schedule::{Schedule, ScheduleSettings, ScheduleStep};
use crate::digest::Digest;
use crate::json;

/// The format that `to_text` writes.
const FORMAT: u64 = 2;
const MAX_STEPS: usize = 2_000;
const MAX_REQUEST_FAULTS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleParseError {
    #[error("not a schedule: {0}")]
    Invalid(String),
    #[error("this release reads schedules of formats 1 to {FORMAT}, not format {0}")]
    UnsupportedFormat(u64),
    #[error(
        "a schedule has at most {MAX_STEPS} steps or calls, and a call at most {MAX_REQUEST_FAULTS} request faults"
    )]
    TooLong,
}

impl Schedule {
    /// The maximum size of a schedule file.
    pub const MAX_BYTES: u64 = 4 << 20;

    /// Serializes the schedule in the current format.
    pub fn to_text(&self) -> String {
        let steps: Vec<_> = self.steps.iter().map(|step| format!("\n    {}", json::to_string(step))).collect();
        let (settings, steps) = (json::to_string(&self.settings), steps.join(","));
        format!("{{\n  \"format\": {FORMAT},\n  \"settings\": {settings},\n  \"steps\": [{steps}\n  ]\n}}\n")
    }

    /// A short hash of the schedule's text. It shows whether a seed still generates the same schedule.
    pub fn compute_hash(&self) -> String {
        const_hex::encode(&Digest::hash_bytes(self.to_text()).0[..5])
    }

    /// Parses a schedule of the current format, or migrates one of format 1.
    pub fn from_text(text: &str) -> Result<Self, ScheduleParseError> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with a format, settings and steps")]
        struct FormatHeader {
            format: u64,
        }
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct ScheduleFile {
            #[serde(rename = "format")]
            _format: u64,
            settings: ScheduleSettings,
            steps: Vec<ScheduleStep>,
        }
        let to_parse_error =
            |error: serde_json::Error| ScheduleParseError::Invalid(json::sanitize_message(&error.to_string()));

        // Parse `format` first, so that an unsupported format is not reported as an error in its steps.
        let FormatHeader { format } = serde_json::from_str(text).map_err(to_parse_error)?;
        let schedule = match format {
            1 => format_1::parse_schedule(text),
            FORMAT => serde_json::from_str(text).map(|ScheduleFile { settings, steps, .. }| Self { settings, steps }),
            _ => return Err(ScheduleParseError::UnsupportedFormat(format)),
        };
        let Self { settings, steps } = schedule.map_err(to_parse_error)?;
        let calls = || steps.iter().flat_map(|step| step.kind.calls());
        if steps.len().max(calls().count()) > MAX_STEPS || calls().any(|call| call.faults.len() > MAX_REQUEST_FAULTS) {
            return Err(ScheduleParseError::TooLong);
        }
        Ok(Self { settings, steps })
    }
}
