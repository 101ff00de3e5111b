//! The status by which a report colours a case or a cell.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CaseStatus {
    #[default]
    Pass,
    Warning,
    Fail,
}
