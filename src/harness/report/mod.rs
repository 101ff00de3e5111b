//! The report formats that every command shares, and the rules for saving them.
//!
//! A command converts its history to a [`Timeline`], which is lanes and rows. A [`ReportCase`] adds the findings, the
//! final state and the commands that reproduce the run, and a [`ReportPage`] renders any number of cases as one offline
//! HTML file. Every field is plain text, which each format escapes.

mod case;
mod collapse;
mod directory;
mod files;
mod junit;
pub mod markdown;
mod marked_text;
mod mask;
mod page;
pub mod redact;
mod status;
mod summary_table;
mod timeline;

pub use case::{CaseFinding, ReportCase, ReproductionStep};
pub use directory::{OutputDirectory, RunLayout, StagedRun};
pub use files::{is_replaceable_file, save_unique_file};
pub use junit::{JunitCase, JunitFailure, JunitFailureKind, render_junit};
pub use marked_text::MarkedText;
pub use mask::mask_secrets;
pub use page::{PageSection, ReportPage};
pub use status::CaseStatus;
pub use summary_table::{SummaryCell, SummaryTable};
pub use timeline::{RowKind, RowShape, Timeline, TimelineRow};
