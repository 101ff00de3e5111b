//! Where a schedule comes from, and the settings that a user overrides in it.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use super::bug_kind::Bug;
use super::schedule::{Schedule, Transport};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ScheduleSource {
    Seed(u64),
    File(PathBuf),
    /// A schedule that a program built.
    Code,
}

/// Settings that a user can override in any schedule.
#[derive(Debug, Clone, Copy, Default)]
pub struct Overrides {
    pub transport: Option<Transport>,
    pub bug: Option<Bug>,
}

impl Overrides {
    pub fn apply_to_schedule(self, mut schedule: Schedule) -> Schedule {
        let settings = &mut schedule.settings;
        (settings.transport, settings.bug) = (self.transport.unwrap_or(settings.transport), self.bug.or(settings.bug));
        schedule
    }
}

impl ScheduleSource {
    pub fn seed(&self) -> Option<u64> {
        if let Self::Seed(seed) = self { Some(*seed) } else { None }
    }
}

/// Formats the source as the subject of a sentence.
impl Display for ScheduleSource {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seed(seed) => write!(f, "Seed {seed}"),
            Self::File(path) => write!(f, "The file {}", path.display()),
            Self::Code => f.write_str("The schedule"),
        }
    }
}
